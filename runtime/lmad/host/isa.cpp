#include "lmad/host/host_copy.hpp"

namespace futhark_rt::lmad {

namespace isa {
extern const HostKernels portable, sse4, avx2, avx512, avx512vbmi, neon;
}

std::vector<const HostKernels*> supported_host_kernels() {
  std::vector<const HostKernels*> sets{&isa::portable};
#if defined(__x86_64__)
  // Each test covers the flags that cmake/HostKernels.cmake gives that set.
#define HAS(feature) (__builtin_cpu_supports(feature) != 0)
  __builtin_cpu_init();
  const bool sse4 = HAS("sse4.2");
  const bool avx2 = sse4 && HAS("avx2") && HAS("bmi2") && HAS("fma");
  const bool avx512 = avx2 && HAS("avx512f") && HAS("avx512bw") && HAS("avx512dq") && HAS("avx512vl");
  if (sse4) sets.push_back(&isa::sse4);
  if (avx2) sets.push_back(&isa::avx2);
  if (avx512) sets.push_back(&isa::avx512);
  if (avx512 && HAS("avx512vbmi")) sets.push_back(&isa::avx512vbmi);
#elif defined(__aarch64__)
  sets.push_back(&isa::neon);
#endif
  return sets;
}

}  // namespace futhark_rt::lmad
