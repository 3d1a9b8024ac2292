/* The library's side of the loops that futhark-rt-cc rewrites. Like all the glue, it is no interface for
 * anyone else, and changes with the wrapper. */
#ifndef FUTHARK_RT_GLUE_LOOP_CALLS_H
#define FUTHARK_RT_GLUE_LOOP_CALLS_H

/* NOLINTBEGIN(modernize-*): this is C */
#include <futhark_rt/codegen.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Brackets a call into the program, during which idle workers poll for longer. */
FUTHARK_RT_API void futhark_rt_expect_loops(futhark_rt_context* context, bool expected);

/* Whether the calling thread is outside every parallel loop, so that its atomics can be plain accesses. */
FUTHARK_RT_API bool futhark_rt_runs_alone(futhark_rt_context* context);

/* ---- Scratch memory ---- */

/* As futhark_rt_raw_alloc() on the host. `owner` is not 0, and the same for each size of one array. */
FUTHARK_RT_API futhark_rt_status futhark_rt_scratch_alloc(futhark_rt_context* context, size_t bytes,
                                                          int owner, futhark_rt_handle* out);

/* The caller is about to fill this memory. If that makes the process larger, idle scratch memory goes first.
 */
FUTHARK_RT_API void futhark_rt_scratch_yield(futhark_rt_context* context, const void* memory, size_t bytes);

/* ---- Trials ---- */

enum {
  FUTHARK_RT_VARIANT_PLAIN,
  FUTHARK_RT_VARIANT_AVX2,
  FUTHARK_RT_VARIANT_AVX512,
  FUTHARK_RT_VARIANT_LANES,
  FUTHARK_RT_VARIANT_WIDE_LANES,
  FUTHARK_RT_VARIANT_TILES,
  FUTHARK_RT_VARIANT_WIDE_TILES,
  FUTHARK_RT_VARIANT_COPIES,
  FUTHARK_RT_VARIANTS,
  FUTHARK_RT_TRIAL_ROUNDS = 11,
  FUTHARK_RT_TRIALS_PER_LOOP = 4 /* one for each length of run */
};

/* What is known of one loop. It starts as zeros, and a variant is stored as its number plus one. */
typedef struct futhark_rt_trial {
  /* Short runs do not ask the library again during one call into the program: this is that call's number
   * times FUTHARK_RT_VARIANTS, plus the variant. */
  uint32_t settled;
  uint8_t chosen; /* once the trial is over */
  uint8_t wanted; /* to be timed next */
  uint8_t busy;
  uint8_t remaining; /* a bit for each variant */
  uint8_t timed;     /* likewise, in this round */
  uint8_t round;
  uint8_t last_winner;
  uint8_t repeats; /* of that winner */
  float last_each_ns;
  int32_t discards;
  int64_t last_iterations;
  int64_t review_at_ns;
  int64_t earliest_review_ns;
  int64_t sample_ns;
  int64_t sample_iterations;
  int64_t spent_ns;
  float each_ns[FUTHARK_RT_TRIAL_ROUNDS][FUTHARK_RT_VARIANTS];
} futhark_rt_trial;

/* A stretch of work that may be timed for a trial. */
typedef struct futhark_rt_sample {
  futhark_rt_trial* trial; /* NULL if it is not */
  int64_t began_ns;
  int64_t iterations;
  uint32_t inner_samples;
  int variant;
} futhark_rt_sample;

/* ---- Loops that only move elements ---- */

typedef struct futhark_rt_move {
  int64_t element_bytes;
  int rank;
  const int64_t* shape;
  void* dst;
  const int64_t* dst_strides; /* in elements */
  const void* src;
  const int64_t* src_strides;
} futhark_rt_move;

/* Does all the moves, and returns true, if their order cannot matter and the engine has been the faster.
 * Otherwise it touches nothing: run the loop, and then call futhark_rt_end_sample() if `sample` has a trial.
 */
FUTHARK_RT_API bool futhark_rt_try_moves(futhark_rt_context* context, futhark_rt_trial* trial, uint32_t call,
                                         futhark_rt_sample* sample, const char* provenance, int count,
                                         const futhark_rt_move* moves);
FUTHARK_RT_API void futhark_rt_end_sample(futhark_rt_sample* sample);

/* ---- Loops that have variants ---- */

struct futhark_rt_run;

/* Does iterations from `next` on, but none from `stop`. It leaves `next` at the first that it has not done,
 * and lowers `stop` to where it would like to go on, once the plain loop has done those between. */
typedef void (*futhark_rt_variant)(struct futhark_rt_run* run);

typedef struct futhark_rt_loop {
  futhark_rt_variant variants[FUTHARK_RT_VARIANTS]; /* NULL where one was not built */
  int least[FUTHARK_RT_VARIANTS];                   /* the iterations that each does at once */
  bool computes_aside;                              /* in lanes that the plain loop would skip */
} futhark_rt_loop;

/* One execution of a loop. The loop's variables follow it in memory. */
typedef struct futhark_rt_run {
  int64_t next;
  int64_t stop; /* to begin with, the same as `next` */
  int64_t end;
  futhark_rt_context* context;
  const futhark_rt_loop* loop;
  futhark_rt_trial* trial;
  uint32_t call; /* counts the calls into the program */
  int direct;    /* the variant, if that is settled, or else 0 */
  /* The rest is the library's. */
  int patience; /* negative to begin with */
  int64_t slice_end;
  futhark_rt_sample sample;
} futhark_rt_run;

/* Runs variants until the plain loop has to do the iterations from `next` to `stop`, which may be none.
 * Returns whether to call it again after those. */
FUTHARK_RT_API bool futhark_rt_advance(futhark_rt_run* run);

/* ---- The C library's functions, with its bits ---- */

typedef enum futhark_rt_maths {
  FUTHARK_RT_MATHS_EXP,
  FUTHARK_RT_MATHS_LOG,
  FUTHARK_RT_MATHS_SIN,
  FUTHARK_RT_MATHS_COS,
  FUTHARK_RT_MATHS_SINCOS,
  FUTHARK_RT_MATHS_POW,
  FUTHARK_RT_MATHS_TANH,
  FUTHARK_RT_MATHS_ATAN,
  FUTHARK_RT_MATHS_ATAN2,
  FUTHARK_RT_MATHS_HYPOT,
  FUTHARK_RT_MATHS_FUNCTIONS
} futhark_rt_maths;

/* On `count` values in place, a multiple of 4. Second arguments follow the first, and the cosines are put
 * after the sines. The rounding mode must be the default. */
FUTHARK_RT_API void futhark_rt_maths_f32(futhark_rt_maths function, float* values, int count);
FUTHARK_RT_API void futhark_rt_maths_f64(futhark_rt_maths function, double* values, int count);

/* Whether sincos() gives what sin() and cos() do. */
FUTHARK_RT_API bool futhark_rt_has_one_sine(void);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*) */

#endif
