// Put in front of a kernel's variants, after the program's own definitions.
#ifdef __OPENCL_VERSION__
#define VARIANT_BODY static inline __attribute__((always_inline))
#define VARIANT_KERNEL(threads) __attribute__((reqd_work_group_size(threads, 1, 1))) __kernel
#define VARIANT_TOOL __kernel
#define VARIANT_RESTRICT restrict
#define VARIANT_FLOAT(bits) as_float((uint)(bits))
#define VARIANT_DOUBLE(bits) as_double(bits)
#define VARIANT_FLOAT_BITS as_uint
#define VARIANT_DOUBLE_BITS as_ulong
#else
#define VARIANT_BODY static __device__ __forceinline__
#define VARIANT_KERNEL(...) extern "C" __global__ __launch_bounds__(__VA_ARGS__)
#define VARIANT_TOOL extern "C" __global__
#define VARIANT_RESTRICT __restrict__
#define VARIANT_ALIGNED(pointer) (unsigned char*)__builtin_assume_aligned(pointer, 16)
#define VARIANT_FLOAT(bits) __int_as_float((int)(bits))
#define VARIANT_DOUBLE(bits) __longlong_as_double((long long)(bits))
#define VARIANT_FLOAT_BITS __float_as_int
#define VARIANT_DOUBLE_BITS __double_as_longlong
#endif

// The value itself, as `zero` is 0.
#define futhark_rt_seal_f32(x, zero) VARIANT_FLOAT(VARIANT_FLOAT_BITS(x) ^ (zero))
#define futhark_rt_seal_f64(x, zero) VARIANT_DOUBLE(VARIANT_DOUBLE_BITS(x) ^ (uint64_t)(uint32_t)(zero))

// An instruction that names its rounding is never fused.
#ifndef __OPENCL_VERSION__
#define futhark_rt_add_f32 __fadd_rn
#define futhark_rt_sub_f32 __fsub_rn
#define futhark_rt_fma_f32 __fmaf_rn
#define futhark_rt_add_f64 __dadd_rn
#define futhark_rt_sub_f64 __dsub_rn
#define futhark_rt_fma_f64 __fma_rn
#elif VARIANT_IS_NVIDIA
#define VARIANT_ROUNDED(name, type, instruction, kind)                     \
  VARIANT_BODY type name(type a, type b) {                                 \
    type result;                                                           \
    asm(instruction " %0, %1, %2;" : "=" kind(result) : kind(a), kind(b)); \
    return result;                                                         \
  }
VARIANT_ROUNDED(futhark_rt_add_f32, float, "add.rn.f32", "f")
VARIANT_ROUNDED(futhark_rt_sub_f32, float, "sub.rn.f32", "f")
#ifdef FUTHARK_F64_ENABLED
VARIANT_ROUNDED(futhark_rt_add_f64, double, "add.rn.f64", "d")
VARIANT_ROUNDED(futhark_rt_sub_f64, double, "sub.rn.f64", "d")
#endif
#define futhark_rt_fma_f32 fma
#define futhark_rt_fma_f64 fma
#endif

// A bank holds 4 bytes of each 128. The bits above those choose which, in units of `width` bytes.
#define futhark_rt_in_banks(base, array, offset, width) \
  (&(base)[futhark_rt_spread_out((uint32_t)((array) - (base)) + (offset), width)])
VARIANT_BODY uint32_t futhark_rt_spread_out(uint32_t at, uint32_t width) {
  return at ^ (width == 4 ? (at >> 5 ^ at >> 10) & 124 : (at >> 4 ^ at >> 8) & 120);
}

// Futhark's fences only publish a value before its flag or lock. That needs no order of all the device's
// fences.
#if !defined(__OPENCL_VERSION__) && __CUDA_ARCH__ >= 700
#define mem_fence_global() asm volatile("fence.acq_rel.gpu;" : : : "memory")
#define mem_fence_local() asm volatile("fence.acq_rel.cta;" : : : "memory")
#endif

// Waits until the kernel before has finished, and lets the blocks of the next one take their places.
VARIANT_BODY void futhark_rt_take_turn(void) {
#if !defined(__OPENCL_VERSION__) && __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" : : : "memory");
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}

// The table is the one of stamps.cl.
VARIANT_BODY void futhark_rt_stamp_at(uint64_t column, int is_start) {
#if VARIANT_IS_NVIDIA
  uint64_t now;
  uint32_t unit;
  asm volatile("mov.u32 %0, %%smid;" : "=r"(unit));
  const uint64_t cell = column + 8 * STAMP_COLUMNS * (is_start ? STAMP_ROWS : unit % STAMP_ROWS);
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  asm volatile("st.global.u64 [%0], %1;" : : "l"(cell), "l"(now));
#endif
}

VARIANT_TOOL void futhark_rt_compare(__global const uint32_t* a, __global const uint32_t* b, int64_t words,
                                     __global uint32_t* differs, int index) {
  const int64_t step = (int64_t)get_num_tblocks(0) * get_local_size(0);
  uint32_t difference = 0;
  for (int64_t i = get_tblock_id(0) * get_local_size(0) + get_local_id(0); i < words; i += step)
    difference |= a[i] ^ b[i];
  if (difference != 0) differs[index] = 1;
}

// Keeps the device busy while the host queues a launch and its timer. The store never happens.
VARIANT_TOOL void futhark_rt_delay(__global uint32_t* sink, uint32_t steps) {
  futhark_rt_take_turn();
  uint32_t state = steps;
  for (uint32_t i = 0; i < steps; ++i) state = state * state + 1;
  if (state % 4 == 3) *sink = state;
}
