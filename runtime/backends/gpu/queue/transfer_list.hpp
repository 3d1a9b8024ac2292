// Small transfers that one launch can do side by side, as the argument of the kernel in small_transfers.cl.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

namespace futhark_rt::core {

struct Transfer {
  enum class Kind : uint8_t {
    copy,   // of `units` times `width` bytes
    write,  // of the low `units` bytes of `src` itself
    read    // of `width` bytes, to two marked words of the host's
  };

  uint64_t dst = 0;
  uint64_t src = 0;
  uint32_t units = 0;
  uint16_t first_block = UINT16_MAX;
  uint8_t width = 1;
  Kind kind = Kind::copy;

  uint64_t bytes_read() const {
    return kind == Kind::write ? 0 : (kind == Kind::read ? width : bytes_written());
  }
  uint64_t bytes_written() const { return kind == Kind::read ? 0 : uint64_t{units} * width; }
};

class TransferList {
 public:
  static constexpr uint32_t kThreads = 256;
  // A longer copy hides the cost of ending a batch, and the driver's is the faster one.
  static constexpr int64_t kMaxUnits = 1 << 21;
  using All = std::array<Transfer, 8>;

  // False if the list is full, or if the order of this transfer and one in the list matters.
  bool add(Transfer next) {
    const auto conflicts = [&](const Transfer& earlier) {
      // The arrival of a read tells the host that all before it is done.
      return (next.kind == Transfer::Kind::read && earlier.kind != Transfer::Kind::read) ||
             overlap(earlier.dst, earlier.bytes_written(), next.dst, next.bytes_written()) ||
             overlap(earlier.dst, earlier.bytes_written(), next.src, next.bytes_read()) ||
             overlap(earlier.src, earlier.bytes_read(), next.dst, next.bytes_written());
    };
    if (count_ == all_.size() || blocks_ >= UINT16_MAX / 2 ||
        std::any_of(all_.begin(), all_.begin() + count_, conflicts))
      return false;
    next.first_block = static_cast<uint16_t>(blocks_);
    blocks_ += (next.units + kThreads - 1) / kThreads;
    all_.at(count_++) = next;
    return true;
  }

  const All& all() const { return all_; }
  int64_t blocks() const { return blocks_; }

 private:
  static bool overlap(uint64_t a, uint64_t a_bytes, uint64_t b, uint64_t b_bytes) {
    return a_bytes != 0 && b_bytes != 0 && a < b + b_bytes && b < a + a_bytes;
  }

  All all_{};
  size_t count_ = 0;
  uint32_t blocks_ = 0;
};

}  // namespace futhark_rt::core
