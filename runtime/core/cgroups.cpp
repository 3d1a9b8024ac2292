#include "core/cgroups.hpp"

#include <fstream>

namespace futhark_rt::core {

std::vector<Cgroup> cgroups_of(const std::string& root, const std::string& controller) {
  std::vector<Cgroup> found;
  const std::string mount2 = root + "/sys/fs/cgroup";
  const std::string mount1 = mount2 + "/" + controller;
  const std::string listed = "," + controller + ",";
  std::ifstream groups(root + "/proc/self/cgroup");
  for (std::string id, controllers, path; std::getline(groups, id, ':') &&
                                          std::getline(groups, controllers, ':') &&
                                          std::getline(groups, path);) {
    const bool version2 = controllers.empty();
    if (!version2 && ("," + controllers + ",").find(listed) == std::string::npos) continue;
    for (size_t end = path.size(); end != std::string::npos;
         end = end == 0 ? std::string::npos : path.rfind('/', end - 1))
      found.push_back({(version2 ? mount2 : mount1) + path.substr(0, end), version2});
  }
  return found;
}

}  // namespace futhark_rt::core
