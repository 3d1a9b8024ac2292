// The kernels in a program's source.
#pragma once

#include "ir/tree.hpp"

namespace futhark_rt::passes::gpu {

std::vector<ir::Function> kernels_in(std::string_view source);
// The program's own, that its kernels may call.
std::vector<ir::Function> functions_in(std::string_view source);

// Where each kernel's text starts, by its name. It is much quicker than reading them all.
std::map<std::string, size_t, std::less<>> kernel_starts(std::string_view source);

// The source without these kernels of it. All else stays on its line.
std::string without_kernels(std::string_view source, const std::vector<ir::Function>& kernels);

}  // namespace futhark_rt::passes::gpu
