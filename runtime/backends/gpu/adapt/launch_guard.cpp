#include "backends/gpu/adapt/launch_guard.hpp"

#include <cstring>

namespace futhark_rt::core::adapt {

const Guard* LaunchDescriber::describe(const Traits& traits, const futhark_rt_launch_desc& launch,
                                       bool may_have_failed) {
  const bool is_linear =
      launch.grid[1] == 1 && launch.grid[2] == 1 && launch.block[1] == 1 && launch.block[2] == 1;
  if (!is_linear || launch.block[0] == 0 || launch.arg_count != traits.parameters.size()) return nullptr;
  guard_.values.assign({launch.grid[0], launch.block[0]});
  pointers_.clear();
  for (size_t i = 0; i < launch.arg_count; ++i) {
    const Parameter& parameter = traits.parameters[i];
    if (launch.arg_sizes[i] != parameter.bytes || launch.args[i] == nullptr) return nullptr;
    uint64_t bits = 0;
    // A size that the compiler knows spares a call.
    parameter.bytes == sizeof bits ? std::memcpy(&bits, launch.args[i], sizeof bits)
                                   : std::memcpy(&bits, launch.args[i], parameter.bytes);
    if (parameter.kind == Parameter::Kind::pointer) {
      pointers_.push_back({block_of(bits), parameter.is_written});
    } else {
      guard_.values.emplace_back(bits);
    }
  }
  guard_.facts = distinct_pointers() | (may_have_failed ? 0 : Guard::kNoFailureYet);
  return &guard_;
}

Handle LaunchDescriber::block_of(Handle pointer) {
  constexpr uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;
  Traced& traced = traced_.at(pointer * kGoldenRatio >> 56);
  const uint64_t changes = allocations_.changes();
  if (traced.pointer != pointer || traced.changes != changes)
    traced = {pointer, allocations_.start_of(pointer), changes};
  return traced.block;
}

uint64_t LaunchDescriber::distinct_pointers() const {
  const auto bit = [](size_t index) { return index < Guard::kMaxPointers ? uint64_t{1} << index : 0; };
  const bool foreign_is_apart = allocations_.can_tell_foreign_memory_apart();
  uint64_t distinct = 0;
  for (size_t i = 0; i < pointers_.size(); ++i) distinct |= bit(i);
  for (size_t written = 0; written < pointers_.size(); ++written) {
    if (!pointers_[written].is_written) continue;
    const Handle a = pointers_[written].block;
    for (size_t other = 0; other < pointers_.size(); ++other) {
      const Handle b = pointers_[other].block;
      if (other != written && (a == b || (!foreign_is_apart && (a == 0 || b == 0))))
        distinct &= ~(bit(written) | bit(other));
    }
  }
  return distinct;
}

}  // namespace futhark_rt::core::adapt
