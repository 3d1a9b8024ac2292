// Moves data between ordinary host memory and a dense range of device memory, through a ring of pinned
// buffers. The host's threads pack or unpack one buffer while the device works on the others. Only the
// calling thread talks to the driver: NVIDIA's OpenCL launches more slowly for good once several have.
#pragma once

#include "backends/gpu/driver.hpp"
#include "core/context.hpp"

namespace futhark_rt::core {

class Staging {
 public:
  Staging(Context& context, Driver& driver) : context_(context), driver_(driver) {}
  Staging(const Staging&) = delete;
  ~Staging() { clear(); }

  // In both, the layout's destination is the device side, dense, and its source the host side.
  void upload(const lmad::Layout& layout, Handle device, const std::byte* host);
  void download(const lmad::Layout& layout, Handle device, std::byte* host);

  void clear() noexcept;

 private:
  static constexpr int64_t kSlots = 3;
  struct Slot {
    std::unique_ptr<Driver::Fence> fence;
    std::byte* data = nullptr;
  };

  void with_ring(const lmad::Layout& layout, FunctionRef<void(const lmad::Pieces&)> transfer);
  Slot& slot_of(int64_t piece) { return slots_[static_cast<size_t>(piece % kSlots)]; }
  lmad::HostOptions host_options(bool streaming) const;

  Context& context_;
  Driver& driver_;
  std::unique_ptr<Driver::Pinned> ring_;
  int64_t slot_bytes_ = 0;
  std::array<Slot, kSlots> slots_;
};

}  // namespace futhark_rt::core
