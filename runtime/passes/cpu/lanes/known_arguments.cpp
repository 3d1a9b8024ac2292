#include "passes/cpu/lanes/known_arguments.hpp"

#include <algorithm>

#include "ir/build.hpp"
#include "ir/forms.hpp"
#include "ir/parse.hpp"
#include "ir/print.hpp"
#include "ir/walk.hpp"
#include "passes/cpu/lanes/refusal.hpp"

namespace futhark_rt::passes::cpu {
namespace {

using namespace ir;

// Neither GCC nor Clang unrolls a longer loop completely if it has a call.
constexpr int64_t kMostUnrolled = 32;
constexpr size_t kMostValues = 40;
constexpr size_t kLongestValue = 600;

bool calls_library(const Stmt& s) {
  return any_expr(s, [](const Expr& e) { return e.operation.open_case() == OpenCase::known_argument; });
}

// The compiler makes one call of a sine and a cosine of the same angle, wherever it sees both.
bool may_pair_sines(const Program& program, const Stmt& loop) {
  const auto has = [](const Stmt& s, Op op) {
    return any_expr(s, [&](const Expr& e) { return e.op() == op && e.scalar() == Scalar::f64; });
  };
  return std::any_of(program.functions.begin(), program.functions.end(), [&](const Function& f) {
    return (has(loop, Op::sin) && has(f.body, Op::cos)) || (has(loop, Op::cos) && has(f.body, Op::sin));
  });
}

// The bounds of short loops have to be numbers.
Expr folded(Expr e) {
  if (e.operands.size() != 2 || !is_integer(e.scalar())) return e;
  const int64_t a = constant_of(e.operands[0]).value_or(INT64_MAX);
  const int64_t b = constant_of(e.operands[1]).value_or(INT64_MAX);
  if (std::min(a, b) < -INT32_MAX || std::max(a, b) > INT32_MAX) return e;
  const auto as = [&](int64_t value) { return integer(value, e.scalar()); };
  if (e.op() == Op::add) return as(a + b);
  if (e.op() == Op::sub) return as(a - b);
  if (e.op() == Op::mul) return as(a * b);
  if (a < 0 || b <= 0) return e;
  if (e.op() == Op::quot || e.op() == Op::div) return as(a / b);
  return e.op() == Op::rem || e.op() == Op::mod ? as(a % b) : e;
}

}  // namespace

void KnownArguments::Values::add(Expr constant) {
  std::string text = print(constant);
  are_countless |= text.size() > kLongestValue || (each.size() == kMostValues && !each.contains(text));
  if (!are_countless) each.emplace(std::move(text), std::move(constant));
}

bool KnownArguments::Values::add(const Values& others) {
  const std::pair before(each.size(), are_countless);
  are_countless |= others.are_countless;
  for (const auto& [text, constant] : others.each)
    if (!each.contains(text)) add(constant);
  return before != std::pair(each.size(), are_countless);
}

KnownArguments::KnownArguments(const Program& program) : program_(program) {
  const std::vector<Function>& all = program.functions;
  if (std::any_of(all.begin(), all.end(), [](const Function& f) { return calls_library(f.body); }))
    for (const Function& function : all)
      if (walked_.insert(&function).second) walk(function.body);
}

KnownArguments::Values KnownArguments::combined(const Expr& e, const std::vector<Values>& operands) const {
  Values result;
  if (std::any_of(operands.begin(), operands.end(), [](const Values& v) { return v.empty(); })) return result;
  std::vector<Expr> built{Expr{e.kind, e.type, e.operation, 0, 0, e.text}};
  for (const Values& operand : operands) {
    result.are_countless |= operand.are_countless || built.size() * operand.each.size() > 4 * kMostValues;
    if (result.are_countless) return result;
    std::vector<Expr> longer;
    for (const Expr& start : built)
      for (const auto& [text, constant] : operand.each)
        longer.emplace_back(start).operands.push_back(constant);
    built = std::move(longer);
  }
  for (Expr& constant : built) {
    const std::optional<int64_t> divisor = e.operation.can_trap() ? constant_of(constant.operands.back()) : 1;
    if (!divisor && constant_of(constant.operands[0]) == 0) {
      result.add(integer(0, e.scalar()));
    } else if (!divisor) {
      result.add(converted(e.scalar(), quote_expr("$0 == 0 ? 0 : $1", {constant.operands.back(), constant})));
    } else if (divisor != 0) {
      result.add(folded(std::move(constant)));
    }
  }
  return result;
}

KnownArguments::Values KnownArguments::of(const Expr& e) {
  const auto held_by = [&](const Var& variable) {
    const auto found = variable ? values_.find(variable) : values_.end();
    return found != values_.end() ? found->second : Values();
  };
  Values result;
  if (e.kind == Expr::Kind::constant) result.add(e);
  if (e.operands.empty()) return e.variable ? held_by(e.variable) : result;
  if (e.kind == Expr::Kind::load)
    return e.operands.size() == 2 && of(e.operands[1]).empty() ? result : held_by(memory_of(e));
  // An array literal.
  if (e.kind == Expr::Kind::list && e.type.is_block && !e.text.empty()) return {{}, true};
  // A branch on equality tells the value.
  if (e.op() == Op::eq && e.operands[0].variable && constant_of(e.operands[1]))
    note(e.operands[0].variable, of(converted(e.operands[0].scalar(), e.operands[1])));
  if (e.scalar() == Scalar::boolean || e.scalar() == Scalar::none || e.kind == Expr::Kind::call)
    return result;
  if (e.op() == Op::convert && e.operation.operands == Scalar::boolean) {
    for (const int value : {0, 1}) result.add(integer(value, e.scalar()));
    return result;
  }
  std::vector<Values> operands;
  for (const Expr& operand : e.operands) operands.push_back(of(operand));
  if (e.kind != Expr::Kind::select && (!is_integer(e.scalar()) || (e.op() != Op::min && e.op() != Op::max)))
    return combined(e, operands);
  for (const Values& operand : operands) result.add(operand);
  return result;
}

void KnownArguments::note(const Var& variable, const Values& values) {
  if (variable && !values.empty() && values_[variable].add(values)) changed_.push_back(variable);
}

void KnownArguments::walk(const Stmt& s) {
  if (s.role == Stmt::Role::call) return walk_call(call_in(s));
  if (s.role == Stmt::Role::copy) {
    const Copy copy = *copy_in(s);
    const auto source = values_.find(memory_of(copy.src.pointer));
    if (source != values_.end()) note(memory_of(copy.dst.pointer), Values(source->second));
    return;
  }
  if (s.is_loop()) return walk_loop(s);
  if (s.kind == Stmt::Kind::store) note(memory_of(*s.target), of(*s.value));
  if (s.defined() && s.value) {
    const Scalar type = s.defined()->type.value();
    const Expr value = s.kind == Stmt::Kind::assign && s.text != "="
                           ? binary(s.text.substr(0, 1), *s.target, *s.value)
                           : *s.value;
    note(s.defined(), of(type == Scalar::none || type == Scalar::boolean ? value : converted(type, value)));
  }
  if (s.kind == Stmt::Kind::branch) of(*s.value);
  if (s.role == Stmt::Role::none)
    for (const Stmt& child : s.body) walk(child);
}

// Of a long loop, the compiler may peel the first iteration. Of a short one, it may know them all.
void KnownArguments::walk_loop(const Stmt& loop) {
  bool may_be_short = false;
  if (loop.kind == Stmt::Kind::counted) {
    Values counts = of(*loop.value);
    const Values ends = counts.empty() ? counts : of(*loop.target);
    counts.are_countless |= ends.are_countless;
    for (const auto& [text, end] : ends.each) {
      const std::optional<int64_t> trips = constant_of(end);
      counts.are_countless |= !trips;
      for (int64_t i = 0; trips <= kMostUnrolled && i < trips; ++i)
        counts.add(integer(i, loop.variable->type.value()));
    }
    may_be_short = counts.are_countless || counts.each.size() > 1;
    note(loop.variable, counts);
  }
  walk(loop.body[0]);
  if (loop.kind == Stmt::Kind::repeated)
    may_be_short = any_expr(loop.body[0], [&](const Expr& e) {
      return e.operation.is_comparison() &&
             std::all_of(e.operands.begin(), e.operands.end(), [&](const Expr& side) {
               return !of(side).empty() && std::abs(constant_of(side).value_or(0) / 2) <= kMostUnrolled;
             });
    });
  if (!may_be_short) return;
  for (size_t before = changed_.size(); walk(loop.body[0]), before != changed_.size();
       before = changed_.size())
    for (size_t i = before; i < changed_.size(); ++i) values_[changed_[i]].are_countless = true;
}

void KnownArguments::walk_call(const Expr& call) {
  constexpr int kMaxDepth = 64;
  const Function* callee = program_.find(call.text);
  if (callee == nullptr || callee->parameters.size() != call.operands.size()) return;
  const size_t before = changed_.size();
  for (size_t i = 0; i < call.operands.size(); ++i) {
    Values given = of(call.operands[i]);
    given.are_countless |= !given.empty() && depth_ > kMaxDepth / 2;
    note(callee->parameters[i], given);
  }
  if ((walked_.insert(callee).second || before != changed_.size()) && depth_ < kMaxDepth) {
    ++depth_;
    walk(callee->body);
    --depth_;
  }
  for (size_t i = 0; i < call.operands.size(); ++i)
    if (call.operands[i].op() == Op::address && values_.contains(callee->parameters[i]))
      note(memory_of(call.operands[i]), Values(values_.at(callee->parameters[i])));
}

std::vector<Expr> KnownArguments::conditions_for(const Stmt& loop) {
  if (!calls_library(loop)) return {};
  // What its callees declare has new names here. The rest is known, and would only grow by another iteration.
  VarMap<Values> before = values_;
  walk(loop);
  std::map<std::string, Expr> conditions;
  const auto require = [&](const Values& values, const auto& condition_for) {
    if (values.are_countless)
      throw Refusal{"the C compiler may work out a maths function in it ahead of time, with other rounding"};
    for (const auto& [text, constant] : values.each) {
      const Expr condition = condition_for(constant);
      conditions.emplace(print(condition), condition);
    }
  };
  each_expr(loop, [&](const Expr& e) {
    if (e.operation.open_case() != OpenCase::known_argument) return;
    std::vector<Values> operands;
    for (const Expr& operand : e.operands) operands.push_back(of(operand));
    require(combined(e, operands), [](const Expr& known) {
      Expr hidden = known;
      hidden.operands[0] = call("FUTHARK_RT_GLUE_HIDDEN", {known.operands[0]});
      return quote_expr("$2 == 0 || !($0 < $1 || $0 > $1)", {known, hidden, known.operands[0]});
    });
    if (e.op() != Op::pow || operands.size() != 2) return;
    // Knowing one operand, it turns some powers into other operations. A literal is passed on as it is.
    if (!e.operands[0].operands.empty() || e.operands[0].variable)
      require(operands[0], [](const Expr& base) {
        return quote_expr("$0 == 0 || $0 == 1 || FUTHARK_RT_GLUE_KEEPS_BASES", {base});
      });
    if (any_expr(e.operands[1], [](const Expr& part) { return part.variable != nullptr; }))
      require(operands[1],
              [](const Expr& y) { return quote_expr("$0 != 2 && $0 != -1 && $0 * $0 != 0.25", {y}); });
  });
  values_ = std::move(before);
  // Around variants the plain loop has other bounds, and would no longer be unrolled as stock's is.
  if (!conditions.empty() && of(use(loop.variable)).each.size() > 1)
    require({{}, true}, [](const Expr& e) { return e; });
  std::vector<Expr> all;
  if (may_pair_sines(program_, loop)) all.push_back(call("futhark_rt_has_one_sine", {}));
  for (auto& [text, condition] : conditions) all.push_back(std::move(condition));
  return all;
}

}  // namespace futhark_rt::passes::cpu
