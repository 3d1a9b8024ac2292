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

// Entrant 0 is the plain kernel. Another takes the lead only if it is clearly faster than the leader.
inline Standings hold_contest(size_t entrants, FunctionRef<int64_t(size_t)> time) {
  constexpr int kMaxRounds = 7;
  constexpr int64_t kEnoughNs = 2'000'000;  // of the plain kernel's time, since long launches vary less
  Standings standings{0, std::vector<int64_t>(entrants, INT64_MAX)};
  std::vector<int64_t>& times = standings.times;
  for (int round = 0; round < kMaxRounds && (round < 2 || round * times[0] < kEnoughNs); ++round) {
    const int64_t best = *std::min_element(times.begin(), times.end());
    const bool is_for_all = round == 0 || (round == 1 && times[0] < kEnoughNs);
    for (size_t i = 0; i < entrants; ++i)
      if (i == 0 || is_for_all || times[i] < best + best / 4) times[i] = std::min(times[i], time(i));
  }
  for (size_t i = 1; i < entrants; ++i)
    if (times[i] < times[standings.winner] - times[standings.winner] / 100) standings.winner = i;
  return standings;
}

}  // namespace futhark_rt::core::adapt
