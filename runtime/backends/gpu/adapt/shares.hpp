// Decides which recipes are worth compiling for an item, and which of them one process compiles.
#pragma once

#include "backends/gpu/adapt/order.hpp"

namespace futhark_rt::core::adapt {

// Merging must leave every unit of the device some blocks, and splitting must not make more than a grid can
// have.
inline bool fills_device(const Recipe& recipe, int64_t blocks, int64_t units) {
  if (recipe.block_parts > 1) return blocks <= INT32_MAX / recipe.block_parts;
  return recipe.merged_blocks == 1 || blocks / recipe.merged_blocks >= 2 * units;
}

bool is_worth_building(const Recipe& recipe, const Order& order, const Order::Item& item,
                       Rebuilder& rebuilder);

// Those that are, in shares that can be compiled side by side. There is one share unless
// `has_cores_to_spare`.
std::vector<Rebuilder::Recipes> shares_of(const Order& order, const Order::Item& item, Rebuilder& rebuilder,
                                          bool has_cores_to_spare);

}  // namespace futhark_rt::core::adapt
