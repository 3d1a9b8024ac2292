// Has a kernel wait for the one before it by itself, so that its blocks can take their places meanwhile.
#include "ir/parse.hpp"
#include "passes/gpu/edits.hpp"
#include "passes/gpu/passes.hpp"

namespace futhark_rt::passes::gpu {

Outcome start_early(ir::Function& kernel, const Request& request) {
  if (!request.target.can_start_early) return skipped("an early start needs CUDA and compute capability 9.0");
  prepend(kernel, ir::quote("futhark_rt_take_turn();"));
  return done("it starts while the kernel before it runs");
}

}  // namespace futhark_rt::passes::gpu
