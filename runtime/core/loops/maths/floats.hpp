// The float functions that glibc computes in double precision and rounds once. So do these.
//
// Margins count the last place of a double. glibc's expf and powf are nearly exact before they round, so any
// accurate evaluation serves. Its sinf, cosf and logf are not, so these use the same approximations: the
// coefficients are those that Arm's optimized-routines published, from which glibc has them.
#pragma once

#include <array>

#include "core/loops/maths/vectors.hpp"

HWY_BEFORE_NAMESPACE();
namespace futhark_rt::core::maths::FUTHARK_RT_ISA {

constexpr hn::Half<decltype(kFloats)> kHalfFloats;
constexpr hn::Half<decltype(kInts)> kHalfInts;

constexpr int kLanes = static_cast<int>(hn::MaxLanes(kFloats));
using Mask = hn::Mask<decltype(kFloats)>;

// The lanes of one vector of floats, as doubles. The halves take turns, which hides each other's latency.
struct Reals {
  Doubles low;
  Doubles high;
};

HWY_INLINE Reals all(double x) { return {doubles(x), doubles(x)}; }
HWY_INLINE Reals operator+(Reals a, Reals b) { return {a.low + b.low, a.high + b.high}; }
HWY_INLINE Reals operator-(Reals a, Reals b) { return {a.low - b.low, a.high - b.high}; }
HWY_INLINE Reals operator*(Reals a, Reals b) { return {a.low * b.low, a.high * b.high}; }
HWY_INLINE Reals operator/(Reals a, Reals b) { return {a.low / b.low, a.high / b.high}; }
HWY_INLINE Reals fused(Reals a, Reals b, Reals c) {
  return {hn::MulAdd(a.low, b.low, c.low), hn::MulAdd(a.high, b.high, c.high)};
}

HWY_INLINE Reals widened(Floats x) {
  return {hn::PromoteTo(kDoubles, hn::LowerHalf(kHalfFloats, x)),
          hn::PromoteTo(kDoubles, hn::UpperHalf(kHalfFloats, x))};
}
HWY_INLINE Reals widened(Ints x) {
  return {hn::PromoteTo(kDoubles, hn::LowerHalf(kHalfInts, x)),
          hn::PromoteTo(kDoubles, hn::UpperHalf(kHalfInts, x))};
}
HWY_INLINE Floats rounded(Reals x) {
  return hn::Combine(kFloats, hn::DemoteTo(kHalfFloats, x.high), hn::DemoteTo(kHalfFloats, x.low));
}
HWY_INLINE Ints low_bits(Reals x) {
  return hn::ConcatEven(kInts, hn::BitCast(kInts, x.high), hn::BitCast(kInts, x.low));
}

template <typename... Coefficients>
HWY_INLINE Reals polynomial(Reals x, Coefficients... each) {
  return {fused_polynomial(x.low, each...), fused_polynomial(x.high, each...)};
}

// A float drops the last 29 bits of a double, and the boundary lies where those are 1000...
HWY_INLINE Mask is_clear_of_boundary(Reals value, Ints margin) {
  return hn::RebindMask(
      kFloats, hn::And(low_bits(value) + (margin + ints(1 << 28)), ints((1 << 29) - 1)) > margin + margin);
}

// Within 2^-36 before it is rounded, for results that are normal floats.
HWY_INLINE Estimate<float> accurate_exp(Reals x, Ints margin) {
  const Reals whole = fused(x, all(1 / kLn2), all(kRounder));
  const Reals r = fused(whole - all(kRounder), all(-kLn2), x);
  const Reals square = r * r;
  const Reals even = polynomial(square, 1, 1 / 2., 1 / 24., 1 / 720., 1 / 40320.);
  const Reals value = fused(polynomial(square, 1, 1 / 6., 1 / 120., 1 / 5040., 1 / 362880.), r, even);
  return {hn::BitCast(kFloats, hn::BitCast(kInts, rounded(value)) + hn::ShiftLeft<23>(low_bits(whole))),
          is_clear_of_boundary(value, margin)};
}

// The library's error is 1.69 * 2^-34.
HWY_INLINE Estimate<float> exp_of(Floats x, Floats /*unused*/) {
  const Estimate<float> power = accurate_exp(widened(x), ints(1 << 20));
  const Mask vanishes = x < floats(-104);
  return {hn::IfThenZeroElse(vanishes, power.value),
          hn::Or(vanishes, hn::And(hn::Abs(x) < floats(87), power.is_sure))};
}

HWY_INLINE Mask is_normal(Floats x) { return hn::And(x >= floats(0x1p-126F), x <= floats(0x1.fffffep127F)); }

struct Scaled {
  Reals mantissa;  // from `least` to twice that
  Reals exponent;
  Ints sixteenth;  // of that range
  Mask is_normal;  // and positive
};

HWY_INLINE Scaled scaled(Floats x, float least) {
  const Ints bits = hn::BitCast(kInts, x);
  const Ints place = bits - hn::BitCast(kInts, floats(least));
  const Ints power = hn::ShiftRight<23>(place);
  return {widened(hn::BitCast(kFloats, bits - hn::ShiftLeft<23>(power))), widened(power),
          hn::And(hn::ShiftRight<19>(place), ints(15)), is_normal(x)};
}

// For each sixteenth of the mantissa's range, the reciprocal of a point in it, and that point's logarithm.
// clang-format off
constexpr std::array kReciprocals{
    0x1.661ec79f8f3bep+0, 0x1.571ed4aaf883dp+0, 0x1.49539f0f010bp+0, 0x1.3c995b0b80385p+0, 0x1.30d190c8864a5p+0,
    0x1.25e227b0b8eap+0, 0x1.1bb4a4a1a343fp+0, 0x1.12358f08ae5bap+0, 0x1.0953f419900a7p+0, 1.0,
    0x1.e608cfd9a47acp-1, 0x1.ca4b31f026aap-1, 0x1.b2036576afce6p-1, 0x1.9c2d163a1aa2dp-1, 0x1.886e6037841edp-1,
    0x1.767dcf5534862p-1};
constexpr std::array kLogarithms{
    -0x1.57bf7808caadep-2, -0x1.2bef0a7c06ddbp-2, -0x1.01eae7f513a67p-2, -0x1.b31d8a68224e9p-3,
    -0x1.6574f0ac07758p-3, -0x1.1aa2bc79c81p-3, -0x1.a4e76ce8c0e5ep-4, -0x1.1973c5a611cccp-4,
    -0x1.252f438e10c1ep-5, 0.0, 0x1.aa5aa5df25984p-5, 0x1.c5e53aa362eb4p-4, 0x1.526e57720db08p-3,
    0x1.bc2860d22477p-3, 0x1.1058bc8a07ee1p-2, 0x1.4043057b6ee09p-2};
// clang-format on

// Each entry is the sum of two floats, which are looked up in registers: a gather is far slower.
class Table {
 public:
  constexpr explicit Table(std::array<double, 16> entries) {
    for (std::array<float, 16>& part : parts_)
      for (size_t i = 0; i < part.size(); ++i) entries[i] -= part[i] = static_cast<float>(entries[i]);
  }

