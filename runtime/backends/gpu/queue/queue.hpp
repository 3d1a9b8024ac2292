// An in-order queue of device work, as CUDA and OpenCL both offer it.
#pragma once

#include <array>

#include "core/backend.hpp"

namespace futhark_rt::core {

class Batch;

// Not thread-safe, but for submit(). Failures are thrown, as by GpuDevice.
class Queue {
 public:
  struct Fence {
    virtual ~Fence() = default;
    // Takes the place behind everything queued so far.
    virtual void mark() = 0;
    // Returns at once if never marked.
    virtual void wait() = 0;
  };

  struct Interval {
    int64_t start;  // on the host's clock
    int64_t length;
  };
  struct Timer {
    virtual ~Timer() = default;
  };

  enum class HostMemory {
    ordinary,     // the call has finished with it on return
    pinned,       // in use until the queue gets there
    until_finish  // pinned, and not looked at before finish()
  };

  // A batch of launches in the form that the driver can queue with one call.
  struct Replay {
    virtual ~Replay() = default;
    // Later runs take this launch, of the same kernel, in the place of the one at `index`.
    virtual void update(size_t index, const Batch& batch) = 0;
    virtual void run() = 0;
  };

  // What the queue may do because nobody else is looking into it.
  struct Liberties {
    bool hold_back = false;       // keep launches from the driver until submit(), or any other kind of work
    bool poll = false;            // take the arrival of its own last result to mean that the queue is empty
    bool keep_arguments = false;  // take a handle to mean the same buffer until submit()
  };

  // What a launch takes of a unit of the device. A number is 0 where the driver does not say.
  struct Usage {
    int64_t registers = 0;
    int64_t spilled_bytes = 0;
    int64_t resident_blocks = 0;
  };

  virtual ~Queue() = default;

  virtual void write(Handle dst, int64_t offset, const std::byte* src, int64_t bytes, HostMemory kind) = 0;
  virtual void read(std::byte* dst, Handle src, int64_t offset, int64_t bytes, HostMemory kind) = 0;
  virtual std::unique_ptr<Fence> fence() = 0;

  virtual void copy(Handle dst, int64_t dst_offset, Handle src, int64_t src_offset, int64_t bytes) = 0;
  virtual void launch(Kernel& kernel, const futhark_rt_launch_desc& launch) = 0;
  virtual void finish() = 0;

  virtual void allow(Liberties /*liberties*/) {}
  // Hands the driver what was held back. A failure is thrown by the next call.
  virtual void submit() noexcept {}
  // Must be called before a kernel that was launched is destroyed.
  virtual void forget_kernels() noexcept {}

  // Throws what launch() would, without launching.
  virtual void prepare(Kernel& /*kernel*/, const futhark_rt_launch_desc& /*launch*/) {}
  // For launches that were prepared. Null if the driver cannot replay.
  virtual std::unique_ptr<Replay> record(const Batch& /*batch*/) { return nullptr; }
  virtual Usage usage(Kernel& /*kernel*/, const futhark_rt_launch_desc& /*launch*/) { return {}; }

  // As Backend's.
  virtual std::unique_ptr<Marker> mark() { return nullptr; }
  virtual void order_with(void* /*stream*/, StreamOrder /*order*/) {
    throw Error(FUTHARK_RT_UNAVAILABLE, "only the cuda backend has CUDA streams");
  }

  // Times what `enqueue` queues. After finish(), intervals() reads the timers, and may keep them for reuse.
  virtual std::unique_ptr<Timer> timed(FunctionRef<void()> enqueue) = 0;
  virtual std::vector<Interval> intervals(std::span<std::unique_ptr<Timer>> timers) = 0;
  // A queue on the same device that holds nothing back, and whose timers are the device's own. Work on the
  // two is in no order, so finish one before using the other.
  virtual Queue& for_measuring() { return *this; }
  // Ends the use of that queue.
  virtual void stop_measuring() noexcept {}
};

// For the runtime's own kernels, which have one dimension and no shared memory.
template <class... Args>
void launch_with(Queue& queue, Kernel& kernel, const char* name, int64_t blocks, int64_t threads,
                 Args... args) {
  const std::array<void*, sizeof...(Args)> values{&args...};
  const std::array<size_t, sizeof...(Args)> sizes{sizeof(Args)...};  // NOLINT(bugprone-sizeof-expression)
  queue.launch(kernel, {sizeof(futhark_rt_launch_desc),
                        {blocks, 1, 1},
                        {threads, 1, 1},
                        0,
                        values.size(),
                        values.data(),
                        sizes.data(),
                        name,
                        nullptr});
}

}  // namespace futhark_rt::core
