// The little that differs between CUDA C++ and OpenCL C.
#ifdef DIALECT_CUDA
typedef long long i64;
typedef unsigned long long u64;
#if STARTS_EARLY
// A load that is known not to change could be moved ahead of the wait.
#define DISTINCT
#define TAKE_TURN asm volatile("griddepcontrol.wait; griddepcontrol.launch_dependents;" : : : "memory")
#else
#define DISTINCT __restrict__
#define TAKE_TURN
#endif
#define KERNEL(Arguments)                                                                              \
  extern "C" __global__ __launch_bounds__(THREADS) void NAME(u8* DISTINCT dst, const u8* DISTINCT src, \
                                                             const Arguments p)
#define DECLARE_SHARED extern __shared__ uint4 shared_vectors[]
#define FUNCTION static __device__ __forceinline__
#define GLOBAL
#define LOCAL
#define THREAD threadIdx.x
#define BLOCK blockIdx.x
#define BARRIER __syncthreads()
#define MUL_HI __umulhi
#define VECTOR make_uint4
#define FUNNEL __funnelshift_r
#define BITS_OF __float_as_uint
#define FLOAT_OF __uint_as_float
#else
typedef long i64;
typedef unsigned long u64;
#define KERNEL(Arguments)                                                                        \
  __kernel __attribute__((reqd_work_group_size(THREADS, 1, 1))) void NAME(                       \
      __local uint4* shared_vectors, __global u8* restrict dst, __global const u8* restrict src, \
      const Arguments p)
#define DECLARE_SHARED
#define TAKE_TURN
#define FUNCTION static inline
#define GLOBAL __global
#define LOCAL __local
#define THREAD ((u32)get_local_id(0))
#define BLOCK ((u32)get_group_id(0))
#define BARRIER barrier(CLK_LOCAL_MEM_FENCE)
#define MUL_HI mul_hi
#define VECTOR (uint4)
#define FUNNEL(low, high, bits) ((u32)(upsample(high, low) >> (bits)))
#define BITS_OF as_uint
#define FLOAT_OF as_float
#endif

typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef int i32;

typedef u8 Bytes1;
typedef u16 Bytes2;
typedef u32 Bytes4;
typedef uint2 Bytes8;
typedef uint4 Bytes16;
#define JOIN(a, b) a##b
#define BYTES(width) JOIN(Bytes, width)
typedef BYTES(WIDTH) Unit;
typedef BYTES(DST_WIDTH) DstUnit;

// For n below 2^31.
FUNCTION u32 divide(u32 n, u32 magic, u32 shift) { return (MUL_HI(n, magic) + n) >> shift; }

// Cheaper, for n times the divisor below 2^31.
FUNCTION u32 divide_small(u32 n, u32 magic) { return MUL_HI(2 * n, magic); }
