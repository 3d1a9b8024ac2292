#include "backends/gpu/adapt/step_chain.hpp"

#include <algorithm>
#include <cstring>

namespace futhark_rt::core::adapt {
namespace {

// Enough to see the arrays of a loop come round, where the pool hands it three in turn.
constexpr int64_t kStepsAhead = 3;
// Filling and draining the tiles costs about as much as two steps save.
constexpr ptrdiff_t kMinJoinedSteps = 3;

}  // namespace

void StepChain::open(Choice choice, const futhark_rt_launch_desc& launch, Launch queue) {
  choice_ = choice;
  queue_ = std::move(queue);
  launch_ = launch;
  sizes_.assign(launch.arg_sizes, launch.arg_sizes + launch.arg_count);
  args_.resize(launch.arg_count);
  words_.clear();
  is_open_ = append(launch);
}

// Arrays are told apart by their addresses, so the results must be whole blocks of ours.
bool StepChain::append(const futhark_rt_launch_desc& launch) {
  const size_t first = words_.size();
  words_.resize(first + sizes_.size());
  for (size_t i = 0; i < sizes_.size(); ++i) std::memcpy(&words_[first + i], launch.args[i], sizes_[i]);
  const std::vector<Stencil::Link>& links = choice_.stepper->stencil()->links;
  return std::all_of(links.begin(), links.end(), [&](const Stencil::Link& link) {
    const std::optional<Block> block = allocations_.block_of(words_[first + link.output]);
    return block && block->start == words_[first + link.output];
  });
}

bool StepChain::follows(const uint64_t* before, const uint64_t* next) {
  Variant& stepper = *choice_.stepper;
  const Stencil& stencil = *stepper.stencil();
  expected_.assign(before, before + sizes_.size());
  for (const Stencil::Link& link : stencil.links) {
    expected_[link.input] = before[link.output];
    expected_[link.output] = next[link.output];
  }
  for (size_t i = 0; i < stencil.counters.size(); ++i) {
    const size_t counter = stencil.counters[i];
    if (held() == 1) stepper.strides[i] = next[counter] - before[counter];
    expected_[counter] += stepper.strides[i];
  }
  return std::equal(expected_.begin(), expected_.end(), next);
}

bool StepChain::extend(Choice choice, const futhark_rt_launch_desc& launch) {
  if (!is_open() || choice.stepper != choice_.stepper || choice.variant != choice_.variant ||
      launch.grid[0] != launch_.grid[0] || launch.block[0] != launch_.block[0])
    return false;
  const auto step = static_cast<ptrdiff_t>(held());
  if (!append(launch) || !follows(arguments(step - 1), arguments(step))) {
    words_.resize(words_.size() - sizes_.size());
    return false;
  }
  if (step + 1 >= choice_.stepper->recipe().steps + kStepsAhead) queue_first_steps();
  return true;
}

void StepChain::close() {
  if (!is_open()) return;
  const auto shut = [](std::atomic<bool>* is_open) { *is_open = false; };
  const std::unique_ptr<std::atomic<bool>, decltype(shut)> closed(&is_open_, shut);
  while (held() != 0) queue_first_steps();
}

bool StepChain::writes(ptrdiff_t step, uint64_t array, int64_t least_bytes) {
  const std::vector<Stencil::Link>& links = choice_.stepper->stencil()->links;
  return std::any_of(links.begin(), links.end(), [&](const Stencil::Link& link) {
    return arguments(step)[link.output] == array && link.bytes >= least_bytes;
  });
}

ptrdiff_t StepChain::joinable_steps() {
  const std::vector<Stencil::Link>& links = choice_.stepper->stencil()->links;
  const auto count = static_cast<ptrdiff_t>(held());
  const auto is_overwritten = [&](ptrdiff_t step) {
    return std::all_of(links.begin(), links.end(), [&](const Stencil::Link& link) {
      for (ptrdiff_t later = step + 1; later < count; ++later)
        if (writes(later, arguments(step)[link.output], link.bytes)) return true;
      return false;
    });
  };
  // One block would store where another has yet to load.
  const auto writes_first_input = [&](ptrdiff_t step) {
    return std::any_of(links.begin(), links.end(),
                       [&](const Stencil::Link& link) { return writes(step, arguments(0)[link.input], 0); });
  };
  ptrdiff_t steps = 1;
  while (steps < choice_.stepper->recipe().steps && is_overwritten(steps - 1)) ++steps;
  while (steps > 1 && writes_first_input(steps - 1)) --steps;
  return steps >= kMinJoinedSteps ? steps : 1;
}

void StepChain::queue_first_steps() {
  const ptrdiff_t steps = joinable_steps();
  expected_.assign(arguments(0), arguments(0) + sizes_.size());
  for (const Stencil::Link& link : choice_.stepper->stencil()->links)
    expected_[link.output] = arguments(steps - 1)[link.output];
  words_.erase(words_.begin(), words_.begin() + steps * std::ssize(sizes_));

  for (size_t i = 0; i < args_.size(); ++i) args_[i] = &expected_[i];
  launch_.args = args_.data();
  launch_.arg_sizes = sizes_.data();
  choice_.stepper->steps = static_cast<int32_t>(steps);
  queue_(steps > 1 ? choice_.stepper : choice_.variant, launch_);
}

}  // namespace futhark_rt::core::adapt
