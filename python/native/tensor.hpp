// Arrays of any library, seen as strided memory.
#pragma once

#include <algorithm>
#include <array>
#include <optional>

#include "element.hpp"
#include "engine.hpp"
#include "interpreter.hpp"

namespace futhark_rt::python {

// What keeps a tensor's elements alive.
struct Memory {
  Memory() = default;
  Memory(const Memory&) = delete;
  virtual ~Memory() = default;

  // Call this if the memory is to be used after the current call. PyTorch lets a tensor change its storage.
  virtual void keep() {}
  // Throws if memory that was kept has been taken away nonetheless.
  virtual void check() const {}

  // Another library has had it, so work on any CUDA stream may be using it. Changed only with the GIL.
  bool exposed = false;
};

// The member functions need no GIL.
struct Tensor {
  using Extents = std::array<int64_t, FUTHARK_RT_MAX_RANK>;

  std::shared_ptr<Memory> memory;
  futhark_rt_handle data = 0;  // of the element whose indices are all 0
  Element element;
  Device device;
  std::shared_ptr<Engine> engine;  // that allocated it, if one did
  // Where its library queues work on it. If that is not known, it is ready for the default stream, and
  // whoever uses it must finish before returning.
  std::optional<Stream> stream;
  bool read_only = false;
  int rank = 0;
  Extents shape;
  Extents strides;  // in bytes

  bool on_device() const { return device.kind != Device::host; }
  int64_t count() const;
  int64_t bytes() const { return count() * element.bytes; }
  bool is_row_major() const;
  void make_row_major();
  std::string shape_text() const;
  // Some bytes of each element, as elements of no known type.
  Tensor part(Element::Span span) const;
};

// Takes an array by the buffer protocol or DLPack, without copying. Gives nothing if it offers neither.
std::optional<Tensor> try_tensor_of(nb::handle object);
// The same, and throws TypeError if it is no array.
Tensor tensor_of(nb::handle object);

// A row-major tensor of the shape of `like`, with undefined contents. It needs no GIL, nor does destroying it
// before it has been exposed.
Tensor allocate_like(const Tensor& like, const Element& element, const std::shared_ptr<Engine>& engine,
                     bool on_device);

// Whether it takes a wait for every stream to make memory safe to reuse.
inline bool needs_reclaiming(const Memory& memory, const Engine& engine) {
  return memory.exposed && engine.device.kind == Device::cuda;
}
void reclaim(const Memory& memory, const Engine& engine) noexcept;

}  // namespace futhark_rt::python
