#pragma once

#include <string>
#include <vector>

namespace futhark_rt::core {

struct Cgroup {
  std::string folder;
  bool is_version2;
};

// This process's cgroups for a controller, and all above them. Files are read below `root`.
std::vector<Cgroup> cgroups_of(const std::string& root, const std::string& controller);

}  // namespace futhark_rt::core
