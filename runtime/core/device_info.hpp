#pragma once

#include <cstdint>
#include <string>

namespace futhark_rt::core {

// Where a handle's first byte lies. Two handles can share bytes only if they have the same `allocation`.
struct Location {
  uintptr_t allocation;  // 0 for the process's own address space
  uintptr_t address;
};

struct DeviceInfo {
  std::string backend;
  std::string name;
  std::string identity{};  // of device, driver and compiler; keys the kernel cache and the tuning store
  bool has_own_memory = false;
  bool has_flat_addresses = true;  // handles can be compared and offset
  bool is_cpu = true;
  bool has_ptx_clock = false;         // kernels can read the time, through inline PTX
  bool compiles_lazily = false;       // at the first launch of each kernel, unless asked for a binary
  bool miscompiles_barriers = false;  // when it optimises, and the user has not chosen to risk that
  int64_t units = 0;
  int64_t resident_threads = 0;  // on all units at once; 0 if unknown
  int64_t max_block_threads = 0;
  int64_t max_grid_param = 0;
  int64_t max_shared_bytes = 0;
  int64_t max_registers = 0;
  int64_t cache_bytes = 0;
  int64_t lockstep_width = 0;
  void* native_context = nullptr;
  void* native_queue = nullptr;
  int64_t cuda_ordinal = -1;
  Location (*locate)(uintptr_t handle) = nullptr;  // for a device whose distinct handles may be one memory
};

}  // namespace futhark_rt::core
