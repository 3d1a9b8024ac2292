// Holds back the launches of a stencil while each reads what the one before wrote, and has one launch take
// several of their steps. Such a launch stores only its last step. So a step is left unstored only if a later
// one, which is already held, overwrites the same array: afterwards every array holds what it would have.
//
// Not thread-safe, but for is_open().
#pragma once

#include <atomic>
#include <functional>

#include "backends/gpu/adapt/allocations.hpp"
#include "backends/gpu/adapt/variant.hpp"

namespace futhark_rt::core::adapt {

class StepChain {
 public:
  // Queues a launch, of the variant unless that is null.
  using Launch = std::function<void(Variant*, const futhark_rt_launch_desc&)>;

  explicit StepChain(const Allocations& allocations) : allocations_(allocations) {}

  // Takes the launch if it is the next step of the open chain. It must have passed the guard of `choice`.
  bool extend(Choice choice, const futhark_rt_launch_desc& launch);
  // Opens a chain, after a launch that has been queued. The last must have been closed.
  void open(Choice choice, const futhark_rt_launch_desc& launch, Launch queue);
  // Queues all that is held. Even if that throws, the chain is closed.
  void close();

  bool is_open() const { return is_open_.load(std::memory_order_acquire); }

 private:
  size_t held() const { return words_.size() / sizes_.size() - 1; }
  // Of a step that is held. Step -1 is the last that was queued.
  uint64_t* arguments(ptrdiff_t step) { return &words_[static_cast<size_t>(step + 1) * sizes_.size()]; }
  bool append(const futhark_rt_launch_desc& launch);
  bool follows(const uint64_t* before, const uint64_t* next);
  bool writes(ptrdiff_t step, uint64_t array, int64_t least_bytes);
  ptrdiff_t joinable_steps();
  void queue_first_steps();

  const Allocations& allocations_;
  std::atomic<bool> is_open_ = false;
  Choice choice_;
  Launch queue_;
  futhark_rt_launch_desc launch_{};
  std::vector<size_t> sizes_;
  std::vector<uint64_t> words_;  // one for each argument of each step
  std::vector<uint64_t> expected_;
  std::vector<void*> args_;
};

}  // namespace futhark_rt::core::adapt
