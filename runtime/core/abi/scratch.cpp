// The C ABI: memory that generated code releases by itself.
#include <futhark_rt/glue/loop_calls.h>

#include "core/abi/boundary.hpp"
#include "core/memory/host_pages.hpp"

using namespace futhark_rt::core;

extern "C" FUTHARK_RT_API void* futhark_rt_retry_malloc(futhark_rt_context* context, size_t bytes) {
  if (Context* c = started(context)) c->release_idle_memory();
  return std::malloc(bytes);
}

futhark_rt_status futhark_rt_scratch_alloc(futhark_rt_context* context, size_t bytes, int owner,
                                           futhark_rt_handle* out) {
  return with_context(context, [&](Context& c) { *out = c.pool(false).allocate(bytes, owner); });
}

void futhark_rt_scratch_yield(futhark_rt_context* context, const void* memory, size_t bytes) {
  // Beside a smaller copy, the time that it takes to ask the kernel would show.
  constexpr size_t kLeastBytes = 4 << 20;
  Context* c = started(context);
  if (c != nullptr && bytes >= kLeastBytes && HostPages::is_untouched(memory, bytes))
    c->pool(false).release_scratch(static_cast<int64_t>(bytes));
}
