/* What generated GPU code calls, and hearing of its kernels' failures. */

/* From 0.25.32, most calls carry a source location. */
#ifdef FUTHARK_RT_GLUE_HAS_PROVENANCE
#define FUTHARK_RT_GLUE_WHERE_PARAM const char *provenance,
#define FUTHARK_RT_GLUE_WHERE provenance
#else
#define FUTHARK_RT_GLUE_WHERE_PARAM
#define FUTHARK_RT_GLUE_WHERE NULL
#endif

#ifdef FUTHARK_BACKEND_cuda
#undef cuCtxPushCurrent
#undef cuCtxPopCurrent
#define cuCtxPushCurrent(context) futhark_rt_cuda_push(context)
#define cuCtxPopCurrent(popped) futhark_rt_cuda_pop()
#define CUDA_SUCCEED_FATAL(call) futhark_rt_glue_check_switch(ctx, call)

static inline void futhark_rt_glue_check_switch(struct futhark_context* ctx, int code) {
  if (code != 0) set_error(ctx, msgprintf("switching the CUDA context failed with error %d\n", code));
}
#endif

typedef futhark_rt_kernel* gpu_kernel;

static inline int gpu_alloc(struct futhark_context* ctx, FILE* log, size_t size, const char* tag,
                            gpu_mem* out, size_t* size_out) {
  (void)log;
  (void)tag;
  futhark_rt_handle memory = 0;
  const int result =
      futhark_rt_glue_check(ctx, futhark_rt_raw_alloc(ctx->rt, FUTHARK_RT_DEVICE, size, &memory));
  *out = (gpu_mem)memory;
  *size_out = size;
  return result;
}

static inline int gpu_free(struct futhark_context* ctx, gpu_mem memory, size_t size, const char* tag) {
  (void)tag;
  futhark_rt_raw_free(ctx->rt, FUTHARK_RT_DEVICE, size, (futhark_rt_handle)memory);
  return FUTHARK_SUCCESS;
}

/* The wrapper has futhark_context_clear_caches() empty both pools, on every backend. */
#define gpu_free_all(ctx) ((void)0)

static inline void gpu_create_kernel(struct futhark_context* ctx, gpu_kernel* kernel, const char* name) {
  futhark_rt_glue_check(ctx, futhark_rt_module_kernel(ctx->module, name, kernel));
}

/* Kernels belong to the module. */
#define gpu_free_kernel(ctx, kernel) ((void)0)

static inline int gpu_launch_kernel(struct futhark_context* ctx, gpu_kernel kernel, const char* name,
                                    FUTHARK_RT_GLUE_WHERE_PARAM const int32_t grid[3], const int32_t block[3],
                                    unsigned shared_bytes, int arg_count, void* args[], size_t arg_sizes[]) {
#ifdef FUTHARK_BACKEND_opencl
  if (shared_bytes == 0) shared_bytes = 4; /* every kernel takes local memory, which cannot be empty */
#endif
  const futhark_rt_launch_desc launch = {sizeof launch,
                                         {grid[0], grid[1], grid[2]},
                                         {block[0], block[1], block[2]},
                                         shared_bytes,
                                         (size_t)arg_count,
                                         args,
                                         arg_sizes,
                                         name,
                                         FUTHARK_RT_GLUE_WHERE};
  return futhark_rt_glue_check(ctx,
                               futhark_rt_program_launch(kernel, &launch, ctx->failure_is_an_option != 0));
}

