// Has each block of a map do only a part of one, with the same warps. A device hands out whole blocks, so
// where there are few, or some threads take long, smaller ones load its units more evenly.
#include <fmt/format.h>

#include "ir/build.hpp"
#include "ir/parse.hpp"
#include "ir/walk.hpp"
#include "passes/gpu/passes.hpp"

namespace futhark_rt::passes::gpu {

using namespace ir;

Outcome split_blocks(Function& kernel, const Request& request) {
  constexpr int64_t kWarp = 32;
  // A lighter thread is done before the balance can matter.
  constexpr size_t kMinHeavySize = 500;
  const int64_t parts = request.recipe.block_parts;
  const int64_t threads = request.known.threads.value_or(0);
  if (!request.traits.has_independent_threads) return skipped("its threads work together");
  if (!request.traits.has_loops && request.traits.size < kMinHeavySize)
    return skipped("its threads do little");
  if (request.traits.updates_reals_atomically)
    return skipped("its atomic updates would round in another order");
  if (threads == 0 || threads % (parts * kWarp) != 0)
    return skipped("its blocks do not divide into whole warps");

  const std::vector<Expr> sizes{integer(parts), integer(threads / parts)};
  rewrite_exprs(kernel.body, [&](Expr& e) {
    if (e.op() == Op::local_size) {
      e = integer(threads);
    } else if (e.op() == Op::block_id) {
      e = quote_expr("(int32_t) ((uint32_t) get_tblock_id(0) / $0)", sizes);
    } else if (e.op() == Op::local_id) {
      e = quote_expr("(int32_t) ((uint32_t) get_tblock_id(0) % $0 * $1 + (uint32_t) get_local_id(0))", sizes);
    }
  });
  return done(fmt::format("each block is split into {}", parts));
}

}  // namespace futhark_rt::passes::gpu
