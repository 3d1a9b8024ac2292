// Compiled once for each instruction set that has fused multiply-adds. maths.hpp explains the method.
//
// Margins count the last place of a double. glibc's expf and powf are nearly exact before they round, so any
// accurate evaluation serves. Its sinf, cosf and logf are not, so these use the same approximations: the
// coefficients are those that Arm's optimized-routines published, from which glibc has them.
#include <hwy/highway.h>

#include <bit>

#include "core/loops/maths.hpp"

HWY_BEFORE_NAMESPACE();
namespace futhark_rt::core::maths {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
constexpr hn::ScalableTag<double> kReals;
constexpr hn::RebindToSigned<decltype(kReals)> kWords;
constexpr hn::Rebind<float, decltype(kReals)> kFloats;
constexpr int kLanes = static_cast<int>(hn::MaxLanes(kReals));
using Reals = hn::Vec<decltype(kReals)>;
using Words = hn::Vec<decltype(kWords)>;
using Mask = hn::Mask<decltype(kReals)>;

constexpr double kLn2 = 0x1.62e42fefa39efp-1;
// Adding it rounds to a whole number, which is then in the low bits.
constexpr double kRounder = 0x1.8p52;

struct Estimate {
  Reals value;
  Mask is_sure;
};

HWY_INLINE Reals all(double x) { return hn::Set(kReals, x); }
HWY_INLINE Words words(Reals x) { return hn::BitCast(kWords, x); }
HWY_INLINE Reals reals(Words x) { return hn::BitCast(kReals, x); }

// The constant term comes first.
template <typename... Rest>
HWY_INLINE Reals polynomial(Reals x, double first, Rest... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return all(first);
  } else {
    return hn::MulAdd(polynomial(x, rest...), x, all(first));
  }
}

// A float drops the last 29 bits of a double, and the boundary lies where those are 1000...
HWY_INLINE Mask is_clear_of_boundary(Reals value, Reals margin) {
  const Reals dropped = hn::Or(hn::And(value, reals(hn::Set(kWords, (1 << 29) - 1))), all(0x1p52));
  return hn::Abs(dropped - all(0x1p52 + 0x1p28)) > margin;
}

// Within 2^-36, for results that are normal floats.
HWY_INLINE Reals accurate_exp(Reals x) {
  const Reals rounded = hn::MulAdd(x, all(1 / kLn2), all(kRounder));
  const Reals r = hn::NegMulAdd(rounded - all(kRounder), all(kLn2), x);
  const Reals square = r * r;
  const Reals even = polynomial(square, 1, 1 / 2., 1 / 24., 1 / 720., 1 / 40320.);
  const Reals odd = polynomial(square, 1, 1 / 6., 1 / 120., 1 / 5040., 1 / 362880.);
  return reals(words(hn::MulAdd(odd, r, even)) + hn::ShiftLeft<52>(words(rounded)));
}

// The library's error is 1.69 * 2^-34.
HWY_INLINE Estimate exp_estimate(Reals x, Reals) {
  const Reals value = accurate_exp(x);
  const Mask vanishes = x < all(-104);
  return {hn::IfThenZeroElse(vanishes, value),
          hn::Or(vanishes, hn::And(hn::Abs(x) < all(87), is_clear_of_boundary(value, all(0x1p20))))};
}

struct Scaled {
  Reals mantissa;  // from `least` to twice that
  Reals exponent;
  Words place;  // its top mantissa bits say where in that range
};

HWY_INLINE Scaled scaled(Reals x, double least) {
  constexpr int64_t kBias = int64_t{1024} << 52;
  const Words place = words(x) - words(all(least)) + hn::Set(kWords, kBias);
  const Words power =
      hn::BitCast(kWords, hn::ShiftRight<52>(hn::BitCast(hn::RebindToUnsigned<decltype(kWords)>(), place)));
  return {reals(words(x) - hn::ShiftLeft<52>(power) + hn::Set(kWords, kBias)),
          hn::Or(reals(power), all(0x1p52)) - all(0x1p52 + 1024), place};
}

HWY_INLINE Mask is_positive_and_normal(Reals x) { return hn::And(x >= all(0x1p-126), x < all(0x1p128)); }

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

HWY_INLINE Estimate log_estimate(Reals x, Reals) {
  const Scaled parts = scaled(x, 0x1.66p-1);
  const Words sixteenth = hn::And(hn::ShiftRight<48>(parts.place), hn::Set(kWords, 15));
  const Reals r = hn::MulSub(parts.mantissa, hn::GatherIndex(kReals, kReciprocals.data(), sixteenth), all(1));
  const Reals whole =
      hn::MulAdd(parts.exponent, all(kLn2), hn::GatherIndex(kReals, kLogarithms.data(), sixteenth));
  const Reals value = hn::MulAdd(
      r, polynomial(r, 1, -0x1.ffffef20a4123p-2, 0x1.5575b0be00b6ap-2, -0x1.00ea348b88334p-2), whole);
  return {value, hn::And(is_positive_and_normal(x), is_clear_of_boundary(value, all(0x1p10)))};
}