#define FUTHARK_RT_GLUE_ON(space, memory, offset, strides) \
  (&(const futhark_rt_raw_view){FUTHARK_RT_##space, (futhark_rt_handle)(memory), (int64_t)(offset), strides})

static const int64_t futhark_rt_glue_unit_stride[1] = {1};
#define FUTHARK_RT_GLUE_BYTES_ON(space, memory, offset) \
  FUTHARK_RT_GLUE_ON(space, memory, offset, futhark_rt_glue_unit_stride)

static inline int futhark_rt_glue_copy(struct futhark_context* ctx, const char* provenance,
                                       size_t element_bytes, int rank, const int64_t* shape,
                                       const futhark_rt_raw_view* dst, const futhark_rt_raw_view* src) {
  return futhark_rt_glue_check(
      ctx, futhark_rt_raw_copy(ctx->rt, provenance, (int64_t)element_bytes, rank, shape, dst, src));
}

static inline int futhark_rt_glue_copy_bytes(struct futhark_context* ctx, const char* provenance,
                                             int64_t bytes, const futhark_rt_raw_view* dst,
                                             const futhark_rt_raw_view* src) {
  return futhark_rt_glue_copy(ctx, provenance, 1, 1, &bytes, dst, src);
}

static char* get_failure_msg(int failure_idx, int64_t args[]);

static int futhark_rt_glue_clear_failure(struct futhark_context* ctx) {
  const int32_t none = -1;
  return futhark_rt_glue_copy_bytes(ctx, NULL, sizeof none,
                                    FUTHARK_RT_GLUE_BYTES_ON(DEVICE, ctx->global_failure, 0),
                                    FUTHARK_RT_GLUE_BYTES_ON(HOST, &none, 0));
}

static int futhark_rt_glue_sync(struct futhark_context* ctx) {
  int32_t failure = -1;
  const int asked =
      !ctx->failure_is_an_option
          ? FUTHARK_SUCCESS
          : futhark_rt_glue_check(
                ctx, futhark_rt_raw_read(ctx->rt, NULL, &failure, (futhark_rt_handle)ctx->global_failure, 0,
                                         sizeof failure));
  if (futhark_rt_glue_check(ctx, futhark_rt_sync(ctx->rt)) != FUTHARK_SUCCESS || asked != FUTHARK_SUCCESS)
    return 1;
  if (failure >= 0) {
    int64_t args[max_failure_args + 1];
    if (futhark_rt_glue_copy_bytes(ctx, NULL, (int64_t)sizeof args, FUTHARK_RT_GLUE_BYTES_ON(HOST, args, 0),
                                   FUTHARK_RT_GLUE_BYTES_ON(DEVICE, ctx->global_failure_args, 0)) !=
            FUTHARK_SUCCESS ||
        futhark_rt_glue_clear_failure(ctx) != FUTHARK_SUCCESS)
      return 1;
    set_error(ctx, get_failure_msg(failure, args));
  }
  ctx->failure_is_an_option = 0;
  return failure >= 0 ? FUTHARK_PROGRAM_ERROR : FUTHARK_SUCCESS;
}

int futhark_context_sync(struct futhark_context* ctx) {
  lock_lock(&ctx->lock);
  const int result = futhark_rt_glue_sync(ctx);
  lock_unlock(&ctx->lock);
  return result;
}

/* What a blocking read returns is worthless if a kernel before it failed. */
static inline int futhark_rt_glue_after_read(struct futhark_context* ctx, bool blocking, int result) {
  return result == FUTHARK_SUCCESS && blocking && ctx->failure_is_an_option ? futhark_context_sync(ctx)
                                                                            : result;
}

static inline int gpu_scalar_to_device(struct futhark_context* ctx, FUTHARK_RT_GLUE_WHERE_PARAM gpu_mem dst,
                                       size_t offset, size_t bytes, void* src) {
  return futhark_rt_glue_copy_bytes(ctx, FUTHARK_RT_GLUE_WHERE, (int64_t)bytes,
                                    FUTHARK_RT_GLUE_BYTES_ON(DEVICE, dst, offset),
                                    FUTHARK_RT_GLUE_BYTES_ON(HOST, src, 0));
}

static inline int gpu_scalar_from_device(struct futhark_context* ctx, FUTHARK_RT_GLUE_WHERE_PARAM void* dst,
                                         gpu_mem src, size_t offset, size_t bytes) {
  const int result =
      futhark_rt_glue_check(ctx, futhark_rt_raw_read(ctx->rt, FUTHARK_RT_GLUE_WHERE, dst,
                                                     (futhark_rt_handle)src, (int64_t)offset, bytes));
  /* While a failure is possible the caller syncs, and this read shares the wait with that of the failure. */
  return result != FUTHARK_SUCCESS || ctx->failure_is_an_option
             ? result
             : futhark_rt_glue_check(ctx, futhark_rt_sync(ctx->rt));
}

static inline int gpu_memcpy(struct futhark_context* ctx, FUTHARK_RT_GLUE_WHERE_PARAM gpu_mem dst,
                             int64_t dst_offset, gpu_mem src, int64_t src_offset, int64_t bytes) {
  return futhark_rt_glue_copy_bytes(ctx, FUTHARK_RT_GLUE_WHERE, bytes,
                                    FUTHARK_RT_GLUE_BYTES_ON(DEVICE, dst, dst_offset),
                                    FUTHARK_RT_GLUE_BYTES_ON(DEVICE, src, src_offset));
}

static inline int memcpy_host2gpu(struct futhark_context* ctx, FUTHARK_RT_GLUE_WHERE_PARAM bool blocking,
                                  gpu_mem dst, int64_t dst_offset, const unsigned char* src,
                                  int64_t src_offset, int64_t bytes) {
  (void)blocking;
  return futhark_rt_glue_copy_bytes(ctx, FUTHARK_RT_GLUE_WHERE, bytes,
                                    FUTHARK_RT_GLUE_BYTES_ON(DEVICE, dst, dst_offset),
                                    FUTHARK_RT_GLUE_BYTES_ON(HOST, src, src_offset));
}

static inline int memcpy_gpu2host(struct futhark_context* ctx, FUTHARK_RT_GLUE_WHERE_PARAM bool blocking,
                                  unsigned char* dst, int64_t dst_offset, gpu_mem src, int64_t src_offset,
                                  int64_t bytes) {
  return futhark_rt_glue_after_read(
      ctx, blocking,
      futhark_rt_glue_copy_bytes(ctx, FUTHARK_RT_GLUE_WHERE, bytes,
                                 FUTHARK_RT_GLUE_BYTES_ON(HOST, dst, dst_offset),
                                 FUTHARK_RT_GLUE_BYTES_ON(DEVICE, src, src_offset)));
}

#define FUTHARK_RT_GLUE_DEFINE_GPU_COPY(bytes)                                                            \
  static inline int lmad_copy_gpu2gpu_##bytes##b(                                                         \
      struct futhark_context* ctx, FUTHARK_RT_GLUE_WHERE_PARAM int rank, gpu_mem dst, int64_t dst_offset, \
      const int64_t* dst_strides, gpu_mem src, int64_t src_offset, const int64_t* src_strides,            \
      const int64_t* shape) {                                                                             \
    return futhark_rt_glue_copy(ctx, FUTHARK_RT_GLUE_WHERE, bytes, rank, shape,                           \
                                FUTHARK_RT_GLUE_ON(DEVICE, dst, dst_offset, dst_strides),                 \
                                FUTHARK_RT_GLUE_ON(DEVICE, src, src_offset, src_strides));                \
  }
FUTHARK_RT_GLUE_DEFINE_GPU_COPY(1)
FUTHARK_RT_GLUE_DEFINE_GPU_COPY(2)
FUTHARK_RT_GLUE_DEFINE_GPU_COPY(4)
FUTHARK_RT_GLUE_DEFINE_GPU_COPY(8)

static inline int lmad_copy_host2gpu(struct futhark_context* ctx,
                                     FUTHARK_RT_GLUE_WHERE_PARAM size_t element_bytes, bool blocking,
                                     int rank, gpu_mem dst, int64_t dst_offset, const int64_t* dst_strides,
                                     const unsigned char* src, int64_t src_offset, const int64_t* src_strides,
                                     const int64_t* shape) {
  (void)blocking;
  return futhark_rt_glue_copy(ctx, FUTHARK_RT_GLUE_WHERE, element_bytes, rank, shape,
                              FUTHARK_RT_GLUE_ON(DEVICE, dst, dst_offset, dst_strides),
                              FUTHARK_RT_GLUE_ON(HOST, src, src_offset, src_strides));
}

/* The compiler passes this one no source location, in any release. */
static inline int lmad_copy_gpu2host(struct futhark_context* ctx, size_t element_bytes, bool blocking,
                                     int rank, unsigned char* dst, int64_t dst_offset,
                                     const int64_t* dst_strides, gpu_mem src, int64_t src_offset,
                                     const int64_t* src_strides, const int64_t* shape) {
  return futhark_rt_glue_after_read(
      ctx, blocking,
      futhark_rt_glue_copy(ctx, NULL, element_bytes, rank, shape,
                           FUTHARK_RT_GLUE_ON(HOST, dst, dst_offset, dst_strides),
                           FUTHARK_RT_GLUE_ON(DEVICE, src, src_offset, src_strides)));
}
