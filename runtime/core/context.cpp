#include "core/context.hpp"

#include <future>
#include <thread>

#include "core/files.hpp"
#include "core/profile/report.hpp"

namespace futhark_rt::core {

Context::Context(const Config& options) : Services(options) {
  events().time({Category::startup, "open device"}, [&] { backend_ = make_backend(*this); });
  const DeviceInfo& device = backend_->info();
  if (device.has_own_memory)
    device_pool_.emplace(*backend_, kDeviceSpace, settings().memory_limit, 0, events());
  if (backend_->can_map_host_memory() && settings().spill_percent > 0)
    device_pool_->spill_into(spill_.emplace(*backend_, settings().spill_percent, log()));
  try {
    attach_device(device, device_pool_ ? &*device_pool_ : nullptr);
    program_params_.emplace(config(), settings(), device, log());
    log().print("backend {} on {}; {} host threads, {}", device.backend, device.name, scheduler().count(),
                host_kernels().name);
  } catch (...) {
    pool(false).pair_with(nullptr);  // the host's pool outlives the device's
    throw;
  }
}

Context::~Context() {
  best_effort([&] { backend_->flush_events(); });
  save_profile("");
  pool(false).pair_with(nullptr);
}

void Context::abandon(std::string_view reason) noexcept {
  if (settings().profile_file.empty() || backend_->is_inherited()) return;
  // On a thread of its own, because a kernel that never ends is a usual reason to interrupt a program.
  best_effort([&] {
    constexpr std::chrono::seconds kPatience(2);
    std::packaged_task<void()> flush([this] { backend_->flush_events(); });
    const std::future<void> flushed = flush.get_future();
    std::thread(std::move(flush)).detach();
    flushed.wait_for(kPatience);
  });
  best_effort([&] { events().cut_open_spans(); });
  save_profile(reason);
}

void Context::save_profile(std::string_view incomplete) noexcept {
  if (settings().profile_file.empty()) return;
  try {
    pool(false).clear();  // not the device's, whose driver would wait for a kernel that may never end
    RunSummary run = summary();
    run.incomplete = incomplete;
    run.tuning = program_params_->describe();
    const std::string& wanted = settings().profile_file;
    const std::string saved = save_report(wanted, write_report(run, events().drain_file()));
    if (saved != wanted)
      std::fprintf(stderr, "futhark-rt: the profile is in %s, as %s exists\n", saved.c_str(), wanted.c_str());
  } catch (const std::exception& error) {
    // The user asked for this file, and there is no call left to return an error from.
    std::fprintf(stderr, "futhark-rt: the profile is lost: %s\n", error.what());
  }
}

void Context::clear_caches() {
  release_idle_memory();
  HostPages::trim_heap();
  backend_->clear_caches();
}

void Context::copy(const Copy& copy) {
  if (copy.plan.kind() == lmad::Kind::empty) return;
  if (copy.dst.on_device || copy.src.on_device) return backend_->copy(copy);
  const auto run = [&] { copy_on_host(copy.plan, copy.dst.pointer(), copy.src.pointer()); };
  if (!events().active_sinks()) return run();
  const bool transposes = copy.plan.kind() == lmad::Kind::transpose;
  Event event{Category::copy, transposes ? "transpose_host" : "copy_host", copy.provenance};
  best_effort([&] { event.details = std::make_shared<Details>(CopyDetails(copy.plan)); });
  events().time(std::move(event), run);
}

bool Context::once(int (*init)(void*), void (*fini)(void*), void* user) {
  const std::lock_guard lock(attachments_mutex_);
  for (const Attachment& known : attachments_)
    if (known.init == init && known.user == user) return known.succeeded;
  const auto attachment = attachments_.insert(attachments_.end(), {init, fini, user, false});
  events().time({Category::startup, "set up program"}, [&] { attachment->succeeded = init(user) == 0; });
  // Behind whatever `init` itself set up, so that it is torn down before them.
  attachments_.splice(attachments_.end(), attachments_, attachment);
  return attachment->succeeded;
}

void Context::tear_down_program() noexcept {
  for (; !attachments_.empty(); attachments_.pop_back())
    if (attachments_.back().fini != nullptr) attachments_.back().fini(attachments_.back().user);
}

std::string Context::report(std::optional<std::pair<int64_t, int64_t>> peaks) {
  backend_->flush_events();
  RunSummary run = summary();
  if (peaks) run.spaces.front().stats.peak = peaks->first;
  if (peaks && device_pool_) run.spaces.back().stats.peak = peaks->second;
  const Sink::Contents contents = events().drain_report();
  return with_spare_memory([&] { return write_report(run, contents); });
}

RunSummary Context::summary() {
  const DeviceInfo& device = backend_->info();
  RunSummary run{device, {{kHostSpace, pool(false).stats()}}, events().origin(), "off", settings().debug, ""};
  if (device_pool_) run.spaces.push_back({kDeviceSpace, device_pool_->stats()});
  if (!device.has_own_memory) return run;
  if (settings().cache_file.empty() && settings().cache_dir_is_default && device.compiles_lazily) {
    run.kernel_cache = "driver";
  } else if (!settings().cache_file.empty() || is_trusted(settings().cache_dir)) {
    run.kernel_cache = "on";
  }
  return run;
}

}  // namespace futhark_rt::core
