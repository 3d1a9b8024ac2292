/* Copies between arrays that are spread over the ranks of an MPI communicator. C99. Link futhark_rt::mpi. The
 * manual is docs/distributed.md, and the rules of futhark_rt.h hold.
 *
 * Each rank gives a source view and a destination view, each with the global index of its first element. A
 * run gives every destination element the source element that has its global index, from whichever rank has
 * that. Elements that no rank has are left alone.
 *
 * MPI is called only from the calling thread, so MPI_THREAD_FUNNELED is enough. Below MPI_THREAD_SERIALIZED,
 * a call from any thread but MPI's main one is refused. A plan is for one thread at a time.
 */
#ifndef FUTHARK_RT_MPI_H
#define FUTHARK_RT_MPI_H

/* NOLINTBEGIN(modernize-*): this is C */
#include <futhark_rt/convert.h>
#include <mpi.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct futhark_rt_mpi_plan futhark_rt_mpi_plan;

/* The ranks must agree on the number of dimensions, the types and the periods. */
typedef struct futhark_rt_mpi_desc {
  size_t struct_size;
  const futhark_rt_view* dst; /* NULL if this rank receives nothing */
  const int64_t* dst_origin;
  const futhark_rt_view* src; /* NULL if it supplies nothing. No two ranks' sources may overlap. */
  const int64_t* src_origin;
  const int64_t* periods;   /* indices this far apart are the same; 0 for none. NULL: all 0. */
  futhark_rt_type dst_type; /* leave both 0 to move bytes unchanged */
  futhark_rt_type src_type;
  int64_t memory_limit; /* bytes that the plan may hold in each memory space; 0 for 64 MiB */
  int messages_only;    /* nonzero: share no memory, as if every other rank were on another machine */
} futhark_rt_mpi_desc;

/* Collective. If it fails on one rank, it fails on all, with the same status and a message that names the
 * rank. The plans over `comm` share a duplicate of it, which is freed when `comm` and they all have been.
 * The views' buffers must outlive the last run that uses them. */
FUTHARK_RT_API futhark_rt_status futhark_rt_mpi_plan_new(futhark_rt_context* context, MPI_Comm comm,
                                                         const futhark_rt_mpi_desc* desc,
                                                         futhark_rt_mpi_plan** out);

/* Takes the place of futhark_rt_mpi_plan_new() on a rank that cannot go on, for example because it could not
 * allocate its arrays. Every rank's call fails with this reason. */
FUTHARK_RT_API futhark_rt_status futhark_rt_mpi_refuse(futhark_rt_context* context, MPI_Comm comm,
                                                       const char* reason);

/* Every rank runs a plan equally often. A run involves only the ranks that exchange elements, so it is no
 * barrier. It follows the context's queued work, and has finished, on the device too, when it returns. */
FUTHARK_RT_API futhark_rt_status futhark_rt_mpi_plan_run(futhark_rt_mpi_plan* plan);

/* A run in two halves. Between them, do not write the source, or use destination elements that the run
 * writes. A run advances only inside these calls, so do not wait in between for a rank that waits for this
 * run. */
FUTHARK_RT_API futhark_rt_status futhark_rt_mpi_plan_start(futhark_rt_mpi_plan* plan);
/* Does all that needs no waiting for other ranks, and says whether the run has ended. */
FUTHARK_RT_API futhark_rt_status futhark_rt_mpi_plan_test(futhark_rt_mpi_plan* plan, int* finished);
/* Also advances the process's other started plans, so ranks may wait for them in any order. */
FUTHARK_RT_API futhark_rt_status futhark_rt_mpi_plan_wait(futhark_rt_mpi_plan* plan);

/* The same on other arrays, which have the planned shapes, strides and types and lie in the planned spaces.
 * NULL stands for the planned array. Each rank chooses for itself. A call with unfit views counts as a run
 * that failed, so the ranks that were to receive from this one get an error. */
FUTHARK_RT_API futhark_rt_status futhark_rt_mpi_plan_run_on(futhark_rt_mpi_plan* plan,
                                                            const futhark_rt_view* dst,
                                                            const futhark_rt_view* src);
FUTHARK_RT_API futhark_rt_status futhark_rt_mpi_plan_start_on(futhark_rt_mpi_plan* plan,
                                                              const futhark_rt_view* dst,
                                                              const futhark_rt_view* src);

/* For people: a line for each rank that this one sends to or receives from, then the extra memory. It lives
 * as long as the plan. */
FUTHARK_RT_API const char* futhark_rt_mpi_plan_describe(const futhark_rt_mpi_plan* plan);

/* Waits for a run that has started, and otherwise for nobody. */
FUTHARK_RT_API void futhark_rt_mpi_plan_free(futhark_rt_mpi_plan* plan);

/* Frees a plan after an error of your own, when the other ranks may never finish a started run. If the run
 * stands still for three seconds it is given up, and the ranks that were to receive from this one get an
 * error. Either way, no rank uses this one's arrays afterwards. */
FUTHARK_RT_API void futhark_rt_mpi_plan_abandon(futhark_rt_mpi_plan* plan);

/* Zeroed host memory in a shared window, which the machine's other ranks copy from or into without packing.
 * Neither this call nor futhark_rt_buffer_free() is collective. */
FUTHARK_RT_API futhark_rt_status futhark_rt_mpi_buffer_new(futhark_rt_context* context, size_t bytes,
                                                           futhark_rt_buffer** out);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*) */

#endif
