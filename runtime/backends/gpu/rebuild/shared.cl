// CUDA C++, put after variants.cl. One block takes the steps of step_list.hpp in turn, which spares the
// device the gaps between their launches. The code of the program's kernels goes between the two macros.
struct futhark_rt_steps {
  uint64_t words[256];
};

VARIANT_BODY void futhark_rt_move(const uint64_t* words, unsigned member, int i) {
  unsigned char* dst = (unsigned char*)words[0];
  const unsigned char* src = (const unsigned char*)words[1];
  if (member == 0xfffe) {
    dst[i] = (unsigned char)(words[1] >> 8 * i);
  } else if (words[2] == 16) {
    ((uint4*)dst)[i] = ((const uint4*)src)[i];
  } else if (words[2] == 4) {
    ((unsigned*)dst)[i] = ((const unsigned*)src)[i];
  } else {
    dst[i] = src[i];
  }
}

// Steps that need not wait for each other start on different warps, and so wait for memory together.
#define SHARED_BEGIN                                                                             \
  VARIANT_KERNEL(512) void futhark_rt_shared(const futhark_rt_steps steps) {                     \
    __shared__ uint64_t all[256];                                                                \
    const unsigned end = steps.words[0];                                                         \
    uint64_t column = steps.words[1];                                                            \
    if (threadIdx.x < end) all[threadIdx.x] = steps.words[threadIdx.x];                          \
    __syncthreads();                                                                             \
    futhark_rt_take_turn();                                                                      \
    for (unsigned at = 2, turned = 0; at < end; turned += 64) {                                  \
      const uint64_t head = all[at];                                                             \
      const uint64_t* futhark_rt_words = &all[at + 1];                                           \
      const unsigned futhark_rt_member = head & 0xffff;                                          \
      const unsigned futhark_rt_threads = head >> 32 & 0xffff;                                   \
      const unsigned count = (head >> 16 & 0xffff) * futhark_rt_threads;                         \
      at += 1 + (head >> 48 & 0xff);                                                             \
      if (head >> 56 != 0) __syncthreads();                                                      \
      if (column != 0 && threadIdx.x == 0) futhark_rt_stamp_at(column, 1);                       \
      _Pragma("unroll 1") for (unsigned i = (threadIdx.x - turned) % 512; i < count; i += 512) { \
        if (futhark_rt_member >= 0xfffe) {                                                       \
          futhark_rt_move(futhark_rt_words, futhark_rt_member, i);                               \
          continue;                                                                              \
        }                                                                                        \
        const unsigned futhark_rt_block = i < futhark_rt_threads ? 0 : i / futhark_rt_threads;   \
        const unsigned futhark_rt_thread = i - futhark_rt_block * futhark_rt_threads;            \
        switch (futhark_rt_member) {
#define SHARED_END                                      \
  }                                                     \
  }                                                     \
  if (column == 0) continue;                            \
  __syncthreads();                                      \
  if (threadIdx.x == 0) futhark_rt_stamp_at(column, 0); \
  column += 8;                                          \
  }                                                     \
  }
