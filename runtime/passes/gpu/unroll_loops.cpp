// Asks the compiler to unroll the innermost loops.
#include "ir/build.hpp"
#include "ir/forms.hpp"
#include "ir/walk.hpp"
#include "passes/gpu/passes.hpp"

namespace futhark_rt::passes::gpu {
namespace {

using namespace ir;

// Returns whether the statement is or holds a loop.
bool unroll_innermost(Stmt& s, int& unrolled) {
  bool holds_loop = false;
  for (Stmt& child : s.body) holds_loop |= unroll_innermost(child, unrolled);
  if (holds_loop || !s.is_loop()) return holds_loop;
  // The compiler unrolls such a loop wholly by itself, which makes the one around it the innermost.
  constexpr int64_t kMaxShortLoop = 4;
  if (s.kind == Stmt::Kind::counted && constant_of(*s.target).value_or(INT64_MAX) <= kMaxShortLoop)
    return false;
  // One that waits for another thread, or tries an atomic update again, seldom comes round.
  if (s.kind == Stmt::Kind::repeated &&
      any_expr(s, [](const Expr& e) { return e.type.is_volatile || e.operation.has_effect(); }))
    return true;
  s = block({directive(s.kind == Stmt::Kind::counted ? "#pragma unroll 16" : "#pragma unroll 8"), s});
  ++unrolled;
  return true;
}

}  // namespace

Outcome unroll_loops(Function& kernel, const Request& request) {
  int unrolled = 0;
  if (request.traits.has_loops) unroll_innermost(kernel.body, unrolled);
  return unrolled != 0 ? done("its innermost loops are unrolled") : skipped("it has no loop to unroll");
}

}  // namespace futhark_rt::passes::gpu
