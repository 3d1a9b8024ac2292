#include "backends/opencl/launch_checks.hpp"

#include <fmt/ranges.h>

#include <cstring>
#include <utility>

namespace futhark_rt::core::opencl {

void set_arguments(OpenclKernel& kernel, const futhark_rt_launch_desc& d, uint64_t era) {
  const cl_uint first = d.shared_bytes > 0 ? 1 : 0;
  if (!kernel.parameters)
    kernel.parameters = CL_QUERY(cl_uint, clGetKernelInfo, kernel.kernel.get(), CL_KERNEL_NUM_ARGS);
  const cl_uint parameters = kernel.parameters.value_or(0);
  if (first + d.arg_count != parameters)
    throw Error(FUTHARK_RT_INVALID_ARGUMENT, "kernel {} takes {} arguments, and the launch has {}{}", d.name,
                parameters, first + d.arg_count, first != 0 ? ", counting its shared memory" : "");
  const bool are_kept = std::exchange(kernel.era, 0) == era && era != 0;
  kernel.arguments.resize(parameters);
  for (cl_uint index = 0; index < parameters; ++index) {
    const size_t bytes = index < first ? static_cast<size_t>(d.shared_bytes) : d.arg_sizes[index - first];
    const void* value = index < first ? nullptr : d.args[index - first];
    std::pair<size_t, uint64_t> argument{bytes, 0};
    const bool is_known = value == nullptr || bytes <= sizeof argument.second;
    if (value != nullptr && is_known) std::memcpy(&argument.second, value, bytes);
    if (std::exchange(kernel.arguments[index], argument) == argument && is_known && are_kept) continue;
    try {
      CL_CALL(clSetKernelArg, kernel.kernel.get(), index, bytes, value);
    } catch (const Error& error) {
      throw Error(error.status(), "kernel {}: {}, of {} bytes, does not suit the kernel's parameter: {}",
                  d.name, index < first ? "the shared memory" : fmt::format("args[{}]", index - first), bytes,
                  error.what());
    }
  }
  kernel.era = era;
}

std::string exceeded_limit(cl_kernel kernel, cl_device_id device, const futhark_rt_launch_desc& d) {
  using Extents = std::array<size_t, 3>;
  std::string reason;
  best_effort([&] {
    const Extents block{static_cast<size_t>(d.block[0]), static_cast<size_t>(d.block[1]),
                        static_cast<size_t>(d.block[2])};
    const auto required =
        CL_QUERY(Extents, clGetKernelWorkGroupInfo, kernel, device, CL_KERNEL_COMPILE_WORK_GROUP_SIZE);
    const auto most = CL_QUERY(size_t, clGetKernelWorkGroupInfo, kernel, device, CL_KERNEL_WORK_GROUP_SIZE);
    const auto shared =
        CL_QUERY(cl_ulong, clGetKernelWorkGroupInfo, kernel, device, CL_KERNEL_LOCAL_MEM_SIZE);
    const auto available = CL_QUERY(cl_ulong, clGetDeviceInfo, device, CL_DEVICE_LOCAL_MEM_SIZE);
    const double threads = static_cast<double>(block[0] * block[1]) * static_cast<double>(block[2]);
    if (required[0] != 0 && required != block) {
      reason = fmt::format("the block is {}, and the kernel requires {}: ", fmt::join(block, " x "),
                           fmt::join(required, " x "));
    } else if (shared > available) {
      reason = fmt::format("it takes {} bytes of shared memory, and the device has {}: ", shared, available);
    } else if (threads < 1 || threads > static_cast<double>(most)) {
      reason = fmt::format("a block has {} threads, and the kernel allows 1 to {}: ", threads, most);
    }
  });
  return reason;
}

}  // namespace futhark_rt::core::opencl
