// Turns a plan into kernel launches. Kernels are specialised on family, unit width and conversion, and take
// every extent and stride as an argument, so a few dozen serve all layouts.
#pragma once

#include <compare>
#include <cstddef>
#include <string>

#include "lmad/function_ref.hpp"
#include "lmad/plan.hpp"

namespace futhark_rt::lmad {

enum class Dialect { cuda, opencl };

// Takes (dst, src, arguments). The OpenCL form has the work group's local memory in front.
struct DeviceKernel {
  enum class Family { gather, rows, tile };

  Family family;
  int width;    // of the units that it reads, in bytes
  int depth;    // gather and rows: the most dimensions; tile: the dimensions within a destination run
  int threads;  // per block
  int items;    // loads that each thread keeps in flight
  Conversion conversion;
  // It works out its places while the kernel before it runs, and then waits. Needs compute capability 9.0.
  bool starts_early = false;

  auto operator<=>(const DeviceKernel&) const = default;
  std::string name() const;
  std::string source(Dialect dialect) const;
};

struct DeviceLaunch {
  DeviceKernel kernel;
  int64_t blocks;
  int64_t shared_bytes;
  std::span<const std::byte> arguments;
};

struct DeviceTuning {
  int64_t threads = 256;
  int64_t items = 6;
  int64_t tile_bytes = 16 << 10;
  int64_t sector_bytes = 32;          // tiles avoid sharing a piece of the destination of this size
  int64_t dst_run_percent = 100;      // the length of a tile's destination runs, against its source runs
  int64_t min_tiled_units = 1 << 17;  // smaller copies are bound by the launch, and go without a tile
  int64_t min_blocks = 512;           // tiles shrink to give this many
  int64_t min_row_bytes = 256;        // shorter rows go through a tile
  int64_t src_major = 0;              // whether consecutive blocks are neighbours in the source
  int64_t piece_bytes = 1 << 30;      // per launch; keeps every count within 31 bits
};

// Kernels are fastest on buffers that start at a multiple of this.
inline constexpr int64_t kDeviceAlignment = 128;

struct DeviceOptions {
  int64_t max_threads;
  int64_t max_shared_bytes;
  DeviceTuning tuning{};
  // A power of two that divides the address of both buffers. A conversion needs each aligned to its type.
  int64_t alignment = kDeviceAlignment;
};

// The kernels read nothing before the source's first byte or after its last, and write only the elements.
void for_each_launch(const Plan& plan, const DeviceOptions& options,
                     FunctionRef<void(const DeviceLaunch&)> launch);

}  // namespace futhark_rt::lmad
