// A plan is a normalised layout and the name of its kind. Host and device kernels start from it.
#pragma once

#include <string>
#include <string_view>

#include "lmad/layout.hpp"

namespace futhark_rt::lmad {

enum class Kind {
  empty,
  flat,        // one run of bytes
  fill,        // each source element is repeated along a long destination run
  rows,        // long runs that are contiguous on both sides
  transpose,   // the two sides run along different dimensions
  interleave,  // a transposition with a very short side, or a short stride along the run
  strided,     // nothing to exploit
};

std::string_view name_of(Kind kind);

// A transposition as a batch of matrices. `rows` are contiguous in the destination when flattened, and
// `columns` evenly spaced in the source.
struct Matrices {
  Dims rows;
  Dims columns;
  Dims batch;
};

// The dimension along which the source moves least, not counting those where it stands still.
int src_innermost(const Dims& dims);

// Needs a normalised layout whose two sides run along different dimensions.
Matrices as_matrices(const Layout& layout);

Kind classify(const Layout& normalised);

class Plan {
 public:
  explicit Plan(const Layout& layout) : layout_(layout), kind_(settle()) {}
  Plan(int64_t element_bytes, Extents shape, Lmad dst, Lmad src)
      : layout_(make_layout(element_bytes, shape, dst, src)), kind_(settle()) {}

  const Layout& layout() const { return layout_; }
  Kind kind() const { return kind_; }

  // For example "transpose 4B [200,300] dst[1200,4] src[4,800]": outermost first, strides in bytes.
  std::string describe() const;

 private:
  Kind settle() {
    normalise(layout_);
    return classify(layout_);
  }

  Layout layout_;
  Kind kind_;
};

// Cuts a normalised layout along its outermost dimensions into consecutive pieces of bounded size.
class Pieces {
 public:
  Pieces(const Layout& layout, int64_t max_bytes);
  int64_t size() const { return cuts_ * outer_.count(); }
  Layout operator[](int64_t index) const;

 private:
  Layout inner_;  // the dimensions that stay whole
  Dim cut_;
  int64_t step_;  // of cut_, per piece
  int64_t cuts_;
  Dims outer_;
};

}  // namespace futhark_rt::lmad
