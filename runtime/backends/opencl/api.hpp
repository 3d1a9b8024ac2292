// The ICD loader's functions, bound when first needed.
#pragma once

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include "backends/gpu/device.hpp"

// clang-format off
#define FUTHARK_RT_OPENCL_FUNCTIONS(X)                                                                        \
  X(clGetPlatformIDs) X(clGetPlatformInfo) X(clGetDeviceIDs) X(clGetDeviceInfo)                               \
  X(clCreateContext) X(clRetainContext) X(clReleaseContext)                                                   \
  X(clCreateCommandQueue) X(clRetainCommandQueue) X(clReleaseCommandQueue) X(clGetCommandQueueInfo)           \
  X(clCreateBuffer) X(clReleaseMemObject) X(clEnqueueMapBuffer) X(clEnqueueUnmapMemObject)                    \
  X(clEnqueueWriteBuffer) X(clEnqueueReadBuffer) X(clEnqueueCopyBuffer) X(clEnqueueNDRangeKernel)             \
  X(clEnqueueMarkerWithWaitList) X(clWaitForEvents) X(clReleaseEvent) X(clGetEventProfilingInfo)              \
  X(clFlush) X(clFinish)                                                                                      \
  X(clCreateProgramWithSource) X(clCreateProgramWithBinary) X(clBuildProgram) X(clGetProgramBuildInfo)        \
  X(clGetProgramInfo) X(clReleaseProgram) X(clCreateKernel) X(clSetKernelArg) X(clReleaseKernel)            \
  X(clGetKernelInfo) X(clGetKernelWorkGroupInfo) X(clGetMemObjectInfo)
// clang-format on

namespace futhark_rt::core::opencl {

struct Api {
#define FUTHARK_RT_DECLARE(name) decltype(&::name) name;  // NOLINT(bugprone-macro-parentheses)
  FUTHARK_RT_OPENCL_FUNCTIONS(FUTHARK_RT_DECLARE)
#undef FUTHARK_RT_DECLARE
};

// Throws if there is no loader. Not const, so that tests can make calls fail.
Api& api();

// Throws unless `code` is CL_SUCCESS.
void check(cl_int code, const char* call);

#define CL_CALL(name, ...) check(api().name(__VA_ARGS__), #name)

// Owns one reference.
template <class Object, auto Release>
struct Releaser {
  void operator()(Object object) const { (api().*Release)(object); }
};
template <class Object, auto Release>
using Owned = std::unique_ptr<std::remove_pointer_t<Object>, Releaser<Object, Release>>;
using OwnedContext = Owned<cl_context, &Api::clReleaseContext>;
using OwnedQueue = Owned<cl_command_queue, &Api::clReleaseCommandQueue>;
using OwnedBuffer = Owned<cl_mem, &Api::clReleaseMemObject>;
using OwnedEvent = Owned<cl_event, &Api::clReleaseEvent>;
using OwnedProgram = Owned<cl_program, &Api::clReleaseProgram>;
using OwnedKernel = Owned<cl_kernel, &Api::clReleaseKernel>;

// For the functions that return an object and take the status last.
template <class Function, class... Args>
auto create(const char* call, Function function, Args... args) {
  cl_int code = CL_SUCCESS;
  auto object = function(args..., &code);
  check(code, call);
  return object;
}
#define CL_CREATE(name, ...) create(#name, api().name, __VA_ARGS__)

// For the clGet*Info functions.
template <class Value, class Function, class... Args>
Value query(const char* call, Function function, Args... args) {
  if constexpr (std::is_same_v<Value, std::string>) {
    size_t size = 0;
    check(function(args..., 0, nullptr, &size), call);
    std::string text(size, '\0');
    check(function(args..., size, text.data(), nullptr), call);
    return text.substr(0, text.find('\0'));
  } else {
    Value value{};
    check(function(args..., sizeof value, &value, nullptr), call);  // NOLINT(bugprone-sizeof-expression)
    return value;
  }
}
#define CL_QUERY(Value, name, ...) query<Value>(#name, api().name, __VA_ARGS__)

struct Device {
  cl_platform_id platform;
  cl_device_id id;
};

// Starts the driver, if this is the first use of it.
std::vector<Device> all_devices();
// For a driver that the caller has started.
void join_driver();
DeviceEntry entry_of(const Device& device);
DeviceInfo describe(const Device& device, const Settings& settings);

// Starts with a source or a binary, and throws the build log.
std::unique_ptr<GpuDevice::Program> build_program(cl_context context, const Device& device,
                                                  const ModuleSpec& spec, const std::string* binary,
                                                  const Settings& settings);

struct OpenclKernel final : Kernel {
  OwnedKernel kernel;
  std::optional<cl_uint> parameters;  // once they have been counted
  // The bytes and the value of each argument that the driver has, and the era in which they were set.
  std::vector<std::pair<size_t, uint64_t>> arguments;
  uint64_t era = 0;
};

}  // namespace futhark_rt::core::opencl
