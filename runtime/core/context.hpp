#pragma once

#include <list>
#include <optional>

#include "core/memory/spill.hpp"
#include "core/services.hpp"
#include "core/tuning/program_params.hpp"

namespace futhark_rt::core {

struct RunSummary;

class Context : public Services {
 public:
  explicit Context(const Config& config);
  Context(const Context&) = delete;
  ~Context();

  Backend& backend() { return *backend_; }
  ProgramParams& program_params() { return *program_params_; }
  void clear_caches();

  // The one path of every copy.
  void copy(const Copy& copy);

  // As futhark_rt_once(). Returns whether `init` succeeded.
  bool once(int (*init)(void*), void (*fini)(void*), void* user);
  // Runs the `fini` functions, which need the context whole.
  void tear_down_program() noexcept;

  // `peaks` (host, device) replace the pools' own.
  std::string report(std::optional<std::pair<int64_t, int64_t>> peaks);
  // As futhark_rt_abandon().
  void abandon(std::string_view reason) noexcept;

 private:
  struct Attachment {
    int (*init)(void*);
    void (*fini)(void*);
    void* user;
    bool succeeded;
  };

  RunSummary summary();
  void save_profile(std::string_view incomplete) noexcept;

  std::unique_ptr<Backend> backend_;
  std::optional<Spill> spill_;
  std::optional<BlockPool> device_pool_;
  std::optional<ProgramParams> program_params_;
  std::recursive_mutex attachments_mutex_;
  std::list<Attachment> attachments_;
};

}  // namespace futhark_rt::core
