/* futhark-rt: buffers, strided copies and kernels, the same on every backend. C99. The manual is docs/api.md.
 *
 * - Failure: a call that can fail returns a status and leaves a message in its context. The first message is
 *   kept until futhark_rt_take_error() collects it; threads that share a context each collect their own with
 *   futhark_rt_take_call_error(). No call exits, aborts or throws.
 * - Ownership: what *_new() and *_wrap() return is the caller's, to pass to *_free(), which accepts NULL.
 *   Free a context after everything made from it. Strings and arrays passed in are not kept.
 * - Blocking: device work is queued, and runs in order. A call has finished with host memory when it returns.
 * - Threads: a context may be used from several threads at once; a config, from one at a time.
 * - Structs: zero a struct and set its struct_size to its sizeof. Any other size is refused: it means that
 *   the program was built with the headers of another release.
 */
#ifndef FUTHARK_RT_FUTHARK_RT_H
#define FUTHARK_RT_FUTHARK_RT_H

/* NOLINTBEGIN(modernize-*): this is C */
#include <stddef.h>
#include <stdint.h>

#define FUTHARK_RT_API __attribute__((visibility("default")))
#define FUTHARK_RT_MAX_RANK 32

#ifdef __cplusplus
extern "C" {
#endif

typedef enum futhark_rt_status {
  FUTHARK_RT_OK = 0,
  FUTHARK_RT_FAILED = 1,
  FUTHARK_RT_OUT_OF_MEMORY = 3,
  FUTHARK_RT_INVALID_ARGUMENT = 4,
  FUTHARK_RT_UNAVAILABLE = 5, /* no such backend, driver, device or feature */
  FUTHARK_RT_DEVICE_LOST = 6  /* and every later use of the device fails likewise */
} futhark_rt_status;

/* On the CPU backends, device memory is host memory. */
typedef enum futhark_rt_space { FUTHARK_RT_HOST = 0, FUTHARK_RT_DEVICE = 1 } futhark_rt_space;

/* A host pointer, a CUdeviceptr or a cl_mem. */
typedef uintptr_t futhark_rt_handle;

typedef struct futhark_rt_config futhark_rt_config;
typedef struct futhark_rt_context futhark_rt_context;
typedef struct futhark_rt_buffer futhark_rt_buffer;
typedef struct futhark_rt_event futhark_rt_event;
typedef struct futhark_rt_plan futhark_rt_plan;
typedef struct futhark_rt_module futhark_rt_module;
typedef struct futhark_rt_kernel futhark_rt_kernel;

FUTHARK_RT_API const char* futhark_rt_version(void);

/* ---- Configs ---- */

/* NULL if memory has run out. */
FUTHARK_RT_API futhark_rt_config* futhark_rt_config_new(void);
FUTHARK_RT_API void futhark_rt_config_free(futhark_rt_config* config);

/* docs/configuration.md lists the keys. A NULL value restores the default. After a bad key or value,
 * futhark_rt_context_new() fails with a message that names it. */
FUTHARK_RT_API futhark_rt_status futhark_rt_config_set(futhark_rt_config* config, const char* key,
                                                       const char* value);

/* Sets a kernel parameter, ahead of its tuned and its default value. */
FUTHARK_RT_API futhark_rt_status futhark_rt_config_set_param(futhark_rt_config* config, const char* name,
                                                             int64_t value);

/* Sends the log to `write`, a line at a time and without the newline. It is called from any thread, though
 * never from two at once, and must not call back into the context. */
FUTHARK_RT_API void futhark_rt_config_set_log(futhark_rt_config* config,
                                              void (*write)(void* user, const char* line), void* user);

/* The caller's CUcontext and CUstream (NULL: a stream of our own), which must outlive the context. */
FUTHARK_RT_API void futhark_rt_config_lend_cuda(futhark_rt_config* config, void* cu_context, void* cu_stream);

/* The caller's in-order cl_command_queue. A context retains it for as long as it lives. */
FUTHARK_RT_API void futhark_rt_config_lend_opencl(futhark_rt_config* config, void* cl_queue);

/* ---- Contexts ---- */

/* Copies the config (NULL: the defaults). On failure *out is still a context, good for taking the error and
 * freeing, unless there was no memory even for that: then it is NULL, which every function accepts. */
FUTHARK_RT_API futhark_rt_status futhark_rt_context_new(const futhark_rt_config* config,
                                                        futhark_rt_context** out);

/* Waits for the device. */
FUTHARK_RT_API void futhark_rt_context_free(futhark_rt_context* context);

/* The first message since the last call, to be released with free(); or NULL. */
FUTHARK_RT_API char* futhark_rt_take_error(futhark_rt_context* context);

/* The message of the calling thread's latest failed call on this context, whatever other threads have done
 * since, to be released with free(); or NULL. It also collects what this thread left for the call above. */
FUTHARK_RT_API char* futhark_rt_take_call_error(futhark_rt_context* context);

/* The context under a Futhark program's, borrowed. A program built with futhark-rt-cc defines this function.
 * Use the result only in the executable or shared library that holds the program, since each of those has a
 * copy of futhark-rt to itself. */
struct futhark_context;
FUTHARK_RT_API futhark_rt_context* futhark_rt_context_of(struct futhark_context* program);

/* Waits for all queued work. */
FUTHARK_RT_API futhark_rt_status futhark_rt_sync(futhark_rt_context* context);

/* Returns the pools' idle memory to the system and the driver. Waits for the device. */
FUTHARK_RT_API futhark_rt_status futhark_rt_clear_caches(futhark_rt_context* context);

/* Sets up constants. `init` runs on the first call with this `init` and `user`; later calls return that
 * outcome. It returns 0 on success. `fini` (may be NULL) runs when the context is freed, latest first, and
 * also if `init` failed halfway. Both may use the context. */
FUTHARK_RT_API futhark_rt_status futhark_rt_once(futhark_rt_context* context, int (*init)(void* user),
                                                 void (*fini)(void* user), void* user);

/* The strings live as long as the context. */
typedef struct futhark_rt_device_info {
  size_t struct_size;
  const char* backend;
  const char* name;
  const char* isa;           /* of the host kernels */
  int64_t threads;           /* on the host */
  int64_t max_block_threads; /* this and the rest are 0 on the CPU backends */
  int64_t max_shared_bytes;
  int64_t max_registers; /* per block */
  int64_t lockstep_width;
  void* native_context; /* CUcontext or cl_context, borrowed */
  void* native_queue;   /* CUstream or cl_command_queue, borrowed */
  int64_t cuda_ordinal; /* the device's number for cudaSetDevice() and DLPack; -1 on other backends */
} futhark_rt_device_info;

FUTHARK_RT_API futhark_rt_status futhark_rt_get_device_info(futhark_rt_context* context,
                                                            futhark_rt_device_info* info);

/* The same, for a caller that neither queues work nor waits through the native handles. The call above has to
 * assume that it does, and so keeps a context from holding launches back to replay them together. */
FUTHARK_RT_API futhark_rt_status futhark_rt_peek_device_info(futhark_rt_context* context,
                                                             futhark_rt_device_info* info);

/* The name of the backend of this number, from 0, or NULL past the last. */
FUTHARK_RT_API const char* futhark_rt_backend_name(size_t index);

/* Calls `visit` for each device of a backend; for a CPU backend, `platform` lists its instruction sets. On
 * failure *reason (if not NULL) says why, and is released with free(). */
FUTHARK_RT_API futhark_rt_status futhark_rt_list_devices(const char* backend,
                                                         void (*visit)(void* user, const char* platform,
                                                                       const char* name),
                                                         void* user, char** reason);

/* ---- Buffers ---- */

/* From the pool; the contents are undefined. */
FUTHARK_RT_API futhark_rt_status futhark_rt_buffer_new(futhark_rt_context* context, futhark_rt_space space,
                                                       size_t bytes, futhark_rt_buffer** out);

/* Around memory that stays the caller's, and must outlive the work queued on it. */
FUTHARK_RT_API futhark_rt_status futhark_rt_buffer_wrap(futhark_rt_context* context, futhark_rt_space space,
                                                        futhark_rt_handle memory, size_t bytes,
                                                        futhark_rt_buffer** out);

/* Like futhark_rt_buffer_wrap(), and calls `release` once, when the buffer has been freed and the work queued
 * before that has finished; never, if this call fails. That happens in futhark_rt_buffer_free(), which on
 * OpenCL waits for the work. On CUDA it may be left to the freeing of another adopted buffer, to
 * futhark_rt_sync() or to futhark_rt_context_free(), on any thread. */
FUTHARK_RT_API futhark_rt_status futhark_rt_buffer_adopt(futhark_rt_context* context, futhark_rt_space space,
                                                         futhark_rt_handle memory, size_t bytes,
                                                         void (*release)(void* user), void* user,
                                                         futhark_rt_buffer** out);

/* Does not block. Work already queued on the buffer still completes. */
FUTHARK_RT_API void futhark_rt_buffer_free(futhark_rt_buffer* buffer);

FUTHARK_RT_API futhark_rt_handle futhark_rt_buffer_handle(const futhark_rt_buffer* buffer);

/* ---- Events and foreign streams ---- */

/* Marks the end of the work queued so far. CUDA does not wait for that work; the other backends do. */
FUTHARK_RT_API futhark_rt_status futhark_rt_event_new(futhark_rt_context* context, futhark_rt_event** out);
/* Waits for the work before the event, and for none after it. */
FUTHARK_RT_API futhark_rt_status futhark_rt_event_wait(const futhark_rt_event* event);
/* Waits for two events of one context, and gives the time from the one to the other. */
FUTHARK_RT_API futhark_rt_status futhark_rt_event_elapsed(const futhark_rt_event* from,
                                                          const futhark_rt_event* to, int64_t* nanoseconds);
FUTHARK_RT_API void futhark_rt_event_free(futhark_rt_event* event);

/* These order a CUDA context with a CUstream on its device (NULL: the default stream), without blocking. */
/* The context's later work waits for what the stream holds now. */
FUTHARK_RT_API futhark_rt_status futhark_rt_order_after_stream(futhark_rt_context* context, void* cu_stream);
/* The stream's later work waits for what the context has queued so far. */
FUTHARK_RT_API futhark_rt_status futhark_rt_order_before_stream(futhark_rt_context* context, void* cu_stream);

/* ---- Views and copies ---- */

/* An LMAD over a buffer: element (i, j, ...) lies at offset + i * strides[0] + j * strides[1] + ... elements.
 * A view is a plain value, and may be filled in by hand. */
typedef struct futhark_rt_view {
  size_t struct_size;
  futhark_rt_buffer* buffer;
  int64_t element_bytes;
  int64_t offset;
  int rank;
  int64_t shape[FUTHARK_RT_MAX_RANK];
  int64_t strides[FUTHARK_RT_MAX_RANK];
} futhark_rt_view;

/* A row-major array at the start of the buffer. Set view->struct_size first. */
FUTHARK_RT_API futhark_rt_status futhark_rt_view_dense(futhark_rt_view* view, futhark_rt_buffer* buffer,
                                                       int64_t element_bytes, int rank, const int64_t* shape);

/* These change a view in place, and leave it alone on failure. Messages go to its buffer's context. */
/* Keeps `count` entries of a dimension: start, start + step, and so on. */
FUTHARK_RT_API futhark_rt_status futhark_rt_view_slice(futhark_rt_view* view, int dim, int64_t start,
                                                       int64_t count, int64_t step);
FUTHARK_RT_API futhark_rt_status futhark_rt_view_reverse(futhark_rt_view* view, int dim);
/* Dimension i becomes what dimension order[i] was. */
FUTHARK_RT_API futhark_rt_status futhark_rt_view_permute(futhark_rt_view* view, const int* order);
/* Inserts a dimension at `dim`, along which the view repeats. */
FUTHARK_RT_API futhark_rt_status futhark_rt_view_broadcast(futhark_rt_view* view, int dim, int64_t extent);

/* Copies between views of one shape and element size, in any spaces. Bad views are refused before anything is
 * written. Where the two overlap, the result is as if the source were read first. */
FUTHARK_RT_API futhark_rt_status futhark_rt_copy(futhark_rt_context* context, const futhark_rt_view* dst,
                                                 const futhark_rt_view* src);

/* The same copy, checked once and run any number of times. Its buffers must outlive its last run. */
FUTHARK_RT_API futhark_rt_status futhark_rt_plan_new(futhark_rt_context* context, const futhark_rt_view* dst,
                                                     const futhark_rt_view* src, futhark_rt_plan** out);
FUTHARK_RT_API futhark_rt_status futhark_rt_plan_run(const futhark_rt_plan* plan);
/* One line for people, starting with the kind of copy. It lives as long as the plan. */
FUTHARK_RT_API const char* futhark_rt_plan_describe(const futhark_rt_plan* plan);
FUTHARK_RT_API void futhark_rt_plan_free(futhark_rt_plan* plan);

/* Predicates over element strides. Each is 0 for an invalid shape. */
/* The strides are those of a dense array, with its dimensions in any order. */
FUTHARK_RT_API int futhark_rt_is_contiguous(int rank, const int64_t* shape, const int64_t* strides);
/* One memcpy performs the copy. */
FUTHARK_RT_API int futhark_rt_is_memcpyable(int rank, const int64_t* shape, const int64_t* dst_strides,
                                            const int64_t* src_strides);
/* The copy takes a dense [batch][rows][columns] to a dense [batch][columns][rows], with rows and columns both
 * above 1. If so, `extents` (may be NULL) receives batch, rows and columns. */
FUTHARK_RT_API int futhark_rt_is_batched_transpose(int rank, const int64_t* shape, const int64_t* dst_strides,
                                                   const int64_t* src_strides, int64_t extents[3]);

/* ---- Kernels ---- */

typedef struct futhark_rt_param {
  const char* name;
  int64_t value;
} futhark_rt_param;

typedef struct futhark_rt_module_desc {
  size_t struct_size;
  const char* source;             /* CUDA C++ or OpenCL C, to suit the backend */
  const futhark_rt_param* params; /* each becomes a macro, so its name must be an identifier */
  size_t param_count;
  const char* option; /* one more for the compiler, or NULL */
} futhark_rt_module_desc;

/* Compiles, or loads from the kernel cache. The message of a failure carries the build log. */
FUTHARK_RT_API futhark_rt_status futhark_rt_module_new(futhark_rt_context* context,
                                                       const futhark_rt_module_desc* desc,
                                                       futhark_rt_module** out);
/* Waits for the device. */
FUTHARK_RT_API void futhark_rt_module_free(futhark_rt_module* module);

/* The kernel belongs to the module. A CUDA kernel must be extern "C". */
FUTHARK_RT_API futhark_rt_status futhark_rt_module_kernel(futhark_rt_module* module, const char* name,
                                                          futhark_rt_kernel** out);

typedef struct futhark_rt_launch_desc {
  size_t struct_size;
  int64_t grid[3];  /* in blocks; a 0 launches nothing */
  int64_t block[3]; /* in threads */
  /* Dynamic shared memory. If positive, an OpenCL kernel takes it as a __local pointer before its arguments.
   */
  int64_t shared_bytes;
  size_t arg_count;
  void* const* args; /* pointers to the values; a buffer is passed as its futhark_rt_handle */
  const size_t* arg_sizes;
  /* For the profile; each may be NULL, and must otherwise outlive the context. */
  const char* name;
  const char* provenance;
} futhark_rt_launch_desc;

FUTHARK_RT_API futhark_rt_status futhark_rt_launch(futhark_rt_kernel* kernel,
                                                   const futhark_rt_launch_desc* desc);

/* Covers [0, iterations) with calls of `body` on the context's threads, and waits for them. Loops may nest. A
 * body returns 0; anything else fails the loop. */
FUTHARK_RT_API futhark_rt_status futhark_rt_parallel_for(futhark_rt_context* context, int64_t iterations,
                                                         int (*body)(void* user, int64_t begin, int64_t end),
                                                         void* user);

/* ---- Profiling (docs/profiling.md) ---- */

/* Pass what futhark_rt_span_begin() returned to futhark_rt_span_end(), on the same thread. Spans nest. */
FUTHARK_RT_API int64_t futhark_rt_span_begin(futhark_rt_context* context, const char* name);
FUTHARK_RT_API void futhark_rt_span_end(futhark_rt_context* context, const char* name, int64_t begin);

FUTHARK_RT_API void futhark_rt_pause_profiling(futhark_rt_context* context, int paused);

/* Waits for the device, and hands over the events since the last report as JSON, to be released with free().
 */
FUTHARK_RT_API futhark_rt_status futhark_rt_report(futhark_rt_context* context, char** out);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*) */

#endif
