// A futhark-rt context with the functions that go with it: this module's own, or those in a Futhark library.
// Nothing here needs the GIL.
#pragma once

#include <futhark_rt/glue/binding.h>

#include <memory>
#include <string>

#include "driver.hpp"
#include "turns.hpp"

namespace futhark_rt::python {

struct Device {
  enum Kind { host = 1, cuda = 2, opencl = 4 };  // DLPack's numbers
  Kind kind = host;
  int ordinal = 0;

  std::string name() const;
  bool operator==(const Device&) const = default;
};

class Engine {
 public:
  using Buffer = std::unique_ptr<futhark_rt_buffer, void (*)(futhark_rt_buffer*)>;

  Engine(const futhark_rt_binding_calls& functions, futhark_rt_context* started);

  // Throws the Failure that goes with a status other than FUTHARK_RT_OK.
  void check(futhark_rt_status status) const;
  Buffer allocate(bool on_device, size_t bytes) const;
  Buffer wrap(bool on_device, futhark_rt_handle memory, size_t bytes) const;

  // Later work of this context, or of the stream, waits for what the other has queued so far.
  void wait_for(Stream stream) const;
  void hold_back(Stream stream) const;
  void sync() const { check(calls.sync(context)); }
  // Waits for every stream of a CUDA device.
  void sync_device() const noexcept;

  const futhark_rt_binding_calls& calls;
  futhark_rt_context* const context;
  Device device;
  Turns* turns = nullptr;  // of the program whose context this is, if any

 private:
  void* cu_context_ = nullptr;
  Stream stream_ = 0;
};

// A CUDA device has two of this module's contexts. One works on the default stream itself, and so needs no
// events for the usual case. The other serves arrays on other streams, which must not wait for the default
// one.
enum class Lane { main, side };

// This module's context for the host or a CUDA device, started on first use.
std::shared_ptr<Engine> own_engine(Device device, Lane lane = Lane::main);
void clear_own_caches();
// So that their profiles are written.
void close_own_engines();
// In a forked child, where another thread may have left their locks held.
void abandon_own_engines();

}  // namespace futhark_rt::python
