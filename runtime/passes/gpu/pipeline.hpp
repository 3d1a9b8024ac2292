// Runs the passes that a recipe asks for.
#pragma once

#include <functional>

#include "ir/remark.hpp"
#include "passes/gpu/passes.hpp"

namespace futhark_rt::passes::gpu {

struct Rebuilt {
  std::optional<ir::Function> variant;  // empty if a pass that the recipe needs did not apply
  std::vector<ir::Remark> remarks;      // of that pass last
};

using Observer = std::function<void(std::string_view pass, const ir::Function& kernel)>;

// For a kernel whose traits and plan of roundings refuse nothing. `observe` sees the tree after each pass.
Rebuilt rebuild(ir::Function kernel, const Request& request, const Observer& observe = {});

}  // namespace futhark_rt::passes::gpu
