// The C library's functions on several values at once, with its bits.
//
// A kernel computes more places than the result has. It accepts a lane that lies further from a rounding
// boundary than its own error and the library's together, and the library does the others. Where the library
// is too far off for that, a kernel repeats its steps instead.
#pragma once

#include <futhark_rt/glue/loop_calls.h>

#include <array>
#include <span>
#include <tuple>

namespace futhark_rt::core::maths {

using Function = futhark_rt_maths;

constexpr bool takes_two(Function function) {
  return function == FUTHARK_RT_MATHS_POW || function == FUTHARK_RT_MATHS_ATAN2 ||
         function == FUTHARK_RT_MATHS_HYPOT;
}

// As futhark_rt_maths_f32(), for one function.
template <typename T>
using Kernel = void (*)(T* values, int count);

template <typename T>
struct Kernels {
  int lanes;                                             // what a count must be a multiple of
  std::array<Kernel<T>, FUTHARK_RT_MATHS_FUNCTIONS> of;  // null where there is none
};
using KernelSet = std::tuple<Kernels<float>, Kernels<double>>;

// The library's own answer, for the value at `at` of `count`.
void scalar(Function function, float* at, int count);
void scalar(Function function, double* at, int count);

// The sets that this CPU can run, narrowest first, whatever the library.
std::span<const KernelSet* const> supported_kernels();

// Whether the function has a kernel that was made for this C library, and agrees with it on a sample.
template <typename T>
bool is_trusted(Function function);

// The count is a multiple of 4.
template <typename T>
void apply(Function function, T* values, int count);

// Before glibc 2.36, sincos() could differ from sin() and cos(). The C compiler chooses between them.
bool has_one_sine();

}  // namespace futhark_rt::core::maths
