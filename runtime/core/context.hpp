#pragma once

#include <list>
#include <optional>

#include "core/backend.hpp"
#include "core/copy_tuning.hpp"
#include "core/events.hpp"
#include "core/host_pages.hpp"

namespace futhark_rt::core {

class Context {
 public:
  explicit Context(const Config& config);
  Context(const Context&) = delete;
  ~Context();

  const Config& config() const { return config_; }
  const Settings& settings() const { return settings_; }
  Log& log() { return log_; }
  EventLog& events() { return events_; }
  Scheduler& scheduler() { return *scheduler_; }
  Backend& backend() { return *backend_; }
  CopyTuning& tuning() { return *tuning_; }
  const lmad::HostKernels& host_kernels() const { return host_kernels_; }

  bool on_device(futhark_rt_space space) const { return space == FUTHARK_RT_DEVICE && device_pool_; }
  BlockPool& pool(bool on_device) { return on_device ? *device_pool_ : host_pool_; }
  void clear_caches();

  // The one path of every copy.
  void copy(const Copy& copy);
  // On the context's threads, and without an event.
  void copy_on_host(const lmad::Plan& plan, std::byte* dst, const std::byte* src);

  // As futhark_rt_once(). Returns whether `init` succeeded.
  bool once(int (*init)(void*), void (*fini)(void*), void* user);
  // Runs the `fini` functions, which need the context whole.
  void tear_down_program() noexcept;

  // `peaks` (host, device) replace the pools' own.
  std::string report(std::optional<std::pair<int64_t, int64_t>> peaks);

 private:
  struct Attachment {
    int (*init)(void*);
    void (*fini)(void*);
    void* user;
    bool succeeded;
  };

  std::string report_of(const Sink::Contents& contents, std::optional<std::pair<int64_t, int64_t>> peaks);

  Config config_;
  Settings settings_;
  Log log_;
  EventLog events_;
  const lmad::HostKernels& host_kernels_;
  HostPages host_pages_;
  BlockPool host_pool_;
  std::unique_ptr<Scheduler> scheduler_;
  std::unique_ptr<Backend> backend_;
  std::optional<BlockPool> device_pool_;
  std::optional<CopyTuning> tuning_;
  std::recursive_mutex attachments_mutex_;
  std::list<Attachment> attachments_;
};

// A block that goes back to its pool at the end of the scope.
class PooledBlock {
 public:
  PooledBlock(Context& context, bool on_device, int64_t bytes)
      : pool_(context.pool(on_device)),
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
