#include "passes/gpu/foresight.hpp"

#include "ir/forms.hpp"
#include "ir/usage.hpp"
#include "ir/walk.hpp"

namespace futhark_rt::passes::gpu {

using namespace ir;

Foresight::Foresight(const Stmt& loop, const VarSet& unchanging, bool follows_memory)
    : carried(exposed_reads(loop)), unchanging_(unchanging), follows_memory_(follows_memory) {
  for (size_t known = SIZE_MAX; known != unforeseen_.size() + from_memory_.size();) {
    known = unforeseen_.size() + from_memory_.size();
    loads.clear();
    walk(loop.body[0], true, false);
  }
  sees_all_ &= follows_memory && unforeseen_.empty() && sees(*loop.value);
}

// Reals may be compared, but a second copy of a sum could be rounded in another way.
bool Foresight::sees(const Expr& whole) const {
  return !any_expr(whole, [&](const Expr& e) {
    const bool makes_real = is_real(e.scalar()) && !e.operands.empty();
    return e.kind == Expr::Kind::load || e.kind == Expr::Kind::call || e.operation.has_effect() ||
           e.type.is_volatile || makes_real || may_trap(e) || (e.variable && !sees(e.variable));
  });
}

bool Foresight::is_early_load(const Expr& e) const {
  if (e.kind != Expr::Kind::load || e.operands.size() != 2 || e.type.is_volatile) return false;
  const Expr& pointer = e.operands[0];
  return pointer.kind == Expr::Kind::cast && pointer.operands[0].variable &&
         unchanging_.contains(pointer.operands[0].variable) && sees(e.operands[1]);
}

void Foresight::walk(const Stmt& s, bool is_reached, bool hangs_on_memory) {
  each_own_expr(s, [&](const Expr& e) {
    if (e.op() == Op::address && e.operands[0].variable) unforeseen_.insert(e.operands[0].variable);
    hangs_on_memory |= e.variable && from_memory_.contains(e.variable);
  });
  const bool is_branch = s.kind == Stmt::Kind::branch;
  is_reached &= !s.is_loop() && s.role != Stmt::Role::check && (!is_branch || sees(*s.value));
  const bool is_load = is_reached && s.value && !is_branch && is_early_load(*s.value);
  if (is_load) loads.push_back(&s);
  const Var variable = s.defined();
  sees_all_ &=
      is_reached && (variable || is_branch || s.kind == Stmt::Kind::block || s.kind == Stmt::Kind::empty);
  if (variable) {
    if (is_load || hangs_on_memory) from_memory_.insert(variable);
    const bool is_chain = from_memory_.contains(variable) && carried.contains(variable);
    if (!is_reached || (is_chain && !follows_memory_) || variable->type.is_volatile ||
        variable->type.value() == Scalar::none || (s.value && !is_load && !sees(*s.value)) ||
        (is_real(variable->type.value()) && s.kind == Stmt::Kind::assign && s.text != "="))
      unforeseen_.insert(variable);
  }
  for (const Stmt& child : s.body) walk(child, is_reached, hangs_on_memory);
}

}  // namespace futhark_rt::passes::gpu
