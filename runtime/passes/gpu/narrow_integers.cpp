// Uses the ranges of a kernel's integers, which constant sizes make small. Tests whose outcome is sure go,
// and with them most bounds checks. Futhark computes indices in 64 bits, which a GPU does in several steps,
// so what fits in 32 is computed in 32.
//
//   q = squot64(t, m);  r = t - q * m;             q = (uint32_t) t / 500u;  r = (uint32_t) t % 500u;
//   if (slt64(r, m)) x = a[q * m + r];   becomes   x = a[(int32_t) q * 500 + (int32_t) r];
//
// Each new expression has the value and the type of the old one.
#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "ir/build.hpp"
#include "ir/walk.hpp"
#include "passes/gpu/edits.hpp"
#include "passes/gpu/passes.hpp"
#include "passes/gpu/ranges.hpp"

namespace futhark_rt::passes::gpu {
namespace {

using namespace ir;

constexpr Range kInt{INT32_MIN + 1, INT32_MAX};
constexpr Range kNatural{0, INT32_MAX};

bool has_effect(const Expr& whole) {
  return any_expr(whole, [](const Expr& e) {
    return e.operation.has_effect() || e.kind == Expr::Kind::call || e.type.is_volatile;
  });
}

Expr as_int(Expr e) {
  const bool is_widened = e.op() == Op::convert && is_integer(e.operation.operands) &&
                          bytes_of(e.operation.operands) >= 4 && bytes_of(e.scalar()) >= 4;
  return is_widened && is_integer(e.operands[0].scalar()) ? as_int(std::move(e.operands[0]))
                                                          : converted(Scalar::i32, std::move(e));
}

Expr as_unsigned(Expr e) { return cast("uint32_t", as_int(std::move(e))); }

std::string_view operator_for(Op op) {
  constexpr std::array<std::pair<Op, std::string_view>, 9> kOperators{{{Op::add, "+"},
                                                                       {Op::sub, "-"},
                                                                       {Op::mul, "*"},
                                                                       {Op::lt, "<"},
                                                                       {Op::le, "<="},
                                                                       {Op::gt, ">"},
                                                                       {Op::ge, ">="},
                                                                       {Op::eq, "=="},
                                                                       {Op::ne, "!="}}};
  for (const auto& [known, spelling] : kOperators)
    if (known == op) return spelling;
  return "";
}

bool always_leaves(const Stmt& s) {
  if (s.kind == Stmt::Kind::leave || s.kind == Stmt::Kind::jump) return true;
  if (s.kind != Stmt::Kind::block) return false;
  const auto last = std::find_if(s.body.rbegin(), s.body.rend(),
                                 [](const Stmt& in) { return in.kind != Stmt::Kind::empty; });
  return last != s.body.rend() && always_leaves(*last);
}

bool is_note_of_failure(const Expr& e) { return e.variable && e.variable->name == "local_failure"; }

// A thread that has failed jumps to a barrier, and returns right after it.
bool returns_after_label(const Stmt& block, size_t label) {
  for (size_t i = label + 1; i < block.body.size(); ++i) {
    const Stmt& s = block.body[i];
    if (s.kind == Stmt::Kind::empty || s.role == Stmt::Role::barrier) continue;
    const bool tests_failure = s.kind == Stmt::Kind::branch && is_note_of_failure(*s.value);
    return always_leaves(tests_failure ? s.body[0] : s);
  }
  return false;
}

class Narrower {
 public:
  Narrower(const Function& kernel, Ranges::Place place) : ranges_(kernel, place) {}

  Stmt narrowed(const Stmt& s) {
    if (s.kind == Stmt::Kind::block) return narrowed_block(s);
    if (s.kind == Stmt::Kind::branch) return narrowed_branch(s);
    if (s.is_loop()) return narrowed_loop(s);
    if (s.kind == Stmt::Kind::jump) reached_.insert(s.text);
    Stmt result = s;
    if (s.value) result.value = narrowed(*s.value);
    if (s.target && !s.target->variable) result.target = narrowed(*s.target);
    const Var variable = s.defined();
    const Scalar type = variable ? variable->type.value() : Scalar::none;
    const Scalar given = s.value ? s.value->scalar() : Scalar::none;
    const bool is_copy = s.kind == Stmt::Kind::declare || s.text == "=";
    const Range range = s.value && is_copy ? ranges_.of(*s.value) : Range::of_type(type);
    ranges_.forget_assigned(s);
    if (variable && is_copy && (is_integer(given) || given == Scalar::boolean))
      ranges_.set(
          variable.get(),
          (bytes_of(given) < bytes_of(type) || type == Scalar::boolean ? range.as(given) : range).as(type));
    return result;
  }

  int changes = 0;

 private:
  static Stmt without_body(const Stmt& s) {
    return {s.kind, s.role, s.line, s.last_line, s.origin, s.text, s.variable, s.target, s.value};
  }

