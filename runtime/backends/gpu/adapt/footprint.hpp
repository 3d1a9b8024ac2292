// The blocks of memory that some work reads and writes. Two blocks may be taken for one, which only keeps an
// order that was not needed.
#pragma once

#include <bitset>

#include "core/memory/block_pool.hpp"

namespace futhark_rt::core::adapt {

class Footprint {
 public:
  // All of the caller's own memory is the block 0.
  void add(Handle block, bool is_written) {
    constexpr uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;
    const size_t bit = block * kGoldenRatio >> 56;
    touched_[bit] = true;
    if (is_written) written_[bit] = true;
  }

  void add(const Footprint& other) {
    touched_ |= other.touched_;
    written_ |= other.written_;
  }

  // Whether the order of the two matters.
  bool meets(const Footprint& other) const {
    return ((written_ & other.touched_) | (touched_ & other.written_)).any();
  }

 private:
  std::bitset<256> touched_;
  std::bitset<256> written_;
};

}  // namespace futhark_rt::core::adapt
