// Writes out the rounds of a warp's scan or reduction. The compiler would too, but narrow_integers then knows
// each round's distance, and drops the tests for the start of a segment that cannot hold.
//
//   d = 1; while (d < 32) { BODY(d); d *= 2; }   becomes   BODY(1); BODY(2); ... BODY(16); d = 32;
#include <fmt/format.h>

#include "ir/build.hpp"
#include "ir/forms.hpp"
#include "ir/usage.hpp"
#include "ir/walk.hpp"
#include "passes/gpu/edits.hpp"
#include "passes/gpu/passes.hpp"

namespace futhark_rt::passes::gpu {
namespace {

using namespace ir;

std::optional<Stmt> written_out(const Stmt& start, const Stmt& loop) {
  constexpr int64_t kMaxEnd = 32;
  constexpr size_t kMaxSize = 1'000;
  const Var distance = start.defined();
  if (loop.kind != Stmt::Kind::repeated || start.kind != Stmt::Kind::assign || !distance ||
      start.text != "=" || distance->type.value() != Scalar::i32 || constant_of(*start.value) != 1 ||
      loop.value->op() != Op::lt || !loop.value->operands[0].is(distance) || loop.body[0].body.empty() ||
      size_of(loop) > kMaxSize)
    return std::nullopt;
  const int64_t end = constant_of(loop.value->operands[1]).value_or(0);
  Stmt round = loop.body[0];
  const Stmt last = std::move(round.body.back());
  round.body.pop_back();
  const Usage usage(round);
  if (end < 1 || end > kMaxEnd || last.kind != Stmt::Kind::assign || last.defined() != distance ||
      last.text != "*=" || constant_of(*last.value) != 2 || usage.assigned.contains(distance) ||
      usage.has_jumps || usage.may_fail)
    return std::nullopt;

  Stmt all = block({});
  int64_t value = 1;
  for (; value < end; value *= 2) {
    Stmt& copy = all.body.emplace_back(as_statement(round, fmt::format("_at{}", value)).body[0]);
    rewrite_exprs(copy, [&](Expr& e) {
      if (e.is(distance)) e = integer(value);
    });
  }
  all.body.push_back(assign(use(distance), integer(value)));
  return all;
}

}  // namespace

Outcome write_out_doublings(Function& kernel, const Request& request) {
  int count = 0;
  rewrite_stmts(kernel.body, [&](Stmt& s) {
    for (size_t i = 1; s.kind == Stmt::Kind::block && i < s.body.size(); ++i) {
      if (std::optional<Stmt> rounds = written_out(s.body[i - 1], s.body[i])) {
        s.body[i] = std::move(*rounds);
        ++count;
      }
    }
  });
  if (count == 0) return skipped("it has no short loop that doubles a distance");
  // The first puts a difference into one type, in which the second can cancel its terms.
  narrow_again(kernel, request);
  narrow_again(kernel, request);
  return done(fmt::format("{} loops of a warp are written out", count));
}

}  // namespace futhark_rt::passes::gpu
