#include "passes/gpu/quotients.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdlib>
#include <limits>

#include "ir/build.hpp"
#include "ir/forms.hpp"
#include "ir/walk.hpp"

namespace futhark_rt::passes::gpu {
namespace {

using namespace ir;

template <class Real>
using Bits = std::conditional_t<sizeof(Real) == sizeof(uint32_t), uint32_t, uint64_t>;

template <class Real>
std::optional<Real> known_value(const Expr& e, const Request& request, const VarSet& arguments) {
  if (e.op() == Op::negate) {
    const std::optional<Real> size = known_value<Real>(e.operands[0], request, arguments);
    return size ? std::optional(-*size) : std::nullopt;
  }
  if (e.kind == Expr::Kind::constant) {
    if constexpr (std::is_same_v<Real, float>) return std::strtof(e.text.c_str(), nullptr);
    return static_cast<Real>(std::strtod(e.text.c_str(), nullptr));
  }
  if (!e.variable || !arguments.contains(e.variable)) return std::nullopt;
  const std::optional<uint64_t> bits = request.known.arguments.at(request.traits.number_of(e.variable)).bits;
  return bits ? std::optional(std::bit_cast<Real>(static_cast<Bits<Real>>(*bits))) : std::nullopt;
}

template <class Real>
bool is_power_of_two(Real value) {
  int exponent = 0;
  return std::abs(std::frexp(value, &exponent)) == Real{0.5};
}

class Shortener {
 public:
  // Without `is_rough`, each operation tests for itself.
  Shortener(const Function& kernel, const Request& request, Var is_rough)
      : request_(request), is_rough_(std::move(is_rough)) {
    for (const Var& parameter : kernel.parameters)
      if (request.traits.number_of(parameter) < request.known.arguments.size()) arguments_.insert(parameter);
    // fix_arguments assigns them their own values.
    each_stmt(kernel.body, [&](const Stmt& s) {
      if (s.line != 0 && s.defined()) arguments_.erase(s.defined());
    });
  }

  // Returns how many operations it has changed.
  int shorten(Stmt& part) {
    rewrite_exprs(part, [&](Expr& e) {
      const auto has_its_type = [&](const Expr& operand) { return operand.scalar() == e.scalar(); };
      if (!std::all_of(e.operands.begin(), e.operands.end(), has_its_type)) return;
      if (e.op() == Op::quot && e.scalar() == Scalar::f32) divide<float>(e);
      if (e.op() == Op::quot && e.scalar() == Scalar::f64) divide<double>(e);
      if (e.op() == Op::sqrt && e.scalar() == Scalar::f32 && is_rough_) replace(e, "root", e.operands);
    });
    return count_;
  }

 private:
  template <class Real>
  void divide(Expr& e) {
    using Limits = std::numeric_limits<Real>;
    const Real divisor = known_value<Real>(e.operands.at(1), request_, arguments_).value_or(0);
    // The compiler multiplies in the place of dividing by a power of two.
    if (is_power_of_two(divisor)) return;
    if (std::isnormal(divisor) && std::abs(std::ilogb(divisor)) < Limits::max_exponent / 2) {
      // From here up, q is normal, and the remainder has no bit below the least subnormal number.
      const Real least = std::ldexp(Limits::min(), Limits::digits + 4 + std::max(-std::ilogb(divisor), 0));
      const auto exactly = [&](Real value) {
        return call(sizeof value == sizeof(float) ? "VARIANT_FLOAT" : "VARIANT_DOUBLE",
                    {literal(fmt::format("{:#x}UL", std::bit_cast<Bits<Real>>(value)))});
      };
      replace(e, "divide", {e.operands[0], exactly(divisor), exactly(1 / divisor), exactly(least)});
    } else if (is_rough_ && e.scalar() == Scalar::f32) {
      known_value<Real>(e.operands[0], request_, arguments_) == 1 ? replace(e, "reciprocal", {e.operands[1]})
                                                                  : replace(e, "quotient", e.operands);
    }
  }

  void replace(Expr& e, std::string_view name, std::vector<Expr> operands) {
    const Scalar type = e.scalar();
    if (is_rough_) operands.push_back(unary("&", use(is_rough_)));
    e = call(fmt::format("futhark_rt_{}{}_{}", name, is_rough_ ? "_unchecked" : "", short_name(type)),
             std::move(operands));
    e.type.scalar = type;
    ++count_;
  }

  const Request& request_;
  const Var is_rough_;
  VarSet arguments_;  // that keep the values that they were given
  int count_ = 0;
};

// Follows what may be wrong, in code whose unchecked operations mention `is_rough`.
class Doubts {
 public:
  Doubts(const Stmt& part, const Var& is_rough) : doubtful_{is_rough} {
    for (size_t known = 0; known != doubtful_.size();) {
      known = doubtful_.size();
      visit(part, false);
    }
  }

  bool decide_loads_or_loops = false;

 private:
  bool is_doubtful(const Expr& whole) const {
    return any_expr(whole, [&](const Expr& e) { return e.variable && doubtful_.contains(e.variable); });
  }

  void visit(const Stmt& s, bool is_chosen_in_doubt) {
    const bool has_doubt = is_chosen_in_doubt || (s.value && is_doubtful(*s.value));
    const bool loads =
        s.value && any_expr(*s.value, [](const Expr& e) { return e.kind == Expr::Kind::load; });
    decide_loads_or_loops |= has_doubt && (loads || s.is_loop());
    if (s.kind == Stmt::Kind::counted) decide_loads_or_loops |= is_doubtful(*s.target);
    if (s.kind == Stmt::Kind::store) decide_loads_or_loops |= is_doubtful(s.target->operands.back());
    if (const Var set = s.kind == Stmt::Kind::store ? memory_of(*s.target) : s.defined(); set && has_doubt)
      doubtful_.insert(set);
    for (const Stmt& child : s.body) visit(child, has_doubt);
  }

  VarSet doubtful_;
};

}  // namespace

bool leave_unchecked(Stmt& part, const Var& is_rough, const Function& kernel, const Request& request) {
  if (!request.target.rounds_quotients) return false;
  Stmt unchecked = part;
  if (Shortener(kernel, request, is_rough).shorten(unchecked) == 0 ||
      Doubts(unchecked, is_rough).decide_loads_or_loops)
    return false;
  part = std::move(unchecked);
  return true;
}

Outcome divide_by_constants(Function& kernel, const Request& request) {
  if (!request.target.rounds_quotients) return skipped("only CUDA is sure to round a quotient correctly");
  const int count = Shortener(kernel, request, nullptr).shorten(kernel.body);
  if (count == 0) return skipped("it divides by no floating-point number that is known");
  return done(fmt::format("{} divisions by known numbers are made shorter", count));
}

}  // namespace futhark_rt::passes::gpu
