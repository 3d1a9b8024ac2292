#include "backends/gpu/adapt/trial.hpp"

#include <algorithm>

namespace futhark_rt::core::adapt {
namespace {

using HostMemory = Queue::HostMemory;

// The copies are twice as large.
constexpr int64_t kMaxWrittenBytes = int64_t{2} << 30;
constexpr int64_t kWordBytes = sizeof(uint32_t);

// Empty if the launch writes memory whose extent we do not know.
std::optional<std::vector<Block>> written_blocks(const Traits& traits, const futhark_rt_launch_desc& launch,
                                                 const Allocations& allocations) {
  std::vector<Block> blocks;
  for (size_t i = 0; i < launch.arg_count; ++i) {
    if (!traits.parameters[i].is_written || pointer_at(launch, i) == 0) continue;
    const std::optional<Block> block = allocations.block_of(pointer_at(launch, i));
    if (!block) return std::nullopt;
    if (std::none_of(blocks.begin(), blocks.end(), [&](const Block& b) { return b.start == block->start; }))
      blocks.push_back(*block);
  }
  return blocks;
}

}  // namespace

// Not from the pool, which would keep it.
class Trial::Memory {
 public:
  Memory(GpuDevice& device, int64_t bytes) : device_(device), handle_(device.allocate(bytes)) {}
  Memory(const Memory&) = delete;
  ~Memory() { device_.release(handle_); }
  Handle handle() const { return handle_; }

