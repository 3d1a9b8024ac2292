// Choosing and opening a CUDA device.
#pragma once

#include "backends/cuda/api.hpp"

namespace futhark_rt::core::cuda {

// A context and a stream, our own or lent. Our own context is the device's primary one, so that pointers can
// be shared with the CUDA runtime and the libraries on top of it.
class Device {
 public:
  Device(const Config& config, const Settings& settings);
  Device(const Device&) = delete;
  ~Device() { close(); }

  bool can_start_early() const { return capability >= 90 && api().cuGraphAddDependencies_v2 != nullptr; }
  bool owns_stream() const { return owns_stream_; }

  CUcontext context = nullptr;
  CUstream stream = nullptr;
  int capability = 0;
  DeviceInfo info;

 private:
  void open(const Config& config, const Settings& settings);
  void describe(const Settings& settings);
  void close() noexcept;

  CUdevice id_ = 0;
  bool retained_ = false;
  bool owns_stream_ = false;
};

}  // namespace futhark_rt::core::cuda
