// Holds back small launches and copies while they follow one another, and has one launch do them all.
//
// Not thread-safe, but for is_open().
#pragma once

#include <atomic>

#include "backends/gpu/adapt/step_chain.hpp"
#include "backends/gpu/queue/recorder.hpp"

namespace futhark_rt::core::adapt {

class SharedRun {
 public:
  using Launch = StepChain::Launch;

  SharedRun(const Allocations& allocations, Queue& queue, QueueRecorder& recorder)
      : allocations_(allocations), queue_(queue), recorder_(recorder) {}

  // The last run must have been closed. If nothing joins the launch, it goes to `alone`.
  void open(Choice choice, const futhark_rt_launch_desc& launch, const Footprint& footprint, Launch alone);
  // These take the work if the run is open and it can be a step.
  bool extend(const Member& member, const futhark_rt_launch_desc& launch, const Footprint& footprint);
  bool extend(const Copy& copy);
  // Queues all that is held. Even if that throws, the run is closed.
  void close();

  bool is_open() const { return is_open_.load(std::memory_order_acquire); }

 private:
  void queue_steps();

  const Allocations& allocations_;
  Queue& queue_;
  QueueRecorder& recorder_;
  std::atomic<bool> is_open_ = false;
  Kernel* kernel_ = nullptr;
  Variant* variant_ = nullptr;  // of the first launch
  StepList steps_;
  Launch alone_;  // null once steps have been queued
  futhark_rt_launch_desc first_{};
  std::vector<size_t> sizes_;
  std::vector<void*> args_;
};

}  // namespace futhark_rt::core::adapt
