// One device and one in-order queue, as CUDA and OpenCL both offer them. Everything above this is shared.
#pragma once

#include "core/backend.hpp"
#include "lmad/device/device_copy.hpp"

namespace futhark_rt::core {

// A failed driver call throws an Error; FUTHARK_RT_DEVICE_LOST means that the device will not recover.
class Driver {
 public:
  // Page-locked host memory, which the device reaches at full speed.
  struct Pinned {
    virtual ~Pinned() = default;
    std::byte* data = nullptr;
  };

  struct Fence {
    virtual ~Fence() = default;
    // Takes the place behind everything queued so far.
    virtual void mark() = 0;
    // Returns at once if never marked.
    virtual void wait() = 0;
  };

  struct Interval {
    int64_t start;  // on the host's clock
    int64_t length;
  };
  struct Timer {
    virtual ~Timer() = default;
  };

  struct Program : Module {
    // For the kernel cache, and what the user asked to have dumped.
    virtual std::string binary() = 0;
    virtual std::string dump() { return binary(); }
  };

  enum class HostMemory {
    ordinary,  // the call has finished with it on return
    pinned,    // in use until the queue gets there
    mailbox    // pinned, and not looked at before finish()
  };

  virtual ~Driver() = default;
  virtual const DeviceInfo& info() const = 0;
  virtual lmad::Dialect dialect() const = 0;

  virtual Handle allocate(int64_t bytes) = 0;
  virtual void release(Handle memory) noexcept = 0;
  virtual std::unique_ptr<Pinned> pin(int64_t bytes) = 0;

  virtual void write(Handle dst, int64_t offset, const std::byte* src, int64_t bytes, HostMemory kind) = 0;
  virtual void read(std::byte* dst, Handle src, int64_t offset, int64_t bytes, HostMemory kind) = 0;
  virtual std::unique_ptr<Fence> fence() = 0;

  virtual void copy(Handle dst, int64_t dst_offset, Handle src, int64_t src_offset, int64_t bytes) = 0;
  virtual void launch(Kernel& kernel, const futhark_rt_launch_desc& launch) = 0;
  virtual void finish() = 0;

  // Times what `enqueue` queues. After finish(), intervals() reads the timers, and may keep them for reuse.
  virtual std::unique_ptr<Timer> timed(FunctionRef<void()> enqueue) = 0;
  virtual std::vector<Interval> intervals(std::span<std::unique_ptr<Timer>> timers) = 0;

  virtual std::unique_ptr<Program> compile(const ModuleSpec& spec) = 0;
  virtual std::unique_ptr<Program> load(const std::string& binary, const ModuleSpec& spec) = 0;

  virtual void push_range(const char* /*name*/) noexcept {}
  virtual void pop_range() noexcept {}
};

std::unique_ptr<Driver> open_cuda(Context& context);
std::unique_ptr<Driver> open_opencl(Context& context);
std::vector<DeviceEntry> list_cuda_devices();
std::vector<DeviceEntry> list_opencl_devices();

// Applies the keys "platform" and "device". An error lists the devices.
size_t choose_device(const std::vector<DeviceEntry>& devices, const Settings& settings);

// Applies the keys that lower what a device says of itself.
void apply_limits(DeviceInfo& info, const Settings& settings);

// Remembers the process that first used a driver. In a forked child the driver hangs, crashes, or destroys
// the parent's objects through the descriptors that they share.
class ForkGuard {
 public:
  // Throws in a child.
  void check(std::string_view driver);
  bool in_child() const noexcept;

 private:
  std::atomic<int> generation_ = 0;
};

// A library that stays loaded for the life of the process.
class SharedLibrary {
 public:
  // Tries each name in turn. `advice` tells the user what to install.
  SharedLibrary(const std::vector<std::string>& names, std::string_view advice);

  template <class Function>
  void bind(Function& function, const char* symbol) const {
    function = reinterpret_cast<Function>(find(symbol));
  }

 private:
  void* find(const char* symbol) const;

  void* handle_ = nullptr;
  std::string name_;
};

}  // namespace futhark_rt::core
