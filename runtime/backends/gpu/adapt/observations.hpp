// Sorts the launches of one kernel into a few groups, in constant space.
#pragma once

#include <array>

#include "backends/gpu/adapt/guard.hpp"

namespace futhark_rt::core::adapt {

struct Group {
  Guard guard;
  int64_t launches = 0;
  int64_t blocks = 0;   // of all the launches
  int64_t threads = 0;  // of one block of the first launch
};

class Observations {
 public:
  static constexpr size_t kMaxGroups = 4;

  void add(const Guard& launch);

  // Those with enough work to be worth a compile. If there are any, it forgets all. Launches are grouped by
  // all their values if that makes few enough groups; failing that by their grid and block; failing that they
  // are one group.
  std::vector<Group> take_hot_groups(bool has_loops = false);

 private:
  enum Likeness { same_values, same_geometry, any, likenesses };

  // One with too many groups takes no more launches.
  std::array<std::vector<Group>, likenesses> groupings_;
};

}  // namespace futhark_rt::core::adapt
