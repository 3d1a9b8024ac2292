#include "passes/gpu/roundings.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdlib>

#include "ir/forms.hpp"
#include "ir/usage.hpp"
#include "ir/walk.hpp"
#include "passes/gpu/foldable.hpp"

namespace futhark_rt::passes::gpu {
namespace {

using namespace ir;
using Pin = RoundingPlan::Pin;
using Sums = std::set<CompiledSum>;

constexpr int kComparedDepth = 3;

bool has_kind(const Sums& sums, CompiledSum::Kind kind) {
  return std::any_of(sums.begin(), sums.end(), [&](const CompiledSum& sum) { return sum.kind == kind; });
}

// Whether the compiler may make a sum or a product of it.
bool is_arithmetic(const Expr& e) {
  if (!is_real(e.scalar()) || e.operands.empty() || e.kind == Expr::Kind::load) return false;
  return e.kind != Expr::Kind::select && e.op() != Op::negate && e.op() != Op::convert &&
         e.op() != Op::bits && e.op() != Op::abs && e.op() != Op::min && e.op() != Op::max;
}

std::optional<double> literal_value(const Expr& e) {
  const Expr& size = e.op() == Op::negate ? e.operands[0] : e;
  if (size.kind != Expr::Kind::constant) return std::nullopt;
  return std::strtod(size.text.c_str(), nullptr) * (&size == &e ? 1 : -1);
}

class RoundingPlanner {
 public:
  RoundingPlanner(const Function& kernel, RoundingPlan& plan, bool rounds_quotients)
      : body_(kernel.body),
        plan_(plan),
        rounds_quotients_(rounds_quotients),
        definitions_(sole_definitions(body_)),
        foldable_(kernel, Foldable::Build::plain) {
    each_stmt(body_, [&](const Stmt& s) {
      if (s.defined() && s.value) lines_[s.defined()] = s.line;
      each_own_expr(s, [&](const Expr& e) { operations_[s.line] += is_arithmetic(e) ? 1 : 0; });
    });
    each_stmt(body_, [&](const Stmt& s) {
      if (s.value && s.value->operation.is_library_call() && operations_[s.line] == 1)
        plan_.library_calls.insert(s.line);
    });
    for (size_t known = SIZE_MAX; known != product_holders_.size();) {
      known = product_holders_.size();
      each_stmt(body_, [&](const Stmt& s) {
        const Var holder = s.kind == Stmt::Kind::store ? memory_of(*s.target) : s.defined();
        if (holder && s.value && may_be_product(*s.value)) product_holders_.insert(holder);
      });
    }
    find_sums(body_, {});
    each_expr(body_, [&](const Expr& e) { has_inexact_fold_ |= folds_inexactly(e); });
  }

  void plan(const Stmt& s) {
    each_own_expr(s, [&](const Expr& e) {
      if (!is_real_sum(e)) return;
      const auto found = plan_.plain.find(s.line);
      const Sums sums = found != plan_.plain.end() ? found->second : Sums();
      const bool is_whole_line = &e == &*s.value && operations_[s.line] == 1;
      std::optional<Pin> pin;
      if (is_whole_line && !sums.empty()) pin = pin_for(e, sums);
      if (is_whole_line && sums.empty() && !may_be_fused_elsewhere(s.line)) pin = Pin::apart;
      if (pin) plan_.pins.emplace(s.line, *pin);
      if (!pin) plan_.free_sums.insert(s.line);
      if (!pin && !is_one_way(e, sums, is_whole_line))
        plan_.refusal = fmt::format("the compiler may round the sum on line {} in more than one way", s.line);
    });
  }

 private:
  struct WrittenSum {
    const Expr* value;
    std::vector<std::pair<const Stmt*, size_t>> arms;  // of the branches around it
  };

  void find_sums(const Stmt& s, WrittenSum around) {
    if (s.value && is_real_sum(*s.value)) written_[s.line] = {&*s.value, around.arms};
    const bool has_arms = s.kind == Stmt::Kind::branch && s.body.size() == 2;
    if (has_arms) around.arms.emplace_back(&s, 0);
    for (size_t i = 0; i < s.body.size(); ++i) {
      if (has_arms) around.arms.back().second = i;
      find_sums(s.body[i], around);
    }
  }

