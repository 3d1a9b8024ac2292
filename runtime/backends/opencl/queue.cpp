#include "backends/opencl/queue.hpp"

#include <atomic>

#include "backends/opencl/launch_checks.hpp"
#include "core/profile/events.hpp"

namespace futhark_rt::core::opencl {
namespace {

class MarkerFence final : public Queue::Fence {
 public:
  explicit MarkerFence(cl_command_queue queue) : queue_(queue) {}

  void mark() override {
    cl_event event = nullptr;
    CL_CALL(clEnqueueMarkerWithWaitList, queue_, 0, nullptr, &event);
    event_.reset(event);
    CL_CALL(clFlush, queue_);
  }

  void wait() override {
    if (cl_event event = event_.get()) CL_CALL(clWaitForEvents, 1, &event);
  }

 private:
  cl_command_queue queue_;
  OwnedEvent event_;
};

struct EventTimer final : Queue::Timer {
  int64_t queued = now_ns();
  int64_t returned = 0;
  OwnedEvent first;
  OwnedEvent last;  // if there was more than one command
};

class CommandQueue final : public Queue {
 public:
  CommandQueue(cl_command_queue queue, bool profiles) : queue_(queue), profiles_(profiles) {}

  void write(Handle dst, int64_t offset, const std::byte* src, int64_t bytes, HostMemory kind) override {
    submit_timed([&](cl_event* event) {
      CL_CALL(clEnqueueWriteBuffer, queue_, buffer_of(dst), kind == HostMemory::ordinary, size(offset),
              size(bytes), src, 0, nullptr, event);
    });
  }

  void read(std::byte* dst, Handle src, int64_t offset, int64_t bytes, HostMemory kind) override {
    submit_timed([&](cl_event* event) {
      CL_CALL(clEnqueueReadBuffer, queue_, buffer_of(src), kind == HostMemory::ordinary, size(offset),
              size(bytes), dst, 0, nullptr, event);
    });
  }

  std::unique_ptr<Fence> fence() override { return std::make_unique<MarkerFence>(queue_); }

  void copy(Handle dst, int64_t dst_offset, Handle src, int64_t src_offset, int64_t bytes) override {
    submit_timed([&](cl_event* event) {
      CL_CALL(clEnqueueCopyBuffer, queue_, buffer_of(src), buffer_of(dst), size(src_offset), size(dst_offset),
              size(bytes), 0, nullptr, event);
    });
  }

  void launch(Kernel& kernel, const futhark_rt_launch_desc& d) override {
    cl_kernel handle = static_cast<OpenclKernel&>(kernel).kernel.get();
    set_arguments(static_cast<OpenclKernel&>(kernel), d, keeps_arguments_ ? era_.load() : 0);
    const std::array local{size(d.block[0]), size(d.block[1]), size(d.block[2])};
    const std::array global{local[0] * size(d.grid[0]), local[1] * size(d.grid[1]),
                            local[2] * size(d.grid[2])};
    try {
      submit_timed([&](cl_event* event) {
        CL_CALL(clEnqueueNDRangeKernel, queue_, handle, 3, nullptr, global.data(), local.data(), 0, nullptr,
                event);
      });
    } catch (const Error& error) {
      throw Error(error.status(), "kernel {}: {}{}", d.name, exceeded_limit(handle, device(), d),
                  error.what());
    }
  }

  Usage usage(Kernel& kernel, const futhark_rt_launch_desc& /*launch*/) override {
    cl_kernel handle = static_cast<OpenclKernel&>(kernel).kernel.get();
    return {.spilled_bytes = static_cast<int64_t>(
                CL_QUERY(cl_ulong, clGetKernelWorkGroupInfo, handle, device(), CL_KERNEL_PRIVATE_MEM_SIZE))};
  }

  void finish() override { CL_CALL(clFinish, queue_); }

  void allow(Liberties liberties) override { keeps_arguments_ = liberties.keep_arguments; }
  void submit() noexcept override { ++era_; }

  std::unique_ptr<Timer> timed(FunctionRef<void()> enqueue) override {
    auto timer = std::make_unique<EventTimer>();
    timer_ = profiles_ ? timer.get() : nullptr;
    try {
      enqueue();
    } catch (...) {
      timer_ = nullptr;
      throw;
    }
    timer_ = nullptr;
    // A lent queue may lack profiling. Then the host's clock has to do.
    if (!profiles_) finish();
    timer->returned = now_ns();
    return timer;
  }

  std::vector<Interval> intervals(std::span<std::unique_ptr<Timer>> timers) override {
    const auto stamp = [](const OwnedEvent& event, cl_profiling_info which) {
      return static_cast<int64_t>(CL_QUERY(cl_ulong, clGetEventProfilingInfo, event.get(), which));
    };
    std::vector<Interval> result;
    for (const auto& any : timers) {
      const auto& timer = static_cast<const EventTimer&>(*any);
      if (!timer.first) {
        result.push_back({timer.queued, timer.returned - timer.queued});
        continue;
      }
      // The moment of queueing is the one that both clocks saw.
      const int64_t start = stamp(timer.first, CL_PROFILING_COMMAND_START);
      result.push_back({timer.queued + start - stamp(timer.first, CL_PROFILING_COMMAND_QUEUED),
                        stamp(timer.last ? timer.last : timer.first, CL_PROFILING_COMMAND_END) - start});
    }
    return result;
  }

  Queue& for_measuring() override {
    if (profiles_) return *this;
    if (!measuring_) {
      cl_context context = CL_QUERY(cl_context, clGetCommandQueueInfo, queue_, CL_QUEUE_CONTEXT);
      measuring_queue_.reset(CL_CREATE(clCreateCommandQueue, context, device(),
                                       cl_command_queue_properties{CL_QUEUE_PROFILING_ENABLE}));
      measuring_ = std::make_unique<CommandQueue>(measuring_queue_.get(), true);
    }
    return *measuring_;
  }

  // With a second queue in its context, a driver has to track which of them last used each buffer.
  void stop_measuring() noexcept override {
    submit();  // the buffers of a trial are released too
    measuring_.reset();
    measuring_queue_.reset();
  }

 private:
  cl_device_id device() const {
    return CL_QUERY(cl_device_id, clGetCommandQueueInfo, queue_, CL_QUEUE_DEVICE);
  }

  template <class Command>
  void submit_timed(const Command& command) {
    if (timer_ == nullptr) return command(nullptr);
    if (!timer_->first) timer_->queued = now_ns();
    cl_event event = nullptr;
    command(&event);
    (timer_->first ? timer_->last : timer_->first).reset(event);
  }

  cl_command_queue queue_;
  bool profiles_;
  bool keeps_arguments_ = false;
  std::atomic<uint64_t> era_ = 1;
  EventTimer* timer_ = nullptr;
  OwnedQueue measuring_queue_;
  std::unique_ptr<Queue> measuring_;
};

}  // namespace

std::unique_ptr<Queue> make_queue(cl_command_queue queue, bool profiles) {
  return std::make_unique<CommandQueue>(queue, profiles);
}

}  // namespace futhark_rt::core::opencl
