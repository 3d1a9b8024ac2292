#include "backends/gpu/adapt/shared_run.hpp"

namespace futhark_rt::core::adapt {

void SharedRun::open(Choice choice, const futhark_rt_launch_desc& launch, const Footprint& footprint,
                     Launch alone) {
  kernel_ = choice.member->kernel;
  variant_ = choice.variant;
  alone_ = std::move(alone);
  first_ = launch;
  sizes_.assign(launch.arg_sizes, launch.arg_sizes + launch.arg_count);
  args_.resize(launch.arg_count);
  is_open_ = true;
  extend(*choice.member, launch, footprint);
}

bool SharedRun::extend(const Member& member, const futhark_rt_launch_desc& launch,
                       const Footprint& footprint) {
  if (!is_open() || member.kernel != kernel_) return false;
  while (!steps_.add_launch(member.number, launch, footprint)) queue_steps();
  recorder_.note_step(launch);
  return true;
}

bool SharedRun::extend(const Copy& copy) {
  const lmad::Layout& layout = copy.plan.layout();
  if (!is_open() || copy.plan.kind() != lmad::Kind::flat || copy.plan.conversion() || !copy.dst.on_device)
    return false;
  const Handle dst = copy.dst.memory + static_cast<Handle>(layout.dst);
  const Handle src = copy.src.memory + static_cast<Handle>(layout.src);
  const int64_t bytes = layout.element;
  uint64_t value = 0;
  if (copy.src.on_device ? bytes / StepList::width_of(dst, src, bytes) > StepList::kThreads
                         : static_cast<size_t>(bytes) > sizeof value)
    return false;

  Footprint footprint;
  footprint.add(allocations_.start_of(dst), true);
  if (copy.src.on_device) {
    footprint.add(allocations_.start_of(src), false);
    while (!steps_.add_copy(dst, src, bytes, footprint)) queue_steps();
  } else {
    std::memcpy(&value, copy.src.pointer() + layout.src, static_cast<size_t>(bytes));
    while (!steps_.add_write(dst, value, bytes, footprint)) queue_steps();
  }
  recorder_.note_step(copy);
  return true;
}

void SharedRun::close() {
  if (!is_open()) return;
  const auto shut = [](std::atomic<bool>* is_open) { *is_open = false; };
  const std::unique_ptr<std::atomic<bool>, decltype(shut)> closed(&is_open_, shut);
  if (steps_.size() > 1 || !alone_) return queue_steps();

  StepList only = std::exchange(steps_, {});
  recorder_.forget_steps();
  for (size_t i = 0; i < args_.size(); ++i) args_[i] = only.first_arguments() + i;
  first_.args = args_.data();
  first_.arg_sizes = sizes_.data();
  alone_(variant_, first_);
}

void SharedRun::queue_steps() {
  alone_ = nullptr;
  StepList full = std::exchange(steps_, {});
  if (full.size() != 0)
    recorder_.launch_steps(full.size(),
                           [&](uint64_t stamps) { queue_.launch(*kernel_, full.launch(stamps)); });
}

}  // namespace futhark_rt::core::adapt
