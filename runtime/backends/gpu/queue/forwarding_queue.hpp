// The base of a queue that changes some of the work on its way to another queue.
#pragma once

#include "backends/gpu/queue/queue.hpp"

namespace futhark_rt::core {

class ForwardingQueue : public Queue {
 public:
  explicit ForwardingQueue(Queue& below) : below_(below) {}

  void write(Handle dst, int64_t offset, const std::byte* src, int64_t bytes, HostMemory kind) override {
    next().write(dst, offset, src, bytes, kind);
  }
  void read(std::byte* dst, Handle src, int64_t offset, int64_t bytes, HostMemory kind) override {
    next().read(dst, src, offset, bytes, kind);
  }
  std::unique_ptr<Fence> fence() override { return std::make_unique<ForwardingFence>(*this); }
  void copy(Handle dst, int64_t dst_offset, Handle src, int64_t src_offset, int64_t bytes) override {
    next().copy(dst, dst_offset, src, src_offset, bytes);
  }
  void launch(Kernel& kernel, const futhark_rt_launch_desc& launch) override {
    next().launch(kernel, launch);
  }
  void finish() override { next().finish(); }

  void allow(Liberties liberties) override { below_.allow(liberties); }
  void submit() noexcept override { below_.submit(); }
  void forget_kernels() noexcept override { below_.forget_kernels(); }
  Usage usage(Kernel& kernel, const futhark_rt_launch_desc& launch) override {
    return below_.usage(kernel, launch);
  }

  std::unique_ptr<Marker> mark() override { return next().mark(); }
  void order_with(void* stream, StreamOrder order) override { next().order_with(stream, order); }

  std::unique_ptr<Timer> timed(FunctionRef<void()> enqueue) override {
    return next().timed([&] {
      enqueue();
      next();
    });
  }
  std::vector<Interval> intervals(std::span<std::unique_ptr<Timer>> timers) override {
    return next().intervals(timers);
  }
  Queue& for_measuring() override { return next().for_measuring(); }
  void stop_measuring() noexcept override { below().stop_measuring(); }

 protected:
  // Called before anything else takes a place in the queue below.
  virtual void before_forwarding() = 0;
  Queue& below() { return below_; }

 private:
  class ForwardingFence final : public Fence {
   public:
    explicit ForwardingFence(ForwardingQueue& owner) : owner_(owner), fence_(owner.below_.fence()) {}
    void mark() override {
      owner_.before_forwarding();
      fence_->mark();
    }
    void wait() override { fence_->wait(); }

   private:
    ForwardingQueue& owner_;
    std::unique_ptr<Fence> fence_;
  };

  Queue& next() {
    before_forwarding();
    return below_;
  }

  Queue& below_;
};

}  // namespace futhark_rt::core
