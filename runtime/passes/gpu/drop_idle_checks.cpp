// Takes out what cannot matter: the test for an earlier kernel's failure where there is none, the
// barriers of a kernel whose threads share nothing, and a barrier or fence that the next one repeats.
#include "ir/build.hpp"
#include "ir/forms.hpp"
#include "ir/print.hpp"
#include "ir/walk.hpp"
#include "passes/gpu/edits.hpp"
#include "passes/gpu/passes.hpp"

namespace futhark_rt::passes::gpu {

using namespace ir;

namespace {

// Nobody may look at an ordinary store before the fence that ends the series.
int drop_repeated_waits(Stmt& block) {
  int dropped = 0;
  Stmt* last = nullptr;
  for (Stmt& s : block.body) {
    if (s.role == Stmt::Role::barrier) {
      if (last != nullptr && print(*last->value) == print(*s.value)) {
        *last = {};
        ++dropped;
      }
      last = &s;
      continue;
    }
    const bool is_plain_store =
        s.kind == Stmt::Kind::store && !s.target->type.is_volatile && s.value->variable;
    if (last != nullptr && s.kind != Stmt::Kind::empty && (last->value->op() != Op::fence || !is_plain_store))
      last = nullptr;
  }
  return dropped;
}

}  // namespace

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
    if (s.kind == Stmt::Kind::block) dropped += drop_repeated_waits(s);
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
