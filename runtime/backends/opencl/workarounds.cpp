#include "backends/opencl/workarounds.hpp"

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
std::optional<std::string> edited_source(const DeviceEntry& device, std::string_view source,
                                         const Settings& settings) {
  if (device.platform != kPocl || device.kind != DeviceEntry::Kind::cpu || settings.pocl_optimise)
    return std::nullopt;
  constexpr std::string_view kOpening = "FUTHARK_KERNEL";
  constexpr std::string_view kNextOpening = "\nFUTHARK_KERNEL";
  std::string edited;
  while (!source.empty()) {
    const size_t next = source.find(kNextOpening);
    const std::string_view piece = source.substr(0, next == std::string_view::npos ? next : next + 1);
    if (piece.starts_with(kOpening) && piece.find("barrier") != std::string_view::npos)
      edited += "__attribute__((optnone)) ";
    edited += piece;
    source.remove_prefix(piece.size());
  }
  return edited;
}

}  // namespace futhark_rt::core::opencl
