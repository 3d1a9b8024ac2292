// What the programs that drive overheads.fut share.
#pragma once

#include <stdlib.h>
#include <time.h>

#include "overheads.h"

static double now(void) {
  struct timespec t;
  clock_gettime(CLOCK_MONOTONIC, &t);
  return (double)t.tv_sec + (double)t.tv_nsec / 1e9;
}

static void check(struct futhark_context* ctx, int failed) {
  if (failed || futhark_context_sync(ctx)) {
    fprintf(stderr, "%s\n", futhark_context_get_error(ctx));
    exit(1);
  }
}

static struct futhark_context_config* new_config(void) {
  struct futhark_context_config* cfg = futhark_context_config_new();
#ifdef FUTHARK_BACKEND_cuda
  futhark_context_config_set_unified_memory(cfg, 0);
#endif
  return cfg;
}

static struct futhark_context* new_context(struct futhark_context_config* cfg) {
  struct futhark_context* ctx = futhark_context_new(cfg);
  char* error = futhark_context_get_error(ctx);
  if (error) {
    fprintf(stderr, "%s\n", error);
    exit(1);
  }
  return ctx;
}

typedef int loop_entry(struct futhark_context*, struct futhark_i32_1d**, int64_t,
                       const struct futhark_i32_1d*);

static double us_per_step(struct futhark_context* ctx, loop_entry* entry, int64_t count,
                          const struct futhark_i32_1d* in) {
  struct futhark_i32_1d* out;
  const double start = now();
  check(ctx, entry(ctx, &out, count, in));
  const double time = now() - start;
  futhark_free_i32_1d(ctx, out);
  return time / (double)count * 1e6;
}
