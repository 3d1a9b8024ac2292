// Takes out what cannot matter: the test for an earlier kernel's failure where there is none, and the
// barriers of a kernel whose threads share nothing.
#include "ir/build.hpp"
#include "ir/forms.hpp"
#include "ir/walk.hpp"
#include "passes/gpu/edits.hpp"
#include "passes/gpu/passes.hpp"

namespace futhark_rt::passes::gpu {

using namespace ir;

Outcome drop_idle_checks(Function& kernel, const Request& request) {
  const Traits& traits = request.traits;
  int dropped = 0;
  rewrite_exprs(kernel.body, [&](Expr& e) {
    if (!request.known.has_not_failed || e.op() != Op::ge || e.operands[0].kind != Expr::Kind::load) return;
    const Var flag = memory_of(e.operands[0]);
    if (!flag || flag->name != "global_failure" || constant_of(e.operands[1]) != 0) return;
    e = literal("false");
    ++dropped;
  });

  VarMap<Var> notes;
  each_stmt(kernel.body, [&](Stmt& s) {
    // On CUDA, a block's note of its own failure is not in shared memory in the first place.
    const bool is_private = traits.has_independent_threads || !traits.has_shared_parameter;
    if (is_private && s.variable && s.variable->name == "local_failure")
      notes[s.variable] = new_variable("local_failure", Scalar::i32);
    if (!traits.has_independent_threads || s.role != Stmt::Role::barrier) return;
    s = {};
    ++dropped;
  });
  replace_variables(kernel.body, notes);
  each_expr(kernel.body, [](Expr& e) {
    if (e.variable) e.type = e.variable->type;
  });
  if (dropped == 0) return skipped("it has no check or barrier to spare");
  return done("checks and barriers that cannot matter are left out");
}

}  // namespace futhark_rt::passes::gpu
