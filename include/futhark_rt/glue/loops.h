/* What the loops that futhark-rt-cc rewrites on the c and multicore backends call. */

/* ---- Scratch memory ---- */

static inline void futhark_rt_glue_free_scratch(struct futhark_context* ctx, unsigned char* memory,
                                                int64_t capacity) {
  host_free(ctx, (size_t)capacity, NULL, memory);
}

/* As with malloc(), the compiler may count on nothing else pointing into it. */
__attribute__((malloc, noinline, unused)) static unsigned char* futhark_rt_glue_new_scratch(
    struct futhark_context* ctx, int64_t size, int owner) {
  futhark_rt_handle block = 0;
  futhark_rt_glue_check(ctx, futhark_rt_scratch_alloc(ctx->rt, (size_t)size, owner, &block));
  return (unsigned char*)block;
}

FUTHARK_RT_GLUE_INLINE int futhark_rt_glue_grow_scratch(struct futhark_context* ctx, unsigned char** memory,
                                                        int64_t* capacity, int64_t size, int owner) {
  futhark_rt_glue_free_scratch(ctx, *memory, *capacity);
  *memory = futhark_rt_glue_new_scratch(ctx, size, owner);
  *capacity = *memory != NULL ? size : 0;
  return *memory != NULL ? FUTHARK_SUCCESS : FUTHARK_OUT_OF_MEMORY;
}

/* ---- The atomics that the wrapper cannot write out. Through memcpy(), as the program reads the same bytes
 * as floats. ---- */

#define FUTHARK_RT_GLUE_COMPARE_EXCHANGE(alone, place, expected, desired, weak, success, failure) \
  ((alone) && memcmp(place, expected, sizeof *(place)) == 0                                       \
       ? (memcpy(place, &(__typeof__(*(place))){desired}, sizeof *(place)), true)                 \
       : __atomic_compare_exchange_n(place, expected, desired, weak, success, failure))

/* The variant for short runs during this call into the program. It is FUTHARK_RT_VARIANTS or more if none is.
 */
FUTHARK_RT_GLUE_INLINE uint32_t futhark_rt_glue_settled(struct futhark_context* ctx,
                                                        const futhark_rt_trial* trial) {
  return __atomic_load_n(&trial->settled, __ATOMIC_RELAXED) - ctx->calls * FUTHARK_RT_VARIANTS;
}

/* ---- Loops that only move elements ---- */

FUTHARK_RT_GLUE_INLINE bool futhark_rt_glue_moved(struct futhark_context* ctx, futhark_rt_trial* trials,
                                                  futhark_rt_sample* sample, const char* provenance,
                                                  int64_t least, int count, const futhark_rt_move* moves) {
  uint64_t elements = 0, bytes = 0;
  for (int i = 0; i < count; ++i) {
    uint64_t product = 1;
    for (int k = 0; k < moves[i].rank; ++k) product *= (uint64_t)moves[i].shape[k];
    elements += product;
    bytes += product * (uint64_t)moves[i].element_bytes;
  }
  if ((int64_t)elements < least) return false;
  /* About where the caches end. */
  futhark_rt_trial* trial = &trials[(bytes > 32 << 10) + (bytes > 512 << 10) + (bytes > 8 << 20)];
  return futhark_rt_glue_settled(ctx, trial) != FUTHARK_RT_VARIANT_PLAIN &&
         futhark_rt_try_moves(ctx->rt, trial, ctx->calls, sample, provenance, count, moves);
}

#ifdef FUTHARK_BACKEND_multicore
/* Given this for a subtask, a loop's body returns 0 if the copy engine did all of the loop. */
#define FUTHARK_RT_GLUE_AS_MOVE (-1)

/* How that body hands its sample to the caller below, on the same thread. */
static __thread futhark_rt_sample futhark_rt_glue_move_sample;

static inline int futhark_rt_glue_move_or_execute(struct scheduler* scheduler,
                                                  const struct scheduler_parloop* task) {
  futhark_rt_glue_move_sample.trial = NULL;
  if (task->fn(task->args, 0, task->iterations, FUTHARK_RT_GLUE_AS_MOVE, 0) == 0) return 0;
  futhark_rt_sample sample = futhark_rt_glue_move_sample;
  const int result = scheduler_execute_task(scheduler, task);
  if (sample.trial != NULL) futhark_rt_end_sample(&sample);
  return result;
}
#endif

/* ---- Which variants this compiler, with these options, can build to give the plain loop's bits ---- */

/* Whether the plain code may round a product and a sum once, in places that only the compiler knows: those
 * of one expression, or any. -ffast-math gives up the same bits. */
#if defined(__FAST_MATH__) || defined(FUTHARK_RT_GLUE_CONTRACT_OFF) || \
    !(defined(__FMA__) || defined(__aarch64__))