  const Expr& defining(const Expr& e) const {
    const Expr* value = &e;
    for (size_t steps = 0;
         steps < definitions_.size() && value->variable && definitions_.contains(value->variable); ++steps)
      value = definitions_.at(value->variable);
    return *value;
  }

  // Only sums and products are told apart, and only from each other.
  bool may_be_equal(const Expr& first, const Expr& second, int depth) const {
    const Expr& a = defining(first);
    const Expr& b = defining(second);
    const auto is_step = [](const Expr& e) { return is_real_sum(e) || e.op() == Op::mul; };
    if (a.kind == Expr::Kind::constant && b.kind == Expr::Kind::constant) return a.text == b.text;
    if (a.kind == Expr::Kind::constant) return foldable_.level_of(b) >= foldable_.level_of(a);
    if (b.kind == Expr::Kind::constant) return may_be_equal(b, a, depth);
    if (depth == 0 || !is_step(a) || !is_step(b)) return true;
    const auto matches = [&](size_t side) {
      return may_be_equal(a.operands[0], b.operands[side], depth - 1) &&
             may_be_equal(a.operands[1], b.operands[1 - side], depth - 1);
    };
    return a.op() == b.op() && (matches(0) || matches(1));
  }

  // Two sums that end the arms of a branch on this line become one fused sum only if their products do too.
  bool may_join(const Expr& sum, const Expr& other, const Sums& copies, int branch_line) const {
    return std::any_of(sum.operands.begin(), sum.operands.end(), [&](const Expr& term) {
      if (!may_be_product(term)) return false;
      if (!term.variable || !definitions_.contains(term.variable) || lines_.at(term.variable) >= branch_line)
        return true;
      const bool is_shared =
          &defining(term) == &defining(other.operands[0]) || &defining(term) == &defining(other.operands[1]);
      return is_shared && std::any_of(copies.begin(), copies.end(), [&](const CompiledSum& copy) {
               return copy.addend != lines_.at(term.variable);
             });
    });
  }

  // As the PTX spells it, less the digit with the sign. Empty if neither term is a literal.
  std::string literal_in(const Expr& sum) const {
    for (const Expr& term : sum.operands) {
      const Expr& value = term.op() == Op::negate ? term.operands[0] : term;
      if (value.kind != Expr::Kind::constant || value.scalar() != sum.scalar()) continue;
      const char* text = value.text.c_str();
      return sum.scalar() == Scalar::f32
                 ? fmt::format("{:08X}", std::bit_cast<uint32_t>(std::strtof(text, nullptr))).substr(1)
                 : fmt::format("{:016X}", std::bit_cast<uint64_t>(std::strtod(text, nullptr))).substr(1);
    }
    return "";
  }

  // The compiler may move a sum without saying where it came from. A literal that is its alone still tells.
  bool is_found_apart(int line) const {
    const std::string literal = literal_in(*written_.at(line).value);
    if (literal.find_first_not_of('0') == std::string::npos) return false;
    for (const auto& [other_line, other] : written_)
      if (other_line != line && literal_in(*other.value) == literal) return false;
    bool is_found = false;
    for (const auto& [other_line, copies] : plan_.plain) {
      for (const CompiledSum& copy : copies) {
        if (copy.marks.find(literal) == std::string::npos) continue;
        if (copy.kind != CompiledSum::Kind::alone && copy.kind != CompiledSum::Kind::after_product)
          return false;
        is_found |= copy.marks.find('/') == std::string::npos;
      }
    }
    return is_found;
  }

