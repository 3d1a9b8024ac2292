/* The vectors that variants of loops are written in. It is included once for each width, with
 * FUTHARK_RT_V(name) giving that width's names and FUTHARK_RT_V_LANES the 32-bit lanes of one register.
 * A mask has all bits set in the lanes that it selects. x86-64's instructions are written as assembly: GCC
 * and Clang name their built-in functions differently, and <immintrin.h> takes a second to read. */

#define V FUTHARK_RT_V
#define L FUTHARK_RT_V_LANES
#if L == 16
#define TARGET FUTHARK_RT_GLUE_AVX512
#define EACH64(F) F(0), F(1), F(2), F(3), F(4), F(5), F(6), F(7)
#define EACH32(F) EACH64(F), F(8), F(9), F(10), F(11), F(12), F(13), F(14), F(15)
#define HALF "%t"
#define REG "v"
#elif L == 8
#define TARGET FUTHARK_RT_GLUE_AVX2
#define EACH64(F) F(0), F(1), F(2), F(3)
#define EACH32(F) EACH64(F), F(4), F(5), F(6), F(7)
#define HALF "%x"
#define REG "x"
#else
#define TARGET
#define EACH64(F) F(0), F(1)
#define EACH32(F) EACH64(F), F(2), F(3)
#endif
#define INLINE TARGET FUTHARK_RT_GLUE_INLINE

#ifndef FUTHARK_RT_GLUE_VARIANT
#define FUTHARK_RT_GLUE_AVX512 \
  __attribute__((target("avx512f,avx512bw,avx512dq,avx512vl,fma,bmi,bmi2,popcnt")))
#if FUTHARK_RT_GLUE_NARROW == 8
#define FUTHARK_RT_GLUE_AVX2 __attribute__((target("avx2,fma,bmi,bmi2,popcnt")))
#else
#define FUTHARK_RT_GLUE_AVX2
#endif

/* All that a variant does is written out, so more effort would only lengthen the build. */
#if defined(__clang__)
#define FUTHARK_RT_GLUE_VARIANT
#else
#define FUTHARK_RT_GLUE_VARIANT __attribute__((optimize("O2", "no-tree-vectorize")))
#endif

#if defined(__x86_64__)
#define FUTHARK_RT_GLUE_CONCEAL(x) __asm__("" : "+v"(x))
#else
#define FUTHARK_RT_GLUE_CONCEAL(x) __asm__("" : "+w"(x))
#endif

/* A value that is rounded here: the compiler cannot fuse it into a sum. */
#if defined(__FAST_MATH__)
#define FUTHARK_RT_GLUE_PIN(x) (void)0
#else
#define FUTHARK_RT_GLUE_PIN(x) FUTHARK_RT_GLUE_CONCEAL(x)
#endif

/* Generated code copies as integers what it computes with as reals. */
typedef uint8_t futhark_rt_glue_bool_t, futhark_rt_glue_u8_t;
typedef int8_t futhark_rt_glue_i8_t __attribute__((may_alias));
typedef int16_t futhark_rt_glue_i16_t __attribute__((may_alias));
typedef uint16_t futhark_rt_glue_u16_t __attribute__((may_alias));
typedef int32_t futhark_rt_glue_i32_t __attribute__((may_alias));
typedef uint32_t futhark_rt_glue_u32_t __attribute__((may_alias));
typedef int64_t futhark_rt_glue_i64_t __attribute__((may_alias));
typedef uint64_t futhark_rt_glue_u64_t __attribute__((may_alias));
typedef float futhark_rt_glue_f32_t __attribute__((may_alias));
typedef double futhark_rt_glue_f64_t __attribute__((may_alias));
#endif

