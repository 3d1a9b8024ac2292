// Writes a small map as a step of the kernel in shared.cl. It assumes nothing of the arguments, which it
// reads from a list, so one build serves every launch.
#pragma once

#include "passes/gpu/passes.hpp"

namespace futhark_rt::passes::gpu {

// One block could not keep the order of the others' warps, or has too few registers for them.
inline bool can_be_step(const Traits& traits) {
  constexpr size_t kMaxStepSize = 1'500;
  return traits.refusal.empty() && traits.has_independent_threads && !traits.updates_reals_atomically &&
         !traits.has_calls && !traits.has_shared_parameter && traits.size <= kMaxStepSize;
}

// The work of one thread. Its labels end in `suffix`.
ir::Stmt shared_step(ir::Function kernel, const Traits& traits, const RoundingPlan& roundings,
                     const std::string& suffix);

}  // namespace futhark_rt::passes::gpu
