/* The part of vectors.h for AVX2 and AVX-512. vectors_portable.h says what each function does. */

/* NOLINTBEGIN(bugprone-macro-parentheses): types and instructions cannot have them */
#define UNARY(name, result, operand, code) \
  INLINE result V(name)(operand x) {       \
    result r;                              \
    __asm__(code : "=" REG(r) : REG(x));   \
    return r;                              \
  }
#define FUSED(name, type, code)                                \
  INLINE type V(name)(type a, type b, type c) {                \
    __asm__(code " %2, %1, %0" : "+" REG(c) : REG(a), REG(b)); \
    return c;                                                  \
  }
#define BYTES(qualifier, p, count) (*(qualifier char(*)[count])(p))

#if L == 16
#define ROUND "vrndscale"
#define EXTRACT "vextracti64x4"
#define INSERT "vinserti64x4"
INLINE uint32_t V(bits_i32)(I32 mask) { return __builtin_ia32_cvtd2mask512(mask); }
INLINE uint32_t V(bits_i64)(I64 mask) {
  typedef long long words __attribute__((vector_size(64)));
  return __builtin_ia32_cvtq2mask512((words)mask);
}
INLINE I32 V(select_i32)(I32 mask, I32 a, I32 b) { return (a & mask) | (b & ~mask); }
INLINE I64 V(select_i64)(I64 mask, I64 a, I64 b) { return (a & mask) | (b & ~mask); }
#else
#define ROUND "vround"
#define EXTRACT "vextracti128"
#define INSERT "vinserti128"
INLINE uint32_t V(bits_i32)(I32 mask) { return (uint32_t)__builtin_ia32_movmskps256((F32)mask); }
INLINE uint32_t V(bits_i64)(I64 mask) { return (uint32_t)__builtin_ia32_movmskpd256((F64)mask); }
INLINE I32 V(select_i32)(I32 mask, I32 a, I32 b) {
  return (I32)__builtin_ia32_blendvps256((F32)b, (F32)a, (F32)mask);
}
INLINE I64 V(select_i64)(I64 mask, I64 a, I64 b) {
  return (I64)__builtin_ia32_blendvpd256((F64)b, (F64)a, (F64)mask);
}
#endif

UNARY(sqrt_f32, F32, F32, "vsqrtps %1, %0")
UNARY(sqrt_f64, F64, F64, "vsqrtpd %1, %0")
UNARY(floor_f32, F32, F32, ROUND "ps $9, %1, %0")
UNARY(floor_f64, F64, F64, ROUND "pd $9, %1, %0")
UNARY(ceil_f32, F32, F32, ROUND "ps $10, %1, %0")
UNARY(ceil_f64, F64, F64, ROUND "pd $10, %1, %0")
UNARY(round_f32, F32, F32, ROUND "ps $4, %1, %0")
UNARY(round_f64, F64, F64, ROUND "pd $4, %1, %0")
FUSED(fma_f32, F32, "vfmadd231ps")
FUSED(fma_f64, F64, "vfmadd231pd")

UNARY(upper, I32, I32, EXTRACT " $1, %1, " HALF "0")
UNARY(widen_i32, I64, I32, "vpmovsxdq " HALF "1, %0")
UNARY(widen_u32, I64, I32, "vpmovzxdq " HALF "1, %0")
UNARY(widen_f32, F64, I32, "vcvtps2pd " HALF "1, %0")
UNARY(widen_to_real, F64, I32, "vcvtdq2pd " HALF "1, %0")
UNARY(half_f64, I32, F64, "vcvtpd2ps %1, " HALF "0")
UNARY(half_truncated, I32, F64, "vcvttpd2dq %1, " HALF "0")

INLINE I32 V(join)(I32 low, I32 high) {
  I32 r;
  __asm__(INSERT " $1, " HALF "2, %1, %0" : "=" REG(r) : REG(low), REG(high));
  return r;
}
INLINE F32 V(narrow_f64)(F64 low, F64 high) { return (F32)V(join)(V(half_f64)(low), V(half_f64)(high)); }
INLINE I32 V(narrow_truncated)(F64 low, F64 high) {
  return V(join)(V(half_truncated)(low), V(half_truncated)(high));
}

INLINE F64 V(exact_quotient)(F64 a, F64 b) {
  F64 r;
  __asm__("vdivpd %2, %1, %0" : "=" REG(r) : REG(a), REG(b));
  return r;
}

#define SMALL_LOAD(name, size, code)                                      \
  INLINE I32 V(load_##name)(const void* p) {                              \
    I32 r;                                                                \
    __asm__(code " %1, %0" : "=" REG(r) : "m"(BYTES(const, p, size* L))); \
    return r;                                                             \
  }
SMALL_LOAD(i8, 1, "vpmovsxbd")
SMALL_LOAD(u8, 1, "vpmovzxbd")
SMALL_LOAD(i16, 2, "vpmovsxwd")
SMALL_LOAD(u16, 2, "vpmovzxwd")

