// What plans ask of MPI, seen through its profiling interface.
#include <deque>

#include "mpi/rotation.hpp"

namespace {

bool is_out_of_communicators = false;
int communicators_made = 0;
int communicators_freed = 0;
const int* seeming_last_tag = nullptr;

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): they differ from one MPI to the next
extern "C" int MPI_Comm_dup(MPI_Comm comm, MPI_Comm* made) {
  if (is_out_of_communicators) {
    MPI_Comm_call_errhandler(comm, MPI_ERR_OTHER);
    return MPI_ERR_OTHER;
  }
  ++communicators_made;
  return PMPI_Comm_dup(comm, made);
}

extern "C" int MPI_Comm_free(MPI_Comm* comm) {
  ++communicators_freed;
  return PMPI_Comm_free(comm);
}

extern "C" int MPI_Comm_get_attr(MPI_Comm comm, int key, void* value, int* is_set) {
  const int code = PMPI_Comm_get_attr(comm, key, value, is_set);
  if (key == MPI_TAG_UB && seeming_last_tag != nullptr) *static_cast<const int**>(value) = seeming_last_tag;
  return code;
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)

TEST_CASE("Plans share a communicator, which is freed with the original and not with a plan", "[mpi]") {
  const Rotation rotation(10);
  MPI_Comm parent = MPI_COMM_NULL;
  MPI_Comm_dup(world().comm, &parent);
  communicators_made = communicators_freed = 0;
  std::deque<futhark_rt::mpi::Redistribution> plans;
  // MPICH has about 2,048 communicators.
  for (int made = 0; made < (world().size == 1 ? 2100 : 3); ++made)
    plans.emplace_back(rotation.context, parent, rotation.dst, rotation.src);
  plans.back().run();
  CHECK(rotation.has_arrived());
  plans.clear();
  CHECK(communicators_made == 1);
  CHECK(communicators_freed == 0);
  MPI_Comm_free(&parent);
  CHECK(communicators_freed == 2);
}

TEST_CASE("Plans outlive their communicator, and its last tag", "[mpi]") {
  const Rotation rotation(10);
  MPI_Comm parent = MPI_COMM_NULL;
  MPI_Comm_dup(world().comm, &parent);
  communicators_made = communicators_freed = 0;
  const int last_tag = 10;
  seeming_last_tag = &last_tag;
  std::deque<futhark_rt::mpi::Redistribution> plans;
  for (int made = 0; made < 2; ++made)
    plans.emplace_back(rotation.context, parent, rotation.dst, rotation.src);
  seeming_last_tag = nullptr;
  MPI_Comm_free(&parent);
  for (const auto& plan : plans) plan.run();
  CHECK(rotation.has_arrived());
  plans.clear();
  CHECK(communicators_made == 2);
  CHECK(communicators_freed == 3);
}

TEST_CASE("A communicator that cannot be duplicated is an error, and keeps its handler", "[mpi]") {
  const Rotation rotation(10);
  MPI_Comm parent = MPI_COMM_NULL;
  MPI_Comm_dup(world().comm, &parent);
  is_out_of_communicators = true;
  CHECK_FAILS_WITH(futhark_rt::mpi::Redistribution(rotation.context, parent, rotation.dst, rotation.src),
                   "MPI_Comm_dup: ");
  is_out_of_communicators = false;
  MPI_Errhandler handler{};
  MPI_Comm_get_errhandler(parent, &handler);
  CHECK(handler == MPI_ERRORS_ARE_FATAL);
  MPI_Errhandler_free(&handler);
  MPI_Comm_free(&parent);
}

TEST_CASE("A thread that may not call MPI is refused", "[mpi]") {
  const Rotation rotation(10);
  int level = 0;
  MPI_Query_thread(&level);
  if (level >= MPI_THREAD_SERIALIZED) {
    WARN("skipped: this MPI gave more than MPI_THREAD_FUNNELED");
    return;
  }
  const auto plan = rotation.plan();
  std::thread([&] {
    CHECK_FAILS_WITH(rotation.plan(), "MPI_THREAD_SERIALIZED");
    CHECK_FAILS_WITH(plan.run(), "MPI_THREAD_SERIALIZED");
  }).join();
  plan.start();
  std::thread([&] { CHECK_FAILS_WITH(plan.wait(), "MPI_THREAD_SERIALIZED"); }).join();
  plan.wait();
  CHECK(rotation.has_arrived());
}
