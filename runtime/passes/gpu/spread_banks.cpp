// Moves the words of shared memory about, so that threads whose places are a power of two apart do not queue
// for one bank. Every access is moved alike, and within its own 128 bytes, so each finds what it did before.
//
//   ((float *) tile)[i]   becomes   ((float *) &shared_mem[spread(tile - shared_mem + 4 * i)])[0]
#include <algorithm>

#include "ir/build.hpp"
#include "ir/forms.hpp"
#include "ir/parse.hpp"
#include "ir/walk.hpp"
#include "passes/gpu/passes.hpp"

namespace futhark_rt::passes::gpu {
namespace {

using namespace ir;

bool is_shared_pointer(const Expr& e) { return e.type.pointers != 0 && e.type.space == Space::local; }

bool is_shared_access(const Expr& e) {
  return e.kind == Expr::Kind::load && e.operands.size() == 2 && e.operands[0].kind == Expr::Kind::cast &&
         is_shared_pointer(e.operands[0]) && e.operands[0].operands[0].variable &&
         is_shared_pointer(e.operands[0].operands[0]) &&
         bytes_of(e.operands[0].operands[0].type.scalar) == 1 && e.scalar() != Scalar::none;
}

// Whether shared memory is reached only by such accesses. Pointers into it may be copied to each other.
bool is_seen_through(const Expr& e) {
  if (is_shared_access(e)) return is_seen_through(e.operands[1]);
  const bool is_base = e.variable ? e.variable->name == "shared_mem" : e.text == "shared_mem";
  if (is_base || (e.variable && is_shared_pointer(e))) return false;
  // The address of an element may go only to an atomic operation on it.
  if (e.op() != Op::atomic && std::any_of(e.operands.begin(), e.operands.end(), [](const Expr& operand) {
        return operand.op() == Op::address && is_shared_access(operand.operands[0]);
      }))
    return false;
  return std::all_of(e.operands.begin(), e.operands.end(), is_seen_through);
}

bool is_seen_through_in(const Stmt& s) {
  const Var defined = s.defined();
  if (defined && defined->type.pointers != 0 && defined->type.space == Space::local)
    return !s.target || s.target->variable;  // and not an array of its own
  return (!s.value || (s.value->op() != Op::address && is_seen_through(*s.value))) &&
         (!s.target || is_seen_through(*s.target));
}

}  // namespace

Outcome spread_banks(Function& kernel, const Request& /*request*/) {
  int widest = 0;
  each_expr(kernel.body, [&](const Expr& e) {
    if (is_shared_access(e)) widest = std::max({widest, bytes_of(e.scalar()), 4});
  });
  if (widest == 0) return skipped("it uses no shared memory");
  if (any_stmt(kernel.body, [](const Stmt& s) { return !is_seen_through_in(s); }))
    return skipped("it reaches shared memory in a way that is not understood");

  rewrite_exprs(kernel.body, [&](Expr& e) {
    if (!is_shared_access(e)) return;
    const Expr& pointer = e.operands[0];
    const Expr place =
        quote_expr("futhark_rt_in_banks(shared_mem, $0, (uint32_t) $1 * $2, $3)",
                   {pointer.operands[0], e.operands[1], integer(bytes_of(e.scalar())), integer(widest)});
    e = load(cast(pointer.text, place), integer(0));
  });
  return done("its shared memory is spread over the banks");
}

}  // namespace futhark_rt::passes::gpu
