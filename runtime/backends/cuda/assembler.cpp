// NVIDIA's OpenCL keeps its machine code to itself, so the same driver's assembler is asked through CUDA.
#include "backends/cuda/api.hpp"

namespace futhark_rt::core {

std::string assemble_with_cuda(const std::string& ptx, const std::string& card) {
  using namespace cuda;
  CU_CALL(cuInit, 0U);
  CUdevice device = 0;
  std::array<char, 256> name{};
  for (int index = 0; card != name.data(); ++index) {
    CU_CALL(cuDeviceGet, &device, index);
    CU_CALL(cuDeviceGetName, name.data(), static_cast<int>(name.size()), device);
  }
  CUcontext context = nullptr;
  // It is kept until the process ends, as making a context stalls every program on the card.
  CU_CALL(cuDevicePrimaryCtxRetain, &context, device);
  const Current current(context);

  CUjit_option option = CU_JIT_GENERATE_LINE_INFO;
  void* on = reinterpret_cast<void*>(1);  // NOLINT(performance-no-int-to-ptr)
  CUlinkState link = nullptr;
  CU_CALL(cuLinkCreate, 1U, &option, &on, &link);
  const std::unique_ptr<CUlinkState_st, decltype(api().cuLinkDestroy)> owner(link, api().cuLinkDestroy);
  std::string text = ptx.substr(0, ptx.find('\0'));
  CU_CALL(cuLinkAddData, link, CU_JIT_INPUT_PTX, text.data(), text.size() + 1, "kernels", 0U, nullptr,
          nullptr);
  void* cubin = nullptr;
  size_t bytes = 0;
  CU_CALL(cuLinkComplete, link, &cubin, &bytes);
  return {static_cast<const char*>(cubin), bytes};
}

}  // namespace futhark_rt::core