  // A sum that has no instruction is unused, constant, or has become one with another: with its equal, or
  // with one in the other arm of a branch.
  bool may_be_fused_elsewhere(int line) const {
    const WrittenSum& sum = written_.at(line);
    if (!may_be_product(sum.value->operands[0]) && !may_be_product(sum.value->operands[1])) return false;
    if (is_found_apart(line)) return false;
    return std::any_of(plan_.plain.begin(), plan_.plain.end(), [&](const auto& compiled) {
      const auto& [other_line, copies] = compiled;
      if (!has_kind(copies, CompiledSum::Kind::fused)) return false;
      const auto other = written_.find(other_line);
      const bool has_stray = std::any_of(copies.begin(), copies.end(), [](const CompiledSum& copy) {
        return copy.kind == CompiledSum::Kind::fused && copy.may_be_stray;
      });
      // A line that calls a function has that function's sums, and perhaps a stray among them.
      if (has_stray || other == written_.end()) return true;
      const auto is_literal = [&](const Expr& term) { return defining(term).kind == Expr::Kind::constant; };
      const bool lacks_literal =
          std::any_of(sum.value->operands.begin(), sum.value->operands.end(), is_literal) &&
          std::all_of(copies.begin(), copies.end(),
                      [](const CompiledSum& copy) { return copy.marks.empty(); });
      const auto [ours, theirs] = std::mismatch(sum.arms.begin(), sum.arms.end(), other->second.arms.begin(),
                                                other->second.arms.end());
      const bool is_in_other_arm =
          ours != sum.arms.end() && theirs != other->second.arms.end() && ours->first == theirs->first;
      return (is_in_other_arm && may_join(*sum.value, *other->second.value, copies, ours->first->line)) ||
             (!lacks_literal && may_be_equal(*sum.value, *other->second.value, kComparedDepth));
    });
  }

  bool may_be_product(const Expr& e) const {
    if (e.kind == Expr::Kind::variable || e.kind == Expr::Kind::load) {
      const Var holder = memory_of(e);
      return !holder || product_holders_.contains(holder);
    }
    if (rounds_quotients_ && e.op() == Op::quot && is_real(e.scalar()) && !foldable_(e.operands.back()))
      return false;
    // Of all sums, only x - 0 and -0 - x come to nothing.
    if (is_real_sum(e) && (e.op() == Op::add || (!foldable_(e.operands[0]) && !foldable_(e.operands[1]))))
      return false;
    return (is_arithmetic(e) && !is_real_sum(e)) ||
           std::any_of(e.operands.begin(), e.operands.end(),
                       [&](const Expr& in) { return may_be_product(in); });
  }

  // The compiler rounds such a product by itself, and leaves no instruction to show it.
  bool folds_inexactly(const Expr& e) const {
    return e.op() == Op::mul && is_real(e.scalar()) &&
           std::all_of(e.operands.begin(), e.operands.end(), [&](const Expr& factor) {
             return foldable_.level_of(factor) == Foldable::Level::any;
           });
  }

  // Whether it is still a multiplication when the compiler comes to fuse it, as x * 1 and x * 2 are not.
  bool survives(const Expr& product) const {
    int literals = 0;
    for (const Expr& factor : product.operands) {
      if (!foldable_(factor)) continue;
      const double value = std::abs(literal_value(factor).value_or(1));
      if (value == 1 || value == 2) return false;
      ++literals;
    }
    return literals < 2;
  }

  // Whether the sum may have fused the product that this factor is. It has not if it takes that product's
  // result, unless that is from an earlier round of a loop.
  bool may_stand_in(const Expr& factor, const CompiledSum& sum) const {
    if (!may_be_product(factor)) return false;
    if (!factor.variable || !definitions_.contains(factor.variable)) return true;
    const Expr& inner = *definitions_.at(factor.variable);
    return (inner.op() != Op::mul && inner.op() != Op::quot) ||
           !sum.factors.contains(lines_.at(factor.variable)) || may_be_product(inner.operands[0]) ||
           may_be_product(inner.operands[1]);
  }

  bool shows_fusion_of(const CompiledSum& sum, const Product& product, const Expr& other) const {
    const std::vector<Expr>& factors = product.value->operands;
    if (sum.kind == CompiledSum::Kind::alone) {
      return std::max(foldable_.level_of(factors[0]), foldable_.level_of(factors[1])) <=
             Foldable::Level::trivial;
    }
    if (sum.kind != CompiledSum::Kind::fused) return false;
    const std::optional<Product> rival = product_in(other, definitions_);
    if (sum.product == lines_.at(product.variable)) return true;
    // If 1 * (x * y) comes to nothing, it is x * y that is fused.
    if (!survives(*product.value) && (may_stand_in(factors[0], sum) || may_stand_in(factors[1], sum)))
      return false;
    if (rival && sum.product == lines_.at(rival->variable)) return false;
    if (sum.addend > 0) {
      const Var addend = rival ? rival->variable : other.variable;
      return addend && definitions_.contains(addend) && lines_.at(addend) == sum.addend &&
             lines_.at(product.variable) != sum.addend;
    }
    if (rival && sum.addend == CompiledSum::kPerhapsProduct) return false;
    return survives(*product.value) || !may_be_product(other);
  }

