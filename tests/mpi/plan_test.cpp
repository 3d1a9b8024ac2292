// Routes, limits, overlap and errors.
#include <sys/resource.h>

#include <numeric>

#include "mpi/rotation.hpp"

namespace {

using futhark_rt::Buffer;
using futhark_rt::Context;
using futhark_rt::mpi::Options;
using futhark_rt::mpi::Part;
using futhark_rt::mpi::Redistribution;
using support::Has;

int64_t extra_bytes(const Redistribution& plan) {
  const std::string text = plan.describe();
  return std::stoll(text.substr(text.rfind(':') + 1));
}

// The last rank spoils its part.
template <class Spoil>
void check_all_fail(const std::string& cause, const Spoil& spoil) {
  Rotation rotation(10);
  Options options;
  if (world().is_last()) spoil(rotation, options);
  const std::string message = support::message_of([&] { rotation.plan(options); });
  CHECK(message == Has{"rank " + std::to_string(world().size - 1)});
  CHECK(message == Has{cause});
  const auto hash = static_cast<int64_t>(std::hash<std::string>{}(message) / 2);
  std::vector<int64_t> extremes{hash, -hash};
  world().keep_largest(extremes);
  CHECK(extremes[0] == -extremes[1]);
}

futhark_rt::View changed(const Rotation& rotation, const Part& part, void (*change)(futhark_rt_view&)) {
  futhark_rt_view view = *part.view.get();
  change(view);
  return {rotation.context.get(), view};
}

class FewFiles {
 public:
  explicit FewFiles(bool applies) {
    getrlimit(RLIMIT_NOFILE, &before_);
    const rlimit few{applies ? 0 : before_.rlim_cur, before_.rlim_max};
    setrlimit(RLIMIT_NOFILE, &few);
  }
  FewFiles(const FewFiles&) = delete;
  ~FewFiles() { setrlimit(RLIMIT_NOFILE, &before_); }

 private:
  rlimit before_{};
};

}  // namespace

