// Asks the compiler to unroll whole nests of short loops, as those over a small matrix are. An inner loop may
// end at an outer one's counter. Every index is then a constant, and the loads need not wait for the loops.
#include <fmt/format.h>

#include "ir/build.hpp"
#include "ir/usage.hpp"
#include "ir/walk.hpp"
#include "passes/gpu/passes.hpp"
#include "passes/gpu/ranges.hpp"

namespace futhark_rt::passes::gpu {
namespace {

using namespace ir;

// In loads and floating-point operations. More take long to compile, and do not fit the device's cache.
constexpr double kMaxOperations = 6'000;
constexpr double kCallOperations = 20;
constexpr double kEndless = 1e18;

class Nests {
 public:
  explicit Nests(const Function& kernel)
      : ranges_(kernel, {Range::of_type(Scalar::i32), Range::of_type(Scalar::i32)}),
        definitions_(sole_definitions(kernel.body)) {}

  // Of the statement with all its loops unrolled.
  double operations_in(const Stmt& s) {
    if (s.kind == Stmt::Kind::repeated) return kEndless;
    double rounds = 1;
    if (s.kind == Stmt::Kind::counted) {
      if (!is_known(*s.value) || !is_known(*s.target)) return kEndless;
      const Range first = ranges_.value_of(*s.value);
      const Range end = ranges_.value_of(*s.target);
      rounds = std::max(static_cast<double>(end.low + end.high - first.low - first.high) / 2, 0.0);
      note(s.variable, {first.low, std::max(first.low, end.high - 1)});
    } else if (s.value && s.defined() && definitions_.contains(s.defined()) && is_known(*s.value)) {
      note(s.defined(), ranges_.value_of(*s.value));
    }
    double operations = s.is_loop() ? 1 : 0;
    each_own_expr(s, [&](const Expr& e) {
      if (e.kind == Expr::Kind::call ? !e.text.starts_with("futhark_rt_") : e.operation.is_library_call())
        operations += kCallOperations;
      if (e.kind == Expr::Kind::load || (is_real(e.scalar()) && !e.operands.empty())) ++operations;
    });
    for (const Stmt& child : s.body) operations += operations_in(child);
    return std::min(rounds * operations, kEndless);
  }

  void unroll(Stmt& s) {
    if (s.kind == Stmt::Kind::counted && is_worth_it(s)) {
      known_.clear();
      if (const double operations = operations_in(s); operations <= left_) {
        left_ -= operations;
        rewrite_stmts(s, [](Stmt& in) {
          if (in.is_loop()) in = block({directive("#pragma unroll"), in});
        });
        ++unrolled;
        return;
      }
    }
    for (Stmt& child : s.body) unroll(child);
  }

  int unrolled = 0;

 private:
  // unroll_loops does as much for a short loop that holds no other.
  bool is_worth_it(const Stmt& loop) const {
    constexpr int64_t kLeastLongLoop = 17;
    const Range end = ranges_.value_of(*loop.target);
    return end.is_single() && end.low > 1 &&
           (end.low >= kLeastLongLoop || any_stmt(loop.body[0], [](const Stmt& in) { return in.is_loop(); }));
  }

  bool is_known(const Expr& whole) const {
    return !any_expr(whole, [&](const Expr& e) {
      return e.variable ? !known_.contains(e.variable)
                        : e.kind == Expr::Kind::load || e.kind == Expr::Kind::call ||
                              e.kind == Expr::Kind::symbol || e.operation.tells_thread();
    });
  }

  void note(const Var& variable, Range range) {
    known_.insert(variable);
    ranges_.set(variable.get(), range);
  }

  Ranges ranges_;
  const VarMap<const Expr*> definitions_;
  VarSet known_;  // to the compiler, in each copy of the body
  double left_ = kMaxOperations;
};

}  // namespace

Outcome unroll_nests(Function& kernel, const Request& /*request*/) {
  const Function plain = kernel;
  Nests nests(plain);
  nests.unroll(kernel.body);
  if (nests.unrolled == 0) return skipped("it has no nest of short loops");
  return done(fmt::format("{} nests of loops are unrolled wholly", nests.unrolled));
}

}  // namespace futhark_rt::passes::gpu
