/* Building a GPU program's kernels. */

void futhark_context_config_set_program(struct futhark_context_config* cfg, const char* source) {
  char* copy = source != NULL ? strdup(source) : NULL;
  free(cfg->program);
  cfg->program = copy;
}

const char* futhark_context_config_get_program(struct futhark_context_config* cfg) {
  if (cfg->program != NULL) return cfg->program;
  size_t length = 0;
  for (const char** part = gpu_program; *part != NULL; ++part) length += strlen(*part);
  char* end = cfg->program = calloc(length + 1, 1);
  if (end == NULL) return NULL;
  for (const char** part = gpu_program; *part != NULL; ++part) end = stpcpy(end, *part);

  /* Only Futhark's own runtime would launch its copy kernels. */
  char* from = strstr(cfg->program, "// Start of transpose.cl\n");
  const char* to = from != NULL ? strstr(from, "// End of copy.cl\n") : NULL;
  if (to != NULL) memmove(from, to, (size_t)(end - to) + 1);
  return cfg->program;
}

#ifdef FUTHARK_BACKEND_opencl
cl_command_queue futhark_context_get_command_queue(struct futhark_context* ctx) { return ctx->queue; }
#endif

#ifdef NUM_TUNING_PARAMS
/* A kernel that reads a #[param] spells it val_NAME and set_NAME, with the name encoded or not. */
static void futhark_rt_glue_param_macros(struct futhark_context* ctx, futhark_rt_param* macros,
                                         size_t* count) {
  for (int i = 0; i < NUM_TUNING_PARAMS; ++i) {
    const char* spellings[] = {tuning_param_vars[i], tuning_param_names[i]};
    const bool plain =
        spellings[1][strspn(spellings[1],
                            "_0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ")] == '\0';
    if (strcmp(tuning_param_classes[i], "custom") != 0) continue;
    for (int s = 0; s < (plain && strcmp(spellings[0], spellings[1]) != 0 ? 2 : 1); ++s) {
      macros[(*count)++] =
          (futhark_rt_param){msgprintf("val_%s", spellings[s]), ctx->cfg->tuning_params[i].val};
      macros[(*count)++] =
          (futhark_rt_param){msgprintf("set_%s", spellings[s]), ctx->cfg->tuning_params[i].set};
    }
  }
}
#endif

static int futhark_rt_glue_build(struct futhark_context* ctx) {
  const futhark_rt_param fixed[] = {{"LOCKSTEP_WIDTH", (int64_t)ctx->lockstep_width},
                                    {"MAX_THREADS_PER_BLOCK", (int64_t)ctx->max_thread_block_size},
                                    {"max_thread_block_size", (int64_t)ctx->max_thread_block_size},
                                    {"max_shared_memory", (int64_t)ctx->max_shared_memory},
                                    {"max_registers", (int64_t)ctx->max_registers},
                                    {"TR_BLOCK_DIM", 16},
                                    {"TR_TILE_DIM", 32},
                                    {"TR_ELEMS_PER_THREAD", 8}};
  char** names = NULL;
  int64_t* values = NULL;
  const size_t generated = (size_t)gpu_macros(ctx, &names, &values);
  futhark_rt_param* macros =
      malloc(sizeof fixed + (generated + 4 * (size_t)FUTHARK_RT_GLUE_PARAM_COUNT) * sizeof *macros);
  futhark_rt_module_desc desc = {sizeof desc, futhark_context_config_get_program(ctx->cfg), macros, 0, NULL};
  int result = FUTHARK_OUT_OF_MEMORY;
  if (macros != NULL && desc.source != NULL) {
    for (size_t i = 0; i < sizeof fixed / sizeof fixed[0]; ++i) macros[desc.param_count++] = fixed[i];
    for (size_t i = 0; i < generated; ++i)
      macros[desc.param_count++] = (futhark_rt_param){names[i], values[i]};
    const size_t borrowed_names = desc.param_count;
#ifdef NUM_TUNING_PARAMS
    futhark_rt_glue_param_macros(ctx, macros, &desc.param_count);
#else
    for (int i = 0; i < num_tuning_params; ++i)
      macros[desc.param_count++] =
          (futhark_rt_param){strdup(tuning_param_vars[i]), ctx->cfg->tuning_params[i]};
#endif
    result = futhark_rt_glue_check(ctx, futhark_rt_program_module_new(ctx->rt, &desc, &ctx->module));
    for (size_t i = borrowed_names; i < desc.param_count; ++i) free((char*)macros[i].name);
  }
  free(macros);
  free(names);
  free(values);
  return result;
}

static int futhark_rt_glue_open_device(void* user) {
  struct futhark_context* ctx = user;
  futhark_rt_device_info info = {.struct_size = sizeof info};
  futhark_rt_peek_device_info(ctx->rt, &info);
  ctx->cu_ctx = info.native_context;
  ctx->queue = info.native_queue;
  ctx->max_thread_block_size = (size_t)info.max_block_threads;
  ctx->max_shared_memory = (size_t)info.max_shared_bytes;
  ctx->max_registers = (size_t)info.max_registers;
  ctx->lockstep_width = (size_t)info.lockstep_width;
#ifdef FUTHARK_RT_CLAMP_GRID
  /* These releases leave it to the runtime to keep a scan's grid within one block. */
  for (int i = 0; i < FUTHARK_RT_GLUE_PARAM_COUNT; ++i) {
    const int64_t most =
        info.max_block_threads * (strstr(tuning_param_names[i], ".seghist_") != NULL ? 2 : 1);
    if (strncmp(tuning_param_classes[i], "grid_size", strlen("grid_size")) == 0 &&
        FUTHARK_RT_GLUE_PARAM(ctx->cfg, i) > most)
      FUTHARK_RT_GLUE_PARAM(ctx->cfg, i) = most;
  }
#endif
  size_t size = 0;
  const char* source = futhark_context_config_get_program(ctx->cfg);
  return (source != NULL && futhark_rt_glue_check(ctx, futhark_rt_apply_tuning(ctx->rt, source))) ||
         futhark_rt_glue_build(ctx) ||
         gpu_alloc(ctx, NULL, sizeof(int32_t), NULL, &ctx->global_failure, &size) ||
         gpu_alloc(ctx, NULL, sizeof(int64_t) * (size_t)(max_failure_args + 1), NULL,
                   &ctx->global_failure_args, &size) ||
         futhark_rt_glue_clear_failure(ctx);
}

/* The two failure buffers go with the pool. */
static void futhark_rt_glue_close_device(void* user) {
  futhark_rt_module_free(((struct futhark_context*)user)->module);
}
