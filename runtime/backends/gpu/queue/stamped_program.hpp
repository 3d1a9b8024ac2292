// A second build of a program, whose kernels note their own times on the device. That costs the host one more
// argument, whereas the driver's timers cost more than the launch. Not thread-safe, but for kernel().
#pragma once

#include "backends/gpu/adapt/variant.hpp"
#include "backends/gpu/device.hpp"
#include "backends/gpu/queue/device_clock.hpp"
#include "backends/gpu/queue/stamped_source.hpp"
#include "core/services.hpp"

namespace futhark_rt::core {

class StampedProgram {
 public:
  // Null unless the context records, the device has a clock, and the stamped kernels build.
  static std::unique_ptr<StampedProgram> build(Services& services, GpuDevice& device, Queue& queue,
                                               const ModuleSpec& program);

  StampedProgram(GpuDevice& device, Queue& queue, std::unique_ptr<Module> module,
                 std::set<std::string> kernels);
  StampedProgram(const StampedProgram&) = delete;
  ~StampedProgram() { device_.release(collected_); }

  // Null if that kernel has no stamps.
  std::unique_ptr<Kernel> kernel(const std::string& name);

  // Whether stamps slow a launch of this size less than the driver's timers do.
  bool suits(const futhark_rt_launch_desc& launch) const;

  // At most kStampColumns times between two calls of collect().
  void launch(Kernel& kernel, futhark_rt_launch_desc launch);
  void launch(adapt::Variant& variant, const futhark_rt_launch_desc& launch);
  // `work` queues a kernel of another module, which fills `columns` from the address that it is given.
  void launch(size_t columns, FunctionRef<void(uint64_t)> work);

  // Waits for the launches, and returns their intervals in order.
  std::vector<Queue::Interval> collect();

 private:
  GpuDevice& device_;
  Queue& queue_;
  std::unique_ptr<Module> module_;
  std::set<std::string> kernels_;
  std::unique_ptr<Kernel> collector_;
  std::unique_ptr<Kernel> locator_;
  int64_t max_threads_;
  std::unique_ptr<GpuDevice::Pinned> on_host_;
  Handle collected_;    // the last member that can fail, as only the destructor releases it
  uint64_t table_ = 0;  // its address, once a variant has needed it
  DeviceClock clock_;
  int32_t used_columns_ = 0;
  std::vector<void*> args_;
  std::vector<size_t> arg_sizes_;
};

}  // namespace futhark_rt::core
