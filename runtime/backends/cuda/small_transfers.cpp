#include "backends/cuda/small_transfers.hpp"

#include <cstring>

#include "core/profile/events.hpp"

namespace futhark_rt::core::cuda {
namespace {

// Beyond this the driver's wait costs little in comparison, and it also notices a failed kernel.
constexpr int64_t kPollNs = 200'000;

}  // namespace

SmallTransfers::~SmallTransfers() {
  if (slots_ != nullptr) destroy_in(device_.context, [&] { api().cuMemFreeHost(slots_); });
}

void SmallTransfers::attach(CUmodule module) {
  const std::lock_guard lock(mutex_);
  if (kernel_) return;
  module_ = module;
  if (device_.capability >= 90) kernel_ = CudaKernel::find(module, "futhark_rt_transfer_early", 1);
  if (kernel_) kernel_->starts_early = device_.can_start_early();
  if (!kernel_) kernel_ = CudaKernel::find(module, "futhark_rt_transfer_plainly", 1);
}

void SmallTransfers::detach(CUmodule module) noexcept {
  const std::lock_guard lock(mutex_);
  if (!kernel_ || module_ != module) return;
  launch_held_quietly();
  below().forget_kernels();
  kernel_.reset();
}

bool SmallTransfers::add(const Transfer& transfer) {
  const std::lock_guard lock(mutex_);
  if (!kernel_) return false;
  read_is_last_ = false;
  while (!held_.add(transfer)) launch_held();
  if (!liberties_.hold_back) launch_held();
  return true;
}

void SmallTransfers::launch_held() {
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
  if (held_.blocks() == 0) return;
  const TransferList list = std::exchange(held_, {});
  launch_with(below(), *kernel_, "small transfers", list.blocks(), TransferList::kThreads, list.all());
}

void SmallTransfers::launch_held_quietly() noexcept {
  std::exception_ptr earlier = std::exchange(failure_, nullptr);
  try {
    launch_held();
  } catch (...) {
    failure_ = std::current_exception();
  }
  if (earlier) failure_ = std::move(earlier);
}

void SmallTransfers::before_forwarding() {
  const std::lock_guard lock(mutex_);
  read_is_last_ = false;
  launch_held();
}

void SmallTransfers::submit() noexcept {
  const std::lock_guard lock(mutex_);
  launch_held_quietly();
  below().submit();
}

void SmallTransfers::forget_kernels() noexcept {
  submit();
  below().forget_kernels();
}

void SmallTransfers::write(Handle dst, int64_t offset, const std::byte* src, int64_t bytes, HostMemory kind) {
  uint64_t value = 0;
  if (kind == HostMemory::ordinary && bytes > 0 && size(bytes) <= sizeof value) {
    std::memcpy(&value, src, size(bytes));
    if (add({.dst = dst + size(offset),
             .src = value,
             .units = static_cast<uint32_t>(bytes),
             .kind = Transfer::Kind::write}))
      return;
  }
  ForwardingQueue::write(dst, offset, src, bytes, kind);
}

void SmallTransfers::read(std::byte* dst, Handle src, int64_t offset, int64_t bytes, HostMemory kind) {
  if (kind == HostMemory::until_finish && bytes <= 8 && count_ < kSlots) {
    if (slots_ == nullptr) {
      const Current current(device_.context);
      CU_CALL(cuMemHostAlloc, reinterpret_cast<void**>(&slots_), kSlots * sizeof(Slot),
              CU_MEMHOSTALLOC_DEVICEMAP);
      std::fill_n(slots_, kSlots, Slot{});
    }
    // With unified addressing, a slot has the same address on the device.
    if (add({.dst = reinterpret_cast<uintptr_t>(slots_ + count_),
             .src = src + size(offset),
             .units = 2,
             .width = static_cast<uint8_t>(bytes),
             .kind = Transfer::Kind::read})) {
      waiting_[count_++] = {dst, size(bytes)};
      read_is_last_ = true;
      return;
    }
  }
  ForwardingQueue::read(dst, src, offset, bytes, kind);
}

void SmallTransfers::copy(Handle dst, int64_t dst_offset, Handle src, int64_t src_offset, int64_t bytes) {
  const Handle to = dst + size(dst_offset);
  const Handle from = src + size(src_offset);
  const Handle bits = to | from | size(bytes);
  const uint8_t width = bits % 16 == 0 ? 16 : (bits % 4 == 0 ? 4 : 1);
  const int64_t units = bytes / width;
  if (liberties_.hold_back && units > 0 && units <= TransferList::kMaxUnits &&
      add({.dst = to, .src = from, .units = static_cast<uint32_t>(units), .width = width}))
    return;
  ForwardingQueue::copy(dst, dst_offset, src, src_offset, bytes);
}

void SmallTransfers::allow(Liberties liberties) {
  liberties_ = liberties;
  below().allow(liberties);
}

bool SmallTransfers::have_arrived() const {
  const int64_t deadline = now_ns() + kPollNs;
  for (Slot& slot : std::span(slots_, count_))
    for (uint64_t& word : slot)
      while (std::atomic_ref(word).load(std::memory_order_acquire) == 0)
        if (now_ns() > deadline) return false;
  return true;
}

void SmallTransfers::finish() {
  const bool polls = std::exchange(read_is_last_, false) && liberties_.poll && !managed_memory_;
  before_forwarding();
  if (polls) submit();
  if (!polls || !have_arrived()) below().finish();
  for (size_t index = 0; index < count_; ++index) {
    Slot& slot = slots_[index];
    const uint64_t value = (slot[0] & UINT32_MAX) | slot[1] << 32;
    std::memcpy(waiting_[index].data(), &value, waiting_[index].size());
    slot = {};
  }
  count_ = 0;
}

}  // namespace futhark_rt::core::cuda
