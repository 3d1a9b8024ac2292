// A device's memory and compiler, as CUDA and OpenCL both offer them. Everything above this is shared.
#pragma once

#include <functional>

#include "backends/gpu/queue/queue.hpp"
#include "lmad/device/device_copy.hpp"

namespace futhark_rt::core {

// A failed driver call throws an Error; FUTHARK_RT_DEVICE_LOST means that the device will not recover.
class GpuDevice {
 public:
  // Page-locked host memory, which the device reaches at full speed.
  struct Pinned {
    virtual ~Pinned() = default;
    std::byte* data = nullptr;
  };

  struct Program : Module {
    // For the kernel cache, and what the user asked to have dumped.
    virtual std::string binary() = 0;
    virtual std::string dump() { return binary(); }
  };

  virtual ~GpuDevice() = default;
  virtual const DeviceInfo& info() const = 0;
  virtual lmad::Dialect dialect() const = 0;
  virtual Queue& queue() = 0;
  virtual bool can_replay() const { return false; }
  virtual bool has_lent_queue() const { return false; }  // matters only if it can replay

  // Whether a kernel's blocks can take their places while the kernel before them is running.
  virtual bool can_start_early() const { return false; }
  // For a kernel that waits for its turn by itself, before it touches memory.
  virtual void let_start_early(Kernel& /*kernel*/) {}

  virtual Handle allocate(int64_t bytes) = 0;
  virtual Handle allocate_mapped(int64_t /*bytes*/) { return 0; }  // as MemorySource's
  virtual void release(Handle memory) noexcept = 0;
  virtual std::unique_ptr<Pinned> pin(int64_t bytes) = 0;

  virtual std::unique_ptr<Program> compile(const ModuleSpec& spec) = 0;
  virtual std::unique_ptr<Program> load(const std::string& binary, const ModuleSpec& spec) = 0;

  // What open_compiler() needs in order to compile for this device, in any process.
  virtual std::string compiler_target() const { return info().identity; }

  virtual void push_range(const char* /*name*/) noexcept {}
  virtual void pop_range() noexcept {}
};

struct AnnotatedCode {
  std::string binary;          // for GpuDevice::load()
  std::string ptx;             // with source lines; empty unless the compiler is NVIDIA's
  std::string machine_code{};  // a cubin with the lines of the PTX; may be empty
};
using Compiler = std::function<AnnotatedCode(const ModuleSpec& spec)>;

Compiler open_cuda_compiler(const std::string& target);
// What CUDA's driver makes of this PTX, with line information, for a card of this name. Throws without one.
std::string assemble_with_cuda(const std::string& ptx, const std::string& card);
Compiler open_opencl_compiler(const std::string& target);
inline Compiler open_compiler(lmad::Dialect dialect, const std::string& target) {
  return dialect == lmad::Dialect::cuda ? open_cuda_compiler(target) : open_opencl_compiler(target);
}

std::unique_ptr<GpuDevice> open_cuda(Services& services);
std::unique_ptr<GpuDevice> open_opencl(Services& services);
std::vector<DeviceEntry> list_cuda_devices();
std::vector<DeviceEntry> list_opencl_devices();

}  // namespace futhark_rt::core
