#include "passes/cpu/lanes/cost.hpp"

#include <algorithm>

#include "ir/forms.hpp"
#include "ir/usage.hpp"
#include "ir/walk.hpp"
#include "passes/cpu/program.hpp"

namespace futhark_rt::passes::cpu {

using namespace ir;

double scalar_cycles(const Expr& e) {
  const Operation operation = e.operation;
  const bool is_on_reals = is_real(operation.operands);
  if (e.kind == Expr::Kind::load) return 0.5;
  if (e.kind == Expr::Kind::call || operation.is_library_call()) return 25;
  if (operation.is_division()) return is_on_reals ? 4 : constant_of(e.operands.back()) ? 1.5 : 10;
  switch (operation.op) {
    case Op::none: return 0;
    case Op::convert: return is_on_reals || is_real(operation.result) ? 1 : 0.1;
    case Op::min:
    case Op::max: return is_on_reals ? 6 : 0.5;
    case Op::truncate: return 2;
    case Op::atomic: return kAtomicCycles;
    case Op::sqrt:
    case Op::rsqrt:
    case Op::floor:
    case Op::ceil:
    case Op::round:
    case Op::fma:
    case Op::count_ones:
    case Op::power:
    case Op::exact: return 6;
    default: return is_on_reals ? 0.5 : 0.3;
  }
}

double own_cycles(const Stmt& s) {
  double cycles = s.kind != Stmt::Kind::branch ? 0 : s.role == Stmt::Role::none ? 1.5 : 0.3;
  each_own_expr(s, [&](const Expr& e) { cycles += scalar_cycles(e); });
  return cycles;
}

double latency_of(const Stmt& loop) {
  const Usage usage(loop.body[0]);
  VarMap<double> ready;
  for (const Var& variable : usage.assigned)
    if (!usage.declared.contains(variable) && is_real(variable->type.value())) ready[variable] = 0;
  if (ready.empty()) return 0;
  double longest = 0;
  each_stmt(loop.body[0], [&](const Stmt& s) {
    if (!s.defined() || !s.value) return;
    double start = -1;
    double takes = 0;
    each_expr(*s.value, [&](const Expr& e) {
      if (e.variable && ready.contains(e.variable)) start = std::max(start, ready[e.variable]);
      if (is_real(e.operation.operands)) takes += scalar_cycles(e) < 1 ? 3.5 : 2.5 * scalar_cycles(e);
    });
    if (start < 0) return;
    ready[s.defined()] = start + takes;
    if (!usage.declared.contains(s.defined())) longest = std::max(longest, start + takes);
  });
  return longest;
}

double likely_trips(const Stmt& loop) {
  // A second attempt at an atomic update is rare.
  if (loop.kind == Stmt::Kind::repeated &&
      std::any_of(loop.body[0].body.begin(), loop.body[0].body.end(),
                  [](const Stmt& s) { return s.role == Stmt::Role::atomic; }))
    return 1;
  return static_cast<double>(
      std::max<int64_t>(trip_count(loop).value_or(loop.kind == Stmt::Kind::counted ? 64 : 16), 1));
}

double scalar_cycles(const Stmt& s) {
  double inside = 0;
  if (s.role == Stmt::Role::none)
    for (const Stmt& child : s.body) inside += scalar_cycles(child);
  if (s.is_loop()) return likely_trips(s) * std::max(inside + 0.5, latency_of(s));
  return own_cycles(s) + inside * (s.kind == Stmt::Kind::branch ? 0.5 : 1);
}

}  // namespace futhark_rt::passes::cpu
