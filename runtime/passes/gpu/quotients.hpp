// Shorter ways to correctly rounded quotients and square roots. quotients.cl has the code.
//
//   y = x / c   becomes   q = x * r;  y = fma(fma(q, -c, x), r, q);       where r is 1 / c, rounded
//
// That is right for a known c (Brisebarre, Muller and Raina, "Accelerating correctly rounded floating-point
// division when the divisor is known in advance", 2004), as long as nothing underflows or overflows. An
// overflow gives a NaN, so a test of y finds both. Such a result is *rough*, and the device's own operation
// replaces it.
#pragma once

#include "passes/gpu/passes.hpp"

namespace futhark_rt::passes::gpu {

// For a `part` of the kernel that can be done again. Its divisions and roots do not branch, but set
// `is_rough`. Changes nothing and returns false if it has none, or if a rough result could decide what it
// loads.
bool leave_unchecked(ir::Stmt& part, const ir::Var& is_rough, const ir::Function& kernel,
                     const Request& request);

}  // namespace futhark_rt::passes::gpu
