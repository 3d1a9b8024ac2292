#include <algorithm>

#include "ir/build.hpp"
#include "ir/forms.hpp"
#include "ir/parse.hpp"
#include "passes/cpu/lanes/operations.hpp"

namespace futhark_rt::passes::cpu {
namespace {

using namespace ir;

// A larger stride is a hash, which is meant to wrap round.
constexpr int64_t kLargestStep = 1 << 20;
// With a smaller divisor, most blocks would hold the end of a row.
constexpr int64_t kLeastRow = 64;

Expr stride_of(const Value& v) { return v.is_linear() ? v.stride : integer(0, Scalar::i64); }

Value linear(Writer& w, Scalar type, Expr first, Expr stride) {
  Value v = w.scalar(type, std::move(first));
  if (constant_of(stride) == 0) return v;
  v.shape = Value::Shape::linear;
  v.stride = stride.variable ? stride : w.scalar(Scalar::i64, std::move(stride)).first;
  return v;
}

// Without C's undefined overflow.
Expr wrapping(std::string_view op, Scalar type, Expr a, Expr b) {
  const Scalar bits = integer_type(bytes_of(type), false);
  return converted(type, binary(op, converted(bits, std::move(a)), converted(bits, std::move(b))));
}

bool is_small(const Value& v) {
  return v.is_uniform() && std::abs(constant_of(v.first).value_or(INT32_MAX) / 2) < kLargestStep;
}

Value sum(Writer& w, Op op, const Value& a, const Value& b) {
  const std::string_view sign = op == Op::add ? "+" : "-";
  Expr stride = b.is_uniform() ? a.stride : wrapping(sign, Scalar::i64, stride_of(a), stride_of(b));
  if (step_of(a) && step_of(b))
    stride = integer(op == Op::add ? *step_of(a) + *step_of(b) : *step_of(a) - *step_of(b), Scalar::i64);
  Value v = linear(w, a.type, wrapping(sign, a.type, a.first, b.first), std::move(stride));
  v.is_bounded = (a.is_bounded && is_small(b)) || (op == Op::add && b.is_bounded && is_small(a));
  v.may_be_dense = a.may_be_dense || b.may_be_dense;
  return v;
}

std::optional<Value> product(Writer& w, const Value& a, const Value& b) {
  if (b.is_linear()) return a.is_linear() ? std::nullopt : product(w, b, a);
  const Expr factor = converted(integer_type(bytes_of(b.type), true), b.first);
  Expr stride =
      step_of(a) == 1 ? converted(Scalar::i64, factor) : wrapping("*", Scalar::i64, a.stride, factor);
  if (const std::optional<int64_t> constant = constant_of(factor); constant && step_of(a)) {
    if (!is_small(uniform(b.type, factor)) || std::abs(*constant * *step_of(a)) > kLargestStep)
      return std::nullopt;
    stride = integer(*constant * *step_of(a), Scalar::i64);
  }
  Value v = linear(w, a.type, wrapping("*", a.type, a.first, b.first), std::move(stride));
  // A stride of an array whose layout is not known until it runs.
  v.may_be_dense = b.first.variable && b.first.variable->name.starts_with("ctx_param_ext");
  return v;
}

Expr distance(const Value& from, const Value& to, int more) {
  const Scalar bits = integer_type(bytes_of(from.type), false);
  Expr gap = wrapping("-", bits, to.first, from.first);
  return more == 0 ? gap : binary("+", std::move(gap), integer(more));
}

std::optional<Value> compare(Writer& w, Op op, const Value& a, const Value& b) {
  static const std::map<Op, std::string_view> kSpellings{
      {Op::lt, "<"}, {Op::le, "<="}, {Op::eq, "=="}, {Op::ne, "!="}};
  const bool is_order = op == Op::lt || op == Op::le;
  const std::optional<int64_t> closing =
      step_of(a) && step_of(b) ? std::optional(*step_of(a) - *step_of(b)) : std::nullopt;
  if ((!is_order || w.is_ahead()) && (!closing || std::abs(*closing) > 1)) return std::nullopt;
  const Expr last_a = is_order ? last_lane(w, a, a.type) : a.first;
  const Expr last_b = is_order ? last_lane(w, b, b.type) : b.first;
  const Value result = w.scalar(Scalar::boolean, binary(kSpellings.at(op), a.first, b.first));
  if (closing == 0) return result;
  if (!closing || std::abs(*closing) != 1) {
    w.give_up_if(binary("!=", result.first, binary(kSpellings.at(op), last_a, last_b)));
    return result;
  }
  // The lane where the outcome first differs.
  const int past = (op == Op::le && closing == 1) || (op == Op::lt && closing == -1) ? 1 : 0;
  const Expr turn = w.scalar(integer_type(bytes_of(a.type), false),
                             closing == 1 ? distance(a, b, past) : distance(b, a, past))
                        .first;
  w.stop_at(quote_expr(is_order ? "$0 - 1 < $1 - 1" : "$0 < $1", {turn, w.lanes()}), turn);
  return result;
}

// Between the borders, an index that is clamped is itself.
std::optional<Value> clamp(Writer& w, Op op, const Value& a, const Value& b) {
  if (b.is_linear()) return a.is_linear() ? std::nullopt : clamp(w, op, b, a);
  const auto is_outside = [&](const std::vector<Value>& in) {
    return op == Op::min ? compare(w, Op::lt, in[1], in[0]) : compare(w, Op::lt, in[0], in[1]);
  };
  if (w.is_ahead()) return std::nullopt;
  const std::optional<Value> known = w.ahead({a, b}, is_outside);
  w.give_up_when(known ? *known : *is_outside({a, b}), integer(0));
  return a;
}

// Within one row of a flattened array, the quotient stays and the remainder counts up.
std::optional<Value> divide(Writer& w, Op op, const Value& a, const Value& b) {
  // Ahead of the blocks, it could give up over a division that none of them gets to.
  if (w.is_ahead() && !w.is_reached) return std::nullopt;
  if (step_of(a) != 1 || !b.is_uniform() || constant_of(b.first).value_or(kLeastRow) < kLeastRow)
    return std::nullopt;
  last_lane(w, a, a.type);
  const Expr fails = quote_expr("$0 < 0 || $1 <= 0", {a.first, b.first});
  const Expr is_reached = w.is_ahead() ? *w.is_reached : literal("true");
  w.give_up_if(binary("&&", is_reached, fails), integer(0));
  const Value quotient = w.scalar(a.type, quote_expr("$0 < $1 || $1 <= 0 ? 0 : $0 / $1", {a.first, b.first}));
  const Value remainder =
      linear(w, a.type, quote_expr("$0 - $1 * $2", {a.first, quotient.first, b.first}), a.stride);
  const Expr left = w.scalar(a.type, binary("-", b.first, remainder.first)).first;
  w.stop_at(binary("&&", is_reached, binary("<", left, w.lanes())), left);
  w.charge(4);
  w.has_guessed = true;
  return op == Op::quot || op == Op::div ? quotient : remainder;
}

}  // namespace

Value wrapping_sum_or_product(Writer& w, Op op, const Value& a, const Value& b) {
  return w.scalar(a.type, wrapping(op == Op::add   ? "+"
                                   : op == Op::sub ? "-"
                                                   : "*",
                                   a.type, a.first, b.first));
}

Expr last_lane(Writer& w, const Value& v, Scalar type) {
  if (v.is_uniform()) return v.first;
  if (v.is_bounded && type == v.type && is_signed(type) && step_of(v))
    return quote_expr("$0 + $1 * ($2 - 1)", {v.first, v.stride, w.lanes()});
  const Var last = w.variable(c_name(type));
  w.add(declare(last));
  Expr fits = quote_expr("FUTHARK_RT_GLUE_FITS($0, $1, $2, &$3)", {v.first, v.stride, w.lanes(), use(last)});
  if (type != v.type) fits = quote_expr("$0 == $1 && $2", {v.first, converted(type, v.first), fits});
  w.give_up_if(unary("!", std::move(fits)));
  return use(last);
}

std::optional<Value> apply_to_linear(Writer& w, const Operation& operation,
                                     const std::vector<Value>& operands, bool guesses) {
  const Value& a = operands[0];
  if (bytes_of(a.type) < 4 || !is_integer(a.type)) return std::nullopt;
  if (operation.op == Op::negate) return product(w, a, uniform(a.type, integer(-1, a.type)));
  if (operands.size() != 2) return std::nullopt;
  const Value& b = operands[1];
  switch (operation.op) {
    case Op::add:
    case Op::sub: return sum(w, operation.op, a, b);
    case Op::mul: return product(w, a, b);
    case Op::shl: {
      const int64_t count = b.is_uniform() ? constant_of(b.first).value_or(-1) : -1;
      return count < 0 || count > 20 ? std::nullopt
                                     : product(w, a, uniform(a.type, integer(int64_t{1} << count, a.type)));
    }
    case Op::min:
    case Op::max: return guesses ? clamp(w, operation.op, a, b) : std::nullopt;
    case Op::gt: return guesses ? compare(w, Op::lt, b, a) : std::nullopt;
    case Op::ge: return guesses ? compare(w, Op::le, b, a) : std::nullopt;
    default:
      if (operation.is_comparison()) return guesses ? compare(w, operation.op, a, b) : std::nullopt;
      return operation.is_division() && operation.op != Op::div_up && !w.avoids_guesses
                 ? divide(w, operation.op, a, b)
                 : std::nullopt;
  }
}

}  // namespace futhark_rt::passes::cpu
