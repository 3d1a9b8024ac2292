#include "backends/gpu/queue/recorder.hpp"

#include <utility>

namespace futhark_rt::core {
namespace {

constexpr size_t kMaxPendingEvents = kStampColumns;
// Short, so that every event lies near a moment at which the clocks were compared.
constexpr int64_t kResolveIntervalNs = 10'000'000;

}  // namespace

StampedProgram* QueueRecorder::adopt(std::unique_ptr<StampedProgram> stamped) {
  if (stamped_) return nullptr;
  stamped_ = std::move(stamped);
  return stamped_.get();
}

void QueueRecorder::launch(RecordedKernel& kernel, adapt::Variant* variant, const futhark_rt_launch_desc& d) {
  const Range range(device_, d.name);
  const EventLog::Sinks sinks = services_.events().active_sinks();
  const bool stamped = kernel.stamped && (sinks.report || sinks.file) && stamped_->suits(d);
  Kernel& launched = variant != nullptr ? variant->kernel() : (stamped ? *kernel.stamped : *kernel.plain);
  const auto work = [&] {
    if (stamped) {
      variant != nullptr ? stamped_->launch(*variant, d) : stamped_->launch(launched, d);
    } else {
      queue_.launch(launched, variant != nullptr ? variant->in_place_of(d, 0) : d);
    }
  };
  if (!sinks) return work();
  describe(kernel, launched, variant, d, stamped);
  record({Category::kernel, d.name, d.provenance, 0, 0, kernel.last_launch}, sinks,
         stamped ? Timing::stamps : Timing::timer, work);
}

void QueueRecorder::describe(RecordedKernel& kernel, Kernel& launched, const adapt::Variant* variant,
                             const futhark_rt_launch_desc& d, bool stamped) {
  LaunchDetails details{std::to_array(d.grid), std::to_array(d.block), d.shared_bytes};
  const auto* last = std::get_if<LaunchDetails>(kernel.last_launch.get());
  if (last != nullptr && kernel.last_launched == &launched && last->stamped == stamped &&
      last->block == details.block && last->shared_bytes == details.shared_bytes) {
    if (last->grid == details.grid) return;
    details = *last;
    details.grid = std::to_array(d.grid);
  } else {
    const Queue::Usage usage = queue_.usage(launched, d);
    details.registers = usage.registers;
    details.spilled_bytes = usage.spilled_bytes;
    details.resident_blocks = usage.resident_blocks;
    details.stamped = stamped;
    if (variant != nullptr)
      details.variant =
          fmt::format("{}{}", variant->sources.empty() ? "" : "folded_", variant->recipe().name);
  }
  kernel.last_launch = std::make_shared<Details>(std::move(details));
  kernel.last_launched = &launched;
}

void QueueRecorder::record(Event&& event, EventLog::Sinks sinks, Timing timing, FunctionRef<void()> work) {
  // The log does not wait for timings: futhark autotune measures with it on.
  if (std::exchange(sinks.log, false)) services_.events().add(Event(event), {.log = true});
  if (!sinks) return work();
  make_room(1);
  if (timing == Timing::wait) event.start = now_ns();
  timing == Timing::timer ? timers_.push_back(queue_.timed(work)) : work();
  pending_.push_back({std::move(event), sinks, timing});
  // When debugging, a failure is pinned on the kernel that caused it.
  if (services_.settings().debug) queue_.finish();
}

// Before the work, so that nothing can fail once that is queued.
void QueueRecorder::make_room(size_t events) {
  if (pending_.size() + events > kMaxPendingEvents) {
    queue_.submit();  // the device works through its backlog while the log takes the previous events
    time_pending();
  }
  pending_.reserve(kMaxPendingEvents);
  timers_.reserve(kMaxPendingEvents);
}

void QueueRecorder::note_step(const futhark_rt_launch_desc& d) {
  const EventLog::Sinks sinks = services_.events().active_sinks();
  if (!sinks) return;
  const LaunchDetails details{.grid = std::to_array(d.grid),
                              .block = std::to_array(d.block),
                              .shared_bytes = 0,
                              .stamped = true,
                              .variant = "shared"};
  steps_.push_back({{Category::kernel, d.name, d.provenance, 0, 0, std::make_shared<Details>(details)},
                    sinks,
                    Timing::stamps});
}

void QueueRecorder::note_step(const Copy& copy) {
  const EventLog::Sinks sinks = services_.events().active_sinks();
  if (!sinks) return;
  const bool is_write = !copy.src.on_device;
  steps_.push_back(
      {{is_write ? Category::transfer : Category::copy, is_write ? "copy_scalar_to_dev" : "copy_dev_to_dev",
        copy.provenance, 0, 0, std::make_shared<Details>(CopyDetails(copy.plan))},
       sinks,
       Timing::stamps});
}

void QueueRecorder::launch_steps(size_t count, FunctionRef<void(uint64_t)> work) {
  const Range range(device_, "shared launch");
  std::vector<Pending> steps = std::exchange(steps_, {});
  for (Pending& step : steps)
    if (std::exchange(step.sinks.log, false)) services_.events().add(Event(step.event), {.log = true});
  // Recording may have begun or ended among them.
  const auto is_recorded = [](const Pending& step) { return static_cast<bool>(step.sinks); };
  if (!stamped_ || steps.size() != count || std::none_of(steps.begin(), steps.end(), is_recorded))
    return work(0);
  make_room(count);
  stamped_->launch(count, work);
  std::move(steps.begin(), steps.end(), std::back_inserter(pending_));
}

void QueueRecorder::end_waits() {
  const int64_t now = now_ns();
  for (; waited_for_ < pending_.size(); ++waited_for_)
    if (Pending& read = pending_[waited_for_]; read.timing == Timing::wait)
      read.event.length = now - read.event.start;
}

void QueueRecorder::note_wait() {
  if (pending_.empty()) return;
  end_waits();
  if (now_ns() >= next_due_) resolve();
}

void QueueRecorder::resolve() {
  time_pending();
  hand_over();
}

void QueueRecorder::hand_over() noexcept {
  for (Pending& timed : timed_) services_.events().add(std::move(timed.event), timed.sinks);
  timed_.clear();
}

void QueueRecorder::time_pending() {
  hand_over();
  if (pending_.empty()) return;
  queue_.finish();
  end_waits();
  // Whatever fails, the events go, as their times cannot be asked for twice.
  const auto forget = [](QueueRecorder* self) {
    self->pending_.clear();
    self->waited_for_ = 0;
    self->timers_.clear();
  };
  const std::unique_ptr<QueueRecorder, decltype(forget)> guard(this, forget);
  const auto by_stamp = stamped_ ? stamped_->collect() : std::vector<Queue::Interval>();
  const auto by_timer = timers_.empty() ? std::vector<Queue::Interval>() : queue_.intervals(timers_);
  next_due_ = now_ns() + kResolveIntervalNs;
  auto next_stamp = by_stamp.begin();
  auto next_timer = by_timer.begin();
  // Each way of timing finds the host's clock with an error of its own, but the queue's order is certain.
  int64_t previous_end = 0;
  for (auto& [event, sinks, timing] : pending_) {
    if (timing == Timing::wait) {
      int64_t end = event.start + event.length;
      if (next_stamp != by_stamp.end()) end = std::min(end, next_stamp->start);
      if (next_timer != by_timer.end()) end = std::min(end, next_timer->start);
      event.start = std::max(event.start, previous_end);
      event.length = std::max<int64_t>(end - event.start, 0);
    } else {
      const Queue::Interval interval = *(timing == Timing::stamps ? next_stamp++ : next_timer++);
      event.start = std::max(interval.start, previous_end);
      event.length = interval.length;
    }
    previous_end = event.start + event.length;
  }
  std::swap(pending_, timed_);
}

}  // namespace futhark_rt::core
