// Stands in for this folder in a build without the CUDA toolkit.
#include "backends/gpu/device.hpp"

namespace futhark_rt::core {

std::vector<DeviceEntry> list_cuda_devices() {
  throw Error(FUTHARK_RT_UNAVAILABLE,
              "the CUDA backend was left out of this build of futhark-rt: install the CUDA toolkit and build "
              "it again");
}

std::unique_ptr<GpuDevice> open_cuda(Services& /*services*/) {
  list_cuda_devices();
  return nullptr;
}

Compiler open_cuda_compiler(const std::string& /*target*/) {
  list_cuda_devices();
  return nullptr;
}

std::string assemble_with_cuda(const std::string& /*ptx*/, const std::string& /*card*/) {
  list_cuda_devices();
  return "";
}

}  // namespace futhark_rt::core

int futhark_rt_cuda_push(void* /*cu_context*/) { return 0; }
int futhark_rt_cuda_pop() { return 0; }