#define TYPE(name, lane)                                        \
  typedef lane V(name##_t) __attribute__((vector_size(4 * L))); \
  typedef lane V(name##_memory_t) __attribute__((vector_size(4 * L), aligned(1), may_alias));
TYPE(i32, int32_t)
TYPE(u32, uint32_t)
TYPE(f32, float)
TYPE(i64, int64_t)
TYPE(u64, uint64_t)
TYPE(f64, double)
#define I32 V(i32_t)
#define I64 V(i64_t)
#define F32 V(f32_t)
#define F64 V(f64_t)

#define SAME(i) x
#define NUMBER(i) i
INLINE I32 V(splat_i32)(int32_t x) { return (I32){EACH32(SAME)}; }
INLINE F32 V(splat_f32)(float x) { return (F32){EACH32(SAME)}; }
INLINE I64 V(splat_i64)(int64_t x) { return (I64){EACH64(SAME)}; }
INLINE F64 V(splat_f64)(double x) { return (F64){EACH64(SAME)}; }
INLINE I32 V(iota_i32)(void) { return (I32){EACH32(NUMBER)}; }
INLINE I64 V(iota_i64)(void) { return (I64){EACH64(NUMBER)}; }
INLINE F32 V(real_i32)(I32 x) { return __builtin_convertvector(x, F32); }
INLINE F32 V(real_u32)(I32 x) { return __builtin_convertvector((V(u32_t))x, F32); }
INLINE I32 V(truncate_f32)(F32 x) { return __builtin_convertvector(x, I32); }

#define STRIDED(i) p[(i)*stride]
#define DEFINE_STRIDED(name, each)                                          \
  INLINE V(name##_t) V(strided_##name)(const void* first, int64_t stride) { \
    const futhark_rt_glue_##name##_t* p = first;                            \
    return (V(name##_t)){each(STRIDED)};                                    \
  }
DEFINE_STRIDED(f32, EACH32)
DEFINE_STRIDED(f64, EACH64)

#if L == 4
#include <futhark_rt/glue/vectors_portable.h>
#else
#include <futhark_rt/glue/vectors_x86.h>
#endif

/* The channels of pixels are worth a way of their own. */
#define INDEXED(i) p[index[i]]
#define DEFINE_SMALL(name, lane)                                                       \
  INLINE I32 V(gather_##name)(const void* first, I32 index) {                          \
    const futhark_rt_glue_##name##_t* p = first;                                       \
    return (I32){EACH32(INDEXED)};                                                     \
  }                                                                                    \
  INLINE I32 V(strided_##name)(const void* first, int64_t stride) {                    \
    const futhark_rt_glue_##name##_t* p = first;                                       \
    if (sizeof *p != 1 || (stride != 3 && stride != 4)) return (I32){EACH32(STRIDED)}; \
    return (I32)((V(lane##_t))V(channel)(p, (int)stride) >> 24);                       \
  }
DEFINE_SMALL(i8, i32)
DEFINE_SMALL(u8, u32)
DEFINE_SMALL(i16, i32)
DEFINE_SMALL(u16, u32)
#undef DEFINE_SMALL
#undef INDEXED

INLINE I32 V(count_ones)(I32 bits) {
  V(u32_t) x = (V(u32_t))bits;
  x -= x >> 1 & 0x55555555;
  x = (x & 0x33333333) + (x >> 2 & 0x33333333);
  return (I32)(((x + (x >> 4)) & 0x0f0f0f0f) * 0x01010101 >> 24);
}

/* For scans. In each group of 2 * `half` lanes, before() gives the upper half the last of the lower half. */
#ifdef __clang__
#define PICKED(i) x[from[i]]
#define PERMUTED(type, each) ((type){each(PICKED)})
#else
#define PERMUTED(type, each) __builtin_shuffle(x, from)
#endif
#define DEFINE_MOVES(name, type, each)                                                              \
  INLINE type V(permute_##name)(type x, type from) { return PERMUTED(type, each); }                 \
  INLINE type V(has_before_##name)(int half) { return (type)((V(iota_##name)() & half) != 0); }     \
  INLINE type V(before_##name)(type x, int half) {                                                  \
    const type lanes = V(iota_##name)();                                                            \
    return V(permute_##name)(x, lanes - (V(has_before_##name)(half) & ((lanes & (half - 1)) + 1))); \
  }                                                                                                 \
  INLINE type V(after_##name)(type first, type x) {                                                 \
    const type is_later = (type)(V(iota_##name)() > 0);                                             \
    return (V(permute_##name)(x, V(iota_##name)() + is_later) & is_later) | (first & ~is_later);    \
  }                                                                                                 \
  INLINE type V(last_##name)(type x) {                                                              \
    return V(permute_##name)(x, V(splat_##name)(sizeof x / sizeof x[0] - 1));                       \
  }
DEFINE_MOVES(i32, I32, EACH32)
DEFINE_MOVES(i64, I64, EACH64)
#undef DEFINE_MOVES
#undef PERMUTED
#undef PICKED

/* Of integers under 2^52. */
INLINE F64 V(real_u52)(I64 x) { return (F64)(x | (I64)V(splat_f64)(0x1p52)) - 0x1p52; }

/* Of any integers. Only the sum of the halves rounds. */
INLINE F64 V(real_i64)(I64 x, bool is_signed) {
  const V(u64_t) biased = (V(u64_t))x ^ (is_signed ? UINT64_C(1) << 63 : 0);
  F64 high = V(real_u52)((I64)(biased >> 32)) - (is_signed ? 0x1p31 : 0);
  F64 low = V(real_u52)(x & 0xffffffff);
  FUTHARK_RT_GLUE_CONCEAL(high);
  FUTHARK_RT_GLUE_CONCEAL(low);
  return high * 0x1p32 + low;
}

/* One that a double holds exactly, and that rounds to the same float: its lowest 12 bits become one. */
INLINE I64 V(sticky_i64)(I64 x, bool is_signed) {
  const V(u64_t) size = (V(u64_t))x + (is_signed ? UINT64_C(1) << 52 : 0);
  const I64 lost = (I64)(size >> 53 != 0) & 0x7ff;
  return (x | ((x & lost) + lost)) & ~lost;
}

/* The lanes with a NaN, or with zeros of both signs. */
#define DEFINE_TIE(name, real, bits)                                       \
  INLINE bits V(is_tie_##name)(real a, real b) {                           \
    return ~(bits)((a < b) | (a > b) | ((a == b) & ((bits)a == (bits)b))); \
  }
DEFINE_TIE(f32, F32, I32)
DEFINE_TIE(f64, F64, I64)
#undef DEFINE_TIE

/* Quotients, rounded towards zero. Doubles give them exactly for operands under 2^52. */
INLINE I32 V(quot_i32)(I32 a, I32 b) {
  return V(narrow_truncated)(V(exact_quotient)(V(widen_to_real)(a), V(widen_to_real)(b)),
                             V(exact_quotient)(V(widen_to_real)(V(upper)(a)), V(widen_to_real)(V(upper)(b))));
}
TARGET __attribute__((noinline, unused)) static I64 V(quot_slowly)(I64 a, I64 b, bool is_signed) {
  return is_signed ? a / b : (I64)((V(u64_t))a / (V(u64_t))b);
}
INLINE I64 V(quot_i64)(I64 a, I64 b, bool is_signed) {
  const F64 power = V(splat_f64)(0x1p52);
  if (V(bits_i64)((I64)((V(u64_t))(a | b) >> 52 != 0)) != 0) return V(quot_slowly)(a, b, is_signed);
  return (I64)(V(floor_f64)(V(exact_quotient)(V(real_u52)(a), V(real_u52)(b))) + power) ^ (I64)power;
}

#undef V
#undef L
#undef TARGET
#undef EACH32
#undef EACH64
#undef HALF
#undef REG
#undef INLINE
#undef TYPE
#undef I32
#undef I64
#undef F32
#undef F64
#undef SAME
#undef NUMBER
#undef STRIDED
#undef DEFINE_STRIDED
#undef FUTHARK_RT_V
#undef FUTHARK_RT_V_LANES
