// Takes out the pointers that other passes left without a use, such as those for reporting a failure. On
// OpenCL each makes a launch some 6% dearer.
#include "ir/walk.hpp"
#include "passes/gpu/passes.hpp"

namespace futhark_rt::passes::gpu {

Outcome drop_unused_arguments(ir::Function& kernel, const Request& /*request*/) {
  ir::VarSet used;
  ir::each_expr(kernel.body, [&](const ir::Expr& e) {
    if (e.variable) used.insert(e.variable);
  });
  const size_t dropped = std::erase_if(kernel.parameters, [&](const ir::Var& parameter) {
    return parameter->type.space == ir::Space::global && !used.contains(parameter);
  });
  if (dropped == 0) return skipped("it uses all its arrays");
  return done(std::to_string(dropped) + " arrays are not passed");
}

}  // namespace futhark_rt::passes::gpu
