// The compiled variants of a kernel for one guard, as the kernel cache holds them.
#pragma once

#include <vector>

#include "passes/gpu/recipes.hpp"

namespace futhark_rt::core {

struct Variants {
  // One module.
  struct Part {
    std::vector<const passes::gpu::Recipe*> recipes;  // at least one
    std::string binary;
  };
  std::vector<Part> parts;
  std::string refusal{};  // the reason for one of the variants that are missing

  // Two encodings, one after the other, are the encoding of the parts of both.
  std::string encode() const;
  static Variants decode(std::string_view bytes);
};

}  // namespace futhark_rt::core