  HWY_INLINE Reals at(Ints index) const { return widened(part_at(0, index)) + widened(part_at(1, index)); }

 private:
  HWY_INLINE Floats part_at(size_t part, Ints index) const {
    const auto lanes = hn::IndicesFromVec(kFloats, hn::And(index, ints(kLanes - 1)));
    Floats found = hn::TableLookupLanes(hn::LoadU(kFloats, parts_[part].data()), lanes);
    for (int first = kLanes; first < 16; first += kLanes)
      found =
          hn::IfThenElse(hn::RebindMask(kFloats, index > ints(first - 1)),
                         hn::TableLookupLanes(hn::LoadU(kFloats, parts_[part].data() + first), lanes), found);
    return found;
  }

  std::array<std::array<float, 16>, 2> parts_{};
};

// The tables are 2^-49 off, and no result that uses them is under 2^-6.
HWY_INLINE Estimate<float> log_of(Floats x, Floats /*unused*/) {
  static constexpr Table kReciprocalOf(kReciprocals);
  static constexpr Table kLogarithmOf(kLogarithms);
  const Scaled parts = scaled(x, 0x1.66p-1F);
  const Reals r = fused(parts.mantissa, kReciprocalOf.at(parts.sixteenth), all(-1));
  const Reals value =
      fused(r, polynomial(r, 1, -0x1.ffffef20a4123p-2, 0x1.5575b0be00b6ap-2, -0x1.00ea348b88334p-2),
            fused(parts.exponent, all(kLn2), kLogarithmOf.at(parts.sixteenth)));
  return {rounded(value), hn::And(parts.is_normal, is_clear_of_boundary(value, ints(1 << 14)))};
}

// The library's logarithm is within 1.83 * 2^-33, and the exponent multiplies that error.
HWY_INLINE Estimate<float> pow_of(Floats x, Floats y) {
  const Scaled parts = scaled(x, 0x1.6ap-1F);
  const Reals s = (parts.mantissa - all(1)) / (parts.mantissa + all(1));
  const Reals series = polynomial(s * s, 2, 2 / 3., 2 / 5., 2 / 7., 2 / 9., 2 / 11., 2 / 13., 2 / 15.);
  const Reals logarithm = widened(y) * fused(parts.exponent, all(kLn2), s * series);
  const Floats size = hn::Abs(rounded(logarithm));
  const Estimate<float> power =
      accurate_exp(logarithm, hn::ConvertTo(kInts, hn::MulAdd(size, floats(0x1.1p21F), floats(0x1.2p20F))));
  return {power.value, hn::And(hn::And(parts.is_normal, size < floats(87)), power.is_sure)};
}

// The library's remainder may be 2^-46 off, so a small one is left to it. So is one at a quadrant's edge,
// where it may take the other polynomial.
HWY_INLINE Estimate<float> sincos_of(Floats x, Floats /*unused*/) {
  const Reals angle = widened(x);
  const Reals whole = fused(angle, all(1 / kQuarter), all(kRounder));
  const Reals turns = all(kRounder) - whole;
  const Reals r = fused(turns, all(kQuarterRest), fused(turns, all(kQuarter), angle));
  const Reals square = r * r;
  const Reals odd =
      r * polynomial(square, 1, -0x1.555545995a603p-3, 0x1.1107605230bc4p-7, -0x1.994eb3774cf24p-13);
  const Reals even = polynomial(square, 1, -0x1.ffffffd0c621cp-2, 0x1.55553e1068f19p-5,
                                -0x1.6c087e89a359dp-10, 0x1.99343027bf8c3p-16);
  const Floats sine = hn::IfThenElse(x == floats(0), x, rounded(odd));
  const Floats cosine = rounded(even);
  const Ints quadrant = low_bits(whole);
  const Mask swaps = hn::RebindMask(kFloats, hn::TestBit(quadrant, ints(1)));
  const auto sign_in = [](Ints turned) {
    return hn::And(hn::BitCast(kFloats, hn::ShiftLeft<30>(turned)), floats(-0.0F));
  };
  const Mask is_reduced = hn::And(hn::Or(hn::Abs(sine) > floats(0x1p-11F), hn::Abs(x) < floats(0.5F)),
                                  hn::And(hn::Abs(sine) < floats(0.707105F), hn::Abs(x) < floats(0x1p24F)));
  return {hn::Xor(hn::IfThenElse(swaps, cosine, sine), sign_in(quadrant)),
          hn::And(is_reduced, hn::And(is_clear_of_boundary(odd, ints(1 << 18)),
                                      is_clear_of_boundary(even, ints(1 << 10)))),
          hn::Xor(hn::IfThenElse(swaps, sine, cosine), sign_in(quadrant + ints(1)))};
}

HWY_INLINE Estimate<float> sin_of(Floats x, Floats unused) { return sincos_of(x, unused); }

HWY_INLINE Estimate<float> cos_of(Floats x, Floats unused) {
  const Estimate<float> both = sincos_of(x, unused);
  return {both.second, both.is_sure};
}

// The squares are exact, and the library takes their sum's root in double precision, or rounds correctly.
HWY_INLINE Estimate<float> hypot_of(Floats x, Floats y) {
  const Reals sum = fused(widened(x), widened(x), widened(y) * widened(y));
  const Reals root{hn::Sqrt(sum.low), hn::Sqrt(sum.high)};
  const Floats value = rounded(root);
  return {value, hn::And(hn::Or(value == floats(0), is_normal(value)), is_clear_of_boundary(root, ints(4)))};
}

}  // namespace futhark_rt::core::maths::FUTHARK_RT_ISA
HWY_AFTER_NAMESPACE();
