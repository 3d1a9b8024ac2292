/* A backend from outside the library: an accelerator with a memory of its own.
 * EXPERIMENTAL: a later release may supersede this table.
 */
#ifndef FUTHARK_RT_BACKEND_H
#define FUTHARK_RT_BACKEND_H

/* NOLINTBEGIN(modernize-*): this is C */
#include <futhark_rt/futhark_rt.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Offsets and sizes count bytes. A context never calls two of these at once. */
typedef struct futhark_rt_backend {
  size_t struct_size;
  const char* name; /* must outlive the contexts, like `user` */
  void* user;

  /* Required. The two transfers have finished with the host memory when they return. */
  futhark_rt_status (*allocate)(void* user, size_t bytes, futhark_rt_handle* out);
  void (*release)(void* user, futhark_rt_handle memory);
  futhark_rt_status (*write)(void* user, futhark_rt_handle dst, size_t offset, const void* src, size_t bytes);
  futhark_rt_status (*read)(void* user, void* dst, futhark_rt_handle src, size_t offset, size_t bytes);

  /* Optional: by default, through the host. Strided copies always go through the host. */
  futhark_rt_status (*copy)(void* user, futhark_rt_handle dst, size_t dst_offset, futhark_rt_handle src,
                            size_t src_offset, size_t bytes);
  /* Optional: by default, nothing. */
  futhark_rt_status (*open)(void* user);
  void (*close)(void* user);
  futhark_rt_status (*sync)(void* user);
} futhark_rt_backend;

/* Copies the table, which then takes the place of the key "backend". */
FUTHARK_RT_API futhark_rt_status futhark_rt_config_set_backend(futhark_rt_config* config,
                                                               const futhark_rt_backend* backend);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*) */

#endif
