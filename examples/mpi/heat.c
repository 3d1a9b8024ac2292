/* Heat spreads over a periodic plate. Each rank steps one block with a Futhark library, and exchanges halos
 * in place. Rank 0 then gathers the plate, and compares it with a run of its own. mpiexec -n 4 example_heat
 */
#include "heat.h"

#include <futhark_rt/mpi.h>
#include <stdio.h>

enum { ROWS = 61, COLUMNS = 47, STEPS = 20 };

static struct futhark_context* program;
static futhark_rt_context* context;

static void check(int status) {
  if (status == 0) return;
  const char* message = futhark_context_get_error(program);
  fprintf(stderr, "%s\n", message != NULL ? message : futhark_rt_take_error(context));
  MPI_Abort(MPI_COMM_WORLD, 1);
}

static futhark_rt_view matrix(futhark_rt_space space, futhark_rt_handle memory, const int64_t shape[2]) {
  futhark_rt_view view = {.struct_size = sizeof view};
  futhark_rt_buffer* buffer;
  check(futhark_rt_buffer_wrap(context, space, memory, (size_t)(shape[0] * shape[1]) * sizeof(double),
                               &buffer));
  check(futhark_rt_view_dense(&view, buffer, sizeof(double), 2, shape));
  return view;
}

/* The array's own memory, which is on the device with a GPU backend. */
static futhark_rt_view view_of(struct futhark_f64_2d* array) {
  return matrix(FUTHARK_RT_DEVICE, (futhark_rt_handle)futhark_values_raw_f64_2d(program, array),
                futhark_shape_f64_2d(program, array));
}

static futhark_rt_mpi_plan* plan(MPI_Comm comm, const futhark_rt_view* dst, const int64_t* dst_origin,
                                 const futhark_rt_view* src, const int64_t* src_origin) {
  const int64_t periods[2] = {ROWS, COLUMNS};
  const futhark_rt_mpi_desc desc = {.struct_size = sizeof desc,
                                    .dst = dst,
                                    .dst_origin = dst_origin,
                                    .src = src,
                                    .src_origin = src_origin,
                                    .periods = periods};
  futhark_rt_mpi_plan* result;
  check(futhark_rt_mpi_plan_new(context, comm, &desc, &result));
  return result;
}

static void run_once(futhark_rt_mpi_plan* once) {
  check(futhark_rt_mpi_plan_run(once));
  futhark_rt_mpi_plan_free(once);
}

/* Advances `plate`, which only the first rank of `comm` has. */
static void simulate(MPI_Comm comm, double* plate) {
  int rank, size, grid[2] = {0, 0};
  MPI_Comm_rank(comm, &rank);
  MPI_Comm_size(comm, &size);
  MPI_Dims_create(size, 2, grid);
  const int64_t zero[2] = {0, 0}, whole_shape[2] = {ROWS, COLUMNS},
                place[2] = {rank / grid[1], rank % grid[1]};
  int64_t origin[2], halo_origin[2], halo_shape[2];
  for (int dim = 0; dim < 2; ++dim) {
    origin[dim] = whole_shape[dim] * place[dim] / grid[dim];
    halo_origin[dim] = origin[dim] - 1;
    halo_shape[dim] = whole_shape[dim] * (place[dim] + 1) / grid[dim] - origin[dim] + 2;
  }

  static const double blank[(ROWS + 2) * (COLUMNS + 2)];
  struct futhark_f64_2d* block = futhark_new_f64_2d(program, blank, halo_shape[0], halo_shape[1]);
  check(block == NULL);
  const futhark_rt_view whole = matrix(FUTHARK_RT_HOST, (futhark_rt_handle)plate, whole_shape);
  futhark_rt_view with_halo = view_of(block);
  futhark_rt_view interior = with_halo;
  for (int dim = 0; dim < 2; ++dim) check(futhark_rt_view_slice(&interior, dim, 1, halo_shape[dim] - 2, 1));

  run_once(plan(comm, &interior, origin, rank == 0 ? &whole : NULL, zero)); /* scatter */
  futhark_rt_mpi_plan* halos = plan(comm, &with_halo, halo_origin, &interior, origin);
  for (int step = 0; step < STEPS; ++step) {
    check(futhark_rt_mpi_plan_run_on(halos, &with_halo, &interior));
    struct futhark_f64_2d* next;
    check(futhark_entry_step(program, &next, block));
    /* An entry point returns new memory, which has the planned layout. */
    futhark_rt_buffer_free(with_halo.buffer);
    check(futhark_free_f64_2d(program, block));
    block = next;
    with_halo = view_of(block);
    interior.buffer = with_halo.buffer;
  }
  futhark_rt_mpi_plan_free(halos);
  run_once(plan(comm, rank == 0 ? &whole : NULL, zero, &interior, origin)); /* gather */

  check(futhark_context_sync(program));
  futhark_rt_buffer_free(whole.buffer);
  futhark_rt_buffer_free(with_halo.buffer);
  check(futhark_free_f64_2d(program, block));
}

int main(int argc, char** argv) {
  int rank, size, provided;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  struct futhark_context_config* config = futhark_context_config_new();
  program = futhark_context_new(config);
  context = futhark_rt_context_of(program);
  check(context == NULL);

  static double together[ROWS * COLUMNS], alone[ROWS * COLUMNS];
  for (int cell = 0; cell < ROWS * COLUMNS; ++cell) together[cell] = alone[cell] = cell * 7919 % 101;
  simulate(MPI_COMM_WORLD, together);
  int different = 0;
  if (rank == 0) {
    simulate(MPI_COMM_SELF, alone);
    for (int cell = 0; cell < ROWS * COLUMNS; ++cell) different += together[cell] != alone[cell];
    printf("heat on %d ranks: the corner is at %.6f, and %d cells differ from one process's\n", size,
           together[0], different);
  }
  futhark_context_free(program);
  futhark_context_config_free(config);
  MPI_Finalize();
  return different != 0;
}
