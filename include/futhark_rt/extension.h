/* For libraries that add calls of their own on top of futhark_rt.h, as futhark_rt::mpi does. */
#ifndef FUTHARK_RT_EXTENSION_H
#define FUTHARK_RT_EXTENSION_H

#include <futhark_rt/convert.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Leaves a message for futhark_rt_take_error(), unless the context already holds one. */
FUTHARK_RT_API void futhark_rt_set_error(futhark_rt_context* context, const char* message);

/* Where the buffer's memory is. On the CPU backends, and for NULL, that is FUTHARK_RT_HOST. */
FUTHARK_RT_API futhark_rt_space futhark_rt_buffer_space(const futhark_rt_buffer* buffer);

/* What the settings say of the optimisation with this name: below 0 if it is switched off, above 0 if it is
 * forced on, and 0 if it is left to its guard. */
FUTHARK_RT_API int futhark_rt_optimisation_mode(const futhark_rt_context* context, const char* name);

/* Page-locked host memory, which a GPU reaches at full speed. It is slow to get, and not pooled. Free the
 * buffer only when no queued work uses it. */
FUTHARK_RT_API futhark_rt_status futhark_rt_buffer_new_pinned(futhark_rt_context* context, size_t bytes,
                                                              futhark_rt_buffer** out);

/* One piece of a larger copy. As futhark_rt_convert(), or futhark_rt_copy() if both types are 0, but no
 * element may be both read and written. With `streaming`, a host destination is written past the cache. */
FUTHARK_RT_API futhark_rt_status futhark_rt_copy_piece(futhark_rt_context* context,
                                                       const futhark_rt_view* dst, futhark_rt_type dst_type,
                                                       const futhark_rt_view* src, futhark_rt_type src_type,
                                                       int streaming);

#ifdef __cplusplus
}
#endif

#endif
