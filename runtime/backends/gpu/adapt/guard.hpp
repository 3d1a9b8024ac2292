// The launches that a variant of a kernel is right for.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "passes/gpu/passes.hpp"

namespace futhark_rt::core::adapt {

using passes::gpu::Parameter;
using passes::gpu::Recipe;
using passes::gpu::Traits;

// One launch is described by a guard that leaves nothing open.
struct Guard {
  // Places in `values`. The scalar arguments follow, in their order.
  static constexpr size_t kBlocks = 0;
  static constexpr size_t kThreads = 1;
  static constexpr size_t kFirstScalar = 2;

  // Bits of `facts`. Bit i below these says that nothing is written to the memory of the i-th pointer
  // argument, except through that pointer itself, and that what it writes is reached through no other.
  static constexpr int kMaxPointers = 63;
  static constexpr uint64_t kNoFailureYet = uint64_t{1} << kMaxPointers;

  uint64_t facts = 0;
  std::vector<std::optional<uint64_t>> values;  // empty where any value will do

  bool operator==(const Guard&) const = default;
  // Whether every launch that `other` admits is admitted by this one too.
  bool covers(const Guard& other) const;
  // Leaves open whatever the two disagree on.
  void widen_to(const Guard& other);
  int strictness() const;

  std::string text() const;
  static std::optional<Guard> parse(std::string_view text);
};

// What the passes may assume of a kernel with these traits.
passes::gpu::Known known_by(const Guard& guard, const Traits& traits);

}  // namespace futhark_rt::core::adapt
