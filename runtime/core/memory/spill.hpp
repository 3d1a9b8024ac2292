// Where a device's pool turns when the device is full and the pools are empty: host memory that the device
// can map. The pool hands such a block back as soon as it is freed, so that it always tries the device first.
// Idle ones wait here, as pinning takes far longer than a kernel's pass over the block.
#pragma once

#include <map>
#include <string>

#include "core/log.hpp"
#include "core/memory/block_pool.hpp"

namespace futhark_rt::core {

// Its pool's lock protects it.
class Spill {
 public:
  // The system's files are read below `root`.
  Spill(MemorySource& source, int64_t percent, Log& log, std::string root = "")
      : source_(source), percent_(percent), log_(log), root_(std::move(root)) {}
  Spill(const Spill&) = delete;
  ~Spill() { release_idle(); }

  // Throws an Error with FUTHARK_RT_OUT_OF_MEMORY past its share of the host.
  Handle allocate(int64_t bytes);
  // False if the block is not one of these.
  bool take_back(Handle memory) noexcept;
  void release_idle() noexcept;
  int64_t peak_bytes() const { return peak_bytes_; }

 private:
  using Blocks = std::map<Handle, int64_t>;

  Blocks::node_type reuse(int64_t bytes);
  void make_room(int64_t bytes);

  MemorySource& source_;
  int64_t percent_;
  Log& log_;
  std::string root_;
  Blocks live_;
  Blocks idle_;
  int64_t live_bytes_ = 0;
  int64_t idle_bytes_ = 0;
  std::atomic<int64_t> peak_bytes_ = 0;
};

}  // namespace futhark_rt::core