  std::optional<Pin> pin_for(const Expr& sum, const Sums& sums) const {
    if (has_kind(sums, CompiledSum::Kind::unknown) || has_kind(sums, CompiledSum::Kind::removed))
      return std::nullopt;
    if (!has_kind(sums, CompiledSum::Kind::fused)) return Pin::apart;
    const auto is_fused = [&](size_t side) {
      const std::optional<Product> product = product_in(sum.operands[side], definitions_);
      return product && product->value->scalar() == sum.scalar() &&
             !(folds_inexactly(*product->value) && foldable_(sum)) &&
             std::all_of(sums.begin(), sums.end(), [&](const CompiledSum& copy) {
               return shows_fusion_of(copy, *product, sum.operands[1 - side]);
             });
    };
    // In p + p it makes no difference which.
    const std::optional<Product> twice = product_in(sum.operands[0], definitions_);
    if (twice && sum.op() == Op::add && sum.operands[1].is(twice->variable) &&
        sum.operands[0].is(twice->variable) && sums.begin()->kind == CompiledSum::Kind::fused &&
        !foldable_(sum))
      return Pin::fuses_left;
    if (is_fused(0) == is_fused(1)) return std::nullopt;
    return is_fused(0) ? Pin::fuses_left : Pin::fuses_right;
  }

  // Copies that differ cannot be told apart in a variant.
  bool is_one_way(const Expr& sum, const Sums& sums, bool is_whole_line) const {
    if (!has_kind(sums, CompiledSum::Kind::fused)) return true;
    if (has_inexact_fold_ && foldable_(sum)) return false;
    if (!is_whole_line) return true;
    std::set<int> rounded_products;
    for (const CompiledSum& copy : sums) {
      if (copy.kind != CompiledSum::Kind::fused) return false;
      if (copy.addend > 0) rounded_products.insert(copy.addend);
    }
    return rounded_products.size() < 2;
  }

