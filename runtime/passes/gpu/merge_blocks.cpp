// Has each block of a map do the work of several, one after the other.
//
//   BODY(block)   becomes   if (block is not the last) for (i < 4) BODY(4 * block + i)     unrolled
//                           else for (i = 4 * block; i < blocks; ++i) BODY(i)
//
// Away from the last block the compiler can often prove that every thread has an element, and then starts the
// loads of all four together. No thread of a map depends on another, so their order is free.
#include <fmt/format.h>

#include "ir/build.hpp"
#include "ir/parse.hpp"
#include "passes/gpu/edits.hpp"
#include "passes/gpu/passes.hpp"

namespace futhark_rt::passes::gpu {
namespace {

using namespace ir;

Stmt body_for_block(const Stmt& body, const Expr& block_id, const std::string& suffix) {
  Stmt copy = as_statement(body, suffix);
  replace_place(copy, Op::block_id, block_id);
  return copy;
}

}  // namespace

Outcome merge_blocks(Function& kernel, const Request& request) {
  if (!request.traits.has_independent_threads) return skipped("its threads work together");
  const Expr count = integer(request.recipe.merged_blocks);
  const Var own = new_variable("futhark_rt_merged", Scalar::i32);
  const Expr first = binary("*", use(own), count);
  const Expr blocks =
      request.known.blocks ? integer(*request.known.blocks) : symbol("futhark_rt_blocks", Scalar::i32);
  const Var step = new_variable("futhark_rt_step", Scalar::i32);
  const Var rest = new_variable("futhark_rt_rest", Scalar::i32);
  const Stmt whole =
      counted(step, integer(0), count, body_for_block(kernel.body, binary("+", first, use(step)), "_whole"));
  const Stmt last = counted(rest, first, blocks, body_for_block(kernel.body, use(rest), "_last"));
  kernel.body = quote("@0 if ($0 < ($1 - 1) / $2) { @1 @2 } else { @3 @4 }", {use(own), blocks, count},
                      {declare(own, call("get_tblock_id", {integer(0)})), directive("#pragma unroll"), whole,
                       directive("#pragma unroll 1"), last});
  return done(fmt::format("each thread takes {} elements", request.recipe.merged_blocks));
}

}  // namespace futhark_rt::passes::gpu
