// Picks which of a thread's loops to time, among those too short to share: the clock would be a few percent
// of each.
#pragma once

#include <algorithm>
#include <cstdint>

namespace futhark_rt::core {

class RunSampler {
 public:
  // Seven times in eight, unless much time has passed unseen. A loop may then have had a dear run, on one
  // thread, and its next one must not be missed.
  bool skips() {
    dice_ = dice_ * 1664525 + 1013904223;
    const bool does = watched_runs_ == 0 && dice_ >> 29 != 0;
    has_skipped_ = has_skipped_ || does;
    return does;
  }

  void note_timed(int64_t began_ns, int64_t ended_ns) {
    const int64_t unseen_ns = has_skipped_ && seen_until_ns_ != 0 ? began_ns - seen_until_ns_ : 0;
    watched_runs_ = std::max({watched_runs_ - 1, unseen_ns / kUnseenNsPerWatchedRun, int64_t{0}});
    seen_until_ns_ = ended_ns;
    has_skipped_ = false;
  }

  // The time between two calls into a program is not its loops'.
  void begin_call() { seen_until_ns_ = 0; }

 private:
  // So that watching takes about a two-hundredth of the time.
  static constexpr int64_t kUnseenNsPerWatchedRun = 16'000;

  uint32_t dice_ = 0;
  bool has_skipped_ = false;
  int64_t watched_runs_ = 0;
  int64_t seen_until_ns_ = 0;
};

}  // namespace futhark_rt::core
