#include "passes/gpu/foldable.hpp"

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "ir/forms.hpp"
#include "ir/walk.hpp"

namespace futhark_rt::passes::gpu {

using namespace ir;

Foldable::Foldable(const Function& kernel, Build build) : build_(build) {
  if (build == Build::variant)
    for (const Var& parameter : kernel.parameters)
      if (parameter->type.pointers == 0) raise(parameter, Level::any);
  for (bool has_risen = true; has_risen;) {
    has_risen = false;
    each_stmt(kernel.body, [&](const Stmt& s) { has_risen |= learn_from(s); });
  }
}

bool Foldable::raise(const Var& variable, Level level) {
  if (!variable || level == Level::never) return false;
  Level& known = levels_[variable];
  return level > known && (known = level, true);
}

bool Foldable::learn_from(const Stmt& s) {
  if (!s.value) return false;
  const Level value = level_of(*s.value);
  // Without a known end, a loop is not unrolled, and only its first iteration may be taken out.
  if (s.kind == Stmt::Kind::counted) return raise(s.variable, (*this)(*s.target) ? Level::any : value);
  if (s.kind == Stmt::Kind::declare) return raise(s.variable, value);
  if (s.kind != Stmt::Kind::assign && s.kind != Stmt::Kind::store) return false;
  const bool is_updated = s.text != "=" && value != Level::never;
  // What a thread has stored itself may be passed on to its loads, but not across a barrier or a kernel.
  if (s.kind == Stmt::Kind::store && s.target->type.space != Space::unqualified) return false;
  return raise(memory_of(*s.target), is_updated ? Level::any : value);
}

Foldable::Level Foldable::level_of(const Expr& e) const {
  if (e.kind == Expr::Kind::constant) {
    const double value = std::strtod(e.text.c_str(), nullptr);
    if (value == 0 && e.text != "true") return Level::zero;
    return value == 1 || std::isinf(value) || e.text == "true" ? Level::trivial : Level::any;
  }
  if (e.kind == Expr::Kind::variable || e.kind == Expr::Kind::load) {
    const Var variable = memory_of(e);
    const auto found = variable ? levels_.find(variable) : levels_.end();
    return found != levels_.end() ? found->second : Level::never;
  }
  if (e.operation.tells_thread()) return build_ == Build::variant ? Level::any : Level::never;
  if (e.operation.has_effect()) return Level::never;
  if (e.kind == Expr::Kind::select) return std::max(level_of(e.operands[1]), level_of(e.operands[2]));

  Level least = Level::any;
  Level most = e.operands.empty() ? Level::any : Level::never;
  for (const Expr& operand : e.operands) {
    const Level level = level_of(operand);
    least = std::min(least, level);
    most = std::max(most, level);
  }
  if (e.scalar() == Scalar::boolean) return most == Level::never ? most : Level::trivial;
  if (least == Level::never) return least;
  const Op op = e.op();
  if ((op == Op::mul || op == Op::bit_and) && least == Level::zero) return least;
  if (e.operation.is_division() && level_of(e.operands[0]) == Level::zero) return Level::zero;
  if (op == Op::convert || op == Op::negate || op == Op::mul || op == Op::truncate || op == Op::floor ||
      op == Op::abs)
    return most;
  return (op == Op::add || op == Op::sub) && most == Level::zero ? most : Level::any;
}

}  // namespace futhark_rt::passes::gpu
