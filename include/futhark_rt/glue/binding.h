/* What the Python package needs from a Futhark library that it loads, whose copy of futhark-rt is otherwise
 * private. The library exports one table, by the name futhark_rt_binding_2. A changed table gets a new
 * number.
 */
#ifndef FUTHARK_RT_GLUE_BINDING_H
#define FUTHARK_RT_GLUE_BINDING_H

/* NOLINTBEGIN(modernize-*,bugprone-macro-parentheses): this is C */
#include <futhark_rt/convert.h>

#ifdef __cplusplus
extern "C" {
#endif

struct futhark_context_config;

/* Starts or stops keeping events for reports, as the key `profile` does from the start. Returns whether they
 * were kept before. */
FUTHARK_RT_API int futhark_rt_keep_events(futhark_rt_context* context, int keeps);

/* clang-format off */
#define FUTHARK_RT_BINDING_CALLS(X)                                                          \
  X(config_set) X(take_call_error) X(sync) X(peek_device_info) X(buffer_new) X(buffer_wrap) \
  X(buffer_free) X(buffer_handle) X(copy) X(convert) X(order_after_stream) X(order_before_stream) \
  X(config_lend_cuda) X(keep_events)
/* clang-format on */
#define FUTHARK_RT_BINDING_MEMBER(name) __typeof__(futhark_rt_##name)* name;
#define FUTHARK_RT_BINDING_VALUE(name) futhark_rt_##name,

struct futhark_rt_binding_calls {
  FUTHARK_RT_BINDING_CALLS(FUTHARK_RT_BINDING_MEMBER)
};

struct futhark_rt_binding {
  struct futhark_rt_binding_calls calls;
  const char* backend;
  futhark_rt_config* (*config_of)(struct futhark_context_config* config);
  /* Has the program count its references to an array from futhark_new_raw_*() in *count, which must start
   * above 0 and outlive them. Without a count, putting the array into a record would crash. */
  void (*count_in)(void* array, int* count, int64_t bytes);
  /* Where the references to any array's memory are counted, or NULL. */
  const int* (*count_of)(const void* array);
  /* Whether a kernel that has been queued can fail, which only futhark_context_sync() would tell. */
  int (*may_have_failed)(const struct futhark_context* program);
};

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*,bugprone-macro-parentheses) */

#endif