/* Both loads stay between the first byte and the last. Of 16 lanes, the lower half is set. */
INLINE I32 V(channel_of_8)(const char* p, int stride) {
  const I32 lanes = V(iota_i32)();
  const I32 from = (lanes * stride - ((lanes > 3) & (7 * stride - 15))) << 24;
  I32 r;
  __asm__("vmovdqu %1, %x0\n\tvinserti128 $1, %2, %t0, %t0\n\tvpshufb %t3, %t0, %t0"
          : "=&x"(r)
          : "m"(BYTES(const, p, 16)), "m"(BYTES(const, p + 7 * stride - 15, 16)), "x"(from));
  return r;
}
INLINE I32 V(channel)(const void* p, int stride) {
  const I32 low = V(channel_of_8)(p, stride);
  return L == 8 ? low : V(join)(low, V(channel_of_8)((const char*)p + 8 * stride, stride));
}

#if L == 16
UNARY(half_i64, I32, I64, "vpmovqd %1, %t0")
INLINE I32 V(narrow_i64)(I64 low, I64 high) { return V(join)(V(half_i64)(low), V(half_i64)(high)); }
INLINE void V(store_8)(void* p, I32 x) { __asm__("vpmovdb %1, %0" : "=m"(BYTES(, p, L)) : "v"(x)); }
INLINE void V(store_16)(void* p, I32 x) { __asm__("vpmovdw %1, %0" : "=m"(BYTES(, p, 2 * L)) : "v"(x)); }

#define MASKED(name, type, suffix)                                                         \
  INLINE type V(masked_load_##name)(const void* p, type mask) {                            \
    type r;                                                                                \
    __asm__ volatile("vmovup" suffix " %1, %0%{%2%}%{z%}"                                  \
                     : "=v"(r)                                                             \
                     : "m"(BYTES(const, p, 4 * L)), "Yk"((uint16_t)V(bits_##name)(mask))); \
    return r;                                                                              \
  }                                                                                        \
  INLINE void V(masked_store_##name)(void* p, type mask, type x) {                         \
    __asm__ volatile("vmovup" suffix " %1, %0%{%2%}"                                       \
                     : "+m"(BYTES(, p, 4 * L))                                             \
                     : "v"(x), "Yk"((uint16_t)V(bits_##name)(mask)));                      \
  }
#define GATHER(name, type, index_type, mask_name, code)                                      \
  INLINE type V(name)(const void* p, index_type index, type mask) {                          \
    type r = {0};                                                                            \
    uint16_t bits = (uint16_t)V(bits_##mask_name)(mask);                                     \
    __asm__ volatile(code "%{%1%}" : "+&v"(r), "+Yk"(bits) : "r"(p), "v"(index) : "memory"); \
    return r;                                                                                \
  }
GATHER(gather_i32, I32, I32, i32, "vpgatherdd (%2,%3,4), %0")
GATHER(gather_i64, I64, I32, i64, "vpgatherdq (%2,%t3,8), %0")
#else
INLINE I32 V(narrow_i64)(I64 low, I64 high) {
  I32 r;
  __asm__("vshufps $0x88, %2, %1, %0\n\tvpermq $0xd8, %0, %0" : "=x"(r) : "x"(low), "x"(high));
  return r;
}
INLINE void V(store_8)(void* p, I32 x) {
  x &= 0xff;
  I32 high = V(upper)(x);
  __asm__("vpackusdw %x1, %x2, %x1\n\tvpackuswb %x1, %x1, %x1\n\tvmovq %x1, %0"
          : "=m"(BYTES(, p, L)), "+x"(high)
          : "x"(x));
}
INLINE void V(store_16)(void* p, I32 x) {
  x &= 0xffff;
  I32 high = V(upper)(x);
  __asm__("vpackusdw %x1, %x2, %x1\n\tvmovdqu %x1, %0" : "=m"(BYTES(, p, 2 * L)), "+x"(high) : "x"(x));
}

#define MASKED(name, type, suffix)                                                                         \
  INLINE type V(masked_load_##name)(const void* p, type mask) {                                            \
    type r;                                                                                                \
    __asm__ volatile("vmaskmovp" suffix " %1, %2, %0" : "=x"(r) : "m"(BYTES(const, p, 4 * L)), "x"(mask)); \
    return r;                                                                                              \
  }                                                                                                        \
  INLINE void V(masked_store_##name)(void* p, type mask, type x) {                                         \
    __asm__ volatile("vmaskmovp" suffix " %1, %2, %0" : "+m"(BYTES(, p, 4 * L)) : "x"(x), "x"(mask));      \
  }
#define GATHER(name, type, index_type, code)                                        \
  INLINE type V(name)(const void* p, index_type index, type mask) {                 \
    type r = {0};                                                                   \
    __asm__ volatile(code : "+&x"(r), "+&x"(mask) : "r"(p), "x"(index) : "memory"); \
    return r;                                                                       \
  }
GATHER(gather_i32, I32, I32, "vpgatherdd %1, (%2,%3,4), %0")
GATHER(gather_i64, I64, I32, "vpgatherdq %1, (%2,%x3,8), %0")
#endif
MASKED(i32, I32, "s")
MASKED(i64, I64, "d")
/* NOLINTEND(bugprone-macro-parentheses) */

#undef UNARY
#undef FUSED
#undef BYTES
#undef ROUND
#undef EXTRACT
#undef INSERT
#undef SMALL_LOAD
#undef MASKED
#undef GATHER
