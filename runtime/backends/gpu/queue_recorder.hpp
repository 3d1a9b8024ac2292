// Turns queued work into events, and holds each until the device has timed it. Not thread-safe.
#pragma once

#include "backends/gpu/stamped_program.hpp"

namespace futhark_rt::core {

class QueueRecorder {
 public:
  QueueRecorder(Context& context, Driver& driver) : context_(context), driver_(driver) {}

  // Runs `work`, which queues the copy, or its part of it.
  template <class Work>
  void copy(Category category, const char* name, const Copy& copy, const Work& work) {
    const Range range(driver_, name);
    const EventLog::Audience audience = context_.events().audience();
    if (!audience) return work();
    record({category, name, copy.provenance, 0, 0, std::make_shared<Details>(CopyDetails(copy.plan))},
           audience, false, work);
  }

  // Takes the stamped build of the module, if it has one. Only the first is kept: a context has one program.
  std::unique_ptr<Module> adopt(std::unique_ptr<Module> module, std::unique_ptr<StampedProgram> stamped);
  // For a kernel of what adopt() returned.
  void launch(Kernel& kernel, const futhark_rt_launch_desc& launch);

  // Waits for the queue, and hands the events to the log.
  void resolve();
  // The same, unless it was done a moment ago: a loop that waits at every step must not pay for it each time.
  void resolve_if_due();

 private:
  struct Range {
    Range(Driver& target, const char* name) : driver(target) { driver.push_range(name); }
    Range(const Range&) = delete;
    ~Range() { driver.pop_range(); }
    Driver& driver;
  };

  struct Pending {
    Event event;
    EventLog::Audience audience;
    bool stamped;  // otherwise it has the next of timers_
  };

  void record(Event&& event, EventLog::Audience audience, bool stamped, FunctionRef<void()> work);

  Context& context_;
  Driver& driver_;
  std::unique_ptr<StampedProgram> stamped_;
  std::vector<Pending> pending_;
  std::vector<std::unique_ptr<Driver::Timer>> timers_;
  int64_t next_due_ = 0;
};

}  // namespace futhark_rt::core
