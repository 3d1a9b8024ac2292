#include "backends/cpu/cpu_backend.hpp"
#include "backends/external.hpp"
#include "backends/gpu/gpu_backend.hpp"
#include "core/context.hpp"

namespace futhark_rt::core {

std::unique_ptr<Backend> make_backend(Context& context) {
  const std::string& name = context.settings().backend;
  if (context.config().external) return make_external_backend(context);
  if (name == "opencl") return make_gpu_backend(context, open_opencl(context));
  if (name == "cuda") return make_gpu_backend(context, open_cuda(context));
  return make_cpu_backend(context);
}

std::vector<DeviceEntry> list_devices(std::string_view backend) {
  Config().set("backend", std::string(backend).c_str());  // refuses an unknown name
  if (backend == "opencl") return list_opencl_devices();
  if (backend == "cuda") return list_cuda_devices();
  return {cpu_device()};
}

}  // namespace futhark_rt::core
