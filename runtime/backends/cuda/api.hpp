// The CUDA driver's functions, bound when first needed.
#pragma once

#include <cuda.h>

#include "backends/gpu/device.hpp"
#include "backends/gpu/fork_guard.hpp"

// CUDA 13's header names a version that drivers before 12.8 lack. Both are the same to us.
#undef cuEventElapsedTime
extern "C" CUresult cuEventElapsedTime(float* milliseconds, CUevent start,
                                       CUevent end);  // NOLINT(readability-*)

// clang-format off
#define FUTHARK_RT_CUDA_FUNCTIONS(X)                                                                          \
  X(cuInit) X(cuDriverGetVersion) X(cuGetErrorName) X(cuGetErrorString)                                       \
  X(cuDeviceGetCount) X(cuDeviceGet) X(cuDeviceGetName) X(cuDeviceGetAttribute)                               \
  X(cuDevicePrimaryCtxRetain) X(cuDevicePrimaryCtxRelease)                                                    \
  X(cuCtxGetCurrent) X(cuCtxPushCurrent) X(cuCtxPopCurrent) X(cuCtxGetDevice)                                 \
  X(cuStreamCreate) X(cuStreamDestroy) X(cuStreamSynchronize)                                                 \
  X(cuMemAlloc) X(cuMemAllocManaged) X(cuMemFree) X(cuMemHostAlloc) X(cuMemFreeHost) X(cuMemGetInfo)          \
  X(cuMemcpyHtoDAsync) X(cuMemcpyDtoHAsync) X(cuMemcpyDtoDAsync)                                              \
  X(cuEventCreate) X(cuEventDestroy) X(cuEventRecord) X(cuEventSynchronize) X(cuEventElapsedTime)             \
  X(cuEventQuery) X(cuStreamWaitEvent)                                                                        \
  X(cuModuleLoadData) X(cuModuleUnload) X(cuModuleGetFunction) X(cuFuncSetAttribute) X(cuLaunchKernel)        \
  X(cuFuncGetAttribute) X(cuOccupancyMaxActiveBlocksPerMultiprocessor)                                        \
  X(cuGraphCreate) X(cuGraphAddKernelNode) X(cuGraphInstantiateWithFlags) X(cuGraphExecKernelNodeSetParams)   \
  X(cuGraphLaunch) X(cuGraphExecDestroy) X(cuGraphDestroy)                                                    \
  X(cuLinkCreate) X(cuLinkAddData) X(cuLinkComplete) X(cuLinkDestroy)
// clang-format on

namespace futhark_rt::core::cuda {

// CUgraphEdgeData and CUlaunchConfig, which older toolkits' headers lack.
struct GraphEdge {
  unsigned char from_port;
  unsigned char to_port;
  unsigned char type;
  std::array<unsigned char, 5> reserved;
};
struct LaunchAttribute {
  int id;
  alignas(8) std::array<int, 16> value;
};
struct LaunchConfig {
  std::array<unsigned, 3> grid;
  std::array<unsigned, 3> block;
  unsigned shared_bytes;
  CUstream stream;
  const LaunchAttribute* attributes;
  unsigned attribute_count;
};

struct Api {
#define FUTHARK_RT_DECLARE(name) decltype(&::name) name;  // NOLINT(bugprone-macro-parentheses)
  FUTHARK_RT_CUDA_FUNCTIONS(FUTHARK_RT_DECLARE)
#undef FUTHARK_RT_DECLARE
  // Null with drivers before 12.4.
  CUresult (*cuFuncGetParamInfo)(CUfunction function, size_t index, size_t* offset, size_t* bytes);
  // Null with drivers before 12.3.
  CUresult (*cuLaunchKernelEx)(const LaunchConfig* config, CUfunction function, void** args, void** extra);
  CUresult (*cuGraphAddDependencies_v2)(CUgraph graph, const CUgraphNode* from, const CUgraphNode* to,
                                        const GraphEdge* edges, size_t count);
};

// Throws if there is no driver. Not const, so that tests can make calls fail.
Api& api();

extern ForkGuard fork_guard;

inline size_t size(int64_t bytes) { return static_cast<size_t>(bytes); }

// Throws unless `code` is CUDA_SUCCESS.
void check(CUresult code, const char* call);

#define CU_CALL(name, ...) check(api().name(__VA_ARGS__), #name)

// Makes a context current for a scope, unless it already is.
class Current {
 public:
  explicit Current(CUcontext context) {
    CUcontext current = nullptr;
    if (api().cuCtxGetCurrent(&current) == CUDA_SUCCESS && current == context) return;
    CU_CALL(cuCtxPushCurrent, context);
    pushed_ = true;
  }
  Current(const Current&) = delete;
  ~Current() {
    CUcontext popped = nullptr;
    if (pushed_) api().cuCtxPopCurrent(&popped);
  }

 private:
  bool pushed_ = false;
};

// Destroys an object with its context current, or if that fails twice, without: a leak would be worse.
template <class Destroy>
void destroy_in(CUcontext context, const Destroy& destroy) noexcept {
  std::optional<Current> current;
  for (int attempt = 0; attempt < 2 && !current; ++attempt) best_effort([&] { current.emplace(context); });
  destroy();
}

}  // namespace futhark_rt::core::cuda