#define FUTHARK_RT_GLUE_FUSES 0
#elif defined(FUTHARK_RT_GLUE_CONTRACT_FAST) || \
    !(defined(__clang__) || (defined(__STRICT_ANSI__) && __GCC_IEC_559 > 0))
#define FUTHARK_RT_GLUE_FUSES 2
#elif defined(__clang__)
#define FUTHARK_RT_GLUE_FUSES 1
#else
#define FUTHARK_RT_GLUE_FUSES 0
#endif

/* GCC 12 fuses a complex product whose parts are stored side by side, even when told not to. */
#if defined(__FMA__) && !defined(__clang__) && __GNUC__ == 12 && !defined(__FAST_MATH__)
#define FUTHARK_RT_GLUE_FUSES_PAIRS 1
#else
#define FUTHARK_RT_GLUE_FUSES_PAIRS 0
#endif

#if !defined(__OPTIMIZE__) || defined(__OPTIMIZE_SIZE__) || __FLT_EVAL_METHOD__ == 2 ||           \
    (!defined(__FAST_MATH__) && (defined(__ASSOCIATIVE_MATH__) || defined(__RECIPROCAL_MATH__) || \
                                 defined(__NO_SIGNED_ZEROS__) || __FINITE_MATH_ONLY__)) ||        \
    defined(FUTHARK_RT_GLUE_NO_VECTORS) || !(defined(__x86_64__) || defined(__aarch64__))
#define FUTHARK_RT_GLUE_NARROW 0
#define FUTHARK_RT_GLUE_WIDE 0
#elif defined(__x86_64__) && !defined(FUTHARK_RT_GLUE_PORTABLE_VECTORS)
#define FUTHARK_RT_GLUE_NARROW 8
#define FUTHARK_RT_GLUE_WIDE 16
#else
#define FUTHARK_RT_GLUE_NARROW 4
#define FUTHARK_RT_GLUE_WIDE 0
#endif

/* To keep builds short, the AVX-512 variants take the place of some others, and only if they are likely to
 * run. */
#if FUTHARK_RT_GLUE_WIDE && (defined(FUTHARK_RT_GLUE_HOST_IS_WIDE) || defined(__AVX512VBMI__))
#define FUTHARK_RT_GLUE_FOR_WIDE 1
#else
#define FUTHARK_RT_GLUE_FOR_WIDE 0
#endif

#define FUTHARK_RT_GLUE_RARELY(condition) __builtin_expect((condition) != 0, 0)

/* ---- Around the plain loop ---- */

/* Whether to call futhark_rt_advance() for this run. */
FUTHARK_RT_GLUE_INLINE bool futhark_rt_glue_starts(struct futhark_context* ctx, futhark_rt_run* run,
                                                   const futhark_rt_loop* loop, futhark_rt_trial* trials,
                                                   int64_t least, int64_t begin, int64_t end) {
  if (begin >= end || end - begin < least) return false;
  futhark_rt_trial* trial = &trials[(end - begin >= 32) + (end - begin >= 256) + (end - begin >= 16384)];
  const uint32_t settled = futhark_rt_glue_settled(ctx, trial);
  if (settled == FUTHARK_RT_VARIANT_PLAIN) return false;
  run->direct = settled < FUTHARK_RT_VARIANTS ? (int)settled : 0;
  run->next = run->stop = begin;
  run->end = end;
  run->context = ctx->rt;
  run->loop = loop;
  run->trial = trial;
  run->call = ctx->calls;
  run->patience = -1;
  return true;
}

/* As futhark_rt_advance(). */
static inline bool futhark_rt_glue_advance(futhark_rt_run* run) {
  if (run->direct == 0) return futhark_rt_advance(run);
  const int64_t first = run->next = run->stop;
  run->stop = run->end;
  if (run->end - first < run->loop->least[run->direct]) return false;
  run->loop->variants[run->direct](run);
  if (run->next == first && ++run->patience > 16) {
    run->stop = run->end;
    /* The library is to hear of that. */
    __atomic_store_n(&run->trial->settled, 0, __ATOMIC_RELAXED);
  }
  return run->stop != run->end;
}

/* ---- In a variant, which does blocks of `width` iterations ---- */

typedef struct {
  int64_t at;    /* the next block's first iteration */
  int64_t done;  /* all before it are done, and so are those before `at` */
  int64_t since; /* the first that this call did */
  int64_t limit; /* no block goes past it */
} futhark_rt_glue_blocks_t;

/* The block at `at` cannot be done, but its first `regular` iterations are alike. If iterations may be done
 * twice, this moves the block back until it ends with those. Otherwise it hands over to the plain loop.
 * A negative number says that all of the block is for the plain loop. With `spoils`, a block that gives
 * up may have overwritten the results of the iterations that it repeats, so those are done again. */
