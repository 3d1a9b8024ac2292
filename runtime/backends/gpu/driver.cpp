#include "backends/gpu/driver.hpp"

#include <dlfcn.h>
#include <pthread.h>

#include "core/text.hpp"

namespace futhark_rt::core {
namespace {

// Cheaper to test on every call than the process id.
std::atomic<int> fork_generation = 1;

}  // namespace

size_t choose_device(const std::vector<DeviceEntry>& devices, const Settings& settings) {
  // "#2 Tesla" is the third device whose name holds "Tesla".
  std::string_view name = settings.device;
  int64_t skip = 0;
  if (name.starts_with('#')) {
    const size_t end = std::min(name.find_first_not_of("0123456789", 1), name.size());
    skip = parse_integer(name.substr(1, end - 1)).value_or(-1);
    name = trimmed(name.substr(end));
  }
  std::string listing;
  for (size_t i = 0; i < devices.size(); ++i) {
    const DeviceEntry& device = devices[i];
    if (device.platform.find(settings.platform) != std::string::npos &&
        device.name.find(name) != std::string::npos && skip-- == 0)
      return i;
    listing += fmt::format("\n  #{}: {} (platform {})", i, device.name, device.platform);
  }
  throw Error(FUTHARK_RT_UNAVAILABLE, "no device matches '{}'{}. The devices are:{}", settings.device,
              settings.platform.empty() ? "" : fmt::format(" on platform '{}'", settings.platform), listing);
}

void apply_limits(DeviceInfo& info, const Settings& settings) {
  if (settings.default_shared_memory != 0)
    info.max_shared_bytes = std::min(info.max_shared_bytes, settings.default_shared_memory);
  if (settings.default_registers != 0) info.max_registers = settings.default_registers;
  if (settings.default_cache != 0) info.cache_bytes = settings.default_cache;
}

void ForkGuard::check(std::string_view driver) {
  [[maybe_unused]] static const int counting = pthread_atfork(nullptr, nullptr, [] { ++fork_generation; });
  if (generation_.load(std::memory_order_relaxed) == 0) generation_ = fork_generation.load();
  if (in_child())
    throw Error(FUTHARK_RT_UNAVAILABLE,
                "{} was used before this process forked, and its driver does not survive a fork: "
                "fork first, or exec in the child",
                driver);
}

bool ForkGuard::in_child() const noexcept { return generation_ != fork_generation; }

SharedLibrary::SharedLibrary(const std::vector<std::string>& names, std::string_view advice) {
  for (const std::string& name : names) {
    name_ = name;
    handle_ = dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (handle_ != nullptr) return;
  }
  throw Error(FUTHARK_RT_UNAVAILABLE, "{} ({})", advice, dlerror());
}

void* SharedLibrary::find(const char* symbol) const {
  // Tools such as Oclgrind stand in for a driver by being preloaded, as they would for a linked program.
  void* address = dlsym(RTLD_DEFAULT, symbol);
  if (address == nullptr) address = dlsym(handle_, symbol);
  if (address == nullptr)
    throw Error(FUTHARK_RT_UNAVAILABLE, "{} has no {}: install a newer one", name_, symbol);
  return address;
}

}  // namespace futhark_rt::core
