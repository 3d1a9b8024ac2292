// Reads how each floating-point sum of a kernel is rounded. The compiler fuses some with a product, which its
// PTX shows. It leaves others without a rounding mode, and the assembler then fuses some of those.
#pragma once

#include "backends/gpu/device.hpp"
#include "passes/gpu/roundings.hpp"

namespace futhark_rt::core {

// Empty if the PTX lacks the kernel.
std::optional<passes::gpu::CompiledSums> compiled_sums(const AnnotatedCode& code, std::string_view kernel);

// Whether a function of the program's own is left beside its kernels, and has such numbers. Its sums are not
// read.
bool has_own_function_with_reals(std::string_view ptx);

// Whether this PTX has a sum that an assembler would be free to fuse.
bool leaves_fusion_open(std::string_view ptx);

}  // namespace futhark_rt::core
