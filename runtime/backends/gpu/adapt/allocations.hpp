// The blocks of device memory that the runtime has allocated, so that a pointer can be traced to its block.
#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <optional>

#include "core/memory/block_pool.hpp"

namespace futhark_rt::core::adapt {

struct Block {
  Handle start;
  int64_t bytes;
};

// Thread-safe; nothing is locked under its lock.
class Allocations {
 public:
  explicit Allocations(bool has_flat_addresses) : has_flat_addresses_(has_flat_addresses) {}

  void add(Block block) {
    const std::lock_guard lock(mutex_);
    blocks_[block.start] = block.bytes;
    ++changes_;
  }

  void remove(Handle start) noexcept {
    const std::lock_guard lock(mutex_);
    blocks_.erase(start);
    ++changes_;
  }

  // Empty for the caller's own memory.
  std::optional<Block> block_of(Handle pointer) const {
    const std::lock_guard lock(mutex_);
    auto after = blocks_.upper_bound(pointer);
    if (after == blocks_.begin()) return std::nullopt;
    const auto [start, bytes] = *--after;
    if (pointer - start >= (has_flat_addresses_ ? static_cast<Handle>(bytes) : 1)) return std::nullopt;
    return Block{start, bytes};
  }

  // 0 for the caller's own memory.
  Handle start_of(Handle pointer) const { return block_of(pointer).value_or(Block{0, 0}).start; }

  // To the end of its block. 0 for the caller's own memory.
  int64_t bytes_from(Handle pointer) const {
    const Block block = block_of(pointer).value_or(Block{pointer, 0});
    return block.bytes - static_cast<int64_t>(pointer - block.start);
  }

  // An answer of block_of() holds for as long as this stays the same.
  uint64_t changes() const { return changes_; }

  // With opaque handles, the caller's own may be parts of our blocks.
  bool can_tell_foreign_memory_apart() const { return has_flat_addresses_; }

 private:
  const bool has_flat_addresses_;
  mutable std::mutex mutex_;
  std::map<Handle, int64_t> blocks_;
  std::atomic<uint64_t> changes_ = 1;
};

}  // namespace futhark_rt::core::adapt
