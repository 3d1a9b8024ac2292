// CUDA C++, appended to a program's source. The structures are those of transfer_list.hpp.
struct futhark_rt_transfer {
  unsigned char* dst;
  const unsigned char* src;  // or the value that is written
  unsigned units;
  unsigned short first_block;
  unsigned char width;
  unsigned char kind;
};
struct futhark_rt_transfers {
  futhark_rt_transfer all[8];
};

// No transfer touches what another writes, so each has its own blocks, with a thread for each unit.
#if __CUDA_ARCH__ >= 900
extern "C" __global__ void futhark_rt_transfer_early(const futhark_rt_transfers transfers) {
  asm volatile("griddepcontrol.wait;" : : : "memory");
  asm volatile("griddepcontrol.launch_dependents;");
#else
extern "C" __global__ void futhark_rt_transfer_plainly(const futhark_rt_transfers transfers) {
#endif
  futhark_rt_transfer own = transfers.all[0];
#pragma unroll
  for (int i = 1; i < 8; ++i)
    if (blockIdx.x >= transfers.all[i].first_block) own = transfers.all[i];
  const unsigned i = (blockIdx.x - own.first_block) * blockDim.x + threadIdx.x;
  if (i >= own.units) return;
  if (own.kind == 1) {
    own.dst[i] = (unsigned char)((unsigned long long)own.src >> 8 * i);
  } else if (own.kind == 2) {
    unsigned long long word = 1ull << 32;
#pragma unroll
    for (unsigned byte = 0; byte < 4; ++byte)
      if (4 * i + byte < own.width) word |= (unsigned long long)own.src[4 * i + byte] << 8 * byte;
    ((volatile unsigned long long*)own.dst)[i] = word;
  } else if (own.width == 16) {
    ((uint4*)own.dst)[i] = ((const uint4*)own.src)[i];
  } else if (own.width == 4) {
    ((unsigned*)own.dst)[i] = ((const unsigned*)own.src)[i];
  } else {
    own.dst[i] = own.src[i];
  }
}
