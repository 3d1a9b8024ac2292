#include <nvtx3/nvToolsExt.h>

#include "backends/cuda/card_memory.hpp"
#include "backends/cuda/device.hpp"
#include "backends/cuda/nvrtc.hpp"
#include "backends/cuda/parameter_counts.hpp"
#include "backends/cuda/queue.hpp"
#include "backends/cuda/small_transfers.hpp"
#include "backends/gpu/queue/replay_queue.hpp"
#include "core/forced.hpp"
#include "core/services.hpp"
#include "embedded/small_transfers.cl.hpp"

namespace futhark_rt::core::cuda {
namespace {

struct HostAllocation final : GpuDevice::Pinned {
  ~HostAllocation() override {
    if (data != nullptr) destroy_in(context, [&] { api().cuMemFreeHost(data); });
  }
  CUcontext context = nullptr;
};

class CudaProgram final : public GpuDevice::Program {
 public:
  CudaProgram(CUcontext context, Compiled compiled, SmallTransfers* transfers)
      : context_(context), compiled_(std::move(compiled)), transfers_(transfers) {
    const Current current(context_);
    CU_CALL(cuModuleLoadData, &module_, compiled_.image.c_str());
    if (transfers_ != nullptr) best_effort([&] { transfers_->attach(module_); });
  }
  CudaProgram(const CudaProgram&) = delete;
  ~CudaProgram() override {
    if (transfers_ != nullptr) transfers_->detach(module_);
    destroy_in(context_, [&] { api().cuModuleUnload(module_); });
  }

  std::unique_ptr<Kernel> kernel(const std::string& name) override {
    const Current current(context_);
    std::unique_ptr<Kernel> result =
        CudaKernel::find(module_, name.c_str(), parameter_count(compiled_.image, name));
    if (!result) throw Error(FUTHARK_RT_INVALID_ARGUMENT, "the module has no kernel '{}'", name);
    return result;
  }

  std::string binary() override { return compiled_.image; }
  std::string dump() override { return compiled_.ptx; }

 private:
  CUcontext context_;
  Compiled compiled_;
  SmallTransfers* transfers_;
  CUmodule module_ = nullptr;
};

class CudaDevice final : public GpuDevice {
 public:
  explicit CudaDevice(Services& services)
      : settings_(services.settings()),
        device_(services.config(), settings_),
        replay_(*stream_, services.log(), is_forced(settings_, "replay"), now_ns),
        transfers_(replay_, device_, settings_.unified_memory) {}

  const DeviceInfo& info() const override { return device_.info; }
  lmad::Dialect dialect() const override { return lmad::Dialect::cuda; }
  Queue& queue() override { return transfers_; }
  bool can_replay() const override { return true; }
  bool has_lent_queue() const override { return !device_.owns_stream(); }
  bool can_start_early() const override { return device_.can_start_early(); }
  void let_start_early(Kernel& kernel) override { static_cast<CudaKernel&>(kernel).starts_early = true; }
  std::string compiler_target() const override { return std::to_string(device_.capability); }

  Handle allocate(int64_t bytes) override {
    transfers_.submit();  // the device can work meanwhile
    const Current current(device_.context);
    return memory_.allocate(bytes);
  }

  Handle allocate_mapped(int64_t bytes) override {
    const Current current(device_.context);
    return memory_.allocate_mapped(bytes);
  }

  void release(Handle memory) noexcept override {
    transfers_.submit();
    destroy_in(device_.context, [&] {
      api().cuStreamSynchronize(device_.stream);  // queued work may still use it
      memory_.release(memory);
    });
  }

  std::unique_ptr<Pinned> pin(int64_t bytes) override {
    const Current current(device_.context);
    auto pinned = std::make_unique<HostAllocation>();
    pinned->context = device_.context;
    CU_CALL(cuMemHostAlloc, reinterpret_cast<void**>(&pinned->data), size(bytes), 0);
    return pinned;
  }

  std::unique_ptr<Program> compile(const ModuleSpec& spec) override {
    const std::string source =
        fmt::format("{}{}", spec.source, spec.is_program ? embedded::small_transfers_cl : "");
    return program_of(
        compile_with_nvrtc({source, spec.options, spec.is_program}, device_.capability, settings_.debug),
        spec);
  }

  std::unique_ptr<Program> load(const std::string& binary, const ModuleSpec& spec) override {
    return program_of({binary, {}}, spec);
  }

  void push_range(const char* name) noexcept override { nvtxRangePushA(name); }
  void pop_range() noexcept override { nvtxRangePop(); }

 private:
  std::unique_ptr<Program> program_of(Compiled compiled, const ModuleSpec& spec) {
    return std::make_unique<CudaProgram>(device_.context, std::move(compiled),
                                         spec.is_program ? &transfers_ : nullptr);
  }

  const Settings& settings_;
  Device device_;
  CardMemory memory_{settings_};
  std::unique_ptr<Queue> stream_ = make_queue(device_);
  ReplayQueue replay_;
  SmallTransfers transfers_;
};

}  // namespace
}  // namespace futhark_rt::core::cuda

std::unique_ptr<futhark_rt::core::GpuDevice> futhark_rt::core::open_cuda(Services& services) {
  return std::make_unique<cuda::CudaDevice>(services);
}

futhark_rt::core::Compiler futhark_rt::core::open_cuda_compiler(const std::string& target) {
  return [capability = std::stoi(target)](ModuleSpec spec) {
    spec.options.emplace_back("-lineinfo");
    cuda::Compiled compiled = cuda::compile_with_nvrtc(spec, capability, false);
    return AnnotatedCode{compiled.image, std::move(compiled.ptx), compiled.image};
  };
}
