// The C ABI: what a library on top of this one needs.
#include <futhark_rt/extension.h>

#include "core/abi/boundary.hpp"
#include "core/forced.hpp"

void futhark_rt_set_error(futhark_rt_context* context, const char* message) {
  if (context != nullptr && message != nullptr) context->errors.set(message);
}

futhark_rt_space futhark_rt_buffer_space(const futhark_rt_buffer* buffer) {
  return buffer != nullptr && buffer->place.on_device ? FUTHARK_RT_DEVICE : FUTHARK_RT_HOST;
}

int futhark_rt_optimisation_mode(const futhark_rt_context* context, const char* name) {
  using namespace futhark_rt::core;
  if (context == nullptr || !context->context || !context->context->settings().adapt) return -1;
  return name != nullptr && is_forced(context->context->settings(), name) ? 1 : 0;
}

futhark_rt_status futhark_rt_buffer_new_pinned(futhark_rt_context* context, size_t bytes,
                                               futhark_rt_buffer** out) {
  using namespace futhark_rt::core;
  if (out != nullptr) *out = nullptr;
  return with_context(context, [&](Context& c) {
    required(out, "out");
    if (bytes > INT64_MAX) throw std::bad_alloc();
    const std::shared_ptr<std::byte> memory =
        c.backend().pin(std::max<int64_t>(static_cast<int64_t>(bytes), 1));
    *out =
        new futhark_rt_buffer{context, {false, reinterpret_cast<Handle>(memory.get())}, bytes, false, memory};
  });
}

futhark_rt_status futhark_rt_copy_piece(futhark_rt_context* context, const futhark_rt_view* dst,
                                        futhark_rt_type dst_type, const futhark_rt_view* src,
                                        futhark_rt_type src_type, int streaming) {
  using namespace futhark_rt::core;
  return with_context(context, [&](Context& c) {
    std::optional<ElementTypes> types;
    if (dst_type != futhark_rt_type{} || src_type != futhark_rt_type{})
      types = {checked_type(dst_type, "dst_type"), checked_type(src_type, "src_type")};
    CheckedCopy(context, c, dst, src, types).run_disjoint(streaming != 0);
  });
}
