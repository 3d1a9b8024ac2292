#pragma once

#include "ir/tree.hpp"

namespace futhark_rt::passes::gpu {

// For a plain kernel, which gets one more parameter: its column in the table of stamps.cl. Returns false, and
// changes nothing, if some way out of the kernel may be hidden.
bool stamp_times(ir::Function& kernel);

}  // namespace futhark_rt::passes::gpu
