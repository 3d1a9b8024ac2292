#include "core/events.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <utility>

#include "core/error.hpp"
#include "core/report.hpp"

namespace futhark_rt::core {
namespace {

constexpr size_t kMaxNames = 1 << 16;

int32_t thread_lane() {
  thread_local const int32_t id = gettid();
  return id;
}

}  // namespace

CopyDetails::CopyDetails(const lmad::Plan& plan)
    : kind(plan.kind()),
      element(plan.layout().element),
      dims(plan.layout().dims.begin(), plan.layout().dims.end()) {}

Sink::Chunk Sink::make_chunk(size_t previous_size) {
  constexpr size_t kPage = 4096;
  Chunk chunk;
  chunk.reserve(std::clamp<size_t>(4 * previous_size, 256, 16384));
  // All at once: a page fault every few dozen events, on any of its threads, would hold up a whole parallel
  // loop.
  const auto start = reinterpret_cast<uintptr_t>(chunk.data());
  madvise(reinterpret_cast<void*>(start / kPage * kPage), chunk.capacity() * sizeof(Event),
          MADV_POPULATE_WRITE);
  return chunk;
}

void Sink::add(const Event& event) noexcept {
  Shard& shard = shards_[static_cast<size_t>(thread_lane()) % shards_.size()];
  const std::lock_guard lock(shard.mutex);
  if (shard.room == 0 && room_.load(std::memory_order_relaxed) > 0) {
    const int64_t batch = limit_ / 4096 + 1;
    shard.room = std::clamp<int64_t>(room_.fetch_sub(batch, std::memory_order_relaxed), 0, batch);
  }
  ++shard.dropped;
  if (shard.room == 0) return;
  best_effort([&] {
    if (shard.chunks.empty() || shard.chunks.back().size() == shard.chunks.back().capacity())
      shard.chunks.push_back(make_chunk(shard.chunks.empty() ? 0 : shard.chunks.back().size()));
    shard.chunks.back().push_back(event);
    --shard.room;
    --shard.dropped;
  });
}

Sink::Contents Sink::drain() {
  Contents contents;
  for (Shard& shard : shards_) {
    const std::lock_guard lock(shard.mutex);
    for (const Chunk& chunk : shard.chunks)
      contents.events.insert(contents.events.end(), chunk.begin(), chunk.end());
    contents.dropped += std::exchange(shard.dropped, 0);
    shard.chunks.clear();
    shard.room = 0;
  }
  room_.store(limit_, std::memory_order_relaxed);
  std::stable_sort(contents.events.begin(), contents.events.end(),
                   [](const Event& a, const Event& b) { return a.start < b.start; });
  return contents;
}

EventLog::EventLog(const Settings& settings, Log& log) : log_(log) {
  if (settings.profile) report_ = std::make_unique<Sink>(settings.profile_limit);
  if (!settings.profile_file.empty()) file_ = std::make_unique<Sink>(settings.profile_limit);
}

void EventLog::add(const Event& event, Audience audience) noexcept {
  if (audience.report) report_->add(event);
  if (audience.file) file_->add(event);
  if (audience.log && event.category != Category::memory && event.category != Category::task)
    best_effort([&] { log_.print("{}", describe(event)); });
}

void EventLog::add_here(Event event) noexcept {
  event.lane = thread_lane();
  add(event, audience());
}

const char* EventLog::intern(std::string_view name) {
  const std::lock_guard lock(names_mutex_);
  if (const auto found = names_.find(name); found != names_.end()) return found->c_str();
  return names_.size() < kMaxNames ? names_.emplace(name).first->c_str() : "(too many names)";
}

}  // namespace futhark_rt::core
