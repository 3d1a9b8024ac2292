#include "copy.hpp"

#include <numeric>

namespace futhark_rt::python {
namespace {

// An OpenCL buffer belongs to one context, where a CUDA pointer serves the whole device.
bool reaches(const Engine& engine, const Tensor& tensor) {
  if (tensor.device.kind == Device::opencl) return tensor.engine.get() == &engine;
  return !tensor.on_device() || tensor.device == engine.device;
}

bool has_whole_strides(const Tensor& tensor) { return unit_of(tensor) == tensor.element.bytes; }

bool is_on_side_stream(const Tensor& tensor) {
  return tensor.on_device() && tensor.stream.value_or(kDefaultStream) != kDefaultStream;
}

std::shared_ptr<Engine> engine_between(const Tensor& dst, const Tensor& src) {
  const Tensor& leader = dst.on_device() ? dst : src;
  if (is_on_side_stream(leader) && (!src.on_device() || is_on_side_stream(src)))
    return own_engine(leader.device, Lane::side);
  return engine_for(leader);
}

void enqueue(const Engine& engine, const Tensor& dst, const Tensor& src) {
  if (dst.element == src.element) {
    const int64_t unit = std::gcd(unit_of(dst), unit_of(src));
    const TensorView to(engine, dst, unit);
    const TensorView from(engine, src, unit);
    return engine.check(engine.calls.copy(engine.context, &to.view, &from.view));
  }
  const TensorView to(engine, dst, dst.element.bytes);
  const TensorView from(engine, src, src.element.bytes);
  engine.check(
      engine.calls.convert(engine.context, &to.view, dst.element.type(), &from.view, src.element.type()));
}

void copy_on(const Engine& engine, const Tensor& dst, const Tensor& src) {
  std::array<Stream, 2> streams{};
  size_t count = 0;
  bool must_finish = false;
  for (const Tensor* tensor : {&dst, &src}) {
    if (!tensor->on_device()) continue;
    if (!tensor->stream) {
      must_finish = true;
    } else if (*tensor->stream != streams[0]) {
      streams[count++] = *tensor->stream;
    }
  }
  for (size_t i = 0; i < count; ++i) engine.wait_for(streams[i]);
  enqueue(engine, dst, src);
  if (must_finish) return engine.sync();
  for (size_t i = 0; i < count; ++i) engine.hold_back(streams[i]);
}

template <class Word>
void swap_bytes(Word* words, int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    if constexpr (sizeof(Word) == 2) words[i] = __builtin_bswap16(words[i]);
    if constexpr (sizeof(Word) == 4) words[i] = __builtin_bswap32(words[i]);
    if constexpr (sizeof(Word) == 8) words[i] = __builtin_bswap64(words[i]);
  }
}

// Through the host, where `src` becomes `before`, and that with its bytes reversed is `after`.
void copy_swapping(const Tensor& dst, const Element& after, const Element& before, const Tensor& src) {
  Tensor dense = dense_copy(src, before, own_engine({}), false);
  if (before.bytes == 2) swap_bytes(reinterpret_cast<uint16_t*>(dense.data), dense.count());
  if (before.bytes == 4) swap_bytes(reinterpret_cast<uint32_t*>(dense.data), dense.count());
  if (before.bytes == 8) swap_bytes(reinterpret_cast<uint64_t*>(dense.data), dense.count());
  dense.element = after;
  copy(dst, dense);
}

void copy_fields(const Tensor& dst, const Tensor& src, const std::vector<Element::Span>& fields) {
  // All is read first, as one field's destination may be another's source.
  const Element::Span all{0, src.element.bytes};
  const Tensor read = fields.size() > 1 && may_overlap(dst, src)
                          ? dense_copy(src.part(all), src.part(all).element, own_engine({}), false)
                          : src;
  for (const Element::Span& field : fields) copy(dst.part(field), read.part(field));
}

std::pair<futhark_rt_handle, futhark_rt_handle> bounds_of(const Tensor& tensor) {
  std::pair bounds(tensor.data, tensor.data + static_cast<futhark_rt_handle>(tensor.element.bytes));
  for (int i = 0; i < tensor.rank; ++i)
    (tensor.strides[i] < 0 ? bounds.first : bounds.second) +=
        static_cast<futhark_rt_handle>(tensor.shape[i] - 1) *
        static_cast<futhark_rt_handle>(tensor.strides[i]);
  return bounds;
}

}  // namespace

