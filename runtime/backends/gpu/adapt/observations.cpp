#include "backends/gpu/adapt/observations.hpp"

#include <algorithm>

namespace futhark_rt::core::adapt {

void Observations::add(const Guard& launch) {
  for (size_t likeness = 0; likeness < likenesses; ++likeness) {
    std::vector<Group>& groups = groupings_[likeness];
    if (groups.size() > kMaxGroups) continue;
    const size_t compared = likeness == same_values ? launch.values.size()
                                                    : (likeness == same_geometry ? Guard::kFirstScalar : 0);
    auto group = std::find_if(groups.begin(), groups.end(), [&](const Group& other) {
      return std::equal(launch.values.data(), launch.values.data() + compared, other.guard.values.data());
    });
    if (group == groups.end())
      group = groups.insert(group,
                            {launch, 0, 0, static_cast<int64_t>(launch.values[Guard::kThreads].value_or(1))});
    group->guard.widen_to(launch);
    ++group->launches;
    group->blocks += static_cast<int64_t>(launch.values[Guard::kBlocks].value_or(1));
  }
}

std::vector<Group> Observations::take_hot_groups(bool has_loops) {
  constexpr int64_t kHotLaunches = 8;
  const int64_t hot_threads = has_loops ? 1 << 13 : 1 << 16;
  std::vector<Group> groups = *std::find_if(groupings_.begin(), groupings_.end(), [](const auto& grouping) {
    return grouping.size() <= kMaxGroups;
  });
  std::erase_if(groups, [&](const Group& group) {
    return group.launches < kHotLaunches && group.blocks * group.threads < hot_threads;
  });
  if (!groups.empty()) groupings_ = {};
  return groups;
}

}  // namespace futhark_rt::core::adapt