  // By a jump that has been kept, or by one that is still to come.
  bool is_jumped_to(const Stmt& block, size_t label) const {
    const std::string& name = block.body[label].text;
    const auto jumps_back = [&](const Stmt& later) {
      return any_stmt(later, [&](const Stmt& s) { return s.kind == Stmt::Kind::jump && s.text == name; });
    };
    return reached_.contains(name) ||
           std::any_of(block.body.begin() + static_cast<ptrdiff_t>(label), block.body.end(), jumps_back);
  }

  Stmt narrowed_block(const Stmt& s) {
    Stmt result = without_body(s);
    const size_t start = ranges_.mark();
    for (size_t i = 0; i < s.body.size(); ++i) {
      const bool is_reached = s.body[i].kind == Stmt::Kind::label && is_jumped_to(s, i);
      if (is_reached && returns_after_label(s, i)) {
        each_expr(s, [&](const Expr& e) {
          if (is_note_of_failure(e)) ranges_.set(e.variable.get(), Range::of_type(e.scalar()));
        });
      } else if (is_reached) {
        ranges_.undo(start);
        ranges_.forget_assigned(s);
      }
      result.body.push_back(narrowed(s.body[i]));
    }
    return result;
  }

  // The left side of `&&` may rule out the right.
  Range outcome_of(const Expr& test) {
    if (test.op() == Op::logical_and && test.operands[1].scalar() == Scalar::boolean) {
      const size_t mark = ranges_.mark();
      ranges_.assume(test.operands[0], true);
      const bool is_never = ranges_.value_of(test.operands[1]).is_within({0, 0});
      ranges_.undo(mark);
      if (is_never) return {0, 0};
    }
    return ranges_.value_of(test);
  }

  Stmt narrowed_branch(const Stmt& s) {
    const Range test = outcome_of(*s.value);
    const bool has_label = any_stmt(s, [](const Stmt& in) { return in.kind == Stmt::Kind::label; });
    if (test.is_single() && !has_effect(*s.value) && !has_label) {
      ++changes;
      const size_t taken = test.low != 0 ? 0 : 1;
      return taken < s.body.size() ? narrowed(s.body[taken]) : Stmt();
    }
    Stmt result = without_body(s);
    result.value = narrowed(*s.value);
    std::array<Ranges::Changes, 2> after;
    for (size_t side = 0; side < 2; ++side) {
      const size_t mark = ranges_.mark();
      ranges_.assume(*s.value, side == 0);
      if (side < s.body.size()) result.body.push_back(narrowed(s.body[side]));
      after.at(side) = ranges_.undo(mark);
    }
    ranges_.join(after.at(always_leaves(s.body[0]) ? 1 : 0), after[1]);
    return result;
  }

  Stmt narrowed_loop(const Stmt& s) {
    Stmt result = without_body(s);
    const Range first = s.variable ? ranges_.value_of(*s.value) : kInt;
    if (s.variable) result.value = narrowed(*s.value);
    ranges_.forget_assigned(s);
    const size_t mark = ranges_.mark();
    bool counts_in_int = false;
    if (s.variable) {
      const Range end = ranges_.value_of(*s.target);
      result.target = narrowed(*s.target);
      const bool is_plain = is_signed(s.variable->type.value()) && first.is_within(kNatural) &&
                            end.is_within(Range::of_type(s.variable->type.value())) &&
                            !any_stmt(s.body[0], [&](const Stmt& in) { return in.defined() == s.variable; });
      if (is_plain) ranges_.set(s.variable.get(), {first.low, std::max(first.low, end.high - 1)});
      counts_in_int = is_plain && end.is_within(kInt) && s.variable->type.value() == Scalar::i64;
    } else {
      result.value = narrowed(*s.value);
      ranges_.assume(*s.value, true);
    }
    result.body.push_back(narrowed(s.body[0]));
    ranges_.undo(mark);
    if (counts_in_int) count_in_int(result);
    return result;
  }

  static void count_in_int(Stmt& loop) {
    const Var wide = std::exchange(loop.variable, new_variable(loop.variable->name + "_int", Scalar::i32));
    loop.value = as_int(std::move(*loop.value));
    loop.target = as_int(std::move(*loop.target));
    rewrite_exprs(loop.body[0], [&](Expr& e) {
      if (e.is(wide)) e = cast("int64_t", use(loop.variable));
    });
  }

  // Adds the terms of a sum to `rest`, or to `multiples` after dividing them by `divisor`. Returns false
  // unless each is a natural number of 64 bits.
  bool sort_terms(const Expr& sum, int64_t divisor, Expr& multiples, Expr& rest) const {
    const std::vector<Expr>& in = sum.operands;
    if (bytes_of(sum.scalar()) != 8 || !is_integer(sum.scalar()) ||
        !ranges_.value_of(sum).is_within(kNatural))
      return false;
    if (sum.op() == Op::convert && sum.operation.operands == Scalar::i64)
      return sort_terms(in[0], divisor, multiples, rest);
    if (sum.op() == Op::add)
      return sort_terms(in[0], divisor, multiples, rest) && sort_terms(in[1], divisor, multiples, rest);
    for (size_t side = 0; sum.op() == Op::mul && side < 2; ++side) {
      const Range factor = ranges_.of_operand(sum, side);
      if (!factor.is_single() || !factor.is_within({divisor, INT32_MAX}) || factor.low % divisor != 0)
        continue;
      const Expr times = integer(static_cast<int64_t>(factor.low / divisor), Scalar::i64);
      multiples = binary("+", std::move(multiples), binary("*", converted(Scalar::i64, in[1 - side]), times));
      return true;
    }
    rest = binary("+", std::move(rest), converted(Scalar::i64, sum));
    return true;
  }

