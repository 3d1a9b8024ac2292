// The C ABI: memory, views and copies.
#include <limits>

#include "core/abi/boundary.hpp"
#include "lmad/validate.hpp"

using namespace futhark_rt;
using namespace futhark_rt::core;

namespace {

bool checked_space(const Context& context, futhark_rt_space space) {
  if (space != FUTHARK_RT_HOST && space != FUTHARK_RT_DEVICE)
    throw Error(FUTHARK_RT_INVALID_ARGUMENT, "space is neither FUTHARK_RT_HOST nor FUTHARK_RT_DEVICE");
  return context.on_device(space);
}

template <class Change>
futhark_rt_status change_view(futhark_rt_view* view, const Change& change) {
  if (view == nullptr || view->buffer == nullptr) return FUTHARK_RT_INVALID_ARGUMENT;
  return guarded(view->buffer->owner->errors, [&] { change(*view); });
}

ElementTypes checked_types(futhark_rt_type dst, futhark_rt_type src) {
  return {checked_type(dst, "dst_type"), checked_type(src, "src_type")};
}

futhark_rt_status new_plan(futhark_rt_context* context, futhark_rt_plan** out,
                           FunctionRef<CheckedCopy(Context&)> check) {
  if (out != nullptr) *out = nullptr;
  return with_context(context, [&](Context& c) {
    required(out, "out");
    CheckedCopy copy = check(c);
    copy.prepare();
    *out = new futhark_rt_plan{context, copy, copy.plan().describe()};
  });
}

lmad::Extents span_of(const int64_t* values, int rank) { return {values, static_cast<size_t>(rank)}; }

bool valid(int rank, const int64_t* shape, const int64_t* dst_strides, const int64_t* src_strides) {
  bool ok = false;
  if (rank > 0 && (shape == nullptr || dst_strides == nullptr || src_strides == nullptr)) return false;
  best_effort([&] {
    lmad::check_rank("rank", rank);
    lmad::check_shape("shape", 1, span_of(shape, rank));
    ok = true;
  });
  return ok;
}

}  // namespace

futhark_rt_status futhark_rt_raw_alloc(futhark_rt_context* context, futhark_rt_space space, size_t bytes,
                                       futhark_rt_handle* out) {
  return with_context(context, [&](Context& c) { *out = c.pool(c.on_device(space)).allocate(bytes); });
}

void futhark_rt_raw_free(futhark_rt_context* context, futhark_rt_space space, size_t bytes,
                         futhark_rt_handle memory) {
  Context* c = started(context);
  if (c == nullptr) return;
  const bool on_device = c->on_device(space);
  if (on_device) c->backend().note_free(memory);
  c->pool(on_device).free(memory, bytes);
}

futhark_rt_status futhark_rt_raw_copy(futhark_rt_context* context, const char* provenance,
                                      int64_t element_bytes, int rank, const int64_t* shape,
                                      const futhark_rt_raw_view* dst, const futhark_rt_raw_view* src) {
  return with_context(context, [&](Context& c) {
    if (rank > lmad::kMaxRank) lmad::check_rank("copy", rank);
    const lmad::Plan plan(element_bytes, span_of(shape, rank), {dst->offset, span_of(dst->strides, rank)},
                          {src->offset, span_of(src->strides, rank)});
    c.copy(
        {plan, {c.on_device(dst->space), dst->memory}, {c.on_device(src->space), src->memory}, provenance});
  });
}

futhark_rt_status futhark_rt_raw_read(futhark_rt_context* context, const char* provenance, void* dst,
                                      futhark_rt_handle src, int64_t byte_offset, size_t bytes) {
  return with_context(context, [&](Context& c) {
    const lmad::Plan plan({static_cast<int64_t>(bytes), 0, byte_offset, {}});
    const Copy copy{
        plan, {false, reinterpret_cast<Handle>(dst)}, {c.on_device(FUTHARK_RT_DEVICE), src}, provenance};
    if (!copy.src.on_device || bytes == 0) return c.copy(copy);
    c.backend().read_later(copy);
  });
}

futhark_rt_status futhark_rt_buffer_new(futhark_rt_context* context, futhark_rt_space space, size_t bytes,
                                        futhark_rt_buffer** out) {
  if (out != nullptr) *out = nullptr;
  return with_context(context, [&](Context& c) {
    required(out, "out");
    auto buffer = std::make_unique<futhark_rt_buffer>(
        futhark_rt_buffer{context, {checked_space(c, space), 0}, bytes, true});
    buffer->place.memory = c.pool(buffer->place.on_device).allocate(bytes);
    *out = buffer.release();
  });
}

futhark_rt_status futhark_rt_buffer_wrap(futhark_rt_context* context, futhark_rt_space space,
                                         futhark_rt_handle memory, size_t bytes, futhark_rt_buffer** out) {
  // Leaves room for the kernels to step a little past an offset without overflow.
  constexpr size_t kMaxBytes = size_t{1} << 56;
  if (out != nullptr) *out = nullptr;
  return with_context(context, [&](Context& c) {
    required(out, "out");
    if (memory == 0 && bytes != 0) throw Error(FUTHARK_RT_INVALID_ARGUMENT, "memory is a null pointer");
    if (bytes > kMaxBytes)
      throw Error(FUTHARK_RT_INVALID_ARGUMENT, "bytes: {} is more than any memory holds", bytes);
    *out = new futhark_rt_buffer{context, {checked_space(c, space), memory}, bytes, false};
  });
}

