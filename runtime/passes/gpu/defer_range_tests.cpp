// Takes the branches out of a loop's square roots and divisions. Each of those tests its operands, in case
// they need a slower way, and the branch keeps one round of the loop from overlapping with the next.
//
//   for (i < n) s += 1 / sqrt(a[i]);   becomes   before = s;
//                                                for (i < n) s += reciprocal(root(a[i], &rough), &rough);
//                                                if (rough) { s = before; for (i < n) s += 1 / sqrt(a[i]); }
//
// The loop must change nothing but variables.
#include <fmt/format.h>

#include "ir/build.hpp"
#include "ir/forms.hpp"
#include "ir/usage.hpp"
#include "ir/walk.hpp"
#include "passes/gpu/edits.hpp"
#include "passes/gpu/quotients.hpp"

namespace futhark_rt::passes::gpu {
namespace {

using namespace ir;

bool can_be_done_again(const Stmt& loop) {
  const Usage usage(loop);
  return usage.stored.empty() && !usage.may_fail && !usage.has_atomics && !usage.has_barriers &&
         !usage.has_volatile && !usage.has_jumps &&
         !any_stmt(loop.body[0], [](const Stmt& s) { return s.is_loop(); }) &&
         !any_expr(loop,
                   [](const Expr& e) { return e.kind == Expr::Kind::call && e.text.starts_with("futrts_"); });
}

std::optional<Stmt> without_range_tests(const Stmt& loop, const Function& kernel, const Request& request) {
  constexpr int64_t kLeastRounds = 8;
  if (loop.kind != Stmt::Kind::counted || constant_of(*loop.target).value_or(kLeastRounds) < kLeastRounds ||
      !can_be_done_again(loop))
    return std::nullopt;
  const Var is_rough = new_variable("futhark_rt_is_rough", Scalar::boolean);
  Stmt quick = loop;
  if (!leave_unchecked(quick, is_rough, kernel, request)) return std::nullopt;

  Stmt all = block({declare(is_rough, literal("false"))});
  Stmt again = block({});
  const Usage usage(loop);
  for (const Var& variable : usage.assigned) {
    if (usage.declared.contains(variable)) continue;
    const Var before = renamed(variable, "_before");
    all.body.push_back(declare(before, use(variable)));
    again.body.push_back(assign(use(variable), use(before)));
  }
  again.body.insert(again.body.end(), {directive("#pragma unroll 1"), as_statement(loop, "_again").body[0]});
  all.body.insert(all.body.end(),
                  {directive("#pragma unroll 8"), std::move(quick), branch(use(is_rough), std::move(again))});
  return all;
}

}  // namespace

Outcome defer_range_tests(Function& kernel, const Request& request) {
  int count = 0;
  rewrite_stmts(kernel.body, [&](Stmt& s) {
    if (std::optional<Stmt> quicker = without_range_tests(s, kernel, request)) {
      s = std::move(*quicker);
      ++count;
    }
  });
  if (count == 0) return skipped("it has no loop that only reads, with a division or a square root in it");
  return done(fmt::format("{} loops test the range of their roots and quotients once, at the end", count));
}

}  // namespace futhark_rt::passes::gpu
