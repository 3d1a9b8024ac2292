/* The unchecked calls, for generated code that is right by construction. They take raw handles and trust
 * their arguments; otherwise the rules of futhark_rt.h hold. Every `name` and `provenance` must outlive the
 * context, and a provenance may be NULL.
 */
#ifndef FUTHARK_RT_CODEGEN_H
#define FUTHARK_RT_CODEGEN_H

/* NOLINTBEGIN(modernize-*): this is C */
#include <futhark_rt/futhark_rt.h>
#include <stdbool.h>
#include <stdio.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Programs ---- */

/* Declares a tuning parameter that the program reads from *value. A new GPU context replaces a 0 there with
 * the default of the class, and lowers a value that is above the device's limit. The classes are Futhark's.
 */
FUTHARK_RT_API futhark_rt_status futhark_rt_declare_param(futhark_rt_config* config, const char* name,
                                                          const char* param_class, int64_t* value);

/* Gives the declared parameters that nobody has set the values that `futhark-rt tune` stored for the program
 * with this kernel source. Call it before reading them. */
FUTHARK_RT_API futhark_rt_status futhark_rt_apply_tuning(futhark_rt_context* context, const char* source);

/* Reads lines of NAME=VALUE into `set`, which returns nonzero for an unknown name. Returns NULL, or a message
 * to be released with free(). */
FUTHARK_RT_API char* futhark_rt_read_params(const char* path,
                                            int (*set)(void* user, const char* name, size_t value),
                                            void* user);

/* Like futhark_rt_module_new(), for the one module that the keys cache_file, dump_binary and load_binary
 * mean. Kernels that are laid out as Futhark prints them may run from other builds of the source, as faster
 * variants or for a profile, so they must keep no state in the module's own variables. */
FUTHARK_RT_API futhark_rt_status futhark_rt_program_module_new(futhark_rt_context* context,
                                                               const futhark_rt_module_desc* desc,
                                                               futhark_rt_module** out);

/* Like futhark_rt_launch(), for a program that reaches the device only through this library until the span
 * that it is in ends. `may_have_failed` is false if the kernel's `global_failure` is known to be negative. */
FUTHARK_RT_API futhark_rt_status futhark_rt_program_launch(futhark_rt_kernel* kernel,
                                                           const futhark_rt_launch_desc* desc,
                                                           bool may_have_failed);

/* Through the loaded driver. They return its CUresult. Bracketing many calls saves each from doing it. */
FUTHARK_RT_API int futhark_rt_cuda_push(void* cu_context);
FUTHARK_RT_API int futhark_rt_cuda_pop(void);

/* ---- Memory ---- */

/* Free with the same space and size. */
FUTHARK_RT_API futhark_rt_status futhark_rt_raw_alloc(futhark_rt_context* context, futhark_rt_space space,
                                                      size_t bytes, futhark_rt_handle* out);
FUTHARK_RT_API void futhark_rt_raw_free(futhark_rt_context* context, futhark_rt_space space, size_t bytes,
                                        futhark_rt_handle memory);

/* malloc(), after the context's pools have released their idle blocks. For when a plain malloc() has failed.
 */
FUTHARK_RT_API void* futhark_rt_retry_malloc(futhark_rt_context* context, size_t bytes)
    __attribute__((malloc));

typedef struct futhark_rt_raw_view {
  futhark_rt_space space;
  futhark_rt_handle memory;
  int64_t offset; /* in elements, like the strides */
  const int64_t* strides;
} futhark_rt_raw_view;

/* No element may be both read and written, unless the two views are the same. */
FUTHARK_RT_API futhark_rt_status futhark_rt_raw_copy(futhark_rt_context* context, const char* provenance,
                                                     int64_t element_bytes, int rank, const int64_t* shape,
                                                     const futhark_rt_raw_view* dst,
                                                     const futhark_rt_raw_view* src);

/* Reads a few bytes of device memory. They reach `dst` by the end of the next futhark_rt_sync(), or never if
 * it fails, so several reads can share one wait. */
FUTHARK_RT_API futhark_rt_status futhark_rt_raw_read(futhark_rt_context* context, const char* provenance,
                                                     void* dst, futhark_rt_handle src, int64_t byte_offset,
                                                     size_t bytes);

/* ---- Parallel loops ---- */

enum {
  FUTHARK_RT_LOOP_ANY_SPLIT = 1,    /* a subtask may be called any number of times, with any range */
  FUTHARK_RT_LOOP_MORE_SUBTASKS = 2 /* subtasks cost nothing, so there may be more than threads */
};

typedef struct futhark_rt_split {
  int subtasks;
  int flags;
  int idle_threads; /* that this loop leaves to loops nested in it */
  int64_t* cost;
} futhark_rt_split;

/* Chooses the number of subtasks from earlier runs. *cost is the runtime's: one zeroed slot for each loop. */
FUTHARK_RT_API futhark_rt_split futhark_rt_split_loop(futhark_rt_context* context, int64_t iterations,
                                                      int flags, int64_t* cost);

/* Subtask i of k is called once, even with an empty range. With q = n / k and r = n % k, it takes q + (i < r)
 * of the iterations, from i * q + min(i, r). Waits for every call that started. Returns a failing call's
 * result, or 0. */
FUTHARK_RT_API int futhark_rt_run_loop(
    futhark_rt_context* context, const futhark_rt_split* split, int64_t iterations,
    int (*body)(void* user, int64_t begin, int64_t end, int subtask, int thread), void* user);

/* ---- Events ---- */

/* Nanoseconds, on the clock of the profile. */
FUTHARK_RT_API int64_t futhark_rt_now(void);

/* Whether events are wanted, for the profile or the log. It changes only with futhark_rt_pause_profiling().
 */
FUTHARK_RT_API bool futhark_rt_is_recording(futhark_rt_context* context);

/* Records work that the calling thread did. */
FUTHARK_RT_API void futhark_rt_record(futhark_rt_context* context, const char* name, const char* provenance,
                                      int64_t begin, int64_t end);

/* Like a span's, for a call into the program. Between the two, it may use the device only through the
 * runtime. */
FUTHARK_RT_API int64_t futhark_rt_entry_begin(futhark_rt_context* context, const char* name);
FUTHARK_RT_API void futhark_rt_entry_end(futhark_rt_context* context, const char* name, int64_t begin);

/* Like futhark_rt_report(), with the program's own count of its peak memory, in bytes. */
FUTHARK_RT_API futhark_rt_status futhark_rt_program_report(futhark_rt_context* context, int64_t host_peak,
                                                           int64_t device_peak, char** out);

/* Whether the context will write a profile file. */
FUTHARK_RT_API bool futhark_rt_writes_profile(futhark_rt_context* context);

/* Writes the profile file now, marked as incomplete for `reason`, for a process that is about to end without
 * freeing the context. Other threads may still be using it. Not for signal handlers. */
FUTHARK_RT_API void futhark_rt_abandon(futhark_rt_context* context, const char* reason);

/* Where the log goes from now on. The file stays the caller's. */
FUTHARK_RT_API void futhark_rt_set_log_file(futhark_rt_context* context, FILE* file);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*) */

#endif
