// Tells the compiler the sizes of the grid and of a block, and that a thread's place lies within them.
#include <fmt/format.h>

#include <bit>

#include "ir/build.hpp"
#include "ir/parse.hpp"
#include "passes/gpu/edits.hpp"
#include "passes/gpu/passes.hpp"

namespace futhark_rt::passes::gpu {

using namespace ir;

Outcome fix_geometry(Function& kernel, const Request& request) {
  const Known& known = request.known;
  const Recipe& recipe = request.recipe;
  const Expr blocks = symbol("futhark_rt_blocks", Scalar::i32);
  const Expr threads =
      known.threads ? integer(recipe.threads_for(*known.threads)) : quote_expr("(int32_t) get_local_size(0)");
  // These are wider than an int on OpenCL.
  const Var block = new_variable("futhark_rt_block", Scalar::i32);
  const Var thread = new_variable("futhark_rt_thread", Scalar::i32);
  replace_place(kernel.body, Op::local_size, threads);
  replace_place(kernel.body, Op::block_id, use(block));
  replace_place(kernel.body, Op::local_id, use(thread));
  // The compiler makes more of a mask than of an assumption.
  const auto mask =
      std::bit_ceil(static_cast<uint32_t>(known.threads ? recipe.threads_for(*known.threads) : 1 << 16)) - 1;
  prepend(kernel, quote("@0 @1 "
                        "__builtin_assume($0 >= 0 && $0 / $5 <= ($2 - 1) / $3);"
                        "__builtin_assume((uint32_t) $1 < (uint32_t) $4);",
                        {use(block), use(thread), blocks, integer(recipe.merged_blocks), threads,
                         integer(recipe.block_parts)},
                        {declare(block, quote_expr("get_tblock_id(0)")),
                         declare(thread, quote_expr("get_local_id(0) & $0", {integer(mask)}))}));
  if (known.blocks) prepend(kernel, assign(blocks, integer(*known.blocks)));
  if (!known.threads) return skipped("the size of its blocks changes");
  kernel.head = fmt::format("VARIANT_KERNEL({}) void", recipe.threads_for(*known.threads));
  return done("the size of its blocks is a constant");
}

}  // namespace futhark_rt::passes::gpu
