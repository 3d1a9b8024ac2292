// The C library's float functions on several values at once, with its bits.
//
// glibc computes these in double precision and rounds once. So do the kernels, in vectors. A lane is accepted
// if it lies further from a rounding boundary than the two errors together; the library does the others.
#pragma once

#include <array>
#include <span>

namespace futhark_rt::core::maths {

enum Function { kExp, kLog, kSin, kCos, kPow, kFunctions };

// As futhark_rt_exp_lanes() and its relatives.
using Kernel = void (*)(float* values, int count);

struct Kernels {
  int lanes;  // what a count must be a multiple of
  std::array<Kernel, kFunctions> of;
};

// The library's own answer.
float scalar(Function function, float x, float y);

// The sets that this CPU can run, narrowest first, whatever the library.
std::span<const Kernels* const> supported_kernels();

// Uses a kernel only with a C library whose errors it was made for.
void apply(Function function, float* values, int count) noexcept;

}  // namespace futhark_rt::core::maths
