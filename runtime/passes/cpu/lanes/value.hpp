// A scalar of the plain loop, in all the lanes of a block.
#pragma once

#include "ir/tree.hpp"

namespace futhark_rt::passes::cpu {

struct Value {
  enum class Shape {
    uniform,  // the same in all lanes
    linear,   // `first + lane * stride`, wrapping round in its type
    varying,
  };

  Shape shape = Shape::uniform;
  ir::Scalar type = ir::Scalar::none;
  ir::Expr first{};   // unless it varies
  ir::Expr stride{};  // an int64_t, if it is linear

  // If it follows from the counter and the loop's inputs alone: `first` in the first block, worked out ahead.
  std::optional<ir::Expr> start{};

  // The registers, if it varies. An integer of 1 or 2 bytes has lanes of 4, extended as its type says. A bool
  // is a mask, with lanes of 4 or 8 bytes.
  std::vector<ir::Expr> parts{};
  int lane_bytes = 0;
  std::vector<ir::Expr> narrow{};  // of a 64-bit integer: the same in 32 bits, if it is known to fit

  bool is_computed = false;   // a real that, if it is a NaN, has the bits that the compiler's choices give it
  bool is_bounded = false;    // far from the ends of the signed type, as a counter plus a small number is
  bool moves_inside = false;  // with the counter of a long inner loop
  bool may_be_dense = false;  // its stride is not known, but likely to be 1
  bool is_reassigned = false;  // its expressions name storage that a later statement may change

  bool is_uniform() const { return shape == Shape::uniform; }
  bool is_linear() const { return shape == Shape::linear; }
  bool varies() const { return shape == Shape::varying; }
};

}  // namespace futhark_rt::passes::cpu