  // (a * n + b) / n is a, and the remainder is b, if 0 <= b < n.
  std::optional<Expr> without_division(const Expr& e) {
    if ((e.op() != Op::quot && e.op() != Op::rem) || e.operation.operands != Scalar::i64 || has_effect(e))
      return std::nullopt;
    const Range divisor = ranges_.of_operand(e, 1);
    Expr multiples = integer(0, Scalar::i64);
    Expr rest = multiples;
    if (!divisor.is_single() || !divisor.is_within({1, INT32_MAX}) ||
        !sort_terms(e.operands[0], static_cast<int64_t>(divisor.low), multiples, rest) ||
        !ranges_.value_of(rest).is_within({0, divisor.low - 1}))
      return std::nullopt;
    return narrowed(e.op() == Op::quot ? multiples : rest);
  }

  Expr narrowed(const Expr& e) {
    const Scalar type = e.scalar();
    const bool is_whole = is_integer(type) || type == Scalar::boolean;
    if (e.kind == Expr::Kind::constant || e.op() == Op::address) return e;
    const Range range = ranges_.of(e);
    if (is_whole && range.is_single() && range.is_within(kInt) && !has_effect(e))
      return integer(static_cast<int64_t>(range.low), type);
    if (const std::optional<Ranges::Remainder> remainder = ranges_.remainder_in(e)) {
      ++changes;
      return converted(type, binary("%", as_unsigned(narrowed(*remainder->dividend)),
                                    as_unsigned(narrowed(*remainder->divisor))));
    }

    if (std::optional<Expr> part = without_division(e)) {
      ++changes;
      return converted(type, std::move(*part));
    }
    if (e.kind == Expr::Kind::select && !has_effect(e.operands[0]))
      if (const Range test = ranges_.value_of(e.operands[0]);
          test.is_single() && e.operands[1].type == e.operands[2].type)
        return narrowed(e.operands[test.low != 0 ? 1 : 2]);

    Expr result{e.kind, e.type, e.operation, e.parentheses, e.line, e.text, e.variable};
    for (const Expr& operand : e.operands) result.operands.push_back(narrowed(operand));
    if (!is_whole || e.operands.size() != 2 || !is_integer(e.operation.operands) ||
        e.operation.has_effect() || !is_integer(e.operands[0].scalar()) ||
        !is_integer(e.operands[1].scalar()))
      return result;
    const Range a = ranges_.of_operand(e, 0);
    const Range b = ranges_.of_operand(e, 1);
    std::vector<Expr>& in = result.operands;
    if (e.operation.is_division() && e.op() != Op::div_up && a.is_within(kNatural) &&
        b.is_within({1, INT32_MAX}) && bytes_of(e.operation.operands) >= 4) {
      ++changes;
      const bool is_quotient = e.op() == Op::quot || e.op() == Op::div;
      return converted(type, binary(is_quotient ? "/" : "%", as_unsigned(std::move(in[0])),
                                    as_unsigned(std::move(in[1]))));
    }
    const std::string_view spelling = operator_for(e.op());
    if (spelling.empty() || bytes_of(e.operation.operands) != 8 || !a.is_within(kInt) || !b.is_within(kInt) ||
        !range.is_within(kInt))
      return result;
    ++changes;
    return converted(type, binary(spelling, as_int(std::move(in[0])), as_int(std::move(in[1]))));
  }

  Ranges ranges_;
  std::set<std::string> reached_;  // labels
};

Outcome narrow(Function& kernel, int64_t blocks, int64_t threads) {
  Narrower narrower(kernel, {{0, blocks - 1}, {0, threads - 1}});
  Stmt body = narrower.narrowed(kernel.body);
  kernel.body = std::move(body);
  if (narrower.changes == 0) return skipped("nothing is known of the size of its integers");
  return done(fmt::format("{} tests and 64-bit operations are left out or made narrower", narrower.changes));
}

constexpr int64_t kMaxThreads = 1 << 16;  // of a block, on any device

}  // namespace

Outcome narrow_integers(Function& kernel, const Request& request) {
  const Known& known = request.known;
  if (known.threads)
    replace_place(kernel.body, Op::local_size, integer(*known.threads * request.recipe.scan_threads));
  return narrow(kernel, known.blocks.value_or(INT32_MAX),
                known.threads.value_or(kMaxThreads) * request.recipe.scan_threads);
}

Outcome narrow_again(Function& kernel, const Request& request) {
  const Known& known = request.known;
  const Recipe& recipe = request.recipe;
  return done(narrow(kernel, recipe.blocks_for(known.blocks.value_or(INT32_MAX)),
                     recipe.threads_for(known.threads.value_or(kMaxThreads)))
                  .text);
}

}  // namespace futhark_rt::passes::gpu
