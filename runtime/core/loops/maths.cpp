#include "core/loops/maths.hpp"

#include <cmath>
#include <cstring>
#include <string_view>

#include "lmad/host/host_copy.hpp"

#ifdef __GLIBC__
#include <gnu/libc-version.h>
#endif

namespace futhark_rt::core::maths {

namespace isa {
extern const Kernels avx2, avx512, neon;
}

namespace {

// Its algorithms for these functions date from release 2.28.
bool has_known_library() {
#ifdef __GLIBC__
  return strverscmp(gnu_get_libc_version(), "2.28") >= 0;
#else
  return false;
#endif
}

template <Function kFunction>
void by_library(float* values, int count) {
  for (int i = 0; i < count; ++i) scalar(kFunction, values + i, count);
}

// A library with other errors rounds some of these differently.
bool agree(Kernel kernel, Kernel library) {
  constexpr int kCount = 2048;
  std::array<float, size_t{2} * kCount> values{};
  for (size_t i = 0; i < values.size(); ++i) values[i] = 0.7F + static_cast<float>(i % 2039) / 1531;
  auto expected = values;
  kernel(values.data(), kCount);
  library(expected.data(), kCount);
  return values == expected;
}

// Code that was built for vectors of 16 bytes has counts that AVX2 cannot take.
template <Function kFunction>
void by_narrowest(float* values, int count) {
  static const Kernels& kernels = *supported_kernels()[0];
  ((count & (kernels.lanes - 1)) == 0 ? kernels.of[kFunction] : by_library<kFunction>)(values, count);
}

template <Function kFunction>
void choose(float* values, int count) {
  const std::span<const Kernels* const> sets = supported_kernels();
  const bool is_trusted =
      !sets.empty() && has_known_library() && agree(sets[0]->of[kFunction], by_library<kFunction>);
  chosen_kernels[kFunction][0] = is_trusted ? by_narrowest<kFunction> : by_library<kFunction>;
  chosen_kernels[kFunction][1] = is_trusted ? sets.back()->of[kFunction] : by_library<kFunction>;
  apply(kFunction, values, count);
}

}  // namespace

constinit std::array<std::array<std::atomic<Kernel>, 2>, kFunctions> chosen_kernels{
    {{choose<kExp>, choose<kExp>},
     {choose<kLog>, choose<kLog>},
     {choose<kSin>, choose<kSin>},
     {choose<kCos>, choose<kCos>},
     {choose<kSinCos>, choose<kSinCos>},
     {choose<kPow>, choose<kPow>}}};

void scalar(Function function, float* at, int count) {
  const float x = *at;
  if (function == kSinCos) at[count] = std::cos(x);
  *at = function == kExp   ? std::exp(x)
        : function == kLog ? std::log(x)
        : function == kCos ? std::cos(x)
        : function == kPow ? std::pow(x, at[count])
                           : std::sin(x);
}

std::span<const Kernels* const> supported_kernels() {
#if defined(__x86_64__)
  static constexpr std::array kAll{&isa::avx2, &isa::avx512};
  const std::string_view best = lmad::supported_host_kernels().back()->name;
  return std::span(kAll).first(best == "avx512vbmi" ? 2 : best.starts_with("avx") ? 1 : 0);
#elif defined(__aarch64__)
  static constexpr std::array kAll{&isa::neon};
  return kAll;
#else
  return {};
#endif
}

}  // namespace futhark_rt::core::maths
