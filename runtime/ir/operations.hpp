// The one table of what C's operators and Futhark's scalar functions mean. Passes ask it, and know no names.
#pragma once

#include <optional>

#include "ir/types.hpp"

namespace futhark_rt::ir {

// Signedness is that of the operands' type.
// clang-format off
enum class Op : uint8_t {
  none,
  add, sub, mul,
  quot, rem,  // as C's `/` and `%`
  div, mod,   // rounding down
  div_up,
  min, max, shl, shr, bit_and, bit_or, bit_xor,
  lt, le, gt, ge, eq, ne,
  logical_and, logical_or, logical_not,
  complement, negate, abs, count_ones,
  power,     // of integers
  convert,   // as a C cast does
  truncate,  // from a real to an integer; NaN and the infinities give 0
  bits,      // the same bits as another type
  sqrt, rsqrt, floor, ceil, round, is_nan, is_inf, copysign,
  fma,        // rounds once
  mad, lerp,  // one C expression each, which the compiler may fuse
  exp, log, sin, cos, pow, tanh, atan, atan2, hypot,
  library,  // any other function of the C library whose last bit is its own
  exact,    // any other function whose result is fully defined
  address,  // unary &
  local_id, local_size, block_id, block_count, global_id, global_size,
  barrier, fence, atomic,
};
// clang-format on

// Operands for which two builds of the same C may give different bits. Besides these, all arithmetic on reals
// leaves the sign and payload of a NaN open.
enum class OpenCase : uint8_t {
  none,
  wide_shift,      // by a negative count, or by the width or more
  out_of_range,    // a real that the integer type cannot hold
  tie,             // of +0 and -0, or with a NaN
  known_argument,  // the compiler works the result out itself, and rounds it correctly where the library may
                   // not
};

struct Operation {
  Op op = Op::none;
  Scalar operands = Scalar::none;  // what the first, and all of its kind, are converted to
  Scalar result = Scalar::none;
  bool takes_zero = false;  // a division that gives 0 for a divisor of 0

  bool is_division() const { return op >= Op::quot && op <= Op::div_up; }
  bool is_comparison() const { return op >= Op::lt && op <= Op::ne; }
  bool is_library_call() const { return op >= Op::exp && op <= Op::library; }
  bool tells_thread() const { return op >= Op::local_id && op <= Op::global_size; }
  bool has_effect() const { return op >= Op::barrier; }
  bool can_trap() const { return is_division() && !is_real(operands); }
  OpenCase open_case() const;
};

// A function of Futhark's scalar.h or kernel prelude, or one of the C compiler's atomics.
std::optional<Operation> intrinsic_named(std::string_view name);
Operation unary_operator(std::string_view spelling, Scalar operand);
Operation binary_operator(std::string_view spelling, Scalar left, Scalar right);
// Higher binds tighter. 0 if this is no binary operator.
int precedence_of(std::string_view spelling);

}  // namespace futhark_rt::ir
