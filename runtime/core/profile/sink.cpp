#include "core/profile/sink.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <span>
#include <utility>

#include "core/error.hpp"

namespace futhark_rt::core {
namespace {

template <class Record>
[[gnu::cold]] bool add_chunk(std::vector<std::vector<Record>>& chunks) noexcept {
  constexpr size_t kPage = 4096;
  const size_t before = chunks.size();
  best_effort([&] {
    std::vector<Record> chunk;
    chunk.reserve(chunks.empty() ? 256 : std::min<size_t>(4 * chunks.back().size(), 16384));
    // All at once: a page fault every few dozen events, on any of its threads, would hold up a whole parallel
    // loop.
    const auto start = reinterpret_cast<uintptr_t>(chunk.data());
    madvise(reinterpret_cast<void*>(start / kPage * kPage), chunk.capacity() * sizeof(Record),
            MADV_POPULATE_WRITE);
    chunks.push_back(std::move(chunk));
  });
  return chunks.size() > before;
}

template <class Record>
void empty_into(std::vector<Record>& all, std::vector<std::vector<Record>>& chunks) {
  for (const std::vector<Record>& chunk : chunks) all.insert(all.end(), chunk.begin(), chunk.end());
  chunks.clear();
}

template <class Record>
void sort_by(std::vector<Record>& records, int64_t Record::*time) {
  std::stable_sort(records.begin(), records.end(),
                   [&](const Record& a, const Record& b) { return a.*time < b.*time; });
}

bool is_alike(const MemorySample& a, const MemorySample& b) {
  return a.block == b.block && a.change == b.change && a.bytes == b.bytes && a.space == b.space;
}

}  // namespace

int32_t thread_lane() {
  thread_local const int32_t id = gettid();
  return id;
}

template <class Record>
bool Sink::keep(Shard& shard, Chunks<Record>& chunks, Record& record, bool displaces) noexcept {
  if (shard.room == 0 && room_.load(std::memory_order_relaxed) > 0) {
    const int64_t batch = limit_ / 4096 + 1;
    shard.room = std::clamp<int64_t>(room_.fetch_sub(batch, std::memory_order_relaxed), 0, batch);
  }
  if (shard.room == 0 && displaces && !shard.events.empty()) {
    shard.events.back().pop_back();
    if (shard.events.back().empty()) shard.events.pop_back();
    ++shard.dropped;
    ++shard.room;
  }
  const bool full = chunks.empty() || chunks.back().size() == chunks.back().capacity();
  if (shard.room == 0 || (full && !add_chunk(chunks))) {
    ++shard.dropped;
    return false;
  }
  chunks.back().push_back(std::move(record));
  --shard.room;
  return true;
}

void Sink::add(Event&& event) noexcept {
  constexpr int64_t kLongNs = 100'000;
  const bool is_long = event.lane != kQueueLane && event.length >= kLongNs;
  Shard& shard = own_shard();
  const std::lock_guard lock(shard.mutex);
  keep(shard, is_long ? shard.long_events : shard.events, event, is_long);
}

int64_t Sink::add(MemorySample sample, bool may_repeat) noexcept {
  constexpr size_t kLongestCycle = 24;
  Shard& shard = own_shard();
  const std::lock_guard lock(shard.mutex);
  std::span<const MemorySample> run;
  if (may_repeat && !shard.samples.empty())
    run = std::span(shard.samples.back()).last(std::min(shard.repeatable, shard.samples.back().size()));
  size_t cycle = 1;
  while (cycle <= std::min(run.size(), kLongestCycle) && !is_alike(run[run.size() - cycle], sample)) ++cycle;
  const bool repeats = cycle <= std::min(run.size(), kLongestCycle);
  if (repeats && run.size() + 1 >= 2 * cycle &&
      std::ranges::equal(run.last(cycle - 1), run.last(2 * cycle - 1).first(cycle - 1), is_alike)) {
    shard.samples.back().resize(shard.samples.back().size() - (cycle - 1));
    shard.repeatable -= cycle - 1;
    shard.room += static_cast<int64_t>(cycle - 1);
    return shard.samples.back().back().time;
  }
  // The clock is half the cost of a sample, and this one will probably go again.
  sample.time = repeats ? run.back().time : now_ns();
  shard.repeatable = keep(shard, shard.samples, sample) ? run.size() + 1 : 0;
  return sample.time;
}

Sink::Contents Sink::drain() {
  Contents contents;
  for (Shard& shard : shards_) {
    const std::lock_guard lock(shard.mutex);
    empty_into(contents.events, shard.long_events);
    empty_into(contents.events, shard.events);
    empty_into(contents.samples, shard.samples);
    contents.dropped += std::exchange(shard.dropped, 0);
    shard.room = 0;
  }
  room_.store(limit_, std::memory_order_relaxed);
  sort_by(contents.events, &Event::start);
  sort_by(contents.samples, &MemorySample::time);
  return contents;
}

}  // namespace futhark_rt::core
