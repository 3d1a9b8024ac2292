/* In place of Futhark's context.h: its public context functions. */
#include <futhark_rt/glue/config.h>

static int init_constants(struct futhark_context* ctx);
static int free_constants(struct futhark_context* ctx);

#ifdef FUTHARK_RT_GLUE_GPU
#include <futhark_rt/glue/gpu_program.h>
#else
int futhark_context_sync(struct futhark_context* ctx) {
  return futhark_rt_glue_check(ctx, futhark_rt_sync(ctx->rt));
}
#endif

static int futhark_rt_glue_setup_program(void* user) {
  struct futhark_context* ctx = user;
  setup_program(ctx);
  return ctx->error != NULL;
}

static void futhark_rt_glue_teardown_program(void* user) { teardown_program(user); }

static int futhark_rt_glue_init_constants(void* user) {
  struct futhark_context* ctx = user;
  const int result = init_constants(ctx);
  return futhark_context_sync(ctx) != 0 || result != 0 || ctx->error != NULL;
}

static void futhark_rt_glue_free_constants(void* user) { free_constants(user); }

static futhark_rt_status futhark_rt_glue_start(struct futhark_context* ctx) {
  futhark_rt_status status = futhark_rt_context_new(ctx->cfg->rt, &ctx->rt);
  futhark_rt_watch_exit(ctx->rt);
  ctx->scheduler.rt = ctx->rt;
  ctx->recording = futhark_rt_is_recording(ctx->rt);
#ifndef NUM_TUNING_PARAMS
  set_tuning_params(ctx);
#endif
#ifdef FUTHARK_RT_GLUE_GPU
  if (status == FUTHARK_RT_OK)
    status = futhark_rt_once(ctx->rt, futhark_rt_glue_open_device, futhark_rt_glue_close_device, ctx);
#endif
  if (status == FUTHARK_RT_OK)
    status = futhark_rt_once(ctx->rt, futhark_rt_glue_setup_program, futhark_rt_glue_teardown_program, ctx);
  if (status == FUTHARK_RT_OK)
    status = futhark_rt_once(ctx->rt, futhark_rt_glue_init_constants, futhark_rt_glue_free_constants, ctx);
  return status;
}

struct futhark_context* futhark_context_new(struct futhark_context_config* cfg) {
  struct futhark_context* ctx = calloc(1, sizeof *ctx);
  /* Zeroed, so that constants never reached by a failed start have nothing to free. */
  if (ctx == NULL || (ctx->constants = calloc(1, sizeof(struct constants))) == NULL) {
    free(ctx);
    return NULL;
  }
  futhark_rt_glue_lock_init(&ctx->lock);
  futhark_rt_glue_lock_init(&ctx->error_lock);
  ctx->log = stderr;
  if (cfg == NULL || __atomic_exchange_n(&cfg->in_use, 1, __ATOMIC_ACQUIRE)) {
    ctx->error =
        strdup(cfg == NULL ? "the config is a null pointer\n"
                           : "this config is in use by another context: give each live context its own\n");
    return ctx;
  }
  __atomic_add_fetch(&cfg->holders, 1, __ATOMIC_RELAXED);
  ctx->cfg = cfg;
  ctx->debugging = cfg->debugging;
  ctx->logging = ctx->detail_memory = cfg->logging;
  ctx->started = futhark_rt_glue_check(ctx, futhark_rt_glue_start(ctx)) == FUTHARK_SUCCESS;
  /* What making the constants needed is not the program's peak, nor worth keeping. */
  if (ctx->started && (ctx->peak_mem_usage_default > ctx->cur_mem_usage_default ||
                       ctx->peak_mem_usage_device > ctx->cur_mem_usage_device))
    futhark_rt_glue_clear_caches(ctx);
  ctx->peak_mem_usage_default = ctx->peak_mem_usage_device = 0;
  return ctx;
}

void futhark_context_free(struct futhark_context* ctx) {
  if (ctx == NULL) return;
  futhark_rt_free_watched(ctx->rt);
  if (ctx->cfg != NULL) __atomic_store_n(&ctx->cfg->in_use, 0, __ATOMIC_RELEASE);
  futhark_context_config_free(ctx->cfg);
  pthread_mutex_destroy(&ctx->lock.mutex);
  pthread_mutex_destroy(&ctx->error_lock.mutex);
  free(ctx->constants);
  free(ctx->error);
  free(ctx->uncollected_error);
  free(ctx);
}

char* futhark_context_get_error(struct futhark_context* ctx) {
  lock_lock(&ctx->lock);
  futhark_rt_glue_shelve_error(ctx);
  char* message = ctx->uncollected_error;
  ctx->uncollected_error = NULL;
  lock_unlock(&ctx->lock);
  return message;
}

void futhark_context_set_logging_file(struct futhark_context* ctx, FILE* file) {
  lock_lock(&ctx->lock);
  ctx->log = file != NULL ? file : stderr;
  futhark_rt_set_log_file(ctx->rt, ctx->log);
  lock_unlock(&ctx->lock);
}

static void futhark_rt_glue_pause(struct futhark_context* ctx, int paused) {
  lock_lock(&ctx->lock);
  futhark_rt_pause_profiling(ctx->rt, paused);
  ctx->recording = futhark_rt_is_recording(ctx->rt);
  lock_unlock(&ctx->lock);
}

void futhark_context_pause_profiling(struct futhark_context* ctx) { futhark_rt_glue_pause(ctx, 1); }
void futhark_context_unpause_profiling(struct futhark_context* ctx) { futhark_rt_glue_pause(ctx, 0); }

char* futhark_context_report(struct futhark_context* ctx) {
  char* report = NULL;
  lock_lock(&ctx->lock);
  if (futhark_context_sync(ctx) == FUTHARK_SUCCESS)
    futhark_rt_glue_check(ctx, futhark_rt_program_report(ctx->rt, ctx->peak_mem_usage_default,
                                                         ctx->peak_mem_usage_device, &report));
  lock_unlock(&ctx->lock);
  return report;
}
