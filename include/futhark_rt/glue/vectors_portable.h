/* The part of vectors.h for registers of 16 bytes, such as NEON's, in terms that any compiler has. */

#define LANEWISE(name, result, count, parameters, value) \
  INLINE result V(name) parameters {                     \
    result r = {0};                                      \
    for (int i = 0; i < (count); ++i) r[i] = (value);    \
    return r;                                            \
  }

/* A bit for each lane of a mask. */
INLINE uint32_t V(bits_i32)(I32 mask) {
  const I32 bits = mask & (I32){1, 2, 4, 8};
  return (uint32_t)(bits[0] + bits[1] + bits[2] + bits[3]);
}
INLINE uint32_t V(bits_i64)(I64 mask) { return (uint32_t)((mask[0] & 1) + (mask[1] & 2)); }
INLINE I32 V(select_i32)(I32 mask, I32 a, I32 b) { return (a & mask) | (b & ~mask); }
INLINE I64 V(select_i64)(I64 mask, I64 a, I64 b) { return (a & mask) | (b & ~mask); }

#ifdef __aarch64__
#define REALS(name, function, code)          \
  INLINE F32 V(name##_f32)(F32 x) {          \
    __asm__(code " %0.4s, %0.4s" : "+w"(x)); \
    return x;                                \
  }                                          \
  INLINE F64 V(name##_f64)(F64 x) {          \
    __asm__(code " %0.2d, %0.2d" : "+w"(x)); \
    return x;                                \
  }
#else
#define REALS(name, function, code)                        \
  LANEWISE(name##_f32, F32, 4, (F32 x), function##f(x[i])) \
  LANEWISE(name##_f64, F64, 2, (F64 x), function(x[i]))
#endif
REALS(sqrt, sqrt, "fsqrt")
REALS(floor, floor, "frintm")
REALS(ceil, ceil, "frintp")
REALS(round, rint, "frintx")
/* Bytes that are 3 or 4 apart, each at the top of its lane. */
LANEWISE(channel, I32, 4, (const void* p, int stride),
         (int32_t)((uint32_t)((const uint8_t*)p)[(int64_t)i * stride] << 24))
LANEWISE(fma_f32, F32, 4, (F32 a, F32 b, F32 c), fmaf(a[i], b[i], c[i]))
LANEWISE(fma_f64, F64, 2, (F64 a, F64 b, F64 c), fma(a[i], b[i], c[i]))

/* Even under -ffast-math, which would multiply by a reciprocal. */
INLINE F64 V(exact_quotient)(F64 a, F64 b) {
  volatile F64 divisor = b;
  return a / divisor;
}

/* These widen the lower half of their operand, and upper() moves the other half there. */
INLINE I32 V(upper)(I32 x) { return (I32){x[2], x[3], x[2], x[3]}; }
LANEWISE(widen_i32, I64, 2, (I32 x), x[i])
LANEWISE(widen_u32, I64, 2, (I32 x), (uint32_t)x[i])
LANEWISE(widen_f32, F64, 2, (I32 x), ((F32)x)[i])
LANEWISE(widen_to_real, F64, 2, (I32 x), x[i])
LANEWISE(narrow_i64, I32, 4, (I64 low, I64 high), (int32_t)(i < 2 ? low : high)[i % 2])
LANEWISE(narrow_f64, F32, 4, (F64 low, F64 high), (float)(i < 2 ? low : high)[i % 2])
LANEWISE(narrow_truncated, I32, 4, (F64 low, F64 high), (int32_t)(i < 2 ? low : high)[i % 2])

/* Elements of 1 and 2 bytes are held in lanes of 4. */
LANEWISE(load_i8, I32, 4, (const void* p), ((const int8_t*)p)[i])
LANEWISE(load_u8, I32, 4, (const void* p), ((const uint8_t*)p)[i])
LANEWISE(load_i16, I32, 4, (const void* p), ((const futhark_rt_glue_i16_t*)p)[i])
LANEWISE(load_u16, I32, 4, (const void* p), ((const futhark_rt_glue_u16_t*)p)[i])
INLINE void V(store_8)(void* p, I32 x) {
  for (int i = 0; i < 4; ++i) ((uint8_t*)p)[i] = (uint8_t)x[i];
}
INLINE void V(store_16)(void* p, I32 x) {
  for (int i = 0; i < 4; ++i) ((futhark_rt_glue_u16_t*)p)[i] = (uint16_t)x[i];
}

/* A lane outside the mask touches no memory, and reads as 0. */
#define MASKED(name, type, count)                                             \
  LANEWISE(masked_load_##name, type, count, (const void* p, type mask),       \
           mask[i] ? ((const futhark_rt_glue_##name##_t*)p)[i] : 0)           \
  LANEWISE(gather_##name, type, count, (const void* p, I32 index, type mask), \
           mask[i] ? ((const futhark_rt_glue_##name##_t*)p)[index[i]] : 0)    \
  INLINE void V(masked_store_##name)(void* p, type mask, type x) {            \
    for (int i = 0; i < (count); ++i)                                         \
      if (mask[i]) ((futhark_rt_glue_##name##_t*)p)[i] = x[i];                \
  }
MASKED(i32, I32, 4)
MASKED(i64, I64, 2)

#undef LANEWISE
#undef REALS
#undef MASKED
