// Writes out the roundings of the plain kernel, as operations that no compiler may fuse or take apart.
//
//   p = a * b;                   p_left = a; p_right = b; p = p_left * p_right;
//   q = c - p;       becomes     q = futhark_rt_fma_f32(-p_left, p_right, c);      if it was fused
//   r = q + p;                   r = futhark_rt_add_f32(q, p);                     if it was not
#include <fmt/format.h>

#include <utility>

#include "ir/build.hpp"
#include "ir/usage.hpp"
#include "ir/walk.hpp"
#include "passes/gpu/edits.hpp"
#include "passes/gpu/passes.hpp"

namespace futhark_rt::passes::gpu {
namespace {

using namespace ir;
using Factors = std::array<Var, 2>;

Expr negated_if(bool is_negated, Expr value) { return is_negated ? unary("-", std::move(value)) : value; }

Expr pinned(std::string_view name, Scalar type, std::vector<Expr> operands) {
  Expr e = call(fmt::format("futhark_rt_{}_{}", name, short_name(type)), std::move(operands));
  e.type.scalar = type;
  return e;
}

// The factors may be gone by the time of the sum, so they are kept where they are multiplied.
void keep_factors(Stmt& block, const VarMap<Factors>& kept) {
  std::vector<Stmt> body;
  for (Stmt& s : block.body) {
    const auto found = s.value && s.defined() ? kept.find(s.defined()) : kept.end();
    for (size_t i = 0; found != kept.end() && i < 2; ++i) {
      const Var& factor = found->second.at(i);
      body.push_back(declare(factor));
      body.push_back(assign(use(factor), std::exchange(s.value->operands[i], use(factor))));
      body.back().line = s.line;
    }
    body.push_back(std::move(s));
  }
  block.body = std::move(body);
}

}  // namespace

Outcome pin_roundings(Function& kernel, const Request& request) {
  const std::map<int, RoundingPlan::Pin>& pins = request.roundings.pins;
  if (pins.empty()) return skipped("it has no sum of floating-point numbers");
  const VarMap<const Expr*> definitions = sole_definitions(kernel.body);
  VarMap<Factors> kept;
  each_stmt(kernel.body, [&](Stmt& s) {
    const auto pin = pins.find(s.line);
    if (pin == pins.end() || !s.value || !is_real_sum(*s.value)) return;
    Expr& sum = *s.value;
    const bool subtracts = sum.op() == Op::sub;
    if (pin->second == RoundingPlan::Pin::apart) {
      sum = pinned(subtracts ? "sub" : "add", sum.scalar(), sum.operands);
      return;
    }
    const size_t side = pin->second == RoundingPlan::Pin::fuses_left ? 0 : 1;
    const Product product = product_in(sum.operands[side], definitions).value();  // NOLINT: the plan found it
    const Var& variable = product.variable;
    const Factors& factors =
        kept.try_emplace(variable, Factors{renamed(variable, "_left"), renamed(variable, "_right")})
            .first->second;
    sum = pinned("fma", sum.scalar(),
                 {negated_if(product.is_negated != (subtracts && side == 1), use(factors[0])),
                  use(factors[1]), negated_if(subtracts && side == 0, sum.operands[1 - side])});
  });
  rewrite_stmts(kernel.body, [&](Stmt& s) {
    if (s.kind == Stmt::Kind::block) keep_factors(s, kept);
  });
  return done(fmt::format("{} sums are rounded as in the plain kernel", pins.size()));
}

}  // namespace futhark_rt::passes::gpu
