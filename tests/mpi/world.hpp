// Every rank runs every test. A failed CHECK does not leave the test, so the ranks stay in step.
#pragma once

#include <futhark_rt/mpi.hpp>
#include <thread>

#include "support/support.hpp"

struct World {
  World() {
    int provided = 0;
    MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &size);
  }
  World(const World&) = delete;
  ~World() { MPI_Finalize(); }

  // Without keeping the core, as there may be more ranks than cores.
  void keep_largest(std::vector<int64_t>& values) const {
    MPI_Request request{};
    MPI_Iallreduce(MPI_IN_PLACE, values.data(), static_cast<int>(values.size()), MPI_INT64_T, MPI_MAX, comm,
                   &request);
    for (int done = 0; done == 0; std::this_thread::yield()) MPI_Test(&request, &done, MPI_STATUS_IGNORE);
  }

  void meet() const {
    std::vector<int64_t> nothing{0};
    keep_largest(nothing);
  }

  bool is_last() const { return rank == size - 1; }

  MPI_Comm comm = MPI_COMM_WORLD;
  int rank = 0;
  int size = 0;
};

inline const World& world() {
  static const World instance;
  return instance;
}
