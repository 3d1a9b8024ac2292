// Runs a launch several times over on copies of the arrays that it writes, to compare variants with the plain
// kernel for results and speed. The program's own memory is only read.
#pragma once

#include "backends/gpu/adapt/allocations.hpp"
#include "backends/gpu/adapt/variant.hpp"
#include "backends/gpu/device.hpp"

namespace futhark_rt::core::adapt {

class Trial {
 public:
  // Waits for the queue. `tools` is the module of the variants. Throws if there is no room for the copies.
  Trial(GpuDevice& device, Module& tools, const Traits& traits, const futhark_rt_launch_desc& launch,
        const Allocations& allocations);
  Trial(const Trial&) = delete;
  ~Trial();

  // Whether everything that the launch writes can be copied.
  static bool is_possible(const Traits& traits, const futhark_rt_launch_desc& launch,
                          const Allocations& allocations);

  // Runs the plain kernel once, and keeps its results. Returns false if the program has failed by then, so
  // that the kernel may have done nothing.
  bool set_standard(Kernel& plain);
  // Runs it again. Arrays that come out differently, as those of racing atomic operations do, are not
  // compared.
  void excuse_unrepeatable(Kernel& plain);
  bool gives_same_results(Variant& variant);

  // In nanoseconds on the device.
  int64_t time(Kernel& plain);
  int64_t time(Variant& variant);
  // Of a flat copy, which no transposition beats, and then the variant, or the plain kernel if that is null.
  int64_t time_after_copy(int64_t bytes, Kernel& plain, Variant* variant);

  // The same for any launch that is made from this one, which writes the copies.
  const futhark_rt_launch_desc& launch() const { return launch_; }
  bool gives_same_results(Kernel& kernel, const futhark_rt_launch_desc& launch, bool has_other_tiles = false);
  int64_t timed(Kernel& kernel, const futhark_rt_launch_desc& launch, uint32_t count = 1);

  // The same for the steps of a stencil, each on the results of the last. They end the use of the standard.
  bool can_take_steps(const Stencil& stencil) const;
  bool gives_same_steps(Kernel& plain, Variant& stepper);
  // For one step. Of the plain kernel if `variant` is null.
  int64_t time_step(Kernel& plain, Variant* variant);

 private:
  class Memory;
  struct Shadow;

  void reset();
  std::vector<uint32_t> differences();
  int64_t timed(uint32_t count, FunctionRef<void()> enqueue);

  GpuDevice& device_;
  Queue& queue_;
  const Allocations& allocations_;
  const std::optional<size_t> failure_flag_;
  const int64_t compare_blocks_;
  const std::unique_ptr<Kernel> compare_;
  const std::unique_ptr<Kernel> delay_;
  std::vector<Shadow> shadows_;
  std::unique_ptr<Memory> flags_;
  std::unique_ptr<Memory> copied_;
  std::vector<Handle> pointers_;  // by parameter; the arguments point here
  std::vector<void*> args_;
  futhark_rt_launch_desc launch_;
};

}  // namespace futhark_rt::core::adapt
