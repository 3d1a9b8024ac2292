// Follows variants.cl on CUDA. See passes/gpu/quotients.hpp.
#ifndef __OPENCL_VERSION__

// The comment tells compiled_sums.cpp that these are none of the program's own sums and products.
#define QUOTIENT_STEPS(name, type, kind)                                                           \
  VARIANT_BODY type futhark_rt_times(type a, type b) {                                             \
    asm("mul.rn." #name " %0, %1, %2; // quotient" : "=" kind(a) : kind(a), kind(b));              \
    return a;                                                                                      \
  }                                                                                                \
  VARIANT_BODY type futhark_rt_fused(type a, type b, type c) {                                     \
    asm("fma.rn." #name " %0, %1, %2, %3; // quotient" : "=" kind(a) : kind(a), kind(b), kind(c)); \
    return a;                                                                                      \
  }
QUOTIENT_STEPS(f32, float, "f")
QUOTIENT_STEPS(f64, double, "d")

// By a known divisor. The signs are turned so that a zero keeps its own.
#define QUOTIENT_BY_KNOWN(name, type)                                                                     \
  VARIANT_BODY type futhark_rt_divide_unchecked_##name(type x, type divisor, type reciprocal, type least, \
                                                       bool* is_rough) {                                  \
    const type guess = futhark_rt_times(x, reciprocal);                                                   \
    const type excess = futhark_rt_fused(guess, fabs(divisor), divisor > 0 ? -x : x);                     \
    const type quotient = futhark_rt_fused(excess, -fabs(reciprocal), guess);                             \
    *is_rough |= !(fabs(quotient) >= least) & (x != 0);                                                   \
    return quotient;                                                                                      \
  }                                                                                                       \
  VARIANT_BODY type futhark_rt_divide_##name(type x, type divisor, type reciprocal, type least) {         \
    bool is_rough = false;                                                                                \
    const type quotient = futhark_rt_divide_unchecked_##name(x, divisor, reciprocal, least, &is_rough);   \
    return __builtin_expect(is_rough, 0) ? x / divisor : quotient;                                        \
  }
QUOTIENT_BY_KNOWN(f32, float)
QUOTIENT_BY_KNOWN(f64, double)

// These three take the Newton steps that the device takes for operands of an ordinary size, from the same
// guess.
VARIANT_BODY float futhark_rt_reciprocal_unchecked_f32(float x, bool* is_rough) {
  float guess;
  asm("rcp.approx.ftz.f32 %0, %1; // quotient" : "=f"(guess) : "f"(x));
  const float reciprocal = futhark_rt_fused(guess, futhark_rt_fused(guess, -x, 1.0F), guess);
  *is_rough |= !(fabs(reciprocal) >= 0x1p-124F);
  return reciprocal;
}

VARIANT_BODY float futhark_rt_quotient_unchecked_f32(float x, float divisor, bool* is_rough) {
  const float reciprocal = futhark_rt_reciprocal_unchecked_f32(divisor, is_rough);
  const float guess = futhark_rt_times(x, reciprocal);
  const float quotient = futhark_rt_fused(futhark_rt_fused(guess, -divisor, x), reciprocal, guess);
  *is_rough |= !((fabs(x) >= 0x1p-99F) & (fabs(quotient) >= 0x1p-120F)) & (x != 0);
  return copysignf(quotient, guess);
}

// With its operand raised, 0 comes out right, and all else that is too small comes out below the limit.
VARIANT_BODY float futhark_rt_root_unchecked_f32(float x, bool* is_rough) {
  float inverse;
  asm("rsqrt.approx.ftz.f32 %0, %1; // quotient" : "=f"(inverse) : "f"(fmaxf(x, 0x1p-101F)));
  const float guess = futhark_rt_times(x, inverse);
  const float root =
      futhark_rt_fused(futhark_rt_fused(-guess, guess, x), futhark_rt_times(inverse, 0.5F), guess);
  *is_rough |= !(root >= 0x1p-50F) & (x != 0);
  return root;
}

#endif
