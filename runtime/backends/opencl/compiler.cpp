// Compiles for a device without a context of the runtime.
#include "backends/gpu/rebuild/compiled_sums.hpp"
#include "backends/opencl/api.hpp"
#include "backends/opencl/workarounds.hpp"

namespace futhark_rt::core {

Compiler open_opencl_compiler(const std::string& target) {
  using namespace opencl;
  // No setting changes a variant, and reading them would link every backend into the compiler.
  const Settings settings;
  for (const Device& device : all_devices()) {
    const DeviceInfo info = describe(device, settings);
    if (info.identity != target) continue;
    const std::array<cl_context_properties, 3> properties{
        CL_CONTEXT_PLATFORM, reinterpret_cast<cl_context_properties>(device.platform), 0};
    const std::shared_ptr context =
        OwnedContext(CL_CREATE(clCreateContext, properties.data(), 1U, &device.id, nullptr, nullptr));
    return [=](const ModuleSpec& spec) {
      ModuleSpec annotated = spec;
      if (info.has_ptx_clock) annotated.options.emplace_back("-nv-line-info");
      // edited_source() knows only Futhark's own kernels.
      if (entry_of(device).platform == kPocl) annotated.options.emplace_back("-cl-opt-disable");
      std::string binary = build_program(context.get(), device, annotated, nullptr, settings)->binary();
      if (!info.has_ptx_clock) return AnnotatedCode{std::move(binary), ""};
      // The binary is PTX. Loading it once leaves its machine code in the driver's own cache.
      build_program(context.get(), device, spec, &binary, settings);
      AnnotatedCode code{binary, binary};
      if (leaves_fusion_open(binary))
        best_effort([&] { code.machine_code = assemble_with_cuda(binary, info.name); });
      return code;
    };
  }
  throw Error(FUTHARK_RT_UNAVAILABLE, "no OpenCL device is {}", target);
}

}  // namespace futhark_rt::core
