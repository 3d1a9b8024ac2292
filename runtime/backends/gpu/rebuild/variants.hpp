// The compiled variants of a kernel for one guard, as the kernel cache holds them.
#pragma once

#include <vector>

#include "passes/gpu/pipeline.hpp"

namespace futhark_rt::core {

struct Variants {
  // One module.
  struct Part {
    std::vector<passes::gpu::Signature> kernels;  // at least one
    std::string binary;
  };
  std::vector<Part> parts;
  std::string refusal{};  // the reason for one of the variants that are missing

  // Two encodings, one after the other, are the encoding of the parts of both.
  std::string encode() const;
  static Variants decode(std::string_view bytes);
};

// The module of shared launches. Its binary is empty if it did not build.
struct SharedCode {
  std::vector<std::string> members;  // by their numbers; "-" for one that might round in another way
  std::string binary;

  std::string encode() const;
  static SharedCode decode(std::string_view bytes);
};

}  // namespace futhark_rt::core
