#include "passes/gpu/ranges.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>

#include "ir/usage.hpp"
#include "ir/walk.hpp"

namespace futhark_rt::passes::gpu {
namespace {

using namespace ir;
using Number = Range::Number;

// Tests are followed through this many variables. Each level may double the work.
constexpr int kTestDepth = 5;
constexpr int kAssumptionFuel = 100;
constexpr Range kEither{0, 1};
constexpr Range kAnything{-(Number{1} << 65), Number{1} << 65};

bool is_whole(Scalar type) { return is_integer(type) || type == Scalar::boolean; }

Range hull(const Range& a, const Range& b) { return {std::min(a.low, b.low), std::max(a.high, b.high)}; }

Range truth_of(const Range& value) {
  if (value.low > 0 || value.high < 0) return {1, 1};
  return value.is_single() ? Range{0, 0} : kEither;
}

Range product_of(const Range& a, const Range& b) {
  constexpr Range kSafe{-(Number{1} << 62), Number{1} << 62};
  if (!a.is_within(kSafe) || !b.is_within(kSafe)) return kAnything;
  const auto [low, high] = std::minmax({a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high});
  return {low, high};
}

// The least 2^n - 1 that is not below it.
Number mask_over(Number value) {
  Number mask = 0;
  while (mask < value) mask = 2 * mask + 1;
  return mask;
}

Range division_of(const Operation& operation, const Range& a, const Range& b) {
  const Op op = operation.op;
  if (b.low <= 0) return kAnything;
  if (op == Op::mod && a.low < 0) return {0, b.high - 1};
  if (a.low < 0) return kAnything;
  if (op == Op::rem || op == Op::mod) {
    if (a.high < b.low) return a;
    return a.is_single() && b.is_single() ? Range{a.low % b.low, a.low % b.low}
                                          : Range{0, std::min(a.high, b.high - 1)};
  }
  if (op != Op::div_up) return {a.low / b.high, a.high / b.low};
  if (a.high + b.high > Range::of_type(operation.operands).high) return kAnything;
  return {(a.low + b.high - 1) / b.high, (a.high + b.low - 1) / b.low};
}

Range bitwise_of(Op op, const Range& a, const Range& b) {
  if (a.is_single() && b.is_single()) {
    const Number value =
        op == Op::bit_and ? a.low & b.low : (op == Op::bit_or ? a.low | b.low : a.low ^ b.low);
    return {value, value};
  }
  if (op == Op::bit_and) {
    if (a.low < 0 && b.low < 0) return kAnything;
    return {0, std::min(a.low < 0 ? b.high : a.high, b.low < 0 ? a.high : b.high)};
  }
  if (b.is_single() && b.low == 0) return a;
  if (a.low < 0 || b.low < 0) return kAnything;
  const Number most = std::min(a.high + b.high, mask_over(std::max(a.high, b.high)));
  return {op == Op::bit_or ? std::max(a.low, b.low) : 0, most};
}

}  // namespace

Range Range::of_type(Scalar type) {
  if (type == Scalar::boolean) return kEither;
  if (!is_integer(type)) return kAnything;
  const Number count = Number{1} << 8 * bytes_of(type);
  return is_signed(type) ? Range{-count / 2, count / 2 - 1} : Range{0, count - 1};
}

Range Range::as(Scalar type) const {
  const Range all = of_type(type);
  if (!is_integer(type)) return type == Scalar::boolean && is_within(all) ? *this : all;
  const Number count = all.high - all.low + 1;
  const Number shift = ((low - all.low) % count + count) % count + all.low - low;
  const Range moved{low + shift, high + shift};
  return moved.is_within(all) ? moved : all;
}

Ranges::Ranges(const Function& kernel, Place place) : place_(place) {
  VarSet changed;
  each_stmt(kernel.body, [&](const Stmt& s) {
    if (s.kind == Stmt::Kind::assign && s.defined()) changed.insert(s.defined());
  });
  for (const Var& parameter : kernel.parameters)
    if (!changed.contains(parameter)) stable_[parameter.get()] = nullptr;
  each_stmt(kernel.body, [&](const Stmt& s) {
    if (s.kind == Stmt::Kind::counted && !changed.contains(s.variable)) stable_[s.variable.get()] = nullptr;
  });
  const VarMap<const Expr*> definitions = sole_definitions(kernel.body);
  for (const auto& definition : definitions) stable_[definition.first.get()] = nullptr;
  for (const auto& [variable, value] : definitions) {
    const bool may_change = any_expr(*value, [&](const Expr& e) {
      return e.kind == Expr::Kind::load || e.kind == Expr::Kind::call || e.operation.has_effect() ||
             (e.variable && !stable_.contains(e.variable.get()));
    });
    if (!may_change) stable_[variable.get()] = value;
  }
}

Range Ranges::of_variable(const Variable* variable) const {
  const auto found = known_.find(variable);
  return found != known_.end() ? found->second : Range::of_type(variable->type.value());
}

const Expr* Ranges::definition_of(const Expr& e) const {
  const auto found = stable_.find(e.variable.get());
  return found != stable_.end() ? found->second : nullptr;
}

Range Ranges::of(const Expr& e) const { return evaluate(e, kTestDepth); }

Range Ranges::of_operand(const Expr& e, size_t index) const { return operand(e, index, kTestDepth); }

Range Ranges::operand(const Expr& e, size_t index, int depth) const {
  const Expr& in = e.operands[index];
  const Scalar wanted = e.operation.operands;
  if (!is_whole(in.scalar()) || !is_whole(wanted)) return Range::of_type(wanted);
  Range range = evaluate(in, depth);
  if (wanted == Scalar::boolean) return truth_of(range.as(in.scalar()));
  if (bytes_of(in.scalar()) < bytes_of(wanted)) range = range.as(in.scalar());
  const bool wraps = e.op() == Op::add || e.op() == Op::sub || e.op() == Op::mul || e.op() == Op::negate;
  return wraps ? range : range.as(wanted);
}

Range Ranges::evaluate(const Expr& e, int depth) const {
  const Scalar type = e.scalar();
  const Range all = Range::of_type(type);
  if (!is_whole(type)) return all;
  if (e.kind == Expr::Kind::constant) {
    const Number value = e.text == "true" ? 1 : std::strtoull(e.text.c_str(), nullptr, 0);
    return {value, value};
  }
  if (e.kind == Expr::Kind::variable) {
    const Range range = of_variable(e.variable.get());
    // More may be known of a test's operands than when it was made.
    const Expr* test =
        type == Scalar::boolean && !range.is_single() && depth > 0 ? definition_of(e) : nullptr;
    return test != nullptr && test->scalar() == type ? evaluate(*test, depth - 1) : range;
  }
  if (e.kind == Expr::Kind::select) {
    const auto side = [&](size_t i) {
      return evaluate(e.operands[i], depth).as(e.operands[i].scalar()).as(type);
    };
    const Range test = truth_of(evaluate(e.operands[0], depth).as(e.operands[0].scalar()));
    return test.is_single() ? side(test.low == 1 ? 1 : 2) : hull(side(1), side(2));
  }
  if (e.op() == Op::block_id) return place_.block;
  if (e.op() == Op::local_id) return place_.thread;
  if (e.operands.empty() || !is_whole(e.operation.operands) || e.operation.has_effect()) return all;
  const Range range = type == Scalar::boolean ? of_test(e, depth) : of_arithmetic(e, depth);
  return range.high - range.low < all.high - all.low && range.is_within(kAnything) ? range : all;
}

Range Ranges::of_test(const Expr& e, int depth) const {
  const Range a = operand(e, 0, depth);
  if (e.op() == Op::convert) return truth_of(a);
  if (e.op() == Op::logical_not) return {1 - a.high, 1 - a.low};
  if (e.operands.size() != 2) return kEither;
  const Range b = operand(e, 1, depth);
  const auto is = [](bool surely, bool never) { return Range{surely ? 1 : 0, never ? 0 : 1}; };
  const bool are_equal = a.is_single() && b.is_single() && a.low == b.low;
  const bool are_apart = a.high < b.low || b.high < a.low;
  switch (e.op()) {
    case Op::logical_and: return {a.low & b.low, a.high & b.high};
    case Op::logical_or: return {a.low | b.low, a.high | b.high};
    case Op::lt: return is(a.high < b.low, a.low >= b.high);
    case Op::le: return is(a.high <= b.low, a.low > b.high);
    case Op::gt: return is(a.low > b.high, a.high <= b.low);
    case Op::ge: return is(a.low >= b.high, a.high < b.low);
    case Op::eq: return is(are_equal, are_apart);
    case Op::ne: return is(are_apart, are_equal);
    default: return kEither;
  }
}

Range Ranges::of_arithmetic(const Expr& e, int depth) const {
  const Range a = operand(e, 0, depth);
  if (e.op() == Op::convert) return a;
  if (e.op() == Op::negate) return {-a.high, -a.low};
  if (e.operands.size() != 2) return kAnything;
  if (const std::optional<Remainder> remainder = remainder_in(e))
    return division_of({Op::rem}, value_of(*remainder->dividend), value_of(*remainder->divisor));
  // x - (x - y) is y, also where it wraps.
  if (const Expr& inner = e.operands[1]; e.op() == Op::sub && inner.op() == Op::sub &&
                                         inner.scalar() == e.scalar() && e.operands[0].variable &&
                                         inner.operands[0].is(e.operands[0].variable))
    return operand(inner, 1, depth);
  const bool shifts = e.op() == Op::shl || e.op() == Op::shr;
  const Range b = shifts ? evaluate(e.operands[1], depth).as(e.operands[1].scalar()) : operand(e, 1, depth);
  if (e.operation.is_division()) return division_of(e.operation, a, b);
  if (shifts) {
    if (!b.is_within({0, 8 * bytes_of(e.operation.operands) - 1})) return kAnything;
    const Range factor{Number{1} << b.low, Number{1} << b.high};
    return e.op() == Op::shl ? product_of(a, factor) : division_of({Op::quot}, a, factor);
  }
  switch (e.op()) {
    case Op::add: return {a.low + b.low, a.high + b.high};
    case Op::sub: return {a.low - b.high, a.high - b.low};
    case Op::mul: return product_of(a, b);
    case Op::min: return {std::min(a.low, b.low), std::min(a.high, b.high)};
    case Op::max: return {std::max(a.low, b.low), std::max(a.high, b.high)};
    case Op::bit_and:
    case Op::bit_or:
    case Op::bit_xor: return bitwise_of(e.op(), a, b);
    default: return kAnything;
  }
}

// Follows copies, and conversions that keep the number.
const Expr& Ranges::resolved(const Expr& e) const {
  const Expr* next = definition_of(e);
  if (next == nullptr && e.op() == Op::convert) next = e.operands.data();
  if (next == nullptr && e.op() == Op::bit_xor && of(e.operands.back()).is_within({0, 0}))
    next = e.operands.data();
  if (next == nullptr || !is_integer(e.scalar()) || !is_integer(next->scalar())) return e;
  constexpr Range kSmall{0, INT32_MAX};
  if (e.variable)
    return bytes_of(next->scalar()) <= bytes_of(e.scalar()) && of(e).is_within(kSmall) ? resolved(*next) : e;
  const Range range = value_of(*next);
  const bool keeps = range.is_within(kSmall) && range.is_within(Range::of_type(e.scalar())) &&
                     range.is_within(Range::of_type(e.operation.operands));
  return keeps ? resolved(*next) : e;
}

bool Ranges::is_same(const Expr& a, const Expr& b) const {
  const Range range = value_of(a);
  if (range.is_single()) return value_of(b).is_within(range);
  const Expr& first = resolved(a);
  const Expr& second = resolved(b);
  // The quotient's variable was defined by stable ones alone.
  return &first == &second || (first.variable && first.variable == second.variable) ||
         (first.operation.tells_thread() && first.op() == second.op());
}

std::optional<Ranges::Remainder> Ranges::remainder_in(const Expr& e) const {
  if (e.op() != Op::sub || e.operands.size() != 2 || !is_integer(e.scalar())) return std::nullopt;
  const Expr& product = resolved(e.operands[1]);
  if (product.op() != Op::mul || product.operands.size() != 2) return std::nullopt;
  for (size_t side = 0; side < 2; ++side) {
    const Expr& quotient = resolved(product.operands[side]);
    if ((quotient.op() != Op::quot && quotient.op() != Op::div) || quotient.operands.size() != 2) continue;
    const Remainder remainder{e.operands.data(), &quotient.operands[1]};
    const Range fits{0, std::min<Number>(Range::of_type(quotient.operation.operands).high, INT32_MAX)};
    if (value_of(*remainder.dividend).is_within(fits) &&
        value_of(*remainder.divisor).is_within({1, fits.high}) &&
        is_same(*remainder.dividend, quotient.operands[0]) &&
        is_same(*remainder.divisor, product.operands[1 - side]))
      return remainder;
  }
  return std::nullopt;
}

void Ranges::set(const Variable* variable, Range range) {
  if (!is_whole(variable->type.value())) return;
  trail_.emplace_back(variable, of_variable(variable));
  known_.insert_or_assign(variable, range);
}

void Ranges::forget_assigned(const Stmt& stmt) {
  const auto forget = [&](const Var& variable) {
    if (variable) set(variable.get(), Range::of_type(variable->type.value()));
  };
  each_stmt(stmt, [&](const Stmt& s) { forget(s.defined()); });
  each_expr(stmt, [&](const Expr& e) { forget(e.op() == Op::address ? e.operands[0].variable : nullptr); });
}

void Ranges::assume(const Expr& condition, bool holds) {
  int fuel = kAssumptionFuel;
  assume(condition, holds, fuel);
}

void Ranges::assume(const Expr& condition, bool holds, int& fuel) {
  if (--fuel < 0 || condition.scalar() != Scalar::boolean) return;
  const std::vector<Expr>& in = condition.operands;
  const Op op = condition.op();
  if (condition.variable) {
    set(condition.variable.get(), holds ? Range{1, 1} : Range{0, 0});
    if (const Expr* test = definition_of(condition)) assume(*test, holds, fuel);
  } else if (op == Op::logical_not) {
    assume(in[0], !holds, fuel);
  } else if (op == Op::logical_and || op == Op::logical_or) {
    const bool binds_both = holds == (op == Op::logical_and);
    const Range neutral = holds ? Range{0, 0} : Range{1, 1};
    // Futhark writes a || b as (b && !a) || a, so the right side comes first.
    for (const size_t side : {1U, 0U})
      if (binds_both || of_operand(condition, 1 - side).is_within(neutral)) assume(in[side], holds, fuel);
  } else if (condition.operation.is_comparison() && is_signed(condition.operation.operands) &&
             in.size() == 2) {
    const Range a = of_operand(condition, 0);
    const Range b = of_operand(condition, 1);
    const auto bound = [&](size_t side, Number low, Number high) {
      if (is_signed(in[side].scalar()) &&
          bytes_of(in[side].scalar()) <= bytes_of(condition.operation.operands))
        narrow(in[side], {low, high});
    };
    if (op == Op::eq || op == Op::ne) {
      if (holds == (op == Op::eq)) return bound(0, b.low, b.high);
      if (b.is_single()) bound(0, a.low + (a.low == b.low ? 1 : 0), a.high - (a.high == b.low ? 1 : 0));
      return;
    }
    const size_t lesser = (op == Op::lt || op == Op::le) == holds ? 0 : 1;
    const Number gap = (op == Op::lt || op == Op::gt) == holds ? 1 : 0;
    bound(lesser, kAnything.low, (lesser == 0 ? b : a).high - gap);
    bound(1 - lesser, (lesser == 0 ? a : b).low + gap, kAnything.high);
  }
}

void Ranges::narrow(const Expr& e, Range bounds) {
  constexpr Range kNatural{0, INT32_MAX};
  const auto keeps_number = [&](const Expr& part) {
    return is_integer(part.scalar()) && bytes_of(part.scalar()) >= 4 && value_of(part).is_within(kNatural);
  };
  if (!e.operands.empty() && keeps_number(e) &&
      std::all_of(e.operands.begin(), e.operands.end(), keeps_number)) {
    if (e.op() == Op::convert) narrow(e.operands[0], bounds);
    // A number is no less than its remainder.
    if (e.op() == Op::rem && value_of(e.operands[1]).low > 0)
      narrow(e.operands[0], {bounds.low, kAnything.high});
  }
  if (!e.variable) return;
  const Range before = of_variable(e.variable.get());
  const Range after{std::max(before.low, bounds.low), std::min(before.high, bounds.high)};
  if (after.low > after.high) return;  // the place is never reached
  set(e.variable.get(), after);
  const Expr* source = definition_of(e);
  if (source != nullptr && source->scalar() == e.scalar()) narrow(*source, after);
}

Ranges::Changes Ranges::undo(size_t mark) {
  std::unordered_map<const Variable*, Range> last;
  for (; trail_.size() > mark; trail_.pop_back()) {
    const auto& [variable, before] = trail_.back();
    last.emplace(variable, of_variable(variable));
    known_.insert_or_assign(variable, before);
  }
  return {last.begin(), last.end()};
}

void Ranges::join(const Changes& a, const Changes& b) {
  std::unordered_map<const Variable*, std::array<Range, 2>> both;
  for (const size_t side : {0U, 1U})
    for (const auto& [variable, range] : side == 0 ? a : b)
      both.try_emplace(variable, std::array{of_variable(variable), of_variable(variable)})
          .first->second.at(side) = range;
  for (const auto& [variable, sides] : both) set(variable, hull(sides[0], sides[1]));
}

}  // namespace futhark_rt::passes::gpu
