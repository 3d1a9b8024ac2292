#pragma once

#include <optional>
#include <string>

namespace futhark_rt::core {

// The tightest CPU quota on this process's cgroup or any above it, rounded up. Files are read below `root`.
std::optional<int> cgroup_cpu_quota(const std::string& root);

// The CPUs in the affinity mask, within that quota.
int usable_cpus();

}  // namespace futhark_rt::core
