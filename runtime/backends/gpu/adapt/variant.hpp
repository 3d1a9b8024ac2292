// A variant that has been loaded, and the launch that stands in for the plain kernel's.
#pragma once

#include "backends/gpu/adapt/guard.hpp"
#include "backends/gpu/queue/queue.hpp"

namespace futhark_rt::core::adapt {

class Variant {
 public:
  Variant(std::shared_ptr<Module> module, std::unique_ptr<Kernel> kernel, const Recipe& recipe,
          std::vector<size_t> passed)
      : module_(std::move(module)),
        kernel_(std::move(kernel)),
        recipe_(&recipe),
        passed_(std::move(passed)) {}

  const std::shared_ptr<Module>& module() const { return module_; }
  Kernel& kernel() const { return *kernel_; }
  const Recipe& recipe() const { return *recipe_; }

  // Valid until the next call. `stamps` is the address of the launch's column of stamps, or 0.
  futhark_rt_launch_desc in_place_of(futhark_rt_launch_desc launch, uint64_t stamps) {
    blocks_ = static_cast<int32_t>(launch.grid[0]);
    stamps_ = stamps;
    args_.clear();
    arg_sizes_.clear();
    for (const size_t index : passed_) {
      args_.push_back(launch.args[index]);
      arg_sizes_.push_back(launch.arg_sizes[index]);
    }
    args_.insert(args_.end(), {&blocks_, &stamps_, &zero_});
    arg_sizes_.insert(arg_sizes_.end(), {sizeof blocks_, sizeof stamps_, sizeof zero_});
    launch.grid[0] = recipe_->blocks_for(launch.grid[0]);
    launch.block[0] = recipe_->threads_for(launch.block[0]);
    launch.shared_bytes = recipe_->shared_bytes_for(launch.shared_bytes);
    launch.arg_count = args_.size();
    launch.args = args_.data();
    launch.arg_sizes = arg_sizes_.data();
    return launch;
  }

 private:
  std::shared_ptr<Module> module_;
  std::unique_ptr<Kernel> kernel_;
  const Recipe* recipe_;
  std::vector<size_t> passed_;
  int32_t blocks_ = 0;
  uint64_t stamps_ = 0;
  int32_t zero_ = 0;
  std::vector<void*> args_;
  std::vector<size_t> arg_sizes_;
};

}  // namespace futhark_rt::core::adapt
