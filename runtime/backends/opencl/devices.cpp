#include <cstdlib>

#include "backends/gpu/build_inputs.hpp"
#include "backends/opencl/api.hpp"

#include "backends/gpu/device_choice.hpp"
#include "backends/gpu/fork_guard.hpp"
#include "backends/opencl/workarounds.hpp"

namespace futhark_rt::core::opencl {

namespace {

ForkGuard fork_guard;

std::vector<Device> ask_for_devices() {
  cl_uint count = 0;
  if (api().clGetPlatformIDs(0, nullptr, &count) != CL_SUCCESS || count == 0)
    throw Error(FUTHARK_RT_UNAVAILABLE,
                "no OpenCL platform: install your device's OpenCL driver, or pocl-opencl-icd for the CPU");
  std::vector<cl_platform_id> platforms(count);
  CL_CALL(clGetPlatformIDs, count, platforms.data(), nullptr);

  std::vector<Device> devices;
  for (cl_platform_id platform : platforms) {
    if (api().clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 0, nullptr, &count) != CL_SUCCESS) continue;
    std::vector<cl_device_id> ids(count);
    CL_CALL(clGetDeviceIDs, platform, CL_DEVICE_TYPE_ALL, count, ids.data(), nullptr);
    for (cl_device_id id : ids) devices.push_back({platform, id});
  }
  if (devices.empty())
    throw Error(FUTHARK_RT_UNAVAILABLE,
                "no OpenCL platform has a device: install your device's OpenCL driver");
  return devices;
}

DeviceEntry::Kind kind_of(const Device& device) {
  const auto type = CL_QUERY(cl_device_type, clGetDeviceInfo, device.id, CL_DEVICE_TYPE);
  if ((type & CL_DEVICE_TYPE_CPU) != 0) return DeviceEntry::Kind::cpu;  // simulators claim every type
  if ((type & CL_DEVICE_TYPE_GPU) == 0) return DeviceEntry::Kind::accelerator;
  return CL_QUERY(cl_bool, clGetDeviceInfo, device.id, CL_DEVICE_HOST_UNIFIED_MEMORY) != 0
             ? DeviceEntry::Kind::integrated_gpu
             : DeviceEntry::Kind::gpu;
}

Location locate(uintptr_t handle) {
  auto* const buffer = reinterpret_cast<cl_mem>(handle);
  if (void* host = CL_QUERY(void*, clGetMemObjectInfo, buffer, CL_MEM_HOST_PTR))
    return {0, reinterpret_cast<uintptr_t>(host)};
  cl_mem parent = CL_QUERY(cl_mem, clGetMemObjectInfo, buffer, CL_MEM_ASSOCIATED_MEMOBJECT);
  if (parent == nullptr) return {handle, 0};
  return {reinterpret_cast<uintptr_t>(parent), CL_QUERY(size_t, clGetMemObjectInfo, buffer, CL_MEM_OFFSET)};
}

}  // namespace

std::vector<Device> all_devices() {
  std::vector<Device> devices;
  fork_guard.start_driver("OpenCL", [&] { devices = ask_for_devices(); });
  return devices;
}

void join_driver() { fork_guard.start_driver("OpenCL", api); }

DeviceEntry entry_of(const Device& device) {
  std::string platform = CL_QUERY(std::string, clGetPlatformInfo, device.platform, CL_PLATFORM_NAME);
  std::string name = CL_QUERY(std::string, clGetDeviceInfo, device.id, CL_DEVICE_NAME);
  return {std::move(platform), std::move(name), kind_of(device),
          CL_QUERY(cl_bool, clGetDeviceInfo, device.id, CL_DEVICE_AVAILABLE) == 0};
}

DeviceInfo describe(const Device& device, const Settings& settings) {
  const DeviceEntry entry = entry_of(device);
  const auto vendor = [&](std::string_view name) { return entry.platform.find(name) != std::string::npos; };
  const auto number = [&]<class Value>(Value /*type*/, cl_device_info key) {
    return static_cast<int64_t>(CL_QUERY(Value, clGetDeviceInfo, device.id, key));
  };
  if (settings.needs_f64 && number(cl_uint{}, CL_DEVICE_PREFERRED_VECTOR_WIDTH_DOUBLE) == 0)
    throw Error(FUTHARK_RT_UNAVAILABLE, "the program uses f64, which {} does not have", entry.name);

  DeviceInfo info;
  info.backend = settings.backend;
  info.name = entry.name;
  info.identity = fmt::format("{}, {}, driver {}", entry.name,
                              CL_QUERY(std::string, clGetPlatformInfo, device.platform, CL_PLATFORM_VERSION),
                              CL_QUERY(std::string, clGetDeviceInfo, device.id, CL_DRIVER_VERSION));
  for (const std::string& flags : options_from_environment()) info.identity += " " + flags;
  info.has_own_memory = true;
  info.has_flat_addresses = false;
  info.is_cpu = (number(cl_device_type{}, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_GPU) == 0;
  info.has_ptx_clock = vendor("NVIDIA CUDA");
  info.compiles_lazily = vendor(kPocl);
  info.miscompiles_barriers =
      vendor(kPocl) && entry.kind == DeviceEntry::Kind::cpu && !settings.pocl_optimise;
  info.units = number(cl_uint{}, CL_DEVICE_MAX_COMPUTE_UNITS);
  info.max_block_threads = number(size_t{}, CL_DEVICE_MAX_WORK_GROUP_SIZE);
  info.max_grid_param = info.max_block_threads;  // Futhark's OpenCL scans combine all groups within one
  // Drivers keep a few bytes of local memory to themselves, and have no query for how many.
  const int64_t reserved = 4 + (vendor("NVIDIA") ? 12 : 0) + (vendor("AMD") ? 16 : 0);
  info.max_shared_bytes = number(cl_ulong{}, CL_DEVICE_LOCAL_MEM_SIZE) - reserved;
  info.max_registers = 1 << 16;
  info.locate = locate;
  // AMD reports the L1 cache of one of a unit's four SIMDs.
  info.cache_bytes =
      number(cl_ulong{}, CL_DEVICE_GLOBAL_MEM_CACHE_SIZE) * (vendor("AMD") ? 4 * info.units : 1);
  if (info.cache_bytes == 0) info.cache_bytes = 1 << 20;
  // OpenCL 1.2 cannot be asked; these are the platforms where Futhark's kernels are known to be right
  // with 32.
  const bool lockstep =
      vendor("NVIDIA CUDA") || vendor("AMD Accelerated Parallel Processing") || vendor("rusticl");
  info.lockstep_width = lockstep && !info.is_cpu ? 32 : 1;
  apply_limits(info, settings);
  return info;
}

}  // namespace futhark_rt::core::opencl