bool may_overlap(const Tensor& a, const Tensor& b) {
  if (a.device != b.device || a.count() == 0 || b.count() == 0) return false;
  if (a.device.kind == Device::opencl) return a.data == b.data;
  return bounds_of(a).first < bounds_of(b).second && bounds_of(b).first < bounds_of(a).second;
}

TensorView::TensorView(const Engine& engine, const Tensor& tensor, int64_t unit)
    : buffer(nullptr, engine.calls.buffer_free) {
  view.struct_size = sizeof view;
  view.element_bytes = unit;
  view.rank = tensor.rank;
  int64_t before = 0;
  int64_t after = tensor.element.bytes;
  for (int i = 0; i < tensor.rank; ++i) {
    view.shape[i] = tensor.shape[i];
    view.strides[i] = tensor.strides[i] / unit;
    int64_t reach = 0;
    if (__builtin_mul_overflow(std::max<int64_t>(tensor.shape[i] - 1, 0), tensor.strides[i], &reach) ||
        (reach < 0 ? __builtin_sub_overflow(before, reach, &before)
                   : __builtin_add_overflow(after, reach, &after)))
      throw Failure(PyExc_ValueError, "an array's strides reach further than any memory");
  }
  if (unit != tensor.element.bytes) {
    if (view.rank == FUTHARK_RT_MAX_RANK) throw Failure(PyExc_ValueError, "an array has too many dimensions");
    view.shape[view.rank] = tensor.element.bytes / unit;
    view.strides[view.rank++] = 1;
  }
  if (tensor.count() == 0) before = after = 0;
  view.offset = before / unit;
  buffer = engine.wrap(tensor.on_device(), tensor.data - static_cast<futhark_rt_handle>(before),
                       static_cast<size_t>(before) + static_cast<size_t>(after));
  view.buffer = buffer.get();
}

int64_t unit_of(const Tensor& tensor) {
  int64_t unit = tensor.element.bytes;
  for (int i = 0; i < tensor.rank; ++i)
    if (tensor.shape[i] > 1 && tensor.strides[i] % unit != 0) unit = std::gcd(unit, tensor.strides[i]);
  return unit;
}

void check_copy(const Tensor& dst, const Tensor& src) {
  if (dst.read_only) throw Failure(PyExc_ValueError, "dst is read-only");
  if (dst.rank != src.rank || !std::equal(dst.shape.begin(), dst.shape.begin() + dst.rank, src.shape.begin()))
    throw Failure(PyExc_ValueError, "dst has shape " + dst.shape_text() + ", and src " + src.shape_text());
  if (dst.element != src.element && (dst.element.native().type() == 0 || src.element.native().type() == 0))
    throw Failure(PyExc_TypeError, "cannot convert " + src.element.name() + " to " + dst.element.name());
}

std::shared_ptr<Engine> engine_for(const Tensor& tensor) {
  return tensor.on_device() && tensor.engine ? tensor.engine : own_engine(tensor.device);
}

void copy(const Tensor& dst, const Tensor& src) {
  if (dst.count() == 0 || dst.element.bytes == 0) return;
  if (dst.element.fields) return copy_fields(dst, src, *dst.element.fields);
  const bool converts = dst.element != src.element;
  if (converts && src.element.swapped != nullptr)
    return copy_swapping(dst, src.element.native(), src.element, src);
  if (converts && dst.element.swapped != nullptr)
    return copy_swapping(dst, dst.element, dst.element.native(), src);
  const std::shared_ptr<Engine> engine = engine_between(dst, src);
  // A conversion steps in whole elements, which a field of a packed struct does not.
  if (!reaches(*engine, src) || (converts && !has_whole_strides(src)))
    return copy(dst, dense_copy(src, src.element, own_engine({}), false));
  if (converts && !has_whole_strides(dst))
    return copy(dst, dense_copy(src, dst.element, own_engine({}), false));
  copy_on(*engine, dst, src);
}

Tensor dense_copy(const Tensor& src, const Element& element, const std::shared_ptr<Engine>& engine,
                  bool on_device) {
  Tensor dense = allocate_like(src, element, engine, on_device);
  check_copy(dense, src);
  copy(dense, src);
  return dense;
}

}  // namespace futhark_rt::python
