// Moves data between ordinary host memory and a dense range of device memory, through a ring of pinned
// buffers. Each lane packs or unpacks one buffer on its own thread while the device works on the lane's other
// one.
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
  struct Slot {
    std::unique_ptr<Driver::Fence> fence;
    std::byte* data;
  };
  using Lane = std::array<Slot, 2>;

  void for_each_lane(int64_t pieces, FunctionRef<void(Lane&)> body);

  Context& context_;
  Driver& driver_;
  std::unique_ptr<Driver::Pinned> ring_;
  std::vector<Lane> lanes_;
};

}  // namespace futhark_rt::core
