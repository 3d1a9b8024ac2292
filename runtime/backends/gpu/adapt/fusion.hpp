// Checks that a variant rounds as the plain kernel does. The compiler may fuse a product into a sum, which
// skips one rounding, and whether it does depends on the code around them. A trial shows that on most data,
// but not on all (zeros, small integers), so the two kernels' code is compared as well.
#pragma once

#include <string_view>

namespace futhark_rt::core::adapt {

// Only a kernel that has no floating-point code is known to. `ptx` holds both kernels.
bool fuses_alike(std::string_view ptx, std::string_view plain, std::string_view variant);

}  // namespace futhark_rt::core::adapt
