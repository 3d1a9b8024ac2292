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

// A library with other errors rounds some of these differently.
bool agrees_with_library(Function function, Kernel kernel) {
  constexpr int kCount = 2048;
  std::array<float, size_t{2} * kCount> values{};
  for (size_t i = 0; i < values.size(); ++i) values[i] = 0.7F + static_cast<float>(i % 2039) / 1531;
  const auto given = values;
  kernel(values.data(), kCount);
  for (size_t i = 0; i < kCount; ++i)
    if (values[i] != scalar(function, given[i], given[kCount + i])) return false;
  return true;
}

template <Function kFunction>
std::span<const Kernels* const> trusted_kernels() {
  static const std::span<const Kernels* const> kTrusted = [] {
    const auto all = supported_kernels();
    return !all.empty() && has_known_library() && agrees_with_library(kFunction, all[0]->of[kFunction])
               ? all
               : all.first(0);
  }();
  return kTrusted;
}

}  // namespace

float scalar(Function function, float x, float y) {
  switch (function) {
    case kExp: return std::exp(x);
    case kLog: return std::log(x);
    case kSin: return std::sin(x);
    case kCos: return std::cos(x);
    default: return std::pow(x, y);
  }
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

void apply(Function function, float* values, int count) noexcept {
  constexpr std::array kTrusted{trusted_kernels<kExp>, trusted_kernels<kLog>, trusted_kernels<kSin>,
                                trusted_kernels<kCos>, trusted_kernels<kPow>};
  const std::span<const Kernels* const> sets = kTrusted[function]();
  for (auto set = sets.rbegin(); set != sets.rend(); ++set)
    if ((count & ((*set)->lanes - 1)) == 0) return (*set)->of[function](values, count);
  for (int i = 0; i < count; ++i)
    values[i] = scalar(function, values[i], function == kPow ? values[count + i] : 0);
}

}  // namespace futhark_rt::core::maths
