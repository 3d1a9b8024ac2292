// The route between machines. MPI's profiling interface names the machines, and shows what is sent.
#include "mpi/rotation.hpp"
#include "mpi/way_trial.hpp"

namespace {

int ranks_per_machine = 0;  // 0 for the real names

// The bytes that messages have taken straight from an array, or put straight into one.
struct Watched {
  const void* begin = nullptr;
  const void* end = nullptr;
  int64_t bytes = 0;

  void note(const void* data, int count) { bytes += data >= begin && data < end ? count : 0; }
} watched_src, watched_dst;

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): they differ from one MPI to the next
extern "C" int MPI_Get_processor_name(char* name, int* length) {
  if (ranks_per_machine == 0) return PMPI_Get_processor_name(name, length);
  *length = std::snprintf(name, MPI_MAX_PROCESSOR_NAME, "machine %d", world().rank / ranks_per_machine);
  return MPI_SUCCESS;
}

extern "C" int MPI_Isend(const void* data, int count, MPI_Datatype type, int peer, int tag, MPI_Comm comm,
                         MPI_Request* request) {
  watched_src.note(data, count);
  return PMPI_Isend(data, count, type, peer, tag, comm, request);
}

extern "C" int MPI_Irecv(void* data, int count, MPI_Datatype type, int peer, int tag, MPI_Comm comm,
                         MPI_Request* request) {
  watched_dst.note(data, count);
  return PMPI_Irecv(data, count, type, peer, tag, comm, request);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

TEST_CASE("The first runs try each way, and the fastest is kept", "[simulated]") {
  using futhark_rt::mpi::WayTrial;
  for (const bool in_runs : {false, true}) {
    for (const bool in_place : {false, true}) {
      WayTrial trial;
      for (int64_t run = 1; run < 3 * WayTrial::kRuns; ++run) {
        const auto way = trial.way_for(run);
        const bool is_best = way.in_runs == in_runs && way.in_place == in_place;
        CHECK((is_best || run <= WayTrial::kRuns));
        trial.record(run, std::chrono::milliseconds(is_best && run > 1 && run <= WayTrial::kRuns ? 1 : 2));
      }
    }
  }
}

TEST_CASE("Long runs are neither packed nor unpacked if that is forced, and always if adapting is off",
          "[mpi]") {
  if (world().size == 1) return;
  for (const bool is_forced : {false, true}) {
    const support::ScopedEnv setting(is_forced ? "FUTHARK_RT_ADAPT_FORCE" : "FUTHARK_RT_ADAPT",
                                     is_forced ? "sent_runs,receives_in_place" : "0");
    const Rotation rotation(100'000);
    watched_src = {elements_of<int64_t>(rotation.from), elements_of<int64_t>(rotation.from) + rotation.count};
    watched_dst = {elements_of<int64_t>(rotation.to), elements_of<int64_t>(rotation.to) + rotation.count};
    const auto plan = rotation.plan({{}, 0, true});
    for (int run = 0; run < 4; ++run) plan.run();
    CHECK(rotation.has_arrived());
    CHECK(watched_src.bytes == (is_forced ? 4 * 800'000 : 0));
    CHECK(watched_dst.bytes == watched_src.bytes);
  }
}

TEST_CASE("A sender goes by its receiver's verdict, whatever it found itself", "[mpi]") {
  using futhark_rt::mpi::WayTrial;
  if (world().size != 2) return;
  const futhark_rt::Context context;
  // Three runs of 48 KiB, which are one message if they are packed.
  constexpr int64_t kRun = 6 << 10;
  std::vector<int64_t> in(3 * (kRun + 1), world().rank), out(3 * kRun);
  const futhark_rt::Buffer from = context.wrap(in), to = context.wrap(out);
  const futhark_rt::mpi::Redistribution plan(
      context, world().comm, Rotation::Part{to.view<int64_t>({3, kRun}), {3 * (1 - world().rank), 0}},
      Rotation::Part{from.view<int64_t>({3, kRun}, {kRun + 1, 1}), {3 * world().rank, 0}}, {{}, 0, true});
  for (int64_t run = 1; run <= WayTrial::kRuns + 2; ++run) {
    std::fill(out.begin(), out.end(), -1);
    watched_src = {in.data(), in.data() + in.size()};
    // Rank 0 is kept waiting in the turns of unpacked runs, and rank 1 in the others.
    world().meet();
    if (run <= WayTrial::kRuns && WayTrial().way_for(run).in_runs == (world().rank == 1))
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
    plan.run();
    CHECK(std::count(out.begin(), out.end(), 1 - world().rank) == 3 * kRun);
    if (run <= WayTrial::kRuns) CHECK((watched_src.bytes > 0) == WayTrial().way_for(run).in_runs);
  }
}

TEST_CASE("A transposition is right in each order when only some ranks share a machine", "[mpi]") {
  using futhark_rt::mpi::Part;
  const futhark_rt::Context context;
  // Each rank sends another 20 runs of 34 KiB.
  constexpr std::array<int64_t, 3> kBlock{20, 17, 256};
  const int64_t size = world().size;
  const int64_t count = kBlock[0] * kBlock[1] * kBlock[2] * size;
  std::vector<int64_t> in(static_cast<size_t>(count));
  std::iota(in.begin(), in.end(), world().rank * count);
  const futhark_rt::Buffer from = context.wrap(in);
  const futhark_rt::Buffer to = futhark_rt::mpi::allocate(context, in.size() * sizeof(int64_t));
  const std::vector<int64_t> shape{kBlock[0] * size, kBlock[1], kBlock[2]};
  for (const int machine_ranks : {1, 2}) {
    for (const auto& order : {std::array<size_t, 3>{0, 1, 2}, {1, 0, 2}, {1, 2, 0}}) {
      CAPTURE(machine_ranks, order);
      std::vector<int64_t> strides(3, 1);
      strides[order[1]] = shape[order[2]];
      strides[order[0]] = shape[order[2]] * shape[order[1]];
      ranks_per_machine = machine_ranks;
      const futhark_rt::mpi::Redistribution plan(
          context, world().comm, Part{to.view<int64_t>(shape, strides), {0, kBlock[1] * world().rank, 0}},
          Part{from.view<int64_t>({kBlock[0], kBlock[1] * size, kBlock[2]}),
               {kBlock[0] * world().rank, 0, 0}});
      ranks_per_machine = 0;
      for (int peer = 0; peer < size; ++peer)
        if (peer != world().rank)
          CHECK(plan.describe() ==
                support::Has{"from rank " + std::to_string(peer) + ": 696320 bytes by " +
                             (peer / machine_ranks == world().rank / machine_ranks ? "window" : "messages")});
      int64_t* found = elements_of<int64_t>(to);
      int64_t wrong = 0;
      for (int run = 0; run < 4; ++run) {  // one for each way
        std::fill_n(found, count, -1);
        plan.run();
        for (int64_t x = 0; x < shape[0]; ++x)
          for (int64_t y = 0; y < shape[1]; ++y)
            for (int64_t z = 0; z < shape[2]; ++z)
              wrong += found[x * strides[0] + y * strides[1] + z * strides[2]] !=
                       ((x * size + world().rank) * kBlock[1] + y) * kBlock[2] + z;
      }
      CHECK(wrong == 0);
    }
  }
}
