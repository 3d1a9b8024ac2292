// Runs the passes that a recipe asks for.
#pragma once

#include <functional>

#include "ir/remark.hpp"
#include "passes/gpu/passes.hpp"

namespace futhark_rt::passes::gpu {

// How a variant is launched. It takes the `passed` arguments of the plain launch. Three more follow: the
// number of blocks that the launch asked for, as an int; the address of a profile's column of stamps or 0, as
// 64 bits; and the int 0. That of a stencil then takes the number of steps, as an int, and each counter's
// stride. One with folds takes their sources.
struct Signature {
  const Recipe* recipe = nullptr;
  std::vector<size_t> passed{};
  std::optional<Stencil> stencil{};
  // Last come the bytes from each of these pointers to the end of its block, as 32 bits, or else 0.
  std::vector<size_t> measured{};
};

struct Rebuilt {
  std::optional<ir::Function> variant;  // empty if a pass that the recipe needs did not apply
  std::vector<ir::Remark> remarks;      // of that pass last
  Signature signature;
};

using Observer = std::function<void(std::string_view pass, const ir::Function& kernel)>;

// For a kernel whose traits and plan of roundings refuse nothing. `observe` sees the tree after each pass.
Rebuilt rebuild(ir::Function kernel, const Request& request, const Observer& observe = {});

}  // namespace futhark_rt::passes::gpu
