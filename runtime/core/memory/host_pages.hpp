#pragma once

#include "core/memory/block_pool.hpp"

namespace futhark_rt::core {

// Large host blocks, straight from the kernel, so that releasing one really gives it back.
class HostPages final : public MemorySource {
 public:
  // Smaller blocks are malloc's business; it serves them from per-thread arenas.
  static constexpr int64_t kMinBytes = 128 << 10;

  Handle allocate(int64_t bytes) override;
  void release(Handle memory, int64_t bytes) noexcept override;
  bool can_grow(int64_t bytes) const override;
  Handle grow(Handle memory, int64_t bytes, int64_t wanted) override;

  // Zeroes the first `bytes` of one of these blocks by dropping its pages, unless many of them are resident.
  // Returns whether it did.
  static bool clear_if_sparse(Handle memory, int64_t capacity, int64_t bytes);

  // Whether few of these pages, which may be any of the process's, are resident.
  static bool is_untouched(const void* memory, size_t bytes);

  // Asks malloc to give back what it holds idle.
  static void trim_heap();

 private:
  uint32_t colour_ = 0;  // of the latest block
};

}  // namespace futhark_rt::core
