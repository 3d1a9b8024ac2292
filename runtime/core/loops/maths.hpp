// The C library's float functions on several values at once, with its bits.
//
// glibc computes these in double precision and rounds once. So do the kernels, in vectors. A lane is accepted
// if it lies further from a rounding boundary than the two errors together; the library does the others.
#pragma once

#include <array>
#include <atomic>
#include <span>

namespace futhark_rt::core::maths {

enum Function { kExp, kLog, kSin, kCos, kSinCos, kPow, kFunctions };

// As futhark_rt_exp_lanes() and its relatives.
using Kernel = void (*)(float* values, int count);

struct Kernels {
  int lanes;  // what a count must be a multiple of
  std::array<Kernel, kFunctions> of;
};

// The library's own answer, for the value at `at` of `count`.
void scalar(Function function, float* at, int count);

// The sets that this CPU can run, narrowest first, whatever the library.
std::span<const Kernels* const> supported_kernels();

// For any count, and for multiples of 16. Each starts as a function that checks the C library and replaces
// itself: a kernel is used only with a library whose errors it was made for.
extern std::array<std::array<std::atomic<Kernel>, 2>, kFunctions> chosen_kernels;

inline void apply(Function function, float* values, int count) {
  chosen_kernels[function][count % 16 == 0 ? 1 : 0].load(std::memory_order_relaxed)(values, count);
}

}  // namespace futhark_rt::core::maths
