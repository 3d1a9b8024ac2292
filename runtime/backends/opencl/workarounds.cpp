#include "backends/opencl/workarounds.hpp"

#include "ir/usage.hpp"
#include "passes/gpu/program.hpp"

namespace futhark_rt::core::opencl {

std::string extra_options(const DeviceEntry& device, std::string_view options, std::string_view source) {
  // Oclgrind claims half precision without having it.
  if (device.platform == "Oclgrind") return "-DEMULATE_F16";
  // Only in OpenCL C 2.0 do Futhark's atomics reach across blocks on these devices.
  if (device.platform == "rusticl" && device.name.starts_with("Apple M") &&
      options.find("-cl-std=") == std::string_view::npos)
    return "-cl-std=CL2.0";
  // Up to release 3, whose CPU device has this name, PoCL offers these atomics and then rejects them. A build
  // that fails is retried so too, but PoCL would repeat the failure, and print it, in every run.
  if (device.platform == kPocl && device.name.starts_with("pthread") &&
      source.find("FUTHARK_OPENCL_DEVICE_ATOMICS") != std::string_view::npos &&
      options.find("-cl-std=") == std::string_view::npos)
    return "-cl-std=CL1.2";
  return "";
}

// On a CPU, PoCL cuts a kernel at its barriers and makes each piece a loop over the block's threads. It gets
// that wrong for some code that has been optimised first. A kernel without a barrier is one piece, and stays
// optimised.
//
// Left unoptimised, the ends of variables' lifetimes give each goto a path to nowhere. PoCL then adds a
// barrier inside a branch, and has all of a block's threads take it. Clang marks no lifetimes where it sees a
// computed goto.
std::optional<std::string> edited_source(const DeviceEntry& device, std::string_view source,
                                         const Settings& settings) {
  if (device.platform != kPocl || device.kind != DeviceEntry::Kind::cpu || settings.pocl_optimise)
    return std::nullopt;
  constexpr std::string_view kNoLifetimes = " if (0) goto *&&futhark_rt_start; futhark_rt_start:;";
  std::string edited;
  size_t done = 0;
  for (const ir::Function& kernel : passes::gpu::kernels_in(source)) {
    const ir::Usage usage(kernel.body);
    if (!usage.has_barriers && !usage.has_opaque) continue;
    edited.append(source, done, kernel.begin - done).append("__attribute__((optnone)) ");
    done = source.find('{', kernel.begin) + 1;
    edited.append(source, kernel.begin, done - kernel.begin).append(kNoLifetimes);
  }
  return edited.append(source, done);
}

}  // namespace futhark_rt::core::opencl
