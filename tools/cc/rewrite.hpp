// Cuts the embedded runtime out of a Futhark-generated C file, and puts the glue in its place.
#pragma once

#include <string>
#include <string_view>

#include "passes/cpu/program.hpp"

namespace futhark_rt::cc {

inline constexpr std::string_view kSupportedReleases =
    "Futhark 0.25.27 to 0.27.1 (backends c, multicore, opencl and cuda)";

// Whether Futhark made this file, and it still has its own runtime.
bool is_generated(std::string_view source);

struct RewriteOptions {
  bool speeds_up = true;  // the loops of the c and multicore backends
  passes::cpu::Options loops{};

  // From FUTHARK_RT_ADAPT and FUTHARK_RT_ADAPT_FORCE.
  static RewriteOptions from_environment();
};

// `name` is what diagnostics call the file. Throws std::runtime_error if the file is not as expected.
std::string rewrite(std::string_view source, std::string_view name, const RewriteOptions& options = {});

}  // namespace futhark_rt::cc
