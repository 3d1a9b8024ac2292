// The double functions that glibc rounds almost correctly. These compute a few more bits than a double has.
//
// Each polynomial is a Taylor series. Its first terms are kept exactly, as sums of two doubles. The rest, the
// tail, has at most 6 roundings, and those bound our error.
#pragma once

#include <cmath>

#include "core/loops/maths/roots.hpp"
#include "core/loops/maths/vectors.hpp"

HWY_BEFORE_NAMESPACE();
namespace futhark_rt::core::maths::FUTHARK_RT_ISA {

constexpr double kTailError = 7 * 0x1p-53;

struct Sum {
  Doubles high;
  Doubles low;
};

// `a` must be the larger, or 0.
HWY_INLINE Sum exact_sum(Doubles a, Doubles b) { return {a + b, (a - (a + b)) + b}; }
HWY_INLINE Sum exact_product(Doubles a, Doubles b) { return {a * b, hn::MulSub(a, b, a * b)}; }

// A sum that is within `error` of the true result.
struct Bounded {
  Sum sum;
  Doubles error;
};

// Whether the library too rounds to `value`, if that is within `distance` of the true result. `places` is how
// far the library may be off before it rounds, in units of the last place.
HWY_INLINE auto is_clear(Doubles value, Doubles distance, double places) {
  // Just below a power of two, the places are half as wide.
  const Doubles power = hn::And(value * doubles(1 - 0x1p-53), doubles(HUGE_VAL));
  return distance <= power * doubles((0.5 - places) * 0x1p-52);
}

HWY_INLINE Estimate<double> rounded(Bounded x, double places) {
  const Sum result = exact_sum(x.sum.high, x.sum.low);
  return {result.high, is_clear(result.high, hn::Abs(result.low) + x.error, places)};
}

// AVX2's gathers are slower than a load for each lane.
HWY_INLINE Sum roots_at(Longs index) {
  static constexpr RootsOfTwo kRoots;
  const double* entries = kRoots.entries.data();
#if HWY_TARGET == HWY_AVX2
  std::array<int64_t, 4> at{};
  hn::StoreU(index + index, kLongs, at.data());
  const auto pairs = [&](size_t lane) HWY_ATTR {
    constexpr hn::Half<decltype(kDoubles)> kPair;
    return hn::Combine(kDoubles, hn::Load(kPair, entries + at[lane + 2]),
                       hn::Load(kPair, entries + at[lane]));
  };
  return {hn::InterleaveLower(kDoubles, pairs(0), pairs(1)),
          hn::InterleaveUpper(kDoubles, pairs(0), pairs(1))};
#else
  return {hn::GatherIndex(kDoubles, entries, index + index),
          hn::GatherIndex(kDoubles, entries + 1, index + index)};
#endif
}

// Of `x.high + x.low`, whose low part is under 2^-40. glibc states an error of 0.511.
//
// With x = k ln 2 / 128 + r, the result is a power from the table times 1 + `more`. Rounding r and `more`
// costs 2^-62 each, and leaving out the product of r and the power's rest 2^-61.5.
HWY_INLINE Estimate<double> accurate_exp(Bounded x) {
  constexpr double kSteps = RootsOfTwo::kCount;
  const Doubles whole = hn::MulAdd(x.sum.high, doubles(kSteps / kLn2), doubles(kRounder));
  const Doubles steps = doubles(kRounder) - whole;
  const Doubles r = hn::MulAdd(steps, doubles(kLn2 / kSteps), x.sum.high) +
                    hn::MulAdd(steps, doubles(kLn2Rest / kSteps), x.sum.low);
  const Longs index = hn::And(hn::BitCast(kLongs, whole), longs(RootsOfTwo::kCount - 1));
  const auto [root, rest] = roots_at(index);
  const Doubles square = r * r;
  const Doubles series =
      hn::MulAdd(fused_polynomial(r, 1 / 24., 1 / 120., 1 / 720.), square, fused_polynomial(r, 0.5, 1 / 6.));
  const Doubles more = r + hn::MulAdd(square, series, rest);
  const Doubles value = hn::MulAdd(root, more, root);
  const Doubles error = root * hn::MulAdd(x.error, doubles(1.01), doubles(0x1p-60));
  const Doubles dropped = hn::MulAdd(root, more, root - value);
  const Longs doublings = hn::ShiftLeft<45>(hn::BitCast(kLongs, whole) - index);
  return {hn::BitCast(kDoubles, hn::BitCast(kLongs, value) + doublings),
          hn::And(is_clear(value, hn::Abs(dropped) + error, 0.012), hn::Abs(x.sum.high) < doubles(707))};
}

HWY_INLINE Estimate<double> exp_of(Doubles x, Doubles /*unused*/) {
  const Estimate<double> power = accurate_exp({{x, doubles(0)}, doubles(0)});
  const auto vanishes = x < doubles(-746);
  return {hn::IfThenZeroElse(vanishes, power.value), hn::Or(vanishes, power.is_sure)};
}

HWY_INLINE auto is_normal(Doubles x) { return hn::And(x >= doubles(0x1p-1022), x < doubles(HUGE_VAL)); }

// With m between the roots of 1/2 and 2, and s = (m - 1) / (m + 1), log m = 2s + 2s^3/3 + ...
HWY_INLINE Bounded accurate_log(Doubles x) {
  const Longs bits = hn::BitCast(kLongs, x);
  const Longs biased =
      hn::And(bits + hn::BitCast(kLongs, doubles(1)) - hn::BitCast(kLongs, doubles(0x1.6ap-1)),
              hn::BitCast(kLongs, doubles(HUGE_VAL)));
  const Doubles f = hn::BitCast(kDoubles, bits - biased + hn::BitCast(kLongs, doubles(1))) - doubles(1);
  const Doubles exponent =
      hn::Or(hn::BitCast(kDoubles, hn::ShiftRight<52>(hn::BitCast(hn::ScalableTag<uint64_t>(), biased))),
             doubles(0x1p52)) -
      doubles(0x1p52 + 1023);
  const Sum divisor = exact_sum(doubles(2), f);
  const Doubles inverse = doubles(1) / divisor.high;
  const Doubles s = f * inverse;
  const Doubles s_low = hn::NegMulAdd(s, divisor.low, hn::NegMulAdd(s, divisor.high, f)) * inverse;
  const Doubles square = s * s;
  const Doubles fourth = square * square;
  const Doubles rest =
      hn::MulAdd(fused_polynomial(fourth, 2 / 7., 2 / 11., 2 / 15., 2 / 19., 2 / 23.), square,
                 fused_polynomial(fourth, 2 / 5., 2 / 9., 2 / 13., 2 / 17., 2 / 21., 2 / 25.));
  const Doubles tail = square * s * hn::MulAdd(rest, square, doubles(2 / 3.));
  // This part of ln 2 is short enough for an exact product.
  const Sum head = exact_sum(exponent * doubles(0x1.62e42fefa38p-1), s + s);
  const Doubles low = hn::MulAdd(s_low, hn::MulAdd(square, doubles(2), doubles(2)),
                                 hn::MulAdd(exponent, doubles(0x1.ef35793c7673p-45), head.low));
  return {{head.high, low + tail}, hn::Abs(tail) * doubles(kTailError)};
}

// glibc states an error of 0.520.
HWY_INLINE Estimate<double> log_of(Doubles x, Doubles /*unused*/) {
  const Estimate<double> logarithm = rounded(accurate_log(x), 0.021);
  return {logarithm.value, hn::And(logarithm.is_sure, is_normal(x))};
}

// glibc's logarithm here is within 1.5 * 2^-68, and the exponent multiplies that error.
HWY_INLINE Estimate<double> pow_of(Doubles x, Doubles y) {
  const Bounded logarithm = accurate_log(x);
  const Sum factor = exact_sum(logarithm.sum.high, logarithm.sum.low);
  const Sum product = exact_product(y, factor.high);
  const Estimate<double> power =
      accurate_exp({{product.high, hn::MulAdd(y, factor.low, product.low)},
                    hn::MulAdd(hn::Abs(y), logarithm.error, hn::Abs(product.high) * doubles(0x1p-67))});
  return {power.value, hn::And(power.is_sure, is_normal(x))};
}

// glibc adds a correction under 2^-8 to an entry of a table, or one under 0.003 of a small angle to that
// angle. It rounds the correction 4 times at most.
HWY_INLINE Estimate<double> rounded_sine(Sum x, Doubles tail) {
  const Doubles library = hn::Min(hn::Abs(x.high) * doubles(0x1p-57), doubles(0x1.4p-60));
  return rounded({x, hn::MulAdd(hn::Abs(tail), doubles(kTailError), library)}, 0.002);
}

template <bool kNeedsSine, bool kNeedsCosine>
HWY_INLINE Estimate<double> circle_of(Doubles x) {
  constexpr double kSixth = 1 / 6.;
  constexpr double kSixthRest = 0x1.5555555555555p-57;
  const Doubles whole = hn::MulAdd(x, doubles(1 / kQuarter), doubles(kRounder));
  const Doubles turns = doubles(kRounder) - whole;
  const Doubles r = hn::MulAdd(turns, doubles(kQuarter), x);
  const Doubles r_low = turns * doubles(kQuarterRest);
  const Sum square = exact_product(r, r);
  const Doubles q = square.high;

  const Sum cube = exact_product(q, r);
  const Sum third = exact_product(cube.high, doubles(-kSixth));
  const Doubles third_low = hn::NegMulAdd(hn::MulAdd(square.low, r, cube.low), doubles(kSixth),
                                          hn::NegMulAdd(cube.high, doubles(kSixthRest), third.low));
  const Sum odd = exact_sum(r, third.high);
  const Doubles odd_tail =
      cube.high * q *
      fused_polynomial(q, 1 / 120., -1 / 5040., 1 / 362880., -1 / 39916800., 1 / 6227020800.,
                       -1 / 1307674368000., 1 / 355687428096000., -1 / 121645100408832000.);
  const Sum even = exact_sum(doubles(1), q * doubles(-0.5));
  const Doubles even_tail = q * q *
                            fused_polynomial(q, 1 / 24., -1 / 720., 1 / 40320., -1 / 3628800., 1 / 479001600.,
                                             -1 / 87178291200., 1 / 20922789888000., -1 / 6402373705728000.);
  const Doubles odd_low = hn::MulAdd(r_low, even.high + even_tail, odd.low + third_low);
  const Doubles even_low = hn::NegMulAdd(
      r_low, odd.high + odd_tail, hn::MulAdd(square.low, fused_polynomial(q, -0.5, 1 / 12.), even.low));
  const Estimate<double> sine = rounded_sine({odd.high, odd_low + odd_tail}, odd_tail);
  const Estimate<double> cosine = rounded_sine({even.high, even_low + even_tail}, even_tail);

  const Longs quadrant = hn::BitCast(kLongs, whole) + longs(kNeedsSine ? 0 : 1);
  const auto swaps = hn::RebindMask(kDoubles, hn::TestBit(quadrant, longs(1)));
  const auto sign_in = [](Longs turned) {
    return hn::And(hn::BitCast(kDoubles, hn::ShiftLeft<62>(turned)), doubles(-0.0));
  };
  // Next to a multiple of the quarter, the remainder has too few bits.
  const auto is_reduced =
      hn::And(hn::Abs(x) < doubles(0x1p20), hn::Abs(r) >= hn::Abs(turns) * doubles(0x1p-36));
  const auto is_sure = kNeedsSine && kNeedsCosine
                           ? hn::And(sine.is_sure, cosine.is_sure)
                           : hn::Or(hn::And(swaps, cosine.is_sure), hn::AndNot(swaps, sine.is_sure));
  const Doubles signed_sine = hn::IfThenElse(x == doubles(0), x, sine.value);
  return {hn::Xor(hn::IfThenElse(swaps, cosine.value, signed_sine), sign_in(quadrant)),
          hn::And(is_reduced, is_sure),
          hn::Xor(hn::IfThenElse(swaps, signed_sine, cosine.value), sign_in(quadrant + longs(1)))};
}

HWY_INLINE Estimate<double> sin_of(Doubles x, Doubles /*unused*/) { return circle_of<true, false>(x); }
HWY_INLINE Estimate<double> cos_of(Doubles x, Doubles /*unused*/) { return circle_of<false, true>(x); }
HWY_INLINE Estimate<double> sincos_of(Doubles x, Doubles /*unused*/) { return circle_of<true, true>(x); }

}  // namespace futhark_rt::core::maths::FUTHARK_RT_ISA
HWY_AFTER_NAMESPACE();
