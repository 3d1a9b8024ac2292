#include "core/context.hpp"

#include <unistd.h>

#include <filesystem>

#include "core/params.hpp"
#include "core/report.hpp"

namespace futhark_rt::core {
namespace {

const lmad::HostKernels& choose_host_kernels(const std::string& isa) {
  const std::vector<const lmad::HostKernels*> sets = lmad::supported_host_kernels();
  if (isa.empty()) return *sets.back();
  std::string names;
  for (const lmad::HostKernels* set : sets) {
    if (set->name == isa) return *set;
    names += fmt::format(" {}", set->name);
  }
  throw Error(FUTHARK_RT_INVALID_ARGUMENT, "isa (FUTHARK_RT_ISA): '{}' is none of this CPU's:{}", isa, names);
}

// Said now, because nobody is left to tell when the context is freed.
void check_profile_file(const std::filesystem::path& path) {
  std::error_code error;
  if (std::filesystem::is_other(path, error)) return;
  const std::filesystem::path folder = path.has_parent_path() ? path.parent_path() : ".";
  if (std::filesystem::is_directory(path, error) || access(folder.c_str(), W_OK | X_OK) != 0)
    throw Error(FUTHARK_RT_INVALID_ARGUMENT, "profile_file (FUTHARK_RT_PROFILE): cannot write a file at '{}'",
                path.string());
}

}  // namespace

Context::Context(const Config& config)
    : config_(config),
      settings_(config.resolve()),
      log_(config_, settings_),
      events_(settings_, log_),
      host_kernels_(choose_host_kernels(settings_.isa)),
      host_pool_(host_pages_, kHostSpace, settings_.memory_limit, HostPages::kMinBytes, events_),
      scheduler_(make_scheduler(config_, settings_)) {
  if (!settings_.profile_file.empty()) {
    check_profile_file(settings_.profile_file);
    settings_.profile_file = std::filesystem::absolute(settings_.profile_file);
  }
  events_.time({Category::startup, "open device"}, [&] { backend_ = make_backend(*this); });
  const DeviceInfo& device = backend_->info();
  if (device.has_own_memory)
    device_pool_.emplace(*backend_, kDeviceSpace, settings_.memory_limit, 0, events_);
  tuning_.emplace(config_.params, settings_, device);
  resolve_params(config_.declared, settings_, device, log_);
  log_.print("backend {} on {}; {} host threads, {}", device.backend, device.name, scheduler_->count(),
             host_kernels_.name);
}

Context::~Context() {
  best_effort([&] { backend_->flush_events(); });
  if (settings_.profile_file.empty()) return;
  try {
    save_report(settings_.profile_file, report_of(events_.drain_file(), std::nullopt));
  } catch (const std::exception& error) {
    // The user asked for this file, and there is no call left to return an error from.
    std::fprintf(stderr, "futhark-rt: the profile is lost: %s\n", error.what());
  }
}

void Context::clear_caches() {
  host_pool_.clear();
  HostPages::trim_heap();
  if (device_pool_) device_pool_->clear();
  backend_->clear_caches();
}

void Context::copy(const Copy& copy) {
  if (copy.plan.kind() == lmad::Kind::empty) return;
  if (copy.dst.on_device || copy.src.on_device) return backend_->copy(copy);
  const auto run = [&] { copy_on_host(copy.plan, copy.dst.pointer(), copy.src.pointer()); };
  if (!events_.audience()) return run();
  const bool transposes = copy.plan.kind() == lmad::Kind::transpose;
  Event event{Category::copy, transposes ? "transpose_host" : "copy_host", copy.provenance};
  best_effort([&] { event.details = std::make_shared<Details>(CopyDetails(copy.plan)); });
  events_.time(std::move(event), run);
}

void Context::copy_on_host(const lmad::Plan& plan, std::byte* dst, const std::byte* src) {
  lmad::copy_on_host(plan, dst, src, {&host_kernels_, scheduler_.get(), tuning_->for_host(plan)});
}

bool Context::once(int (*init)(void*), void (*fini)(void*), void* user) {
  const std::lock_guard lock(attachments_mutex_);
  for (const Attachment& known : attachments_)
    if (known.init == init && known.user == user) return known.succeeded;
  const auto attachment = attachments_.insert(attachments_.end(), {init, fini, user, false});
  events_.time({Category::startup, "set up program"}, [&] { attachment->succeeded = init(user) == 0; });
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
  return report_of(events_.drain_report(), peaks);
}

std::string Context::report_of(const Sink::Contents& contents,
                               std::optional<std::pair<int64_t, int64_t>> peaks) {
  std::vector<SpaceSummary> spaces{{kHostSpace, host_pool_.stats()}};
  if (device_pool_) spaces.push_back({kDeviceSpace, device_pool_->stats()});
  if (peaks) spaces.front().stats.peak = peaks->first;
  if (peaks && device_pool_) spaces.back().stats.peak = peaks->second;
  return write_report(backend_->info(), spaces, contents, events_.origin());
}

}  // namespace futhark_rt::core
