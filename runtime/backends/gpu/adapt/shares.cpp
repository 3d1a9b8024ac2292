#include "backends/gpu/adapt/shares.hpp"

namespace futhark_rt::core::adapt {
namespace {

// In nodes of the tree. Larger code takes minutes to compile.
constexpr int64_t kMaxRepeatedSize = 16'000;
// Smaller code compiles in about the time that a process takes to start its compiler.
constexpr int64_t kShareSize = 3'000;
// Larger launches take much longer than an early start saves.
constexpr int64_t kMaxEarlyBlocks = 1 << 13;

// Of the kernel's code. Only its loops grow with a scan or by unrolling.
int64_t copies_in(const Recipe& recipe) {
  return recipe.merged_blocks * recipe.joined_threads * (recipe.scan_elements > 1 ? 2 : 1) *
         (recipe.unrolls || recipe.unrolls_nests || recipe.defers_range_tests || recipe.loads_ahead ? 2 : 1) *
         std::max<int64_t>(recipe.tile_cells, 1);
}

}  // namespace

bool is_worth_building(const Recipe& recipe, const Order& order, const Order::Item& item,
                       Rebuilder& rebuilder) {
  const Traits& traits = rebuilder.traits(item.kernel);
  if (copies_in(recipe) > 1 && copies_in(recipe) * static_cast<int64_t>(traits.size) > kMaxRepeatedSize)
    return false;
  if (recipe.starts_early && item.usual_blocks > kMaxEarlyBlocks) return false;
  // It takes seconds to compile, and a full device hides the waits that it would save.
  if (recipe.unrolls_nests && order.units != 0 && item.usual_blocks > order.units) return false;
  return fills_device(recipe, item.usual_blocks, order.units) &&
         rebuilder.suits(item.kernel, known_by(item.guard, traits), recipe);
}

std::vector<Rebuilder::Recipes> shares_of(const Order& order, const Order::Item& item, Rebuilder& rebuilder,
                                          bool has_cores_to_spare) {
  std::vector<Rebuilder::Recipes> shares(1);
  int64_t size = 0;
  for (const Recipe& recipe : passes::gpu::kRecipes) {
    if (!is_worth_building(recipe, order, item, rebuilder)) continue;
    if (has_cores_to_spare && size >= kShareSize) {
      shares.emplace_back();
      size = 0;
    }
    shares.back().push_back(&recipe);
    // Small code with its nests unrolled is large.
    size += recipe.unrolls_nests
                ? kShareSize
                : copies_in(recipe) * static_cast<int64_t>(rebuilder.traits(item.kernel).size);
  }
  return shares;
}

}  // namespace futhark_rt::core::adapt
