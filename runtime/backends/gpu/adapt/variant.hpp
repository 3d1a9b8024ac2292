// A variant that has been loaded, and the launch that stands in for the plain kernel's.
#pragma once

#include "backends/gpu/adapt/guard.hpp"
#include "backends/gpu/queue/queue.hpp"
#include "passes/gpu/pipeline.hpp"

namespace futhark_rt::core::adapt {

using passes::gpu::Stencil;

class Variant {
 public:
  Variant(std::shared_ptr<Module> module, std::unique_ptr<Kernel> kernel, passes::gpu::Signature signature)
      : module_(std::move(module)), kernel_(std::move(kernel)), signature_(std::move(signature)) {
    if (!signature_.stencil) return;
    tiling_.emplace(*signature_.stencil, recipe());
    strides.resize(signature_.stencil->counters.size());
  }

  const std::shared_ptr<Module>& module() const { return module_; }
  Kernel& kernel() const { return *kernel_; }
  const Recipe& recipe() const { return *signature_.recipe; }
  // Null unless it takes several steps in a launch.
  const Stencil* stencil() const { return signature_.stencil ? &*signature_.stencil : nullptr; }

  // Valid until the next call. `stamps` is the address of the launch's column of stamps, or 0.
  futhark_rt_launch_desc in_place_of(futhark_rt_launch_desc launch, uint64_t stamps) {
    stamps_ = stamps;
    args_.clear();
    arg_sizes_.clear();
    for (const size_t index : signature_.passed) {
      args_.push_back(launch.args[index]);
      arg_sizes_.push_back(launch.arg_sizes[index]);
    }
    pass(blocks_);
    pass(stamps_);
    pass(zero_);
    blocks_ = static_cast<int32_t>(tiling_ ? tiling_->count : launch.grid[0]);
    if (tiling_) {
      pass(steps);
      for (uint64_t& stride : strides) pass(stride);
    }
    launch.grid[0] = recipe().blocks_for(blocks_);
    launch.block[0] = tiling_ ? recipe().tile_threads : recipe().threads_for(launch.block[0]);
    launch.shared_bytes = tiling_ ? tiling_->shared_bytes : recipe().shared_bytes_for(launch.shared_bytes);
    launch.arg_count = args_.size();
    launch.args = args_.data();
    launch.arg_sizes = arg_sizes_.data();
    return launch;
  }

  // For the next launch of a stencil: its steps, and what each adds to the counters.
  int32_t steps = 1;
  std::vector<uint64_t> strides;

 private:
  template <class Value>
  void pass(Value& value) {
    args_.push_back(&value);
    arg_sizes_.push_back(sizeof value);
  }

  std::shared_ptr<Module> module_;
  std::unique_ptr<Kernel> kernel_;
  passes::gpu::Signature signature_;
  std::optional<passes::gpu::Tiling> tiling_;
  int32_t blocks_ = 0;
  uint64_t stamps_ = 0;
  int32_t zero_ = 0;
  std::vector<void*> args_;
  std::vector<size_t> arg_sizes_;
};

// What stands in for a plain kernel. Either may be null.
struct Choice {
  Variant* variant = nullptr;
  Variant* stepper = nullptr;  // for a run of launches, of which each reads what the one before wrote
};

}  // namespace futhark_rt::core::adapt
