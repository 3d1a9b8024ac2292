#include "backends/cpu/cpu_count.hpp"

#include <sched.h>

#include <algorithm>
#include <climits>
#include <fstream>
#include <thread>

#include "core/cgroups.hpp"
#include "core/local_ranks.hpp"

namespace futhark_rt::core {
namespace {

// Version 2 has both numbers in one file. "max" and -1 mean no quota.
std::optional<int> quota_of(const std::string& folder, bool version2) {
  double quota = 0;
  double period = 0;
  if (version2) {
    std::ifstream(folder + "/cpu.max") >> quota >> period;
  } else {
    std::ifstream(folder + "/cpu.cfs_quota_us") >> quota;
    std::ifstream(folder + "/cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return std::nullopt;
  return static_cast<int>(std::min((quota + period - 1) / period, 1e6));
}

}  // namespace

std::optional<int> cgroup_cpu_quota(const std::string& root) {
  std::optional<int> tightest;
  for (const Cgroup& group : cgroups_of(root, "cpu"))
    if (const std::optional<int> quota = quota_of(group.folder, group.is_version2))
      tightest = std::min(tightest.value_or(*quota), *quota);
  return tightest;
}

int usable_cpus() {
  cpu_set_t mask;
  const int cpus = sched_getaffinity(0, sizeof mask, &mask) == 0
                       ? CPU_COUNT(&mask)
                       : static_cast<int>(std::thread::hardware_concurrency());
  return std::max(1, std::min(cpus, share_of_cpus(local_ranks(), cgroup_cpu_quota("").value_or(INT_MAX))));
}

}  // namespace futhark_rt::core
