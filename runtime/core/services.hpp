// The part of a context that its backend may use. It knows no backend, and outlives the one that it serves.
#pragma once

#include <optional>

#include "core/backend.hpp"
#include "core/loops/float_state.hpp"
#include "core/memory/host_pages.hpp"
#include "core/profile/events.hpp"
#include "core/tuning/copy_tuning.hpp"

namespace futhark_rt::core {

class Services {
 public:
  explicit Services(const Config& config);
  Services(const Services&) = delete;

  const Config& config() const { return config_; }
  const Settings& settings() const { return settings_; }
  Log& log() { return log_; }
  EventLog& events() { return events_; }
  Scheduler& scheduler() { return *scheduler_; }
  FloatWatch& float_watch() { return float_watch_; }
  const lmad::HostKernels& host_kernels() const { return host_kernels_; }

  // These need attach_device().
  CopyTuning& tuning() { return *tuning_; }
  bool on_device(futhark_rt_space space) const {
    return space == FUTHARK_RT_DEVICE && attached_pool_ != nullptr;
  }
  BlockPool& pool(bool on_device) { return on_device ? *attached_pool_ : host_pool_; }
  // On the context's threads, and without an event.
  void copy_on_host(const lmad::Plan& plan, std::byte* dst, const std::byte* src);

  // Empties both pools of their idle blocks. Not under a pool's lock.
  void release_idle_memory() noexcept;
  // Runs `action`; if it runs out of memory, releases the idle blocks and runs it once more.
  template <class Action>
  auto with_spare_memory(const Action& action) {
    try {
      return action();
    } catch (const std::bad_alloc&) {
      release_idle_memory();
    } catch (const Error& error) {
      if (error.status() != FUTHARK_RT_OUT_OF_MEMORY) throw;
      release_idle_memory();
    }
    return action();
  }

  // Called once the backend is open. `pool` is null if the device has no memory of its own.
  void attach_device(const DeviceInfo& device, BlockPool* pool);

 private:
  Config config_;
  Settings settings_;
  Log log_;
  EventLog events_;
  const lmad::HostKernels& host_kernels_;
  HostPages host_pages_;
  BlockPool host_pool_;
  std::unique_ptr<Scheduler> scheduler_;
  FloatWatch float_watch_;
  BlockPool* attached_pool_ = nullptr;
  std::optional<CopyTuning> tuning_;
};

// A block that goes back to its pool at the end of the scope.
class PooledBlock {
 public:
  PooledBlock(Services& services, bool on_device, int64_t bytes)
      : pool_(services.pool(on_device)),
        bytes_(static_cast<size_t>(bytes)),
        place_{on_device, pool_.allocate(bytes_)} {}
  PooledBlock(const PooledBlock&) = delete;
  ~PooledBlock() { pool_.free(place_.memory, bytes_); }

  Place place() const { return place_; }

 private:
  BlockPool& pool_;
  size_t bytes_;
  Place place_;
};

}  // namespace futhark_rt::core
