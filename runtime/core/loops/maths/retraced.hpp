// The functions that glibc, up to release 2.40, computes in their own precision, a place or two off. Only the
// same operations in the same order give those bits, so nothing here may be fused or rearranged. The methods
// and their constants are those that Sun published in fdlibm.
#pragma once

#include <array>
#include <type_traits>

#include "core/loops/maths/vectors.hpp"

HWY_BEFORE_NAMESPACE();
namespace futhark_rt::core::maths::FUTHARK_RT_ISA {

template <typename V, typename... Rest>
HWY_INLINE V unfused_polynomial(V x, double first, Rest... rest) {
  const V constant = hn::Set(hn::DFromV<V>(), static_cast<hn::TFromV<V>>(first));
  if constexpr (sizeof...(rest) == 0) {
    return constant;
  } else {
    return constant + x * unfused_polynomial(x, rest...);
  }
}

template <typename T>
HWY_INLINE Vector<T> splat(double value) {
  return hn::Set(hn::ScalableTag<T>(), static_cast<T>(value));
}

// exp(x) - 1 is 2^k * (1 + r + h - correction) - 1, where h is half the square of r.
template <typename T>
struct Expansion {
  Vector<T> k, r, h, correction;
  Vector<T> doubt;  // how far the correction may be off if the library fuses products
  hn::Mask<hn::ScalableTag<T>> has_one_remainder;  // whether or not it does
};

// For x from -2 to 0, or from 2 to 44.
template <typename T>
HWY_INLINE Expansion<T> expanded(Vector<T> x) {
  constexpr bool kIsFloat = std::is_same_v<T, float>;
  constexpr auto all = splat<T>;
  const auto doublings = all(0x1.71547652b82fep0) * x + hn::CopySign(all(0.5), x);
  // The library compares only the upper 32 bits.
  const auto k =
      hn::IfThenElse(hn::Abs(x) < all(kIsFloat ? 0x1.0a2b24p0 : 0x1.0a2b2p0),
                     hn::IfThenZeroElse(hn::Abs(x) < all(kIsFloat ? 0x1.62e432p-2 : 0x1.62e43p-2), all(-1)),
                     hn::Trunc(doublings));
  const auto high = x - k * all(kIsFloat ? 0x1.62e3p-1 : 0x1.62e42feep-1);
  const auto ln2_rest = all(kIsFloat ? 0x1.2fefa2p-17 : 0x1.a39ef35793c76p-33);
  const auto low = k * ln2_rest;
  const auto r = high - low;
  const auto lost = (high - r) - low;
  const auto half = all(0.5) * r;
  const auto h = r * half;
  constexpr std::array kQ{-0x1.11111111110f4p-5, 0x1.a01a019fe5585p-10, -0x1.4ce199eaadbb7p-14,
                          0x1.0cfca86e65239p-18, -0x1.afdb76e09c32dp-23};
  const auto ratio = kIsFloat
                         ? unfused_polynomial(h, 1, kQ[0], kQ[1], kQ[2], kQ[3], kQ[4])
                         : unfused_polynomial(h, 1, kQ[0]) + h * h * unfused_polynomial(h, kQ[1], kQ[2]) +
                               (h * h) * (h * h) * unfused_polynomial(h, kQ[3], kQ[4]);
  const auto t = all(3) - ratio * half;
  // Where k is 0, so is `lost`, and the library's shorter formula gives the same.
  const auto correction = r * (h * ((ratio - t) / (all(6) - r * t)) - lost) - lost;
  return {k,
          r,
          h,
          correction,
          hn::Abs(correction) * all(24 * 0x1p-53) + hn::Abs(low) * all(0x1p-50),
          hn::And(r == hn::NegMulAdd(k, ln2_rest, high),
                  hn::Abs(doublings - hn::Round(doublings)) > all(0x1p-40))};
}

template <typename T>
HWY_INLINE Vector<T> exp_less_one(const Expansion<T>& x, Vector<T> correction) {
  constexpr bool kIsFloat = std::is_same_v<T, float>;
  constexpr auto all = splat<T>;
  constexpr hn::ScalableTag<T> kTag;
  constexpr hn::RebindToSigned<decltype(kTag)> kBits;
  const auto one = all(1);
  const auto e = correction - x.h;
  const auto shift =
      hn::ShiftLeft < kIsFloat ? 23 : 52 > (hn::BitCast(kBits, x.k + all(kIsFloat ? 0x1.8p23 : kRounder)));
  const auto power = hn::BitCast(kTag, hn::BitCast(kBits, one) + shift);
  const auto inverse = hn::BitCast(kTag, hn::BitCast(kBits, one) - shift);
  const auto middling =
      hn::IfThenElse(x.k < all(kIsFloat ? 23 : 20), (one - inverse) - (e - x.r), (x.r - (e + inverse)) + one);
  const auto others = hn::IfThenElse(x.k == all(0), x.r - e, (one - (e - x.r)) * power - one);
  return hn::IfThenElse(hn::And(x.k > all(0), x.k < all(57)), middling * power,
                        hn::IfThenElse(x.k == all(-1), all(0.5) * (x.r - e) - all(0.5), others));
}

// For doubles, glibc has a second build that fuses products. A lane is sure if that cannot matter.
template <typename T>
HWY_INLINE Estimate<T> retraced_tanh(Vector<T> x) {
  constexpr auto all = splat<T>;
  const auto size = hn::Abs(x);
  const auto is_small = size < all(1);
  const Expansion<T> power = expanded<T>(hn::IfThenElse(is_small, all(-2), all(2)) * hn::Min(size, all(22)));
  const auto tanh_from = [&](Vector<T> t) {
    const auto quotient = hn::IfThenElse(is_small, hn::Neg(t), all(2)) / (t + all(2));
    return hn::CopySign(hn::IfThenElse(is_small, quotient, all(1) - quotient), x);
  };
  const auto is_ordinary = hn::Or(size > all(std::is_same_v<T, float> ? 0x1p-25 : 0x1p-54), size == all(0));
  if constexpr (std::is_same_v<T, float>) {
    return {tanh_from(exp_less_one(power, power.correction)), is_ordinary};
  } else {
    // Every step from the correction on is monotonic, but for the quotient of a small argument.
    const auto most = exp_less_one(power, power.correction - power.doubt);
    const auto least = exp_less_one(power, power.correction + power.doubt);
    const auto value = tanh_from(most);
    return {value, hn::And(hn::And(is_ordinary, power.has_one_remainder),
                           hn::Or(most == least, hn::AndNot(is_small, value == tanh_from(least))))};
  }
}

HWY_INLINE Estimate<float> tanh_of(Floats x, Floats /*unused*/) { return retraced_tanh<float>(x); }
HWY_INLINE Estimate<double> tanh_of(Doubles x, Doubles /*unused*/) { return retraced_tanh<double>(x); }

// From the angle whose tangent is the nearest of 0, 1/2, 1, 3/2 and infinity.
HWY_INLINE Estimate<float> atan_of(Floats x, Floats /*unused*/) {
  const Floats size = hn::Abs(x);
  const auto by_range = [&](float a, float b, float c, float d, float e) {
    return hn::IfThenElse(
        size < floats(1.1875F),
        hn::IfThenElse(size < floats(0.6875F), hn::IfThenElse(size < floats(0.4375F), floats(a), floats(b)),
                       floats(c)),
        hn::IfThenElse(size < floats(2.4375F), floats(d), floats(e)));
  };
  const Floats run = by_range(1, 2, 1, 1, 0);
  const Floats rise = by_range(0, 1, 1, 1.5F, 1);
  const Floats r = (run * size - rise) / (run + rise * size);
  const Floats square = r * r;
  const Floats fourth = square * square;
  const Floats series =
      square * unfused_polynomial(fourth, 3.3333334327e-01, 1.4285714924e-01, 9.0908870101e-02,
                                  6.6610731184e-02, 4.9768779427e-02, 1.6285819933e-02) +
      fourth * unfused_polynomial(fourth, -2.0000000298e-01, -1.1111110449e-01, -7.6918758452e-02,
                                  -5.8335702866e-02, -3.6531571299e-02);
  const Floats angle =
      by_range(0, 4.6364760399e-01F, 7.8539812565e-01F, 9.8279368877e-01F, 1.5707962513e+00F) -
      ((r * series -
        by_range(0, 5.0121582440e-09F, 3.7748947079e-08F, 3.4473217170e-08F, 7.5497894159e-08F)) -
       r);
  return {hn::CopySign(angle, x), size < floats(0x1p25F)};
}

HWY_INLINE Estimate<float> atan2_of(Floats y, Floats x) {
  const Floats slope = hn::Abs(y / x);
  const Estimate<float> acute = atan_of(slope, slope);
  const Floats obtuse = floats(3.1415927410e+00F) - (acute.value - floats(-8.7422776573e-08F));
  return {hn::CopySign(hn::IfThenElse(x < floats(0), obtuse, acute.value), y),
          hn::And(acute.is_sure, slope > floats(0x1p-50F))};
}

}  // namespace futhark_rt::core::maths::FUTHARK_RT_ISA
HWY_AFTER_NAMESPACE();