FUTHARK_RT_GLUE_INLINE bool futhark_rt_glue_realign(futhark_rt_glue_blocks_t* b, futhark_rt_run* run,
                                                    int64_t width, bool repeats, bool spoils,
                                                    int64_t regular) {
  if (b->done < b->at) b->done = b->at;
  if (b->at + width <= b->limit) b->limit = b->at + (regular < 0 || regular >= width ? width : regular);
  if (repeats && b->limit > b->done && b->limit - width >= b->since && b->limit - width < b->at) {
    b->at = b->limit - width;
    return true;
  }
  run->next = repeats && spoils && b->at < b->done ? b->at : b->done;
  if (b->done < run->stop) run->stop = b->limit > b->done ? b->limit : b->done + 1;
  return false;
}

/* Whether the first and the last of `width` values that are `stride` apart lie within the type of `*last`. */
#define FUTHARK_RT_GLUE_FITS(first, stride, width, last)                      \
  __extension__({                                                             \
    int64_t span_;                                                            \
    !__builtin_mul_overflow((int64_t)(stride), (int64_t)(width)-1, &span_) && \
        !__builtin_add_overflow(first, span_, last);                          \
  })

/* The elements that an access may touch in a loop's iteration `i` are those from `low + i * stride` to `high
 * + i * stride`. Whether two accesses never meet, if they are in different iterations of one block. */
static inline bool futhark_rt_glue_apart(const futhark_rt_run* run, int64_t width, int64_t low, int64_t high,
                                         int64_t stride, int64_t other_low, int64_t other_high,
                                         int64_t other_stride) {
  if (stride == other_stride) {
    const int64_t step = stride < 0 ? -stride : stride;
    if ((high > other_high ? high : other_high) - (low < other_low ? low : other_low) < step) return true;
    return other_low - high > step * (width - 1) || low - other_high > step * (width - 1);
  }
  const int64_t first = run->next, last = run->stop - 1;
  return high + stride * (stride < 0 ? first : last) <
             other_low + other_stride * (other_stride < 0 ? last : first) ||
         other_high + other_stride * (other_stride < 0 ? first : last) <
             low + stride * (stride < 0 ? last : first);
}

static inline int64_t futhark_rt_glue_below(int64_t x) { return x < 0 ? x : 0; }
static inline int64_t futhark_rt_glue_above(int64_t x) { return x > 0 ? x : 0; }

/* The room that `width` lanes need for their own copies of an array. Past a cache's size they gain nothing.
 */
enum { FUTHARK_RT_GLUE_MOST_LANE_BYTES = 8 << 20 };
static inline int64_t futhark_rt_glue_lane_bytes(int64_t bytes, int64_t width) {
  if (bytes > FUTHARK_RT_GLUE_MOST_LANE_BYTES) return FUTHARK_RT_GLUE_MOST_LANE_BYTES + 1;
  return (futhark_rt_glue_above(bytes) * width + 127) / 64 * 64;
}

/* What one iteration has overwritten, so that it can be begun again. */
enum { FUTHARK_RT_GLUE_MOST_NOTES = 512 };
typedef struct {
  void* place;
  size_t bytes;
  uint64_t was;
} futhark_rt_glue_notes_t[FUTHARK_RT_GLUE_MOST_NOTES];

FUTHARK_RT_GLUE_INLINE void futhark_rt_glue_note(futhark_rt_glue_notes_t notes, int* count, void* place,
                                                 size_t bytes) {
  notes[*count].place = place;
  notes[*count].bytes = bytes;
  memcpy(&notes[(*count)++].was, place, bytes);
}

__attribute__((noinline, unused)) static void futhark_rt_glue_undo(futhark_rt_glue_notes_t notes, int count) {
  while (count-- > 0) memcpy(notes[count].place, &notes[count].was, notes[count].bytes);
}

/* Without a flag for the processor, the compiler would fetch it only to be read. */
FUTHARK_RT_GLUE_INLINE void futhark_rt_glue_fetch(const void* memory, int64_t index, uintptr_t bytes) {
  const uintptr_t address = (uintptr_t)memory + (uintptr_t)index * bytes;
#ifdef __x86_64__
  __asm__ volatile("prefetchw (%0)" : : "r"(address));
#else
  __builtin_prefetch((const void*)address, 1);
#endif
}

/* Clang turns the powers of some known bases into other functions. */
#ifdef __clang__
#define FUTHARK_RT_GLUE_KEEPS_BASES 0
#else
#define FUTHARK_RT_GLUE_KEEPS_BASES 1
#endif

/* Whether two scalars of one type have the same bits. */
#define FUTHARK_RT_GLUE_SAME(a, b) (memcmp(&(__typeof__(b)){a}, &(__typeof__(b)){b}, sizeof(b)) == 0)

/* The value, where the compiler cannot know it. */
#define FUTHARK_RT_GLUE_HIDDEN(value)             \
  __extension__({                                 \
    volatile __typeof__(value) hidden_ = (value); \
    hidden_;                                      \
  })
