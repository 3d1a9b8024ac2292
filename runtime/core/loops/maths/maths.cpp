#include "core/loops/maths/maths.hpp"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstring>
#include <string_view>

#include "lmad/host/host_copy.hpp"

#ifdef __GLIBC__
#include <gnu/libc-version.h>
#endif

namespace futhark_rt::core::maths {

namespace avx2 {
extern const KernelSet kernels;
}
namespace avx512 {
extern const KernelSet kernels;
}
namespace neon {
extern const KernelSet kernels;
}

namespace {

// If a library's compiler has fused its products, only 1 result in 2,000 shows it. These do, in tanhf or
// atanf.
constexpr std::array kTellsFusing{0x1.2858p-3F, 0x1.b0c8p-3F, 0x1.d9a4p-2F, 0x1.3998p-1F, 0x1.a6e8p-1F,
                                  0x1.2fbp0F,   0x1.8fd7p0F,  0x1.20ac8p1F, 0x1.8fb8p-3F, 0x1.4b6cp-2F,
                                  0x1.afbcp-2F, 0x1.45dep-1F, 0x1.de7p0F,   0x1.383a8p1F};

bool has_glibc([[maybe_unused]] const char* least) {
#ifdef __GLIBC__
  return strverscmp(gnu_get_libc_version(), least) >= 0;
#else
  return false;
#endif
}

bool has_known_library(Function function) {
  const bool is_retraced = function >= FUTHARK_RT_MATHS_TANH && function <= FUTHARK_RT_MATHS_ATAN2;
  return has_glibc("2.28") && !(is_retraced && has_glibc("2.41"));
}

template <typename T>
void call_library(Function function, T* at, int count) {
  const T x = *at;
  switch (function) {
    case FUTHARK_RT_MATHS_EXP: *at = std::exp(x); break;
    case FUTHARK_RT_MATHS_LOG: *at = std::log(x); break;
    case FUTHARK_RT_MATHS_SIN: *at = std::sin(x); break;
    case FUTHARK_RT_MATHS_COS: *at = std::cos(x); break;
    case FUTHARK_RT_MATHS_SINCOS: std::tie(at[0], at[count]) = std::pair(std::sin(x), std::cos(x)); break;
    case FUTHARK_RT_MATHS_POW: *at = std::pow(x, at[count]); break;
    case FUTHARK_RT_MATHS_TANH: *at = std::tanh(x); break;
    case FUTHARK_RT_MATHS_ATAN: *at = std::atan(x); break;
    case FUTHARK_RT_MATHS_ATAN2: *at = std::atan2(x, at[count]); break;
    default: *at = std::hypot(x, at[count]);
  }
}

// For any count, and for multiples of 16. Null until the function's first use.
template <typename T>
constinit std::array<std::array<std::atomic<const Kernels<T>*>, 2>, FUTHARK_RT_MATHS_FUNCTIONS> chosen{};

template <typename T>
[[gnu::noinline]] void apply_slowly(Function function, T* values, int count) {
  static constexpr Kernels<T> kNone{1, {}};
  if (chosen<T>[function][0].load(std::memory_order_relaxed) == nullptr) {
    const bool has_kernels = is_trusted<T>(function);
    chosen<T>[function][1] = has_kernels ? &std::get<Kernels<T>>(*supported_kernels().back()) : &kNone;
    chosen<T>[function][0] = has_kernels ? &std::get<Kernels<T>>(*supported_kernels().front()) : &kNone;
  }
  for (int i = 0; i < count; ++i) call_library(function, values + i, count);
}

}  // namespace

void scalar(Function function, float* at, int count) { call_library(function, at, count); }
void scalar(Function function, double* at, int count) { call_library(function, at, count); }

std::span<const KernelSet* const> supported_kernels() {
#if defined(__x86_64__)
  static constexpr std::array kAll{&avx2::kernels, &avx512::kernels};
  const std::string_view best = lmad::supported_host_kernels().back()->name;
  return std::span(kAll).first(best == "avx512vbmi" ? 2 : best.starts_with("avx") ? 1 : 0);
#elif defined(__aarch64__)
  static constexpr std::array kAll{&neon::kernels};
  return kAll;
#else
  return {};
#endif
}

// A library with other errors rounds some of these differently.
template <typename T>
bool is_trusted(Function function) {
  constexpr int kCount = 2048;
  if (supported_kernels().empty() || !has_known_library(function)) return false;
  const Kernel<T> kernel = std::get<Kernels<T>>(*supported_kernels().front()).of[function];
  if (kernel == nullptr) return false;
  std::array<T, size_t{2} * kCount> values{};
  for (size_t i = 0; i < values.size(); ++i) values[i] = static_cast<T>(i % 2039 + 1) / 1021;
  std::copy(kTellsFusing.begin(), kTellsFusing.end(), values.begin());
  std::fill_n(values.begin() + kCount, kTellsFusing.size(), 1);
  auto expected = values;
  kernel(values.data(), kCount);
  for (size_t i = 0; i < kCount; ++i) scalar(function, &expected[i], kCount);
  return values == expected;
}

template <typename T>
void apply(Function function, T* values, int count) {
  const Kernels<T>* kernels = chosen<T>[function][count % 16 == 0 ? 1 : 0].load(std::memory_order_relaxed);
  // Code that was built for vectors of 16 bytes has counts that AVX2 cannot take.
  if (kernels == nullptr || kernels->of[function] == nullptr || (count & (kernels->lanes - 1)) != 0)
    return apply_slowly(function, values, count);
  kernels->of[function](values, count);
}

template bool is_trusted<float>(Function);
template bool is_trusted<double>(Function);
template void apply(Function, float*, int);
template void apply(Function, double*, int);

bool has_one_sine() {
  static const bool kHasOne = has_glibc("2.36") || !has_glibc("2");
  return kHasOne;
}

}  // namespace futhark_rt::core::maths
