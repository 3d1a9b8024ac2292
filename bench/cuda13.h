/* Lets the stock runtime of Futhark 0.25 compile against CUDA 13, as a baseline: add `-include cuda13.h` to
 * CFLAGS. futhark-rt does not need it. */
#define _GNU_SOURCE
#include <cuda.h>
#if CUDA_VERSION >= 13000
#undef cuCtxCreate
#define BY_ARGUMENT_COUNT(a, b, c, d, chosen, ...) chosen
#define CREATE_WITH_THREE(context, flags, device) cuCtxCreate_v4(context, NULL, flags, device)
#define cuCtxCreate(...) BY_ARGUMENT_COUNT(__VA_ARGS__, cuCtxCreate_v4, CREATE_WITH_THREE, 0)(__VA_ARGS__)
#endif