// The library's logarithm is within 1.83 * 2^-33, and the exponent multiplies that error.
HWY_INLINE Estimate pow_estimate(Reals x, Reals y) {
  const Scaled parts = scaled(x, 0x1.6ap-1);
  const Reals s = (parts.mantissa - all(1)) / (parts.mantissa + all(1));
  const Reals series = polynomial(s * s, 2, 2 / 3., 2 / 5., 2 / 7., 2 / 9., 2 / 11., 2 / 13., 2 / 15.);
  const Reals power = y * hn::MulAdd(parts.exponent, all(kLn2), s * series);
  const Reals value = accurate_exp(power);
  const Reals margin = hn::MulAdd(hn::Abs(power), all(0x1.1p21), all(0x1.2p20));
  return {value, hn::And(hn::And(is_positive_and_normal(x), hn::Abs(power) < all(87)),
                         is_clear_of_boundary(value, margin))};
}

// The library's remainder may be 2^-46 off, so a small one is left to it. So is one at a quadrant's edge,
// where it may take the other polynomial.
template <int kQuarterTurns>
HWY_INLINE Estimate sin_estimate(Reals x, Reals) {
  constexpr double kQuarter = 0x1.921fb54442d18p0;
  const Reals rounded = hn::MulAdd(x, all(1 / kQuarter), all(kRounder));
  const Reals turns = rounded - all(kRounder);
  const Reals r = hn::NegMulAdd(turns, all(0x1.1a62633145c07p-54), hn::NegMulAdd(turns, all(kQuarter), x));
  const Reals square = r * r;
  const Reals sine =
      r * polynomial(square, 1, -0x1.555545995a603p-3, 0x1.1107605230bc4p-7, -0x1.994eb3774cf24p-13);
  const Reals cosine = polynomial(square, 1, -0x1.ffffffd0c621cp-2, 0x1.55553e1068f19p-5,
                                  -0x1.6c087e89a359dp-10, 0x1.99343027bf8c3p-16);
  const Words quadrant = words(rounded) + hn::Set(kWords, kQuarterTurns);
  const Mask is_odd = hn::RebindMask(kReals, hn::TestBit(quadrant, hn::Set(kWords, 1)));
  const Reals sign = hn::And(reals(hn::ShiftLeft<62>(quadrant)), all(-0.0));
  const Reals value = hn::Xor(hn::IfThenElse(is_odd, cosine, sine), sign);
  const Mask is_reduced =
      hn::And(hn::Or(square > all(0x1p-22), turns == all(0)),
              hn::And(square < all(kQuarter * kQuarter / 4 - 1e-6), hn::Abs(x) < all(0x1p24)));
  return {value, hn::And(is_reduced, is_clear_of_boundary(value, all(0x1p18)))};
}

HWY_NOINLINE void leave_to_library(Function function, float* values, const float* exponents,
                                   hn::Vec<decltype(kFloats)> estimates, unsigned sure) {
  std::array<float, kLanes> lanes{};
  hn::StoreU(estimates, kFloats, lanes.data());
  for (unsigned rest = ~sure & ((1U << kLanes) - 1); rest != 0; rest &= rest - 1) {
    const auto i = static_cast<size_t>(std::countr_zero(rest));
    lanes[i] = scalar(function, values[i], exponents[i]);
  }
  hn::StoreU(hn::LoadU(kFloats, lanes.data()), kFloats, values);
}

template <Function kFunction, Estimate (*kEstimate)(Reals, Reals)>
void kernel(float* values, int count) {
  for (float* at = values; at < values + count; at += kLanes) {
    const float* exponents = kFunction == kPow ? at + count : at;
    const Estimate estimate = kEstimate(hn::PromoteTo(kReals, hn::LoadU(kFloats, at)),
                                        hn::PromoteTo(kReals, hn::LoadU(kFloats, exponents)));
    const auto rounded = hn::DemoteTo(kFloats, estimate.value);
    if (HWY_LIKELY(hn::AllTrue(kReals, estimate.is_sure))) {
      hn::StoreU(rounded, kFloats, at);
    } else {
      std::array<uint8_t, 8> sure{};
      hn::StoreMaskBits(kReals, estimate.is_sure, sure.data());
      leave_to_library(kFunction, at, exponents, rounded, sure[0]);
    }
  }
}

}  // namespace

namespace isa {
extern const Kernels FUTHARK_RT_ISA{
    kLanes,
    {kernel<kExp, exp_estimate>, kernel<kLog, log_estimate>, kernel<kSin, sin_estimate<0>>,
     kernel<kCos, sin_estimate<1>>, kernel<kPow, pow_estimate>}};
}  // namespace isa

}  // namespace futhark_rt::core::maths
HWY_AFTER_NAMESPACE();