 private:
  GpuDevice& device_;
  Handle handle_;
};

struct Trial::Shadow {
  Block original;
  std::unique_ptr<Memory> written;
  std::unique_ptr<Memory> standard;
  bool is_repeatable = true;
  bool is_scan_scratch = true;
};

bool Trial::is_possible(const Traits& traits, const futhark_rt_launch_desc& launch,
                        const Allocations& allocations) {
  const std::optional<std::vector<Block>> blocks = written_blocks(traits, launch, allocations);
  if (!blocks || blocks->empty()) return false;
  int64_t bytes = 0;
  for (const Block& block : *blocks) bytes += block.bytes;
  return bytes <= kMaxWrittenBytes;
}

Trial::Trial(GpuDevice& device, Module& tools, const Traits& traits, const futhark_rt_launch_desc& launch,
             const Allocations& allocations)
    : device_(device),
      queue_(device.queue().for_measuring()),
      allocations_(allocations),
      failure_flag_(traits.failure_flag),
      compare_blocks_(16 * std::max<int64_t>(device.info().units, 1)),
      compare_(tools.kernel("futhark_rt_compare")),
      delay_(tools.kernel("futhark_rt_delay")),
      pointers_(launch.arg_count),
      args_(launch.args, launch.args + launch.arg_count),
      launch_(launch) {
  device.queue().finish();
  for (const Block& block : written_blocks(traits, launch, allocations).value_or(std::vector<Block>()))
    shadows_.push_back({block, std::make_unique<Memory>(device, block.bytes),
                        std::make_unique<Memory>(device, block.bytes)});
  flags_ = std::make_unique<Memory>(device, kWordBytes * std::ssize(shadows_));
  for (size_t i = 0; i < launch.arg_count; ++i) {
    if (traits.parameters[i].kind != Parameter::Kind::pointer) continue;
    pointers_[i] = pointer_at(launch, i);
    args_[i] = &pointers_[i];
    const Handle start = allocations.start_of(pointers_[i]);
    for (Shadow& shadow : shadows_) {
      if (shadow.original.start != start) continue;
      pointers_[i] += shadow.written->handle() - start;
      shadow.is_scan_scratch &= traits.parameters[i].is_scan_scratch;
    }
  }
  launch_.args = args_.data();
}

Trial::~Trial() {
  best_effort([&] { queue_.finish(); });
  device_.queue().stop_measuring();
}

void Trial::reset() {
  for (const Shadow& shadow : shadows_)
    queue_.copy(shadow.written->handle(), 0, shadow.original.start, 0, shadow.original.bytes);
}

bool Trial::set_standard(Kernel& plain) {
  reset();
  queue_.launch(plain, launch_);
  for (const Shadow& shadow : shadows_)
    queue_.copy(shadow.standard->handle(), 0, shadow.written->handle(), 0, shadow.original.bytes);
  int32_t failure = -1;
  if (failure_flag_)
    queue_.read(reinterpret_cast<std::byte*>(&failure), pointers_[*failure_flag_], 0, sizeof failure,
                HostMemory::ordinary);
  queue_.finish();
  return failure < 0;
}

std::vector<uint32_t> Trial::differences() {
  constexpr int64_t kThreads = 128;
  std::vector<uint32_t> differs(shadows_.size());
  auto* bytes = reinterpret_cast<std::byte*>(differs.data());
  queue_.write(flags_->handle(), 0, bytes, kWordBytes * std::ssize(differs), HostMemory::ordinary);
  int32_t index = 0;
  for (const Shadow& shadow : shadows_)
    launch_with(queue_, *compare_, "compare", compare_blocks_, kThreads, shadow.written->handle(),
                shadow.standard->handle(), shadow.original.bytes / kWordBytes, flags_->handle(), index++);
  queue_.read(bytes, flags_->handle(), 0, kWordBytes * std::ssize(differs), HostMemory::ordinary);
  return differs;
}

void Trial::excuse_unrepeatable(Kernel& plain) {
  reset();
  queue_.launch(plain, launch_);
  const std::vector<uint32_t> differs = differences();
  for (size_t i = 0; i < shadows_.size(); ++i) shadows_[i].is_repeatable &= differs[i] == 0;
}

bool Trial::gives_same_results(Variant& variant) {
  return gives_same_results(variant.kernel(), variant.in_place_of(launch_, 0),
                            variant.recipe().scan_growth() > 1);
}

bool Trial::gives_same_results(Kernel& kernel, const futhark_rt_launch_desc& launch, bool has_other_tiles) {
  reset();
  queue_.launch(kernel, launch);
  const std::vector<uint32_t> differs = differences();
  for (size_t i = 0; i < shadows_.size(); ++i)
    if (differs[i] != 0 && shadows_[i].is_repeatable && !(has_other_tiles && shadows_[i].is_scan_scratch))
      return false;
  return true;
}

int64_t Trial::time(Kernel& plain) { return timed(plain, launch_); }

int64_t Trial::time(Variant& variant) { return timed(variant.kernel(), variant.in_place_of(launch_, 0)); }

int64_t Trial::time_after_copy(int64_t bytes, Kernel& plain, Variant* variant) {
  if (!copied_) copied_ = std::make_unique<Memory>(device_, 2 * bytes);
  const futhark_rt_launch_desc launch = variant != nullptr ? variant->in_place_of(launch_, 0) : launch_;
  return timed(1, [&] {
    queue_.copy(copied_->handle(), 0, copied_->handle(), bytes, bytes);
    queue_.launch(variant != nullptr ? variant->kernel() : plain, launch);
  });
}

bool Trial::can_take_steps(const Stencil& stencil) const {
  return std::all_of(stencil.links.begin(), stencil.links.end(), [&](const Stencil::Link& link) {
    return stencil.rows * stencil.columns * link.bytes <= allocations_.bytes_from(pointers_[link.input]);
  });
}

bool Trial::gives_same_steps(Kernel& plain, Variant& stepper) {
  const std::vector<Handle> first = pointers_;
  const auto in_standard = [&](Handle written) {
    for (const Shadow& shadow : shadows_)
      if (written == shadow.written->handle()) return shadow.standard->handle();
    for (const Shadow& shadow : shadows_)
      if (const Handle offset = written - shadow.written->handle();
          offset < static_cast<Handle>(shadow.original.bytes))
        return shadow.standard->handle() + offset;
    return written;
  };
  stepper.steps = static_cast<int32_t>(stepper.recipe().steps);
  // To and fro between the two copies. The number of steps is odd, so they end in the standard.
  for (int32_t step = 0; step < stepper.steps; ++step) {
    for (const Stencil::Link& link : stepper.stencil()->links) {
      if (step != 0) pointers_[link.input] = pointers_[link.output];
      pointers_[link.output] = step % 2 == 0 ? in_standard(first[link.output]) : first[link.output];
    }
    queue_.launch(plain, launch_);
  }
  std::copy(first.begin(), first.end(), pointers_.begin());
  return gives_same_results(stepper);
}

int64_t Trial::time_step(Kernel& plain, Variant* variant) {
  // Enough launches that the timer's own cost counts for little.
  const int64_t steps = variant != nullptr ? variant->recipe().steps : 1;
  const uint32_t count = steps > 1 ? 3 : 12;
  if (variant == nullptr) return timed(plain, launch_, count) / count;
  variant->steps = static_cast<int32_t>(steps);
  return timed(variant->kernel(), variant->in_place_of(launch_, 0), count) / (count * steps);
}

int64_t Trial::timed(Kernel& kernel, const futhark_rt_launch_desc& launch, uint32_t count) {
  return timed(count, [&] {
    for (uint32_t i = 0; i < count; ++i) queue_.launch(kernel, launch);
  });
}

int64_t Trial::timed(uint32_t count, FunctionRef<void()> enqueue) {
  constexpr uint32_t kDelaySteps = 16'000;  // some tens of microseconds
  reset();
  launch_with(queue_, *delay_, "delay", 1, 1, flags_->handle(), kDelaySteps * (1 + count / 4));
  std::unique_ptr<Queue::Timer> timer = queue_.timed([&] {
    // As in a program, the launch follows another kernel's. That is what an early start gains from.
    launch_with(queue_, *delay_, "delay", 1, 1, flags_->handle(), kDelaySteps / 32);
    enqueue();
  });
  queue_.finish();
  return queue_.intervals({&timer, 1}).at(0).length;
}

}  // namespace futhark_rt::core::adapt
