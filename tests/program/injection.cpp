#include "program/injection.hpp"

#include <sys/mman.h>

#include <cstdlib>
#include <cstring>
#include <tuple>
#include <utility>

#include "backends/opencl/api.hpp"
#if HAS_CUDA
#include "backends/cuda/api.hpp"
#endif

namespace injection {
namespace {

thread_local Fault armed = Fault::allocation;
thread_local int64_t countdown = 0;  // 0: not armed, or already fired
thread_local bool in_driver = false;

bool strikes(bool driver_call) {
  return countdown > 0 && !in_driver && driver_call == (armed != Fault::allocation) && --countdown == 0;
}

struct ObjectType {
  const char* name;
  std::array<std::string_view, 2> made_by;
  std::string_view released_by;
  std::atomic<int64_t> live = 0;
};

std::array<ObjectType, 14> types{{
    {"cl_context", {"clCreateContext", "clRetainContext"}, "clReleaseContext"},
    {"cl_command_queue", {"clCreateCommandQueue", "clRetainCommandQueue"}, "clReleaseCommandQueue"},
    {"cl_mem", {"clCreateBuffer"}, "clReleaseMemObject"},
    {"mapping", {"clEnqueueMapBuffer"}, "clEnqueueUnmapMemObject"},
    {"cl_program", {"clCreateProgramWithSource", "clCreateProgramWithBinary"}, "clReleaseProgram"},
    {"cl_kernel", {"clCreateKernel"}, "clReleaseKernel"},
    {"cl_event", {"an event"}, "clReleaseEvent"},
    {"CUcontext", {"cuDevicePrimaryCtxRetain"}, "cuDevicePrimaryCtxRelease"},
    {"context stack", {"cuCtxPushCurrent"}, "cuCtxPopCurrent"},
    {"CUstream", {"cuStreamCreate"}, "cuStreamDestroy"},
    {"CUdeviceptr", {"cuMemAlloc", "cuMemAllocManaged"}, "cuMemFree"},
    {"pinned memory", {"cuMemHostAlloc"}, "cuMemFreeHost"},
    {"CUevent", {"cuEventCreate"}, "cuEventDestroy"},
    {"CUmodule", {"cuModuleLoadData"}, "cuModuleUnload"},
}};

void count(std::string_view call) {
  for (ObjectType& type : types)
    type.live +=
        std::count(type.made_by.begin(), type.made_by.end(), call) - (type.released_by == call ? 1 : 0);
}

bool is_release(std::string_view call) {
  return std::any_of(types.begin(), types.end(),
                     [&](const ObjectType& type) { return type.released_by == call; });
}

template <class Tag, class Function>
struct Interceptor;

template <class Tag, class Result, class... Args>
struct Interceptor<Tag, Result (*)(Args...)> {
  static inline Result (*real)(Args...) = nullptr;
  static inline std::string_view name;

  static Result call(Args... args) {
    const bool fails = strikes(true);
    // A release or a wait that fails has still had its effect; nothing could make up for one that had none.
    if (fails && !is_release(name) && name != "clFinish" && name != "cuStreamSynchronize")
      return failure(args...);
    in_driver = true;
    const Result result = real(args...);
    in_driver = false;
    if (std::is_pointer_v<Result> == (result != Result{})) count(name);
    if constexpr (std::is_same_v<decltype(last(args...)), cl_event*>)
      if (result == CL_SUCCESS && last(args...) != nullptr) count("an event");
    return fails ? failure(args...) : result;
  }

  static auto last(Args... args) { return std::get<sizeof...(Args) - 1>(std::tuple(args...)); }

  static Result failure([[maybe_unused]] Args... args) {
    constexpr int kCudaInvalidValue = 1;
    constexpr int kCudaIllegalAddress = 700;
    const bool lost = armed == Fault::lost_device;
    const cl_int opencl_code = lost ? CL_DEVICE_NOT_AVAILABLE : CL_INVALID_VALUE;
    if constexpr (std::is_pointer_v<Result>) {
      *last(args...) = opencl_code;
      return nullptr;
    } else {
      return static_cast<Result>(std::is_enum_v<Result> ? (lost ? kCudaIllegalAddress : kCudaInvalidValue)
                                                        : opencl_code);
    }
  }
};

template <class Tag, class Function>
void intercept(Function& slot, std::string_view name, Tag /*unique*/) {
  using Wrapper = Interceptor<Tag, Function>;
  if (Wrapper::real == nullptr) Wrapper::real = slot;
  Wrapper::name = name;
  slot = Wrapper::call;
}

void* allocate(size_t bytes, size_t alignment) {
  void* memory = nullptr;
  return strikes(false) || posix_memalign(&memory, alignment, std::max<size_t>(bytes, 1)) != 0 ? nullptr
                                                                                               : memory;
}

void* allocate_or_throw(size_t bytes, size_t alignment) {
  void* memory = allocate(bytes, alignment);
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}

}  // namespace

void intercept_driver(std::string_view backend) {
#define INTERCEPT(name) intercept(api().name, #name, [] {});
  if (backend == "opencl") {
    using futhark_rt::core::opencl::api;
    FUTHARK_RT_OPENCL_FUNCTIONS(INTERCEPT)
  }
#if HAS_CUDA
  if (backend == "cuda") {
    using futhark_rt::core::cuda::api;
    FUTHARK_RT_CUDA_FUNCTIONS(INTERCEPT)
  }
#endif
}

void arm(Fault fault, int64_t nth) {
  armed = fault;
  countdown = nth;
}

bool disarm() { return std::exchange(countdown, 0) == 0; }

std::map<std::string, int64_t> live_driver_objects() {
  std::map<std::string, int64_t> live;
  for (const ObjectType& type : types)
    if (type.live != 0) live[type.name] = type.live;
  return live;
}

}  // namespace injection

// NOLINTBEGIN(bugprone-reserved-identifier,readability-*): the linker's and the language's names
extern "C" void* __real_mmap(void*, size_t, int, int, int, off_t);
extern "C" void* __wrap_mmap(void* at, size_t bytes, int protection, int flags, int file, off_t offset) {
  return injection::strikes(false) ? MAP_FAILED : __real_mmap(at, bytes, protection, flags, file, offset);
}

void* operator new(size_t bytes) { return injection::allocate_or_throw(bytes, 16); }
void* operator new(size_t bytes, std::align_val_t a) {
  return injection::allocate_or_throw(bytes, static_cast<size_t>(a));
}
void* operator new(size_t bytes, const std::nothrow_t&) noexcept { return injection::allocate(bytes, 16); }
void* operator new(size_t bytes, std::align_val_t a, const std::nothrow_t&) noexcept {
  return injection::allocate(bytes, static_cast<size_t>(a));
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t) noexcept { std::free(memory); }
void operator delete(void* memory, std::align_val_t) noexcept { std::free(memory); }
void operator delete(void* memory, size_t, std::align_val_t) noexcept { std::free(memory); }
// NOLINTEND(bugprone-reserved-identifier,readability-*)
