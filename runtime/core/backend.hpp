// The seam between the core and the hardware. A CPU backend overrides very little.
#pragma once

#include <futhark_rt/codegen.h>

#include <memory>
#include <string>

#include "core/config.hpp"
#include "core/device_info.hpp"
#include "core/error.hpp"
#include "core/memory/block_pool.hpp"
#include "lmad/host/host_copy.hpp"

namespace futhark_rt::core {

class Services;

struct Place {
  bool on_device;
  Handle memory;
  std::byte* pointer() const { return reinterpret_cast<std::byte*>(memory); }
};

struct Copy {
  const lmad::Plan& plan;
  Place dst;
  Place src;
  const char* provenance;
};

struct ModuleSpec {
  std::string_view source;
  std::vector<std::string> options;
  bool is_program = false;  // the module that cache_file, dump_binary and load_binary mean
};

class Kernel {
 public:
  virtual ~Kernel() = default;
};

class Module {
 public:
  virtual ~Module() = default;
  virtual std::unique_ptr<Kernel> kernel(const std::string& name) = 0;
};

// A point in the device's queue.
class Marker {
 public:
  virtual ~Marker() = default;
  virtual bool is_reached() = 0;
  virtual void wait() = 0;
  virtual int64_t ns_since(const Marker& earlier) = 0;  // both must have been reached
};

// Whose work so far the other's later work waits for: a foreign CUDA stream's, or the context's own.
enum class StreamOrder { stream_first, queue_first };

// The context's threads: what copies borrow, and what parallel loops run on.
class Scheduler : public lmad::Threads {
 public:
  using Body = int (*)(void* user, int64_t begin, int64_t end, int subtask, int thread);

  virtual ~Scheduler() = default;
  // As futhark_rt_split_loop() and futhark_rt_run_loop().
  virtual futhark_rt_split split(int64_t iterations, int flags, int64_t* cost) noexcept = 0;
  virtual int run(const futhark_rt_split& split, int64_t iterations, Body body, void* user) noexcept = 0;
  // As futhark_rt_expect_loops() and futhark_rt_runs_alone().
  virtual void expect_loops(bool /*expected*/) noexcept {}
  virtual bool runs_alone() const noexcept { return false; }
};

// Every member may be called from any thread. Those about device memory are called only if it has its own.
class Backend : public MemorySource {
 public:
  virtual ~Backend() = default;
  virtual const DeviceInfo& info() const = 0;

  Handle allocate(int64_t /*bytes*/) override { unsupported("device memory"); }
  void release(Handle /*memory*/, int64_t /*bytes*/) noexcept override {}

  // At least one side is on the device. Has finished with host memory when it returns. Records its own event.
  virtual void copy(const Copy& /*copy*/) { unsupported("device memory"); }
  // A flat copy to the host, that may wait for the next sync().
  virtual void read_later(const Copy& flat) { copy(flat); }
  virtual void sync() {}
  // A sync() that also leaves no event out of the log.
  virtual void flush_events() { sync(); }
  virtual void clear_caches() {}
  // Page-locked host memory, which the device reaches at full speed.
  virtual std::shared_ptr<std::byte> pin(int64_t /*bytes*/) { unsupported("pinned memory"); }

  // Null if the backend has no markers, so that the caller has to sync().
  virtual std::unique_ptr<Marker> mark() { return nullptr; }
  virtual void order_with(void* /*stream*/, StreamOrder /*order*/) { unsupported("CUDA streams"); }
  // Launches may be held back for replay. This hands them to the driver, before a raw pointer is given out.
  virtual void submit() {}
  // The same, before the driver's queue or context is given out, after which others can see into the queue.
  virtual void share_queue() {}

  virtual std::unique_ptr<Module> build(const ModuleSpec& /*spec*/) { unsupported("kernels"); }
  virtual void launch(Kernel& /*kernel*/, const futhark_rt_launch_desc& /*launch*/) {
    unsupported("kernels");
  }

  // As futhark_rt_program_launch().
  virtual void launch_for_program(Kernel& kernel, const futhark_rt_launch_desc& desc,
                                  bool /*may_have_failed*/) {
    launch(kernel, desc);
  }

  // Ranges for the vendor's profiler.
  virtual void push_range(const char* /*name*/) noexcept {}
  virtual void pop_range() noexcept {}
  // The range that was just pushed is a call into a program, which uses the device only through us.
  virtual void note_entry() noexcept {}
  // The program has no more use for what this block of device memory holds.
  virtual void note_free(Handle /*block*/) noexcept {}

 private:
  [[noreturn]] void unsupported(std::string_view feature) const {
    throw Error(FUTHARK_RT_UNAVAILABLE, "the {} backend has no {}", info().backend, feature);
  }
};

struct DeviceEntry {
  // From the least to the most likely to be the one that the user wants.
  enum class Kind { cpu, accelerator, integrated_gpu, gpu };

  std::string platform;
  std::string name;
  Kind kind = Kind::cpu;
  bool prohibited = false;  // listed by the driver, but closed to computing
};

// One of the backends that the key "backend" can name.
struct BackendType {
  const char* name;
  bool is_sequential;  // has one host thread, whatever the settings say
  std::unique_ptr<Backend> (*make)(Services& services);
  std::vector<DeviceEntry> (*list_devices)();
};

// Defined in runtime/backends, which the core does not otherwise know.
const BackendType* find_backend(std::string_view name);  // null if there is none
std::string backend_names();                             // as a list for people
std::unique_ptr<Scheduler> make_scheduler(const Config& config, const Settings& settings);
std::unique_ptr<Backend> make_backend(Services& services);
std::vector<DeviceEntry> list_devices(std::string_view backend);

}  // namespace futhark_rt::core
