// Describes a launch as the guard that admits only it. Not thread-safe.
#pragma once

#include "backends/gpu/adapt/allocations.hpp"
#include "backends/gpu/adapt/footprint.hpp"
#include "backends/gpu/adapt/guard.hpp"

#include <futhark_rt/futhark_rt.h>

namespace futhark_rt::core::adapt {

class LaunchDescriber {
 public:
  explicit LaunchDescriber(const Allocations& allocations) : allocations_(allocations) {}

  // Valid until the next call. Null unless the launch has one dimension, and the arguments that the kernel's
  // text declares.
  const Guard* describe(const Traits& traits, const futhark_rt_launch_desc& launch, bool may_have_failed);

  // Of the launch that was last described.
  const Guard& last() const { return guard_; }
  Footprint footprint() const {
    Footprint all;
    for (const Pointer& pointer : pointers_) all.add(pointer.block, pointer.is_written);
    return all;
  }

 private:
  struct Pointer {
    Handle block;  // 0 for the caller's own memory
    bool is_written;
  };

  struct Traced {
    Handle pointer = 0;
    Handle block = 0;
    uint64_t changes = 0;
  };

  Handle block_of(Handle pointer);
  uint64_t distinct_pointers() const;

  const Allocations& allocations_;
  Guard guard_;
  std::vector<Pointer> pointers_;
  std::array<Traced, 256> traced_{};  // by a hash. Tracing afresh would take a third of a held launch's time
};

}  // namespace futhark_rt::core::adapt
