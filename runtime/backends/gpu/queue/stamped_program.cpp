#include "backends/gpu/queue/stamped_program.hpp"

#include <utility>

#include "backends/gpu/modules.hpp"

namespace futhark_rt::core {
namespace {

// Every warp stores a stamp, so the cost on the device grows with the launch.
constexpr int64_t kMaxStampedThreadsPerUnit = 16 << 10;

constexpr int64_t collected_bytes(int64_t launches) { return (2 * launches + 1) * int64_t{sizeof(int64_t)}; }

// A binary that is dumped, loaded or debugged is the one that must run.
bool wants_stamps(const Settings& settings) {
  return (settings.profile || !settings.profile_file.empty()) && settings.profile_stamps && !settings.debug &&
         settings.dump_binary.empty() && settings.load_binary.empty();
}

}  // namespace

std::unique_ptr<StampedProgram> StampedProgram::build(Services& services, GpuDevice& device, Queue& queue,
                                                      const ModuleSpec& program) {
  if (!device.info().has_ptx_clock || !wants_stamps(services.settings())) return nullptr;
  StampedSource source = with_stamps(program.source);
  services.log().print("{} kernels will stamp their own times", source.kernels.size());
  if (source.kernels.empty()) return nullptr;
  try {
    return std::make_unique<StampedProgram>(
        device, queue, build_for_profiling(services, device, {source.text, program.options, true}),
        std::move(source.kernels));
  } catch (const Error& error) {
    if (error.status() == FUTHARK_RT_DEVICE_LOST) throw;
    services.log().print("the driver will time the kernels, as adding stamps failed: {}", error.what());
    return nullptr;
  }
}

StampedProgram::StampedProgram(GpuDevice& device, Queue& queue, std::unique_ptr<Module> module,
                               std::set<std::string> kernels)
    : device_(device),
      queue_(queue),
      module_(std::move(module)),
      kernels_(std::move(kernels)),
      collector_(module_->kernel("futhark_rt_collect_stamps")),
      locator_(module_->kernel("futhark_rt_locate_stamps")),
      max_threads_(kMaxStampedThreadsPerUnit * device.info().units),
      on_host_(device.pin(collected_bytes(kStampColumns))),
      collected_(device.allocate(collected_bytes(kStampColumns))) {}

std::unique_ptr<Kernel> StampedProgram::kernel(const std::string& name) {
  return kernels_.contains(name) ? module_->kernel(name) : nullptr;
}

bool StampedProgram::suits(const futhark_rt_launch_desc& launch) const {
  double threads = 1;  // six factors of 31 bits would overflow an integer
  for (int i = 0; i < 3; ++i) threads *= static_cast<double>(launch.grid[i] * launch.block[i]);
  return threads <= static_cast<double>(max_threads_);
}

void StampedProgram::launch(Kernel& kernel, futhark_rt_launch_desc launch) {
  args_.assign(launch.args, launch.args + launch.arg_count);
  args_.push_back(&used_columns_);
  arg_sizes_.assign(launch.arg_sizes, launch.arg_sizes + launch.arg_count);
  arg_sizes_.push_back(sizeof used_columns_);
  launch.arg_count = args_.size();
  launch.args = args_.data();
  launch.arg_sizes = arg_sizes_.data();
  queue_.launch(kernel, launch);
  ++used_columns_;
}

void StampedProgram::launch(adapt::Variant& variant, const futhark_rt_launch_desc& launch) {
  this->launch(
      1, [&](uint64_t column) { queue_.launch(variant.kernel(), variant.in_place_of(launch, column)); });
}

void StampedProgram::launch(size_t columns, FunctionRef<void(uint64_t)> work) {
  if (table_ == 0) {
    launch_with(queue_, *locator_, "locate stamps", 1, 1, collected_);
    queue_.read(reinterpret_cast<std::byte*>(&table_), collected_, 0, sizeof table_,
                Queue::HostMemory::ordinary);
  }
  work(table_ + sizeof(int64_t) * static_cast<uint64_t>(used_columns_));
  used_columns_ += static_cast<int32_t>(columns);
}

std::vector<Queue::Interval> StampedProgram::collect() {
  constexpr int64_t kBlock = 64;
  const int32_t count = std::exchange(used_columns_, 0);
  if (count == 0) return {};
  launch_with(queue_, *collector_, "collect stamps", (count + kBlock - 1) / kBlock, kBlock, collected_,
              count);
  queue_.read(on_host_->data, collected_, 0, collected_bytes(count), Queue::HostMemory::pinned);
  queue_.finish();

  const auto* stamps = reinterpret_cast<const int64_t*>(on_host_->data);
  // The collector's own stamp is a moment that both clocks saw, to within some microseconds.
  clock_.observe(stamps[2 * int64_t{count}], now_ns());
  std::vector<Queue::Interval> intervals(static_cast<size_t>(count));
  for (size_t i = 0; i < intervals.size(); ++i)
    intervals[i] = {clock_.on_host(stamps[2 * i]), stamps[2 * i + 1] - stamps[2 * i]};
  return intervals;
}

}  // namespace futhark_rt::core
