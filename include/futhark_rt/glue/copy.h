/* In place of Futhark's copy.h. Most copies in real programs move a few bytes, so those stay inline, where
 * the compiler knows the rank and often the shape. */

#define FUTHARK_RT_GLUE_INLINE __attribute__((always_inline)) static inline

__attribute__((noinline, unused)) static void futhark_rt_glue_copy_planned(
    struct futhark_context* ctx, int64_t element_bytes, int rank, void* dst, const int64_t* dst_strides,
    const void* src, const int64_t* src_strides, const int64_t* shape) {
  const futhark_rt_raw_view to = {FUTHARK_RT_HOST, (futhark_rt_handle)dst, 0, dst_strides};
  const futhark_rt_raw_view from = {FUTHARK_RT_HOST, (futhark_rt_handle)src, 0, src_strides};
  futhark_rt_glue_check(ctx, futhark_rt_raw_copy(ctx->rt, NULL, element_bytes, rank, shape, &to, &from));
}

FUTHARK_RT_GLUE_INLINE void futhark_rt_glue_copy_row(int64_t size, char* dst, int64_t dst_stride,
                                                     const char* src, int64_t src_stride, int64_t length) {
  int64_t j = 0;
  /* Stores are scarcer than loads, so four neighbours share one. */
  for (; dst_stride == 1 && j + 4 <= length; j += 4) {
    char group[4 * sizeof(int64_t)];
    for (int k = 0; k < 4; ++k) memcpy(group + k * size, src + (j + k) * src_stride * size, (size_t)size);
    memcpy(dst + j * size, group, (size_t)(4 * size));
  }
  for (; j < length; ++j) memmove(dst + j * dst_stride * size, src + j * src_stride * size, (size_t)size);
}

FUTHARK_RT_GLUE_INLINE void futhark_rt_glue_copy_host(struct futhark_context* ctx, int64_t size, int rank,
                                                      char* dst, const int64_t* dst_strides, const char* src,
                                                      const int64_t* src_strides, const int64_t* shape) {
  enum { most_flat_bytes = 256 << 10, most_strided_elements = 512 };
  uint64_t count = 1;
  bool flat = true;
  for (int i = rank - 1; i >= 0; --i) {
    flat = flat && dst_strides[i] == (int64_t)count && src_strides[i] == (int64_t)count;
    count *= (uint64_t)shape[i];
  }
  if (count == 0) return;
  if (__builtin_expect(!ctx->recording, 1)) {
    if (flat && count * (uint64_t)size <= most_flat_bytes) {
      memmove(dst, src, count * (uint64_t)size);
      return;
    }
    if (rank <= 2 && count <= most_strided_elements) {
      const int64_t rows = rank == 2 ? shape[0] : 1, columns = shape[rank - 1];
      const int64_t dst_row = dst_strides[0], dst_column = dst_strides[rank - 1];
      const int64_t src_row = src_strides[0], src_column = src_strides[rank - 1];
      for (int64_t i = 0; i < rows; ++i)
        futhark_rt_glue_copy_row(size, dst + i * dst_row * size, dst_column, src + i * src_row * size,
                                 src_column, columns);
      return;
    }
  }
  futhark_rt_glue_copy_planned(ctx, size, rank, dst, dst_strides, src, src_strides, shape);
}

#define FUTHARK_RT_GLUE_DEFINE_COPY(bytes)                                                              \
  FUTHARK_RT_GLUE_INLINE void lmad_copy_##bytes##b(                                                     \
      struct futhark_context* ctx, int rank, void* dst, int64_t dst_offset, const int64_t* dst_strides, \
      const void* src, int64_t src_offset, const int64_t* src_strides, const int64_t* shape) {          \
    futhark_rt_glue_copy_host(ctx, bytes, rank, (char*)dst + dst_offset * (bytes), dst_strides,         \
                              (const char*)src + src_offset * (bytes), src_strides, shape);             \
  }
FUTHARK_RT_GLUE_DEFINE_COPY(1)
FUTHARK_RT_GLUE_DEFINE_COPY(2)
FUTHARK_RT_GLUE_DEFINE_COPY(4)
FUTHARK_RT_GLUE_DEFINE_COPY(8)

/* The memmove() with which a caller gets an array's values. */
static inline void futhark_rt_glue_hand_over(struct futhark_context* ctx, void* dst, const void* src,
                                             size_t bytes) {
  futhark_rt_scratch_yield(ctx->rt, dst, bytes);
  memmove(dst, src, bytes);
}
