// The blocks that a CUDA device works on: the card's own, managed ones, or the host's once the card is full.
#pragma once

#include <map>
#include <mutex>
#include <set>

#include "backends/cuda/api.hpp"

namespace futhark_rt::core::cuda {

// Every call needs the device's context to be current.
class CardMemory {
 public:
  explicit CardMemory(const Settings& settings)
      : is_managed_(settings.unified_memory), may_spill_(settings.spill_percent > 0) {}

  // Throws an Error with FUTHARK_RT_OUT_OF_MEMORY if the card is full.
  Handle allocate(int64_t bytes);
  Handle allocate_mapped(int64_t bytes);
  void release(Handle memory) noexcept;

 private:
  bool has_room_for(int64_t bytes);

  bool is_managed_;
  bool may_spill_;
  std::mutex mutex_;
  int64_t ample_bytes_ = 0;          // that can be taken without asking the driver what is free
  int64_t free_before_managed_ = 0;  // a managed block takes its room only when it is first used
  int64_t managed_bytes_ = 0;
  std::map<Handle, int64_t> managed_;
  std::set<Handle> mapped_;
};

}  // namespace futhark_rt::core::cuda