void futhark_rt_buffer_free(futhark_rt_buffer* buffer) {
  if (buffer != nullptr && buffer->pooled)
    started(buffer->owner)->pool(buffer->place.on_device).free(buffer->place.memory, buffer->bytes);
  delete buffer;
}

futhark_rt_handle futhark_rt_buffer_handle(const futhark_rt_buffer* buffer) {
  if (buffer == nullptr) return 0;
  // The caller may go on to use the memory itself, so launches that were held back must be under way.
  if (buffer->place.on_device) best_effort([&] { started(buffer->owner)->backend().submit(); });
  return buffer->place.memory;
}

futhark_rt_status futhark_rt_view_dense(futhark_rt_view* view, futhark_rt_buffer* buffer,
                                        int64_t element_bytes, int rank, const int64_t* shape) {
  if (buffer == nullptr) return FUTHARK_RT_INVALID_ARGUMENT;
  return guarded(buffer->owner->errors,
                 [&] { make_dense(required_struct(view, "view"), *buffer, element_bytes, rank, shape); });
}

futhark_rt_status futhark_rt_view_slice(futhark_rt_view* view, int dim, int64_t start, int64_t count,
                                        int64_t step) {
  return change_view(view, [&](futhark_rt_view& v) { slice(v, dim, start, count, step); });
}

futhark_rt_status futhark_rt_view_reverse(futhark_rt_view* view, int dim) {
  return change_view(view, [&](futhark_rt_view& v) { reverse(v, dim); });
}

futhark_rt_status futhark_rt_view_permute(futhark_rt_view* view, const int* order) {
  return change_view(view, [&](futhark_rt_view& v) { permute(v, order); });
}

futhark_rt_status futhark_rt_view_broadcast(futhark_rt_view* view, int dim, int64_t extent) {
  return change_view(view, [&](futhark_rt_view& v) { broadcast(v, dim, extent); });
}

futhark_rt_status futhark_rt_copy(futhark_rt_context* context, const futhark_rt_view* dst,
                                  const futhark_rt_view* src) {
  return with_context(context, [&](Context& c) { CheckedCopy(context, c, dst, src).run(); });
}

futhark_rt_status futhark_rt_plan_new(futhark_rt_context* context, const futhark_rt_view* dst,
                                      const futhark_rt_view* src, futhark_rt_plan** out) {
  return new_plan(context, out, [&](Context& c) { return CheckedCopy(context, c, dst, src); });
}

int64_t futhark_rt_type_bytes(futhark_rt_type type) {
  int64_t bytes = 0;
  best_effort([&] { bytes = size_of(checked_type(type, "type")); });
  return bytes;
}

futhark_rt_status futhark_rt_convert(futhark_rt_context* context, const futhark_rt_view* dst,
                                     futhark_rt_type dst_type, const futhark_rt_view* src,
                                     futhark_rt_type src_type) {
  return with_context(context, [&](Context& c) {
    CheckedCopy(context, c, dst, src, checked_types(dst_type, src_type)).run();
  });
}

futhark_rt_status futhark_rt_plan_new_converting(futhark_rt_context* context, const futhark_rt_view* dst,
                                                 futhark_rt_type dst_type, const futhark_rt_view* src,
                                                 futhark_rt_type src_type, futhark_rt_plan** out) {
  return new_plan(context, out, [&](Context& c) {
    return CheckedCopy(context, c, dst, src, checked_types(dst_type, src_type));
  });
}

futhark_rt_status futhark_rt_plan_run(const futhark_rt_plan* plan) {
  return plan == nullptr ? FUTHARK_RT_INVALID_ARGUMENT
                         : guarded(plan->owner->errors, [&] { plan->copy.run(); });
}

const char* futhark_rt_plan_describe(const futhark_rt_plan* plan) {
  return plan != nullptr ? plan->description.c_str() : "";
}

void futhark_rt_plan_free(futhark_rt_plan* plan) { delete plan; }

int futhark_rt_is_contiguous(int rank, const int64_t* shape, const int64_t* strides) {
  return static_cast<int>(valid(rank, shape, strides, strides) &&
                          lmad::is_contiguous(span_of(shape, rank), span_of(strides, rank)));
}

int futhark_rt_is_memcpyable(int rank, const int64_t* shape, const int64_t* dst_strides,
                             const int64_t* src_strides) {
  return static_cast<int>(
      valid(rank, shape, dst_strides, src_strides) &&
      lmad::is_memcpyable(span_of(shape, rank), span_of(dst_strides, rank), span_of(src_strides, rank)));
}

int futhark_rt_is_batched_transpose(int rank, const int64_t* shape, const int64_t* dst_strides,
                                    const int64_t* src_strides, int64_t* extents) {
  if (!valid(rank, shape, dst_strides, src_strides)) return 0;
  const auto found = lmad::as_batched_transpose(span_of(shape, rank), span_of(dst_strides, rank),
                                                span_of(src_strides, rank));
  if (found && extents != nullptr) {
    extents[0] = found->batch;
    extents[1] = found->rows;
    extents[2] = found->columns;
  }
  return static_cast<int>(found.has_value());
}
