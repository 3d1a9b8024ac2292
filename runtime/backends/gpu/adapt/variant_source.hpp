// Writes the source of a kernel's variants.
//
// A variant is named futhark_rt_RECIPE. It takes the passed_arguments() and two more: the number of blocks
// that the launch asked for, as an int, and as 64 bits the address of a profile's column of stamps, or 0.
#pragma once

#include <span>

#include "backends/gpu/adapt/guard.hpp"
#include "backends/gpu/adapt/recipes.hpp"
#include "backends/gpu/adapt/traits.hpp"

namespace futhark_rt::core::adapt {

// The kernel as it was is there too, for its code to be compared with theirs.
inline constexpr std::string_view kPlainName = "futhark_rt_plain";

std::string kernel_name(const Recipe& recipe);

struct VariantRequest {
  const KernelText& kernel;
  const Traits& traits;
  const Guard& guard;
  std::span<const Recipe> recipes;
  int64_t threads_per_unit;  // 0 if unknown
  bool has_ptx_clock;
};

// To follow the program's source without its kernels.
std::string variant_source(const VariantRequest& request);

// The indices of the kernel's arguments that a variant takes too, in its order: all but the integers that its
// guard fixes.
std::vector<size_t> passed_arguments(const Traits& traits, const Guard& guard);

// Whether the guard fixes an argument that is a floating-point number.
bool fixes_reals(const Traits& traits, const Guard& guard);

}  // namespace futhark_rt::core::adapt
