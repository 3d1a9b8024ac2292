#include "backends/gpu/device_copier.hpp"

#include <utility>

#include "backends/gpu/modules.hpp"

namespace futhark_rt::core {

int64_t DeviceCopier::alignment_of(Handle memory) const {
  const DeviceInfo& info = device_.info();
  const Handle bits =
      (info.has_flat_addresses ? memory : info.locate(memory).address) | lmad::kDeviceAlignment;
  return static_cast<int64_t>(bits & -bits);
}

DeviceCopier::Prepared DeviceCopier::prepare(const Copy& copy) {
  lmad::Layout layout = copy.plan.layout();
  const lmad::Conversion conversion = copy.plan.conversion();
  Handle dst = copy.dst.memory;
  Handle src = copy.src.memory;
  int64_t alignment = lmad::kDeviceAlignment;
  if (device_.info().has_flat_addresses) {
    // A caller's pointer may be aligned anyhow; the kernels want that in the offset.
    const auto round_down = [](Handle& memory) {
      return static_cast<int64_t>(std::exchange(memory, memory - memory % lmad::kDeviceAlignment) %
                                  lmad::kDeviceAlignment);
    };
    layout.dst += round_down(dst) / size_of(conversion.to) * size_of(conversion.from);
    layout.src += round_down(src);
  } else {
    // A buffer over the caller's host memory may be read in place or from an aligned copy, as the driver
    // likes.
    alignment = std::min(alignment_of(dst), alignment_of(src));
  }
  return {launches_for(layout, conversion, alignment, services_.tuning().for_device(copy.plan)), dst, src};
}

void DeviceCopier::run(Prepared prepared) {
  // Every OpenCL copy kernel declares local memory, which cannot be empty.
  const int64_t least_shared = device_.dialect() == lmad::Dialect::opencl ? 16 : 0;
  for (const Launch& launch : prepared.launches) {
    const std::array<void*, 3> args{&prepared.dst, &prepared.src,
                                    const_cast<std::byte*>(launch.arguments.data())};
    const std::array<size_t, 3> sizes{sizeof(Handle), sizeof(Handle), launch.arguments.size()};
    queue_.launch(*launch.kernel, {sizeof(futhark_rt_launch_desc),
                                   {launch.blocks, 1, 1},
                                   {launch.threads, 1, 1},
                                   std::max(launch.shared_bytes, least_shared),
                                   args.size(),
                                   args.data(),
                                   sizes.data(),
                                   "copy",
                                   nullptr});
  }
}

Kernel& DeviceCopier::build(const lmad::DeviceKernel& kernel) {
  auto found = built_.find(kernel);
  if (found == built_.end()) {
    const std::string source = kernel.source(device_.dialect());
    Built built{build_module(services_, device_, {source, {}}), nullptr};
    built.kernel = built.module->kernel(kernel.name());
    if (kernel.starts_early) device_.let_start_early(*built.kernel);
    found = built_.emplace(kernel, std::move(built)).first;
  }
  return *found->second.kernel;
}

std::span<const DeviceCopier::Launch> DeviceCopier::launches_for(const lmad::Layout& layout,
                                                                 lmad::Conversion conversion,
                                                                 int64_t alignment,
                                                                 const lmad::DeviceTuning& tuning) {
  for (const Recent& known : recent_)
    if (known.tuning == &tuning && known.conversion == conversion && known.alignment == alignment &&
        known.layout == layout)
      return known.launches;

  Recent& oldest = recent_[misses_++ % recent_.size()];
  oldest.tuning = nullptr;
  oldest.launches.clear();
  const DeviceInfo& info = device_.info();
  // A longer copy has little to gain, and blocks that start early crowd onto the first units that are free.
  constexpr int64_t kMaxEarlyBytes = 16 << 20;
  const bool starts_early =
      device_.can_start_early() && services_.settings().adapt && layout.bytes() <= kMaxEarlyBytes;
  lmad::for_each_launch(lmad::Plan(layout, conversion),
                        {info.max_block_threads, info.max_shared_bytes, tuning, alignment},
                        [&](const lmad::DeviceLaunch& launch) {
                          lmad::DeviceKernel kernel = launch.kernel;
                          kernel.starts_early = starts_early;
                          oldest.launches.push_back({&build(kernel),
                                                     launch.blocks,
                                                     launch.kernel.threads,
                                                     launch.shared_bytes,
                                                     {launch.arguments.begin(), launch.arguments.end()}});
                        });
  oldest.layout = layout;
  oldest.conversion = conversion;
  oldest.alignment = alignment;
  oldest.tuning = &tuning;
  return oldest.launches;
}

}  // namespace futhark_rt::core
