// What the kernels share. Each instruction set has them in a namespace of its own.
#pragma once

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace futhark_rt::core::maths::FUTHARK_RT_ISA {

namespace hn = hwy::HWY_NAMESPACE;
constexpr hn::ScalableTag<float> kFloats;
constexpr hn::ScalableTag<int32_t> kInts;
constexpr hn::ScalableTag<double> kDoubles;
constexpr hn::ScalableTag<int64_t> kLongs;

template <typename T>
using Vector = hn::Vec<hn::ScalableTag<T>>;
using Floats = Vector<float>;
using Ints = Vector<int32_t>;
using Doubles = Vector<double>;
using Longs = Vector<int64_t>;

HWY_INLINE Floats floats(float x) { return hn::Set(kFloats, x); }
HWY_INLINE Ints ints(int32_t x) { return hn::Set(kInts, x); }
HWY_INLINE Doubles doubles(double x) { return hn::Set(kDoubles, x); }
HWY_INLINE Longs longs(int64_t x) { return hn::Set(kLongs, x); }

constexpr double kLn2 = 0x1.62e42fefa39efp-1;
constexpr double kLn2Rest = 0x1.abc9e3b39803fp-56;
constexpr double kQuarter = 0x1.921fb54442d18p0;  // of a turn
constexpr double kQuarterRest = 0x1.1a62633145c07p-54;
// Adding it rounds to a whole number, which is then in the low bits.
constexpr double kRounder = 0x1.8p52;

template <typename T>
struct Estimate {
  Vector<T> value;
  hn::Mask<hn::ScalableTag<T>> is_sure;  // to have the library's bits
  Vector<T> second = value;              // the cosine, with a sine
};

// The constant term comes first.
template <typename V, typename... Rest>
HWY_INLINE V fused_polynomial(V x, double first, Rest... rest) {
  const V constant = hn::Set(hn::DFromV<V>(), first);
  if constexpr (sizeof...(rest) == 0) {
    return constant;
  } else {
    return hn::MulAdd(fused_polynomial(x, rest...), x, constant);
  }
}

}  // namespace futhark_rt::core::maths::FUTHARK_RT_ISA
HWY_AFTER_NAMESPACE();
