/* In place of Futhark's backend section: the structs whose members generated code reads, errors and host
 * memory. */
#include <futhark_rt/glue/binding.h>

#if defined(FUTHARK_BACKEND_cuda)
#define FUTHARK_RT_GLUE_BACKEND "cuda"
#define FUTHARK_RT_GLUE_GPU
typedef CUdeviceptr gpu_mem;
#elif defined(FUTHARK_BACKEND_opencl)
#define FUTHARK_RT_GLUE_BACKEND "opencl"
#define FUTHARK_RT_GLUE_GPU
typedef cl_mem gpu_mem;
#elif defined(FUTHARK_BACKEND_multicore)
#define FUTHARK_RT_GLUE_BACKEND "multicore"
#else
#define FUTHARK_RT_GLUE_BACKEND "c"
#endif

/* From 0.25.35, a parameter also says whether the user set it. */
#ifdef NUM_TUNING_PARAMS
typedef struct {
  int64_t val;
  bool set;
} futhark_rt_glue_param;
#define FUTHARK_RT_GLUE_PARAM_COUNT NUM_TUNING_PARAMS
#define FUTHARK_RT_GLUE_PARAM(cfg, i) ((cfg)->tuning_params[i].val)
#else
typedef int64_t futhark_rt_glue_param;
#define FUTHARK_RT_GLUE_PARAM_COUNT num_tuning_params
#define FUTHARK_RT_GLUE_PARAM(cfg, i) ((cfg)->tuning_params[i])
#endif

struct futhark_context_config {
  futhark_rt_config* rt;
  int holders; /* the user, until they free it, and a context */
  int in_use;
  int debugging;
  int logging;
  char* program;
  futhark_rt_glue_param tuning_params[];
};

struct scheduler {
  futhark_rt_context* rt;
  char workers[1];
};

struct futhark_context {
  futhark_rt_context* rt;
  struct futhark_context_config* cfg; /* NULL if it was another context's */
  bool started;
  bool recording;
  bool out_of_memory;
  int debugging;
  int logging;
  int detail_memory;
  FILE* log;
  struct futhark_rt_glue_lock lock;
  struct futhark_rt_glue_lock error_lock;
  struct futhark_rt_glue_lock event_list_lock; /* never made real: the library's log has its own */
  char* error;
  char* uncollected_error;
  int64_t entry_began;
  uint32_t calls; /* of entry points */
  struct constants* constants;
  struct program* program;
  struct scheduler scheduler;
#ifndef NUM_TUNING_PARAMS
  struct tuning_params tuning_params;
#endif
#ifdef FUTHARK_RT_GLUE_GPU
  futhark_rt_module* module;
  void* cu_ctx;
  void* queue;
  gpu_mem global_failure;
  gpu_mem global_failure_args;
  int32_t failure_is_an_option;
  size_t max_thread_block_size;
  size_t max_shared_memory;
  size_t max_registers;
  size_t lockstep_width;
#endif
  char apart_from_the_counters[64]; /* which subtasks write, while all of them read the members above */
  int64_t cur_mem_usage_default;
  int64_t peak_mem_usage_default;
  int64_t cur_mem_usage_device;
  int64_t peak_mem_usage_device;
};

futhark_rt_context* futhark_rt_context_of(struct futhark_context* program) {
  return program != NULL && program->started ? program->rt : NULL;
}

/* The first member of every array. */
#ifdef FUTHARK_RT_GLUE_GPU
typedef struct memblock_device futhark_rt_glue_block;
#else
typedef struct memblock futhark_rt_glue_block;
#endif

static futhark_rt_config* futhark_rt_glue_config_of(struct futhark_context_config* cfg) { return cfg->rt; }

static void futhark_rt_glue_count_in(void* array, int* count, int64_t bytes) {
  futhark_rt_glue_block* block = array;
  block->references = count;
  block->size = bytes;
  block->desc = "argument";
  ++*count;
}

static const int* futhark_rt_glue_count_of(const void* array) {
  return ((const futhark_rt_glue_block*)array)->references;
}

static int futhark_rt_glue_may_have_failed(const struct futhark_context* ctx) {
#ifdef FUTHARK_RT_GLUE_GPU
  if (ctx->failure_is_an_option) return 1;
#endif
  return ctx->error != NULL;
}

FUTHARK_RT_API const struct futhark_rt_binding futhark_rt_binding_2 = {
    {FUTHARK_RT_BINDING_CALLS(FUTHARK_RT_BINDING_VALUE)},
    FUTHARK_RT_GLUE_BACKEND,
    futhark_rt_glue_config_of,
    futhark_rt_glue_count_in,
    futhark_rt_glue_count_of,
    futhark_rt_glue_may_have_failed};

static inline void set_error(struct futhark_context* ctx, char* message) {
  lock_lock(&ctx->error_lock);
  if (ctx->error == NULL) {
    ctx->error = message;
  } else {
    free(message);
  }
  lock_unlock(&ctx->error_lock);
}

