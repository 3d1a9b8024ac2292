// Compiled once for each instruction set that has fused multiply-adds, and with no contraction.
#include <algorithm>
#include <bit>

#include "core/loops/maths/doubles.hpp"
#include "core/loops/maths/floats.hpp"
#include "core/loops/maths/maths.hpp"
#include "core/loops/maths/retraced.hpp"

HWY_BEFORE_NAMESPACE();
namespace futhark_rt::core::maths::FUTHARK_RT_ISA {
namespace {

// The lanes that are not sure keep their arguments, for the library. Doing them last costs one wrong branch
// for many vectors.
template <typename T, Function kFunction, Estimate<T> (*kEstimate)(Vector<T>, Vector<T>)>
void kernel(T* values, int count) {
  constexpr hn::ScalableTag<T> kTag;
  constexpr int kStep = static_cast<int>(hn::MaxLanes(kTag));
  for (int first = 0; first < count; first += 64) {
    uint64_t unsure = 0;
    for (int lane = 0; lane < std::min(count - first, 64); lane += kStep) {
      T* at = values + first + lane;
      const Vector<T> x = hn::LoadU(kTag, at);
      const Estimate<T> estimate = kEstimate(x, takes_two(kFunction) ? hn::LoadU(kTag, at + count) : x);
      hn::StoreU(hn::IfThenElse(estimate.is_sure, estimate.value, x), kTag, at);
      if (kFunction == FUTHARK_RT_MATHS_SINCOS) hn::StoreU(estimate.second, kTag, at + count);
      std::array<uint8_t, 8> bits{};
      hn::StoreMaskBits(kTag, hn::Not(estimate.is_sure), bits.data());
      // A load of more bytes than were just stored would wait for them to reach the cache.
      static_assert(kStep <= 16);
      unsure |= (bits[0] | (kStep > 8 ? uint64_t{bits[1]} << 8 : 0)) << lane;
    }
    for (; unsure != 0; unsure &= unsure - 1)
      scalar(kFunction, values + first + std::countr_zero(unsure), count);
  }
}

template <typename T>
constexpr Kernels<T> kernels_for() {
  Kernels<T> all{static_cast<int>(hn::MaxLanes(hn::ScalableTag<T>())),
                 {kernel<T, FUTHARK_RT_MATHS_EXP, exp_of>, kernel<T, FUTHARK_RT_MATHS_LOG, log_of>,
                  kernel<T, FUTHARK_RT_MATHS_SIN, sin_of>, kernel<T, FUTHARK_RT_MATHS_COS, cos_of>,
                  kernel<T, FUTHARK_RT_MATHS_SINCOS, sincos_of>, kernel<T, FUTHARK_RT_MATHS_POW, pow_of>,
                  kernel<T, FUTHARK_RT_MATHS_TANH, tanh_of>}};
  if constexpr (std::is_same_v<T, float>) {
    all.of[FUTHARK_RT_MATHS_ATAN] = kernel<T, FUTHARK_RT_MATHS_ATAN, atan_of>;
    all.of[FUTHARK_RT_MATHS_ATAN2] = kernel<T, FUTHARK_RT_MATHS_ATAN2, atan2_of>;
    all.of[FUTHARK_RT_MATHS_HYPOT] = kernel<T, FUTHARK_RT_MATHS_HYPOT, hypot_of>;
  }
  return all;
}

}  // namespace

extern const KernelSet kernels{kernels_for<float>(), kernels_for<double>()};

}  // namespace futhark_rt::core::maths::FUTHARK_RT_ISA
HWY_AFTER_NAMESPACE();
