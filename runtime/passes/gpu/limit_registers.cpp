// Tells the compiler how many blocks must fit on a unit at once, which decides the registers that it may use.
#include <fmt/format.h>

#include <algorithm>

#include "passes/gpu/passes.hpp"

namespace futhark_rt::passes::gpu {

Outcome limit_registers(ir::Function& kernel, const Request& request) {
  constexpr int64_t kMaxResidentBlocks = 16;  // on any card
  // A smaller kernel without loops needs few registers, whatever the compiler is told.
  constexpr size_t kMinCrowdedSize = 500;
  if (request.target.threads_per_unit == 0) return skipped("only CUDA can be told how many registers to use");
  if (!request.known.threads) return skipped("the size of its blocks changes");
  if (!request.traits.has_loops && request.traits.size < kMinCrowdedSize)
    return skipped("it needs few registers");
  const int64_t threads = request.recipe.threads_for(*request.known.threads);
  const int64_t blocks = request.target.threads_per_unit * request.recipe.occupancy / 8 / threads;
  kernel.head =
      fmt::format("VARIANT_KERNEL({}, {}) void", threads, std::clamp<int64_t>(blocks, 1, kMaxResidentBlocks));
  return done("it may use more registers, or fewer");
}

}  // namespace futhark_rt::passes::gpu
