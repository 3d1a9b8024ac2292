#include "backends/cuda/card_memory.hpp"

namespace futhark_rt::core::cuda {
namespace {

// A program that spills goes on, and the driver needs room on the card for the kernels that it has yet to
// load.
constexpr int64_t kDriverRoomBytes = 128 << 20;

}  // namespace

Handle CardMemory::allocate(int64_t bytes) {
  const std::lock_guard lock(mutex_);
  CUdeviceptr memory = 0;
  CUresult code = CUDA_ERROR_OUT_OF_MEMORY;
  if (has_room_for(bytes))
    code = is_managed_ ? api().cuMemAllocManaged(&memory, size(bytes), CU_MEM_ATTACH_GLOBAL)
                       : api().cuMemAlloc(&memory, size(bytes));
  if (code == CUDA_ERROR_OUT_OF_MEMORY) {
    ample_bytes_ = 0;
    throw Error(FUTHARK_RT_OUT_OF_MEMORY, "the device is full{}",
                may_spill_ ? "" : ", and FUTHARK_RT_SPILL_PERCENT is 0");
  }
  check(code, is_managed_ ? "cuMemAllocManaged" : "cuMemAlloc");
  ample_bytes_ -= bytes;
  if (is_managed_)
    best_effort([&] {
      managed_.emplace(memory, bytes);
      managed_bytes_ += bytes;
    });
  return memory;
}

// The driver grants more managed memory than the card has free, and using that can hang the card.
bool CardMemory::has_room_for(int64_t bytes) {
  if (!is_managed_ && (!may_spill_ || bytes <= ample_bytes_)) return true;
  size_t free_bytes = 0;
  size_t total_bytes = 0;
  CU_CALL(cuMemGetInfo, &free_bytes, &total_bytes);
  auto room = static_cast<int64_t>(free_bytes);
  if (is_managed_) {
    free_before_managed_ = managed_.empty() ? room : std::max(free_before_managed_, room);
    room = std::min(room, free_before_managed_ - managed_bytes_);
  }
  if (may_spill_) room -= kDriverRoomBytes;
  ample_bytes_ = room / 2;
  return bytes <= room;
}

// With unified addressing, it has the same address on the device.
Handle CardMemory::allocate_mapped(int64_t bytes) {
  void* memory = nullptr;
  CU_CALL(cuMemHostAlloc, &memory, size(bytes), CU_MEMHOSTALLOC_DEVICEMAP);
  try {
    const std::lock_guard lock(mutex_);
    return *mapped_.insert(reinterpret_cast<Handle>(memory)).first;
  } catch (...) {
    api().cuMemFreeHost(memory);
    throw;
  }
}

void CardMemory::release(Handle memory) noexcept {
  const std::lock_guard lock(mutex_);
  if (const auto block = managed_.extract(memory)) managed_bytes_ -= block.mapped();
  if (mapped_.erase(memory) != 0) {
    api().cuMemFreeHost(reinterpret_cast<void*>(memory));
  } else {
    api().cuMemFree(memory);
  }
}

}  // namespace futhark_rt::core::cuda
