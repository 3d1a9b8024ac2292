#include "backends/gpu/queue/replay_queue.hpp"

#include <algorithm>
#include <bit>
#include <utility>

namespace futhark_rt::core {
namespace {

// A replay costs the host about as much as two launches.
constexpr size_t kMinReplayed = 3;
constexpr int64_t kSavedPerLaunchNs = 2'000;
constexpr int64_t kLongPauseNs = 30'000;
constexpr int64_t kMaxGainNs = 400'000;
// So many keep the device busy while the host goes on, and a device that may be idle should have them at
// once.
constexpr int64_t kManyThreads = 1 << 19;

// Batches start short, so that an idle device soon has work. Longer ones take fewer calls of the driver, but
// more time to record and to fill, so they are for long runs.
size_t batch_length(size_t run_length) {
  constexpr size_t kShortest = 4;
  constexpr size_t kUsual = 16;
  constexpr size_t kLongest = 64;
  return std::bit_floor(std::max(std::clamp(run_length + kShortest, kShortest, kUsual),
                                 std::min(run_length / kUsual, kLongest)));
}

}  // namespace

ReplayQueue::ReplayQueue(Queue& below, Log& log, bool forced, Clock clock)
    : ForwardingQueue(below), log_(log), forced_(forced), clock_(clock), recordings_(below, forced) {}

ReplayQueue::~ReplayQueue() {
  if (replayed_ != 0) best_effort([&] { log_.print("{} launches were replayed", replayed_); });
}

void ReplayQueue::launch(Kernel& kernel, const futhark_rt_launch_desc& launch) {
  if (!may_hold_) return ForwardingQueue::launch(kernel, launch);
  const std::lock_guard lock(mutex_);
  throw_if_failed();
  const int64_t now = clock_();
  const size_t flushed_before = run_length_;
  note_pause(now);
  int64_t& gain = gains_[&kernel];
  below().prepare(kernel, launch);
  if (first_of_run_ == nullptr) {
    first_of_run_ = &kernel;
    expects_short_run_ = short_runs_.contains(&kernel);
  }
  const bool is_urgent = run_length_ == 0 && launch.grid[0] * launch.block[0] >= kManyThreads;
  const bool is_held = gain > 0 && !is_urgent && !(expects_short_run_ && run_length_ + 1 < kMinReplayed);
  // A batch that ends where a loop comes round has the same kernels as the next.
  if (held_.size() >= batch_length(run_length_) && &kernel == &held_.kernel(0)) flush();
  held_.add(kernel, launch);
  if ((!is_held && !forced_) || held_.size() >= 2 * batch_length(run_length_)) flush();
  last_gain_ = &gain;
  last_launch_ = run_length_ == flushed_before ? now : clock_();  // the driver's time is no pause
}

void ReplayQueue::submit() noexcept {
  const std::lock_guard lock(mutex_);
  if (last_gain_ != nullptr) note_pause(clock_());
  try {
    flush();
  } catch (...) {
    failure_ = std::current_exception();
  }
  const Kernel* first = std::exchange(first_of_run_, nullptr);
  if (first != nullptr && expects_short_run_ != (run_length_ < kMinReplayed))
    best_effort(
        [&] { expects_short_run_ ? void(short_runs_.erase(first)) : void(short_runs_.insert(first)); });
  run_length_ = 0;
}

void ReplayQueue::forget_kernels() noexcept {
  submit();
  const std::lock_guard lock(mutex_);
  recordings_.clear();
  gains_.clear();
  short_runs_.clear();
}

void ReplayQueue::before_forwarding() {
  submit();
  const std::lock_guard lock(mutex_);
  throw_if_failed();
}

void ReplayQueue::note_pause(int64_t now) {
  int64_t* gain = std::exchange(last_gain_, nullptr);
  if (gain == nullptr) return;
  const int64_t pause = now - last_launch_;
  // One long pause, such as the scheduler's, must not end replay for good.
  const int64_t change = pause > kLongPauseNs ? -std::min(pause, kMaxGainNs / 4) : kSavedPerLaunchNs;
  *gain = std::clamp(*gain + change, -kMaxGainNs / 8, kMaxGainNs);
}

void ReplayQueue::throw_if_failed() {
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
}

void ReplayQueue::flush() {
  if (held_.size() == 0) return;
  const auto clear = [](Batch* batch) { batch->clear(); };
  const std::unique_ptr<Batch, decltype(clear)> launched_once(&held_, clear);
  run_length_ += held_.size();
  const bool may_replay = held_.size() >= kMinReplayed || forced_;
  if (Replay* replay = may_replay ? recordings_.find(held_) : nullptr) {
    replay->run();
    replayed_ += static_cast<int64_t>(held_.size());
  } else {
    for (size_t i = 0; i < held_.size(); ++i) below().launch(held_.kernel(i), held_.launch(i));
  }
  if (may_replay) recordings_.learn_from(held_);
}

}  // namespace futhark_rt::core
