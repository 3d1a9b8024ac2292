#include "ir/indices.hpp"

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "ir/build.hpp"
#include "ir/forms.hpp"
#include "ir/usage.hpp"

namespace futhark_rt::ir {

Polynomial Indices::unknown() {
  const Var symbol = new_variable("unknown" + std::to_string(unknown_.size()), Scalar::i64);
  unknown_.insert(symbol);
  return Polynomial(symbol);
}

bool Indices::has_unknown(const Polynomial& p) const { return intersect(p.symbols(), unknown_); }

Polynomial Indices::of_variable(const Var& variable) {
  constexpr int kMaxDepth = 32;
  if (const auto known = values_.find(variable); known != values_.end()) return known->second;
  const auto definition = definitions_->find(variable);
  if (definition == definitions_->end() || depth_ > kMaxDepth) return Polynomial(variable);
  // The definition was made before the code that is being followed.
  VarMap<Polynomial> inside = std::exchange(values_, {});
  ++depth_;
  const Polynomial value = of(converted(variable->type.value(), *definition->second));
  --depth_;
  values_ = std::move(inside);
  return has_unknown(value) || intersect(value.symbols(), *changing_) ? Polynomial(variable) : value;
}

Polynomial Indices::quotient(Op op, const Polynomial& a, const Polynomial& b) {
  const auto found = std::find_if(quotients_.begin(), quotients_.end(), [&](const Quotient& q) {
    return q.op == op && q.dividend == a && q.divisor == b;
  });
  return found != quotients_.end() ? found->symbol
                                   : quotients_.emplace_back(Quotient{op, a, b, unknown()}).symbol;
}

Polynomial Indices::of(const Expr& e) {
  if (const std::optional<int64_t> constant = constant_of(e)) return *constant;
  if (!is_integer(e.scalar())) return unknown();
  if (e.variable) return of_variable(e.variable);
  // Narrower arithmetic wraps elsewhere. A narrower variable holds its value, though.
  const std::vector<Expr>& in = e.operands;
  const Scalar type = e.operation.operands;
  if (bytes_of(e.scalar()) != 8 || !is_integer(type) || in.empty()) return unknown();
  if (e.op() == Op::convert) return bytes_of(type) == 8 || type == in[0].scalar() ? of(in[0]) : unknown();
  if (in.size() != 2) return unknown();
  const Polynomial a = of(in[0]);
  Polynomial b = of(in[1]);
  const bool divides = is_signed(type) && !e.operation.takes_zero;
  try {
    if (e.op() == Op::add) return a + b;
    if (e.op() == Op::sub) return a - b;
    if (e.op() == Op::mul) return a * b;
    if (e.op() == Op::max && is_size_ && a.constant() == 0) return b;
    if (divides && (e.op() == Op::quot || e.op() == Op::div)) return quotient(e.op(), a, b);
    if (divides && (e.op() == Op::rem || e.op() == Op::mod))
      return a - quotient(e.op() == Op::rem ? Op::quot : Op::div, a, b) * b;
  } catch (const std::length_error&) {
    return unknown();
  }
  return unknown();
}

Polynomial Indices::of_size(const Expr& e) {
  is_size_ = true;
  Polynomial size = of(e);
  is_size_ = false;
  return size;
}

}  // namespace futhark_rt::ir