TEST_CASE("Each route moves a large array within the memory limit", "[mpi]") {
  struct Case {
    bool src_in_window, dst_in_window, messages_only;
    const char* route;
  };
  constexpr int64_t kLimit = 100'000;
  for (const Case& each : {Case{false, false, false, "shared buffer"}, Case{true, false, false, "window"},
                           Case{false, true, false, "window"}, Case{true, true, true, "messages"}}) {
    const Rotation rotation(600'001, each.src_in_window, each.dst_in_window);
    const Redistribution plan = rotation.plan({{}, kLimit, each.messages_only});
    plan.run();
    CHECK(rotation.has_arrived());
    CHECK(plan.describe() ==
          Has{std::string("4800008 bytes by ") + (world().size > 1 ? each.route : "copy")});
    CHECK(extra_bytes(plan) <= kLimit);
    const std::string text = plan.describe();
    CHECK(std::count(text.begin(), text.end(), '\n') == std::min(world().size, 2));
  }
}

TEST_CASE("A large transposition writes short runs and long ones, aligned or not", "[mpi]") {
  const Context context;
  const int64_t columns = 40'000 / world().size;
  for (const int64_t rows : {5, 16, 40}) {
    const int64_t all_rows = rows * world().size;
    const int64_t first = rows * world().rank;
    const Buffer from = context.allocate(FUTHARK_RT_HOST, static_cast<size_t>(rows * columns * 8));
    const Buffer to = futhark_rt::mpi::allocate(context, static_cast<size_t>(all_rows * columns * 8));
    std::iota(elements_of<int64_t>(from), elements_of<int64_t>(from) + rows * columns, first * columns);
    const Part dst{to.view<int64_t>({all_rows, columns}, {1, all_rows}), {0, 0}};
    Redistribution(context, world().comm, dst, Part{from.view<int64_t>({rows, columns}), {first, 0}}).run();
    const int64_t* found = elements_of<int64_t>(to);
    int64_t wrong = 0;
    for (int64_t i = 0; i < all_rows * columns; ++i)
      wrong += found[i] != i % all_rows * columns + i / all_rows;
    CHECK(wrong == 0);
  }
}

TEST_CASE("A device array travels through pinned memory in many pieces", "[device]") {
  for (const std::string& backend : support::available_gpus()) {
    const Rotation rotation(300'001);
    const Context gpu(futhark_rt::Config().set("backend", backend));
    const size_t bytes = static_cast<size_t>(rotation.count) * sizeof(int64_t);
    const std::array buffers{gpu.allocate(FUTHARK_RT_DEVICE, bytes), gpu.allocate(FUTHARK_RT_DEVICE, bytes),
                             gpu.wrap(FUTHARK_RT_HOST, rotation.from.handle(), bytes),
                             gpu.wrap(FUTHARK_RT_HOST, rotation.to.handle(), bytes)};
    const auto view = [&](size_t index) { return buffers[index].view<int64_t>({rotation.count}); };
    const Redistribution plan(gpu, world().comm, Part{view(1), rotation.dst->origin},
                              Part{view(0).reverse(0), rotation.src->origin}, {{}, 1 << 20});
    gpu.copy(view(0).reverse(0), view(2));
    plan.run();
    gpu.copy(view(3), view(1));
    CHECK(rotation.has_arrived());
    CHECK(plan.describe() == Has{"by pinned messages"});
  }
}

TEST_CASE("A destination may write over its source", "[mpi]") {
  Rotation rotation(50'000);
  rotation.dst->view = rotation.src->view;
  if (world().size > 1) CHECK_FAILS_WITH(rotation.plan({{}, 400'000}), "need a memory_limit above 400000");
  rotation.plan().run();
  CHECK(rotation.has_arrived());
}

TEST_CASE("An exchange of halos in place copies no interior", "[mpi]") {
  const Context context;
  std::vector<int32_t> line{-1, world().rank, world().rank, -1};
  const Buffer buffer = context.wrap(line);
  const futhark_rt::View all = buffer.view<int32_t>({4});
  const int64_t period = 2 * world().size;
  // The destination's origin is given both below zero and a period on.
  for (const int64_t origin : {int64_t{2 * world().rank - 1}, 2 * world().rank - 1 + period}) {
    line.front() = line.back() = -1;
    const Redistribution plan(context, world().comm, Part{all, {origin}},
                              Part{all.slice(0, 1, 2), {2 * world().rank}}, {{period}});
    plan.run();
    CHECK(line == std::vector{(world().rank + world().size - 1) % world().size, world().rank, world().rank,
                              (world().rank + 1) % world().size});
    if (world().size > 1) CHECK(plan.describe().find("within") == std::string::npos);
  }
}

TEST_CASE("Ranks may wait for their plans in different orders, beside their own messages", "[mpi]") {
  int stray = -1;
  MPI_Request any{};
  MPI_Irecv(&stray, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, world().comm, &any);
  const Rotation first(100'000);
  const Rotation second(100'001);
  const std::array plans{first.plan({{}, 50'000}), second.plan({{}, 50'000, true})};
  for (const Redistribution& plan : plans) plan.start();
  CHECK_FAILS_WITH(plans[0].start(), "running already");
  plans[static_cast<size_t>(world().rank % 2)].wait();
  plans[static_cast<size_t>(1 - world().rank % 2)].wait();
  CHECK(first.has_arrived());
  CHECK(second.has_arrived());
  MPI_Send(&world().rank, 1, MPI_INT, world().rank, 0, world().comm);
  MPI_Wait(&any, MPI_STATUS_IGNORE);
  CHECK(stray == world().rank);
}

TEST_CASE("Freeing a started plan finishes its run", "[mpi]") {
  const Rotation rotation(100'000);
  rotation.plan({{}, 50'000}).start();
  CHECK(rotation.has_arrived());
}

TEST_CASE("Ranks that cannot share memory send messages", "[mpi]") {
  if (world().size == 1) return;
  const Rotation rotation(1000);
  // UBSan opens a pipe when it first checks the type of an object, so each kind of plan is made once before.
  for (const bool messages_only : {false, true}) rotation.plan({{}, 0, messages_only});
  const Redistribution plan = (FewFiles(world().is_last()), rotation.plan());
  plan.run();
  CHECK(rotation.has_arrived());
  CHECK(plan.describe() == Has{"by messages"});
}

TEST_CASE("One rank's bad argument is every rank's error", "[mpi]") {
  check_all_fail("src: elements 1 to 10 reach outside", [](Rotation& r, Options&) {
    r.src->view = changed(r, *r.src, [](futhark_rt_view& view) { ++view.offset; });
  });
  check_all_fail("dst: ", [](Rotation& r, Options&) {
    r.dst->view = changed(r, *r.dst, [](futhark_rt_view& view) { view.strides[0] = 0; });
  });
  check_all_fail("src: its buffer is a null pointer", [](Rotation& r, Options&) {
    r.src->view = changed(r, *r.src, [](futhark_rt_view& view) { view.buffer = nullptr; });
  });
  check_all_fail("one entry for each dimension", [](Rotation& r, Options&) { r.src->origin.clear(); });
  check_all_fail("beyond 2^60", [](Rotation& r, Options&) { r.dst->origin[0] = INT64_MIN; });
  check_all_fail("f32 has 4", [](Rotation& r, Options&) { r.dst->type = FUTHARK_RT_F32; });
  check_all_fail("periods[0] is -1", [](Rotation&, Options& options) { options.periods = {-1}; });
  check_all_fail("overlaps itself", [](Rotation&, Options& options) { options.periods = {9}; });
  check_all_fail("memory_limit is negative", [](Rotation&, Options& options) { options.memory_limit = -1; });
}

TEST_CASE("Ranks that disagree all get one error", "[mpi]") {
  if (world().size == 1) return;
  check_all_fail("overlaps that of", [](Rotation& r, Options&) { --r.src->origin[0]; });
  check_all_fail("its src is f64", [](Rotation& r, Options&) { r.src->type = FUTHARK_RT_F64; });
  check_all_fail("its periods are (100)", [](Rotation&, Options& options) { options.periods = {100}; });
  check_all_fail("have 2 dimensions", [](Rotation& r, Options&) {
    r.dst.reset();
    r.src = Part{r.from.view<int64_t>({2, 5}), {0, 0}};
  });
  check_all_fail("leaves no room", [](Rotation&, Options& options) { options.memory_limit = 7; });
}

TEST_CASE("One rank's failed allocation is every rank's error", "[mpi]") {
  if (world().size == 1) return;
  const Context context(futhark_rt::Config().set("memory_limit", world().is_last() ? "200K" : "1G"));
  std::vector<char> in(1 << 20);
  std::vector<char> out(in.size());
  const Buffer from = context.wrap(in);
  const Buffer to = context.wrap(out);
  const int64_t count = std::ssize(in);
  std::optional<futhark_rt::Exception> error;
  try {
    Redistribution(context, world().comm,
                   Part{to.view(1, {count}), {(world().rank + 1) % world().size * count}},
                   Part{from.view(1, {count}), {world().rank * count}}, {{}, 0, true});
  } catch (const futhark_rt::Exception& thrown) {
    error = thrown;
  }
  REQUIRE(error);
  CHECK(error->status() == FUTHARK_RT_OUT_OF_MEMORY);
  CHECK(error->what() == Has{"rank " + std::to_string(world().size - 1) + ": "});
  CHECK_FAILS_WITH(futhark_rt::mpi::allocate(context, size_t{1} << 60), "the machine has less memory");
}

TEST_CASE("Periods that repeat a source too often are refused", "[mpi]") {
  const Context context;
  std::vector<char> out(1 << 22);
  std::array<char, 1> in{};
  const Buffer from = context.wrap(in);
  const Buffer to = context.wrap(out);
  CHECK_FAILS_WITH(Redistribution(context, world().comm, Part{to.view(1, {1 << 22}), {0}},
                                  Part{from.view(1, {world().rank == 0 ? 1 : 0}), {0}}, {{1}}),
                   "more than 1048576 boxes");
}

TEST_CASE("More than 2 GiB go from one rank to another", "[.][large]") {
  REQUIRE(world().size == 2);
  constexpr int64_t kCount = (int64_t{1} << 28) + 4099;
  for (const bool messages_only : {false, true}) {
    Rotation rotation(kCount);
    (world().rank == 0 ? rotation.dst : rotation.src).reset();
    const Redistribution plan = rotation.plan({{}, INT64_MAX, messages_only});
    plan.run();
    if (rotation.dst) CHECK(rotation.has_arrived());
  }
}

TEST_CASE("The ranks of a machine share out its cores", "[mpi]") {
  const auto threads = [] {
    return Context(futhark_rt::Config().set("backend", "multicore")).info().threads;
  };
  world();
  const int64_t shared = threads();
  const support::ScopedEnv open_mpi("OMPI_COMM_WORLD_LOCAL_SIZE", "");
  const support::ScopedEnv mpich("MPI_LOCALNRANKS", "");
  const int64_t alone = threads();
  CHECK(shared == std::max<int64_t>(1, alone / world().size + (world().rank < alone % world().size ? 1 : 0)));
}
