// Picks the variant to keep from the times of several rounds.
#pragma once

#include <algorithm>
#include <vector>

#include "lmad/function_ref.hpp"

namespace futhark_rt::core::adapt {

struct Standings {
  size_t winner = 0;
  std::vector<int64_t> times;  // the shortest of each
};

// A launch as long as this is timed only once.
inline constexpr int64_t kSteadyNs = 8'000'000;

// Entrant 0 is the plain kernel. Another takes the lead only if it is clearly faster than the leader, and
// gains at least `least_gain` on the plain kernel.
inline Standings hold_contest(size_t entrants, FunctionRef<int64_t(size_t)> time, int64_t least_gain = 0) {
  constexpr int kMaxRounds = 7;
  constexpr int64_t kEnoughNs = 2'000'000;  // of the plain kernel's time, since long launches vary less
  Standings standings{0, std::vector<int64_t>(entrants, INT64_MAX)};
  std::vector<int64_t>& times = standings.times;
  for (int round = 0; round < kMaxRounds && (round < 2 || round * times[0] < kEnoughNs); ++round) {
    if (round > 0 && times[0] >= kSteadyNs) break;
    const int64_t best = *std::min_element(times.begin(), times.end());
    const bool is_for_all = round == 0 || (round == 1 && times[0] < kEnoughNs);
    for (size_t i = 0; i < entrants; ++i)
      if (i == 0 || is_for_all || times[i] < best + best / 4) times[i] = std::min(times[i], time(i));
  }
  for (size_t i = 1; i < entrants; ++i)
    if (times[i] < std::min(times[standings.winner] - times[standings.winner] / 100, times[0] - least_gain))
      standings.winner = i;
  return standings;
}

}  // namespace futhark_rt::core::adapt
