// Moves scalars and small arrays with a tiny kernel in the place of the copy engine, so that they can be
// replayed among the launches around them, and neighbours share one launch. A scalar is read by storing it
// into host memory, where the host polls for it. That saves the hand-over to a copy engine and the driver's
// own wait, which are most of the cost of a loop that reads a result at every step. The kernel is appended to
// the program's source, so it costs no compile.
#pragma once

#include <exception>
#include <mutex>

#include "backends/cuda/kernel.hpp"
#include "backends/gpu/queue/forwarding_queue.hpp"
#include "backends/gpu/queue/transfer_list.hpp"

namespace futhark_rt::core::cuda {

class SmallTransfers final : public ForwardingQueue {
 public:
  // With managed memory, some systems fault unless the driver itself has seen the device finish.
  SmallTransfers(Queue& below, const Device& device, bool managed_memory)
      : ForwardingQueue(below), device_(device), managed_memory_(managed_memory) {}
  SmallTransfers(const SmallTransfers&) = delete;
  ~SmallTransfers() override;

  // Thread-safe. Where a module lacks the kernel, as a loaded binary may, the copy engine does the work.
  void attach(CUmodule module);
  void detach(CUmodule module) noexcept;

  void write(Handle dst, int64_t offset, const std::byte* src, int64_t bytes, HostMemory kind) override;
  void read(std::byte* dst, Handle src, int64_t offset, int64_t bytes, HostMemory kind) override;
  void copy(Handle dst, int64_t dst_offset, Handle src, int64_t src_offset, int64_t bytes) override;
  void finish() override;
  void allow(Liberties liberties) override;
  void submit() noexcept override;
  void forget_kernels() noexcept override;

 private:
  static constexpr size_t kSlots = 64;
  // Each word carries a mark of arrival above 4 bytes of the value, so no fence is needed between them.
  using Slot = std::array<uint64_t, 2>;

  void before_forwarding() override;
  // Returns false if there is no kernel.
  bool add(const Transfer& transfer);
  // These two need the lock.
  void launch_held();
  void launch_held_quietly() noexcept;
  bool have_arrived() const;

  const Device& device_;
  const bool managed_memory_;
  Liberties liberties_;
  std::mutex mutex_;  // for the next four
  CUmodule module_ = nullptr;
  std::unique_ptr<CudaKernel> kernel_;
  TransferList held_;
  std::exception_ptr failure_;
  Slot* slots_ = nullptr;
  std::array<std::span<std::byte>, kSlots> waiting_;
  size_t count_ = 0;
  bool read_is_last_ = false;
};

}  // namespace futhark_rt::core::cuda