/* Turns a status into Futhark's code, and moves the library's message to where generated code looks. */
static inline int futhark_rt_glue_check(struct futhark_context* ctx, futhark_rt_status status) {
  if (status == FUTHARK_RT_OK) return FUTHARK_SUCCESS;
  lock_lock(&ctx->error_lock);
  char* message =
      ctx->rt != NULL ? futhark_rt_take_call_error(ctx->rt) : strdup("the context failed to start");
  if (message == NULL) message = futhark_rt_take_error(ctx->rt); /* there was no memory for one of our own */
  char* line = message != NULL ? msgprintf("%s\n", message) : NULL; /* executables print it as it is */
  set_error(ctx, line != NULL ? line : message);
  if (line != NULL) free(message);
  if (status == FUTHARK_RT_OUT_OF_MEMORY) ctx->out_of_memory = true;
  lock_unlock(&ctx->error_lock);
  return status == FUTHARK_RT_OUT_OF_MEMORY ? FUTHARK_OUT_OF_MEMORY : 1;
}

/* Generated code takes any message in ctx->error for a failure of the call in progress. */
static inline void futhark_rt_glue_shelve_error(struct futhark_context* ctx) {
  ctx->out_of_memory = false;
  lock_lock(&ctx->error_lock);
  if (ctx->uncollected_error == NULL) {
    ctx->uncollected_error = ctx->error;
  } else {
    free(ctx->error);
  }
  ctx->error = NULL;
  lock_unlock(&ctx->error_lock);
}

static inline int futhark_rt_glue_enter(struct futhark_context* ctx, const char* entry) {
  futhark_rt_glue_shelve_error(ctx);
  ++ctx->calls;
  ctx->entry_began = futhark_rt_entry_begin(ctx->rt, entry);
  if (!ctx->started) set_error(ctx, strdup("the context failed to start\n"));
  return !ctx->started;
}

static inline int futhark_rt_glue_leave(struct futhark_context* ctx, const char* entry, int result) {
  futhark_rt_entry_end(ctx->rt, entry, ctx->entry_began);
  if (result == 0 && ctx->error == NULL) return FUTHARK_SUCCESS;
  if (ctx->out_of_memory) return FUTHARK_OUT_OF_MEMORY;
  return result != 0 ? result : 1;
}

static inline void futhark_rt_glue_clear_caches(struct futhark_context* ctx) {
  futhark_rt_glue_check(ctx, futhark_rt_clear_caches(ctx->rt));
}

static inline void host_alloc(struct futhark_context* ctx, size_t size, const char* tag, size_t* size_out,
                              void** out) {
  (void)tag;
  futhark_rt_handle memory = 0;
  futhark_rt_glue_check(ctx, futhark_rt_raw_alloc(ctx->rt, FUTHARK_RT_HOST, size, &memory));
  memcpy(out, &memory, sizeof memory); /* *out is really a pointer to unsigned char */
  *size_out = size;
}

static inline void host_free(struct futhark_context* ctx, size_t size, const char* tag, void* memory) {
  (void)tag;
  if (memory != NULL) futhark_rt_raw_free(ctx->rt, FUTHARK_RT_HOST, size, (futhark_rt_handle)memory);
}

/* Keeps what one thread writes out of the cache lines of the next array, which all threads may be reading. */
#ifdef FUTHARK_BACKEND_multicore
#define FUTHARK_RT_GLUE_SCRATCH_GAP 128
#else
#define FUTHARK_RT_GLUE_SCRATCH_GAP 0
#endif

/* Generated code releases this scratch with free(), and never needs its old contents. */
static inline int lexical_realloc(struct futhark_context* ctx, unsigned char** memory, int64_t* capacity,
                                  int64_t size) {
  free(*memory);
  *memory = size < INT64_MAX ? malloc((size_t)size + FUTHARK_RT_GLUE_SCRATCH_GAP) : NULL;
  if (*memory == NULL && size < INT64_MAX) *memory = futhark_rt_retry_malloc(ctx->rt, (size_t)size);
  *capacity = *memory != NULL ? size : 0;
  if (*memory != NULL) return FUTHARK_SUCCESS;
  lock_lock(&ctx->error_lock);
  set_error(ctx, msgprintf("out of memory in default space: cannot allocate %lld bytes%s\n", (long long)size,
                           size == INT64_MAX ? " or more: the size overflows" : ""));
  ctx->out_of_memory = true;
  lock_unlock(&ctx->error_lock);
  return FUTHARK_OUT_OF_MEMORY;
}

#ifdef FUTHARK_BACKEND_multicore
#include <futhark_rt/glue/scheduler.h>
#endif
#ifdef FUTHARK_RT_GLUE_GPU
#include <futhark_rt/glue/gpu.h>
#endif
