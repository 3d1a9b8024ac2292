// A variant that has been loaded, and the launch that stands in for the plain kernel's.
#pragma once

#include <cstring>

#include "backends/gpu/adapt/allocations.hpp"
#include "backends/gpu/adapt/guard.hpp"
#include "backends/gpu/adapt/step_list.hpp"
#include "passes/gpu/pipeline.hpp"

namespace futhark_rt::core::adapt {

using passes::gpu::Stencil;

inline Handle pointer_at(const futhark_rt_launch_desc& launch, size_t index) {
  Handle pointer = 0;
  std::memcpy(&pointer, launch.args[index], sizeof pointer);
  return pointer;
}

class Variant {
 public:
  Variant(std::shared_ptr<Module> module, std::unique_ptr<Kernel> kernel, passes::gpu::Signature signature,
          const Allocations& allocations)
      : module_(std::move(module)),
        kernel_(std::move(kernel)),
        signature_(std::move(signature)),
        allocations_(allocations),
        extents_(signature_.measured.size()) {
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
    for (Handle& source : sources) pass(source);
    blocks_ = static_cast<int32_t>(tiling_ ? tiling_->count : launch.grid[0]);
    if (tiling_) {
      pass(steps);
      for (uint64_t& stride : strides) pass(stride);
    }
    for (size_t i = 0; i < extents_.size(); ++i) {
      const int64_t bytes = allocations_.bytes_from(pointer_at(launch, signature_.measured[i]));
      extents_[i] = bytes <= INT32_MAX ? static_cast<uint32_t>(bytes) : 0;
      pass(extents_[i]);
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
  // For the next launch of a kernel with folds.
  std::vector<Handle> sources;

 private:
  template <class Value>
  void pass(Value& value) {
    args_.push_back(&value);
    arg_sizes_.push_back(sizeof value);
  }

  std::shared_ptr<Module> module_;
  std::unique_ptr<Kernel> kernel_;
  passes::gpu::Signature signature_;
  const Allocations& allocations_;
  std::vector<uint32_t> extents_;
  std::optional<passes::gpu::Tiling> tiling_;
  int32_t blocks_ = 0;
  uint64_t stamps_ = 0;
  int32_t zero_ = 0;
  std::vector<void*> args_;
  std::vector<size_t> arg_sizes_;
};

// The transpositions just before a launch, which it could fold in.
struct Folding {
  std::string suffix{};  // of the kernel's name
  std::vector<Handle> sources{};
  int64_t bytes = 0;
  Variant* rival = nullptr;  // that runs after them otherwise, unless the plain kernel does
};

// What stands in for a plain kernel. Any may be null.
struct Choice {
  Variant* variant = nullptr;
  Variant* stepper = nullptr;      // for a run of launches, of which each reads what the one before wrote
  const Member* member = nullptr;  // for a small launch that has others of that kind beside it
  bool may_fold = false;
};

}  // namespace futhark_rt::core::adapt
