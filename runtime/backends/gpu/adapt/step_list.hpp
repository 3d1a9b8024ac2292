// Small launches and copies that one block takes in turn, as the argument of the kernel in shared.cl.
#pragma once

#include <algorithm>
#include <bit>
#include <cstring>

#include "backends/gpu/adapt/footprint.hpp"
#include "backends/gpu/queue/queue.hpp"
#include "passes/gpu/shared_step.hpp"

namespace futhark_rt::core::adapt {

// A kernel of the program whose code the kernel of shared launches has too.
struct Member {
  Kernel* kernel;
  uint16_t number;
};

inline bool can_be_member(const passes::gpu::Traits& traits) {
  constexpr size_t kMaxArguments = 64;
  return passes::gpu::can_be_step(traits) && traits.parameters.size() <= kMaxArguments;
}

class StepList {
 public:
  static constexpr int64_t kThreads = 512;
  static constexpr int64_t kMaxStepThreads = 4 * kThreads;

  static bool is_small(int64_t blocks, int64_t threads) {
    return blocks > 0 && threads > 0 && blocks <= kMaxStepThreads / threads;
  }
  // Of the units that a copy moves.
  static int64_t width_of(Handle dst, Handle src, int64_t bytes) {
    const Handle bits = dst | src | static_cast<Handle>(bytes);
    return bits % 16 == 0 ? 16 : (bits % 4 == 0 ? 4 : 1);
  }

  // These return false if there is no room. The steps must be small.
  bool add_launch(uint16_t member, const futhark_rt_launch_desc& launch, const Footprint& footprint) {
    uint64_t* words = add(member, launch.grid[0], launch.block[0], launch.arg_count, footprint);
    for (size_t i = 0; words != nullptr && i < launch.arg_count; ++i)
      std::memcpy(&words[i], launch.args[i], launch.arg_sizes[i]);
    return words != nullptr;
  }
  bool add_copy(Handle dst, Handle src, int64_t bytes, const Footprint& footprint) {
    const int64_t width = width_of(dst, src, bytes);
    return add_move(kCopy, bytes / width, {dst, src, static_cast<uint64_t>(width)}, footprint);
  }
  // Of the low bytes of `value`.
  bool add_write(Handle dst, uint64_t value, int64_t bytes, const Footprint& footprint) {
    return add_move(kWrite, bytes, {dst, value, 0}, footprint);
  }

  size_t size() const { return steps_; }
  uint64_t* first_arguments() { return &words_[kFirstStep + 1]; }

  // Valid while this is. Unless `stamps` is 0, the steps note their times in the columns from that address.
  futhark_rt_launch_desc launch(uint64_t stamps) {
    words_[0] = used_;
    words_[1] = stamps;
    argument_ = words_.data();
    static constexpr size_t kBytes = sizeof words_;
    return {sizeof(futhark_rt_launch_desc),
            {1, 1, 1},
            {kThreads, 1, 1},
            0,
            1,
            &argument_,
            &kBytes,
            "shared",
            nullptr};
  }

 private:
  static constexpr uint16_t kCopy = UINT16_MAX;
  static constexpr uint16_t kWrite = kCopy - 1;
  static constexpr size_t kFirstStep = 2;

  struct Head {
    uint16_t member;
    uint16_t blocks;
    uint16_t threads;
    uint8_t arguments;
    uint8_t waits;  // for the steps before it
  };

  uint64_t* add(uint16_t member, int64_t blocks, int64_t threads, size_t arguments,
                const Footprint& footprint) {
    if (used_ + 1 + arguments > words_.size()) return nullptr;
    const bool waits = footprint.meets(since_wait_);
    if (waits) since_wait_ = {};
    since_wait_.add(footprint);
    words_[used_] =
        std::bit_cast<uint64_t>(Head{member, static_cast<uint16_t>(blocks), static_cast<uint16_t>(threads),
                                     static_cast<uint8_t>(arguments), waits});
    ++steps_;
    used_ += 1 + arguments;
    return words_.data() + used_ - arguments;
  }

  bool add_move(uint16_t kind, int64_t units, std::array<uint64_t, 3> arguments, const Footprint& footprint) {
    uint64_t* words = add(kind, 1, units, arguments.size(), footprint);
    if (words != nullptr) std::copy(arguments.begin(), arguments.end(), words);
    return words != nullptr;
  }

  std::array<uint64_t, 256> words_{};
  size_t used_ = kFirstStep;
  size_t steps_ = 0;
  Footprint since_wait_;
  void* argument_ = nullptr;
};

}  // namespace futhark_rt::core::adapt
