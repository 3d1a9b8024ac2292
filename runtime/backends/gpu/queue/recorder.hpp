// Turns queued work into events, and holds each until the device has timed it. Not thread-safe.
#pragma once

#include "backends/gpu/adapt/variant.hpp"
#include "backends/gpu/queue/stamped_program.hpp"

namespace futhark_rt::core {

// The builds of one kernel.
struct RecordedKernel {
  std::unique_ptr<Kernel> plain;
  std::unique_ptr<Kernel> stamped;               // may be null
  std::shared_ptr<const Details> last_launch{};  // shared by the events of a loop
  const Kernel* last_launched = nullptr;
};

class QueueRecorder {
 public:
  QueueRecorder(Services& services, GpuDevice& device, Queue& queue)
      : services_(services), device_(device), queue_(queue) {}

  // Runs `work`, which queues the copy, or its part of it.
  template <class Work>
  void copy(Category category, const char* name, const Copy& copy, const Work& work) {
    record_copy(category, name, copy, Timing::timer, work);
  }

  // The same, for a read of a scalar that the next wait delivers. The driver's timers would cost more than
  // the read on CUDA, so with stamps it lasts from the end of the work before it to the end of that wait.
  template <class Work>
  void scalar_read(const char* name, const Copy& copy, const Work& work) {
    record_copy(Category::transfer, name, copy,
                stamped_ && device_.dialect() == lmad::Dialect::cuda ? Timing::wait : Timing::timer, work);
  }

  // Takes the stamped build of a program. Only the first is kept, and returned: a context has one program.
  StampedProgram* adopt(std::unique_ptr<StampedProgram> stamped);
  // Launches `variant` in the kernel's place, unless it is null.
  void launch(RecordedKernel& kernel, adapt::Variant* variant, const futhark_rt_launch_desc& launch);

  // Each step of a shared launch is an event. Only stamps can time them.
  bool can_record_steps() const {
    const EventLog::Sinks sinks = services_.events().active_sinks();
    return stamped_ || (!sinks.report && !sinks.file);
  }
  void note_step(const futhark_rt_launch_desc& launch);
  void note_step(const Copy& copy);
  void forget_steps() { steps_.clear(); }
  // `work` queues the `count` steps since the last call. It is given the address of their stamps, or 0.
  void launch_steps(size_t count, FunctionRef<void(uint64_t)> work);

  // Waits for the queue, and hands the events to the log.
  void resolve();
  // To be called after each wait for the queue. It resolves only now and then, as a loop that waits at every
  // step must not pay for that each time.
  void note_wait();

 private:
  enum class Timing { timer, stamps, wait };

  struct Range {
    Range(GpuDevice& target, const char* name) : device(target) { device.push_range(name); }
    Range(const Range&) = delete;
    ~Range() { device.pop_range(); }
    GpuDevice& device;
  };

  struct Pending {
    Event event;
    EventLog::Sinks sinks;
    Timing timing;
  };

  template <class Work>
  void record_copy(Category category, const char* name, const Copy& copy, Timing timing, const Work& work) {
    const Range range(device_, name);
    const EventLog::Sinks sinks = services_.events().active_sinks();
    if (!sinks) return work();
    record({category, name, copy.provenance, 0, 0, std::make_shared<Details>(CopyDetails(copy.plan))}, sinks,
           timing, work);
  }

  void describe(RecordedKernel& kernel, Kernel& launched, const adapt::Variant* variant,
                const futhark_rt_launch_desc& launch, bool stamped);
  void record(Event&& event, EventLog::Sinks sinks, Timing timing, FunctionRef<void()> work);
  void make_room(size_t events);
  void end_waits();
  void time_pending();
  void hand_over() noexcept;

  Services& services_;
  GpuDevice& device_;
  Queue& queue_;
  std::unique_ptr<StampedProgram> stamped_;
  std::vector<Pending> steps_;  // that are not yet queued
  std::vector<Pending> pending_;
  size_t waited_for_ = 0;       // of pending_
  std::vector<Pending> timed_;  // and not yet in the log
  std::vector<std::unique_ptr<Queue::Timer>> timers_;
  int64_t next_due_ = 0;
};

}  // namespace futhark_rt::core
