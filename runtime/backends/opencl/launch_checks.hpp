// Errors from a launch that name the argument or the limit.
#pragma once

#include "backends/opencl/api.hpp"

namespace futhark_rt::core::opencl {

// Throws unless the launch has every argument, since a kernel keeps those of the launch before.
// Within one `era` other than 0 a handle means the same buffer, so only arguments that differ are set.
void set_arguments(OpenclKernel& kernel, const futhark_rt_launch_desc& launch, uint64_t era);

// Why the driver may have refused the launch, ending in a colon and a space; or nothing. Drivers run some
// launches that are beyond the limits that they state, so this is not checked beforehand.
std::string exceeded_limit(cl_kernel kernel, cl_device_id device, const futhark_rt_launch_desc& launch);

}  // namespace futhark_rt::core::opencl