  const Stmt& body_;
  RoundingPlan& plan_;
  const bool rounds_quotients_;
  const VarMap<const Expr*> definitions_;
  const Foldable foldable_;
  VarMap<int> lines_;
  std::map<int, int> operations_;      // by line
  std::map<int, WrittenSum> written_;  // likewise
  VarSet product_holders_;
  bool has_inexact_fold_ = false;
};

// A free sum needs none, and its literals may be a variant's new constants.
Sums without_marks(const Sums& sums) {
  Sums bare;
  for (const CompiledSum& sum : sums) bare.insert({sum.kind, std::max(sum.addend, CompiledSum::kNoProduct)});
  return bare;
}

// A sum that is not fused is rounded in one way, whatever its terms are and wherever it is said to be.
Sums by_rounding(const Sums& sums) {
  Sums bare;
  for (CompiledSum sum : sums) {
    sum.factors.clear();
    if (sum.kind <= CompiledSum::Kind::after_product) {
      const size_t literals = sum.marks.rfind('/') + 1;
      sum = {.marks = literals < sum.marks.size() ? sum.marks.substr(literals) : sum.marks};
    }
    bare.insert(std::move(sum));
  }
  return bare;
}

// Where a fused sum has a literal, or adds a product from outside the function on this line, that shows which
// product it takes in. So it makes no difference that a seal hides how the function's argument was made.
Sums without_addends(const Sums& sums, int line) {
  Sums bare;
  for (CompiledSum sum : by_rounding(sums)) {
    const bool adds_argument = sum.addend > 0 && sum.addend != line;
    if (adds_argument ||
        (sum.marks.find("/0") != std::string::npos && sum.addend != CompiledSum::kNoProduct)) {
      sum.addend = CompiledSum::kNoProduct;
      sum.marks.resize(std::min(sum.marks.find(" + "), sum.marks.size()));
    }
    bare.insert(std::move(sum));
  }
  return bare;
}

}  // namespace

bool is_real_sum(const Expr& e) { return (e.op() == Op::add || e.op() == Op::sub) && is_real(e.scalar()); }

std::optional<Product> product_in(const Expr& term, const VarMap<const Expr*>& definitions) {
  Product product{nullptr, &term, false};
  for (size_t steps = 0; steps <= 2 * definitions.size(); ++steps) {
    const Expr& e = *product.value;
    if (e.op() == Op::mul) {
      // The compiler makes a change of sign of this, and derivatives are full of them.
      for (size_t side = 0; side < 2; ++side) {
        const double unit = literal_value(e.operands[side]).value_or(0);
        const Expr& other = e.operands[1 - side];
        const bool is_sign = std::abs(unit) == 1 && other.scalar() == term.scalar();
        if (std::optional<Product> inner = is_sign ? product_in(other, definitions) : std::nullopt)
          return Product{inner->variable, inner->value,
                         (inner->is_negated != product.is_negated) != (unit < 0)};
      }
      const bool is_whole = product.variable && definitions.at(product.variable) == &e;
      return is_whole && product.variable->type.value() == e.scalar() ? std::optional(product) : std::nullopt;
    }
    const auto found = e.variable ? definitions.find(e.variable) : definitions.end();
    if (e.scalar() != term.scalar() || (e.op() != Op::negate && found == definitions.end())) break;
    product = e.variable ? Product{e.variable, found->second, product.is_negated}
                         : Product{product.variable, e.operands.data(), !product.is_negated};
  }
  return std::nullopt;
}

RoundingPlan plan_roundings(const Function& kernel, CompiledSums plain, bool rounds_quotients) {
  RoundingPlan plan;
  plan.plain = std::move(plain);
  RoundingPlanner planner(kernel, plan, rounds_quotients);
  each_stmt(kernel.body, [&](const Stmt& s) { planner.plan(s); });
  const auto may_hide_sum = [](const Expr& e) {
    return e.kind == Expr::Kind::call ||
           (e.kind == Expr::Kind::intrinsic && is_arithmetic(e) && e.op() != Op::sqrt);
  };
  const auto updates_real = [](const Stmt& s) {
    return s.target && !s.is_loop() && s.text.size() > 1 && is_real(s.target->scalar());
  };
  plan.is_all_pinned =
      plan.free_sums.empty() && !any_expr(kernel.body, may_hide_sum) && !any_stmt(kernel.body, updates_real);
  for (const auto& [line, sums] : plan.plain)
    if (has_kind(sums, CompiledSum::Kind::unknown))
      plan.refusal = fmt::format("its machine code does not show how line {} is rounded", line);
  return plan;
}

std::optional<int> first_difference(const RoundingPlan& plan, const CompiledSums& variant) {
  using Kind = CompiledSum::Kind;
  for (const auto& [line, sums] : variant) {
    if (has_kind(sums, Kind::unknown)) return line;
    // The compiler has made one instruction of several lines', which it can only do if they are alike.
    if (line == 0 && plan.is_all_pinned) continue;
    if (const auto pin = plan.pins.find(line); pin != plan.pins.end()) {
      if (has_kind(sums, pin->second == Pin::apart ? Kind::fused : Kind::after_product)) return line;
      continue;
    }
    const auto found = plan.plain.find(line);
    const Sums plain = found != plan.plain.end() ? found->second : Sums();
    // Where nothing is fused on either side, every operation is rounded as it is written.
    const bool may_fuse = has_kind(sums, Kind::fused) || has_kind(plain, Kind::fused) ||
                          has_kind(sums, Kind::removed) || has_kind(plain, Kind::removed) ||
                          (plain.empty() && has_kind(sums, Kind::after_product));
    if (sums.empty() || !may_fuse) continue;
    if (plan.library_calls.contains(line) && without_addends(sums, line) == without_addends(plain, line))
      continue;
    if (plan.free_sums.contains(line) ? without_marks(sums) != without_marks(plain)
                                      : by_rounding(sums) != by_rounding(plain))
      return line;
  }
  return std::nullopt;
}

}  // namespace futhark_rt::passes::gpu
