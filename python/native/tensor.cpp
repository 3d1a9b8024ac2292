#include "tensor.hpp"

namespace futhark_rt::python {
namespace {

struct PooledMemory final : Memory {
  PooledMemory(const std::shared_ptr<Engine>& owner, bool on_device, size_t bytes)
      : engine(owner), buffer(owner->allocate(on_device, bytes)) {}
  ~PooledMemory() override {
    if (engine->turns == nullptr || !needs_reclaiming(*this, *engine)) {
      reclaim(*this, *engine);
    } else {  // a wait for the device now could be one for another thread's call
      engine->turns->soon(
          [owner = engine.get(), block = buffer.release()] {
            owner->sync_device();
            owner->calls.buffer_free(block);
          },
          true);
    }
  }

  std::shared_ptr<Engine> engine;
  Engine::Buffer buffer;
};

}  // namespace

int64_t Tensor::count() const {
  uint64_t product = 1;  // may wrap on its way to an extent of 0
  for (int i = 0; i < rank; ++i) product *= static_cast<uint64_t>(shape[i]);
  return static_cast<int64_t>(product);
}

bool Tensor::is_row_major() const {
  if (count() == 0) return true;
  int64_t stride = element.bytes;
  for (int i = rank; i-- > 0; stride *= shape[i])
    if (shape[i] != 1 && strides[i] != stride) return false;
  return true;
}

void Tensor::make_row_major() {
  auto stride = static_cast<uint64_t>(element.bytes);
  for (int i = rank; i-- > 0; stride *= static_cast<uint64_t>(std::max<int64_t>(shape[i], 1)))
    strides[i] = static_cast<int64_t>(stride);
}

std::string Tensor::shape_text() const {
  std::string text = "(";
  for (int i = 0; i < rank; ++i) text += (i > 0 ? ", " : "") + std::to_string(shape[i]);
  return text + (rank == 1 ? ",)" : ")");
}

Tensor Tensor::part(Element::Span span) const {
  Tensor piece = *this;
  piece.data += static_cast<futhark_rt_handle>(span.offset);
  piece.element = {nullptr, span.bytes, "bytes"};
  return piece;
}

Tensor allocate_like(const Tensor& like, const Element& element, const std::shared_ptr<Engine>& engine,
                     bool on_device) {
  Tensor dense;
  dense.element = element;
  dense.device = on_device ? engine->device : Device();
  dense.engine = engine;
  dense.rank = like.rank;
  std::copy_n(like.shape.begin(), like.rank, dense.shape.begin());
  dense.make_row_major();
  size_t bytes = 0;
  if (__builtin_mul_overflow(dense.count(), element.bytes, &bytes)) throw std::bad_alloc();
  auto memory = std::make_shared<PooledMemory>(engine, on_device, std::max<size_t>(bytes, 1));
  dense.data = engine->calls.buffer_handle(memory->buffer.get());
  dense.memory = std::move(memory);
  return dense;
}

void reclaim(const Memory& memory, const Engine& engine) noexcept {
  if (needs_reclaiming(memory, engine)) without_gil([&] { engine.sync_device(); });
}

}  // namespace futhark_rt::python
