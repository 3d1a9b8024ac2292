// Which way messages go fastest depends on the MPI and the network, so a plan's first runs try each in turn.
// All ranks follow one schedule. Then each keeps the way that it found fastest for what it receives, and
// tells those who send to it. Every way moves the same bytes.
#pragma once

#include <algorithm>
#include <array>
#include <chrono>

namespace futhark_rt::mpi {

struct Way {
  // Each long run of the source is a message, and nothing is packed. That suits shared memory and networks
  // that read memory themselves, but over TCP a message can cost more than packing it.
  bool in_runs;
  // A message that is one run of the destination is received there. Otherwise it is received into the cache
  // and written past it, which can be faster where the processor does the receiving.
  bool in_place;
};

class WayTrial {
 public:
  using Duration = std::chrono::steady_clock::duration;

  // Two for each way, after one that warms up. Runs count from 1.
  static constexpr int64_t kRuns = 9;

  Way way_for(int64_t run) const {
    const auto fastest = static_cast<size_t>(std::min_element(least_.begin(), least_.end()) - least_.begin());
    return kWays[run <= kRuns ? turn_of(run) : fastest];
  }
  void record(int64_t run, Duration taken) {
    if (run <= kRuns) least_[turn_of(run)] = std::min(least_[turn_of(run)], taken);
  }

 private:
  static constexpr std::array<Way, 4> kWays{{{true, true}, {true, false}, {false, true}, {false, false}}};

  static size_t turn_of(int64_t run) { return static_cast<size_t>(run - 1) % kWays.size(); }

  std::array<Duration, kWays.size()> least_{Duration::max(), Duration::max(), Duration::max(),
                                            Duration::max()};
};

}  // namespace futhark_rt::mpi
