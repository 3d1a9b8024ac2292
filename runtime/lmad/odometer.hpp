#pragma once

#include "lmad/layout.hpp"

namespace futhark_rt::lmad {

// Walks the offsets of a set of dimensions, innermost fastest, and wraps round after the last.
class Odometer {
 public:
  explicit Odometer(const Dims& dims, int64_t position = 0) : dims_(dims) {
    for (int i = 0; i < dims.size(); ++i) {
      index_[i] = position == 0 ? 0 : position % dims[i].extent;
      position = position == 0 ? 0 : position / dims[i].extent;
      dst += index_[i] * dims[i].dst;
      src += index_[i] * dims[i].src;
    }
  }

  void advance() {
    for (int i = 0; i < dims_.size(); ++i) {
      const Dim& dim = dims_[i];
      if (++index_[i] < dim.extent) {
        dst += dim.dst;
        src += dim.src;
        return;
      }
      index_[i] = 0;
      dst -= (dim.extent - 1) * dim.dst;
      src -= (dim.extent - 1) * dim.src;
    }
  }

  // Stores one side's next `count` offsets, and moves past them.
  template <int64_t Dim::*Side>
  void take(int64_t* offsets, int64_t count) {
    if (dims_.empty()) {
      std::fill_n(offsets, count, 0);
      return;
    }
    const Dim inner = dims_[0];
    while (count > 0) {
      const int64_t run = std::min(count, inner.extent - index_[0]);
      const int64_t first = Side == &Dim::dst ? dst : src;
      for (int64_t i = 0; i < run; ++i) offsets[i] = first + i * inner.*Side;
      offsets += run;
      count -= run;
      index_[0] += run - 1;
      dst += (run - 1) * inner.dst;
      src += (run - 1) * inner.src;
      advance();
    }
  }

  int64_t dst = 0;
  int64_t src = 0;

 private:
  const Dims& dims_;
  std::array<int64_t, kMaxRank + 1> index_;
};

}  // namespace futhark_rt::lmad
