// Holds the trial of a kernel's variants on one launch, and picks the fastest that gives the same results.
#pragma once

#include "backends/gpu/adapt/trial.hpp"
#include "core/log.hpp"

namespace futhark_rt::core::adapt {

struct Audition {
  struct Verdict {
    bool is_reached = false;             // not if the program has failed, or the trial would take too long
    int64_t trial_ns = 0;                // what all of it takes, if that is known
    std::unique_ptr<Variant> winner{};   // null if the plain kernel is as good
    std::unique_ptr<Variant> stepper{};  // null unless it beats single steps
  };

  GpuDevice& device;
  const Allocations& allocations;
  Log& log;
  const std::string& name;
  const Traits& traits;
  Kernel& plain;
  const futhark_rt_launch_desc& launch;
  bool is_forced;          // the variant wins unmeasured
  const Folding* folding;  // null unless the variants have folds

  // There is at least one variant.
  Verdict hold(std::vector<std::unique_ptr<Variant>> variants, int64_t allowance_ns) const;
  // Whether the launch is right as a step of a shared one, and faster than `rival`, or the plain kernel if
  // that is null. Empty if the program has failed.
  std::optional<bool> admits(const Member& member, Module& tools, Variant* rival) const;
};

}  // namespace futhark_rt::core::adapt
