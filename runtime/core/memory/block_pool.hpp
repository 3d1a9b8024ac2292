// The policy of both pools. A block is reused only for a request close to its size, and the oldest idle
// blocks are released so that the pool never holds more than twice the most that was in use at once.
// A scratch array that grows would leave a trail of idle blocks. So it has an owner, a place in the program,
// which gets its largest block back for any request that fits, and gives up those that it has outgrown.
#pragma once

#include <futhark_rt/futhark_rt.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <mutex>
#include <unordered_map>
#include <vector>

namespace futhark_rt::core {

class EventLog;
class Spill;
using Handle = futhark_rt_handle;

struct PoolStats {
  int64_t peak = 0;
  int64_t hits = 0;
  int64_t misses = 0;
  int64_t spilled = 0;  // the most that lay in the host's memory at once
};

class MemorySource {
 public:
  // Throws an Error with FUTHARK_RT_OUT_OF_MEMORY when there is none.
  virtual Handle allocate(int64_t bytes) = 0;
  virtual void release(Handle memory, int64_t bytes) noexcept = 0;
  virtual bool can_grow(int64_t /*bytes*/) const { return false; }
  // Enlarges a block, if that is cheaper than a new one; otherwise returns 0 and leaves it alone.
  virtual Handle grow(Handle /*memory*/, int64_t /*bytes*/, int64_t /*wanted*/) { return 0; }
  // Host memory that serves the device as its own does, but slowly. release() takes it back.
  virtual bool can_map_host_memory() const { return false; }
  virtual Handle allocate_mapped(int64_t /*bytes*/) { return 0; }
  // Whether this is a forked child's copy, which must be neither used nor destroyed.
  virtual bool is_inherited() const { return false; }

 protected:
  ~MemorySource() = default;
};

class BlockPool {
 public:
  // `limit` is 0 for none. Requests below `unpooled_bytes` go to malloc.
  BlockPool(MemorySource& source, const char* space, int64_t limit, int64_t unpooled_bytes, EventLog& events);
  BlockPool(const BlockPool&) = delete;
  ~BlockPool();

  // The context's other pool, or null. Its idle blocks may be what this one lacks: an OpenCL device can use
  // host memory, and every driver uses address space.
  void pair_with(BlockPool* other) { other_ = other; }
  // It must outlive the pool.
  void spill_into(Spill& spill) { spill_ = &spill; }

  // Inline, because generated code allocates small arrays inside its loops.
  Handle allocate(size_t bytes, int owner = 0) {
    void* memory = is_uncounted(bytes) ? malloc_apart(bytes) : nullptr;
    return memory != nullptr ? reinterpret_cast<Handle>(memory) : allocate_or_explain(bytes, owner);
  }
  void free(Handle memory, size_t bytes) noexcept {
    if (is_uncounted(bytes)) return free_apart(memory);
    free_counted(memory, bytes);
  }
  void clear() noexcept;
  // Releases idle blocks that were scratch arrays, until that many bytes are gone.
  void release_scratch(int64_t bytes) noexcept;
  // Of the pooled block in use that starts there, or 0.
  int64_t capacity_of(Handle memory);
  // Takes no lock, which a thread may hold while it waits for the device.
  PoolStats stats() const;

 private:
  enum class Attempt { roomy, exact, spilling };
  struct Block {
    Handle memory;
    int64_t capacity;
    int owner = 0;
  };

  // A gap follows, so that a small array that all threads read shares no cache line with the next, which one
  // of them may keep writing. Lines are fetched in pairs. The block starts a line, or JAX would copy it, and
  // the byte before it says how far that is from malloc's address: aligned_alloc() is several times slower.
  static void* malloc_apart(size_t bytes) {
    auto* start = static_cast<uint8_t*>(std::malloc(64 + bytes + 128));
    if (start == nullptr) return nullptr;
    const auto lead = static_cast<uint8_t>(64 - reinterpret_cast<Handle>(start) % 64);
    start[lead - 1] = lead;
    return start + lead;
  }
  static void free_apart(Handle memory) {
    auto* block = reinterpret_cast<uint8_t*>(memory);
    if (block != nullptr) std::free(block - block[-1]);
  }
  bool is_uncounted(size_t bytes) const {
    return bytes < static_cast<size_t>(unpooled_bytes_) && !counts_unpooled_;
  }
  Handle allocate_or_explain(size_t request, int owner);
  void free_counted(Handle memory, size_t request) noexcept;
  Handle allocate_counted(int64_t bytes, int owner, Attempt attempt);
  Handle allocate_unpooled(int64_t bytes);
  Block take(int64_t bytes, int owner, Attempt attempt);
  Handle grow_an_idle_block(int64_t wanted, int owner);
  Block fetch(int64_t bytes, Attempt attempt);
  void give_back(const Block& block) noexcept;
  void drop_idle_blocks() noexcept;
  template <typename Test>
  void release_idle_if(const Test& test) noexcept;
  void make_room(int64_t bytes);
  void evict_down_to(int64_t held) noexcept;
  void count_use(Handle memory, int64_t change) noexcept;
  bool is_inherited() const;
  bool books_balance() const;

  MemorySource& source_;
  const char* space_;
  bool is_on_device_;
  int64_t limit_;
  int64_t unpooled_bytes_;
  EventLog& events_;
  BlockPool* other_ = nullptr;
  Spill* spill_ = nullptr;
  bool counts_unpooled_;  // only when someone asks, as it makes every thread share a counter

  std::mutex mutex_;
  std::vector<Block> idle_;  // oldest first
  std::unordered_map<Handle, Block> live_;
  std::unordered_map<Handle, Block>::node_type spare_node_;  // which saves a loop a malloc at each step
  int64_t held_ = 0;  // live and idle; under a limit, unpooled blocks too
  int64_t live_bytes_ = 0;
  int64_t peak_live_bytes_ = 0;
  std::atomic<int64_t> requested_ = 0;
  std::atomic<int64_t> peak_requested_ = 0;
  std::atomic<int64_t> hits_ = 0;
  std::atomic<int64_t> misses_ = 0;
};

}  // namespace futhark_rt::core
