// Runs on arrays other than the planned ones.
#include "mpi/rotation.hpp"

namespace {

void blank(const futhark_rt::Buffer& buffer, int64_t count) {
  std::fill_n(elements_of<int64_t>(buffer), count, -1);
}

bool is_blank(const futhark_rt::Buffer& buffer, int64_t count) {
  return std::count(elements_of<int64_t>(buffer), elements_of<int64_t>(buffer) + count, -1) == count;
}

bool counts_from(const int64_t* found, int64_t count, int64_t first) {
  for (int64_t i = 0; i < count; ++i)
    if (found[i] != first + i) return false;
  return true;
}

}  // namespace

TEST_CASE("Each route runs on other arrays, wherever they lie, and leaves the planned ones alone", "[mpi]") {
  constexpr int64_t kShift = 1'000'000'000;
  for (const RouteCase& each : kRouteCases) {
    const Rotation planned = each.rotation();
    const int64_t count = planned.count;
    const auto plan = planned.plan(each.options());
    for (const bool in_window : {false, true}) {
      CAPTURE(each.name, in_window);
      const futhark_rt::Buffer from = planned.allocate(in_window);
      const futhark_rt::Buffer to = planned.allocate(in_window);
      std::iota(elements_of<int64_t>(from), elements_of<int64_t>(from) + count,
                planned.src->origin[0] + kShift);
      blank(planned.to, count);
      plan.run(to.view<int64_t>({count}), from.view<int64_t>({count}));
      CHECK(counts_from(elements_of<int64_t>(to), count, planned.dst->origin[0] + kShift));
      CHECK(is_blank(planned.to, count));

      if (world().is_last()) {
        plan.start(to.view<int64_t>({count}), std::nullopt);
      } else {
        plan.start();
      }
      plan.wait();
      CHECK(counts_from(elements_of<int64_t>(world().is_last() ? to : planned.to), count,
                        planned.dst->origin[0]));
    }
  }
}

TEST_CASE("A run follows its arrays within the planned windows", "[mpi]") {
  for (const bool pulls : {false, true}) {
    const Rotation roomy(1010, pulls, !pulls);
    const int64_t next = (world().rank + 1) % world().size;
    const auto part_of = [](const futhark_rt::Buffer& buffer, int64_t start) {
      return buffer.view<int64_t>({1000}, {1}, start);
    };
    const futhark_rt::mpi::Redistribution plan(roomy.context, world().comm,
                                               Rotation::Part{part_of(roomy.to, 2), {next * 1000}},
                                               Rotation::Part{part_of(roomy.from, 5), {world().rank * 1000}});
    plan.run(part_of(roomy.to, 7), part_of(roomy.from, 1));
    CHECK(counts_from(elements_of<int64_t>(roomy.to) + 7, 1000, next * 1010 + 1));
  }
}

TEST_CASE("Whether the destination writes over the source is decided for each run", "[mpi]") {
  Rotation rotation(50'000);
  const int64_t count = rotation.count;
  const futhark_rt::View from = rotation.src->view;
  const futhark_rt::View to = rotation.dst->view;
  rotation.plan().run(from, from);
  CHECK(counts_from(elements_of<int64_t>(rotation.from), count, rotation.dst->origin[0]));
  if (world().size > 1)
    CHECK_FAILS_WITH(rotation.plan({{}, 300'000}).run(from, from), "has to be copied first");

  std::iota(elements_of<int64_t>(rotation.from), elements_of<int64_t>(rotation.from) + count,
            rotation.src->origin[0]);
  rotation.src->view = to;
  rotation.plan().run(to, from);
  CHECK(rotation.has_arrived());
}

TEST_CASE("A plan for halos in place copies the interior if a run has two arrays", "[mpi]") {
  const futhark_rt::Context context;
  std::vector<int32_t> line{-1, world().rank, world().rank, -1};
  std::vector<int32_t> other(4, -1);
  const std::array buffers{context.wrap(line), context.wrap(other)};
  const futhark_rt::View all = buffers[0].view<int32_t>({4});
  const futhark_rt::mpi::Redistribution plan(
      context, world().comm, Rotation::Part{all, {2 * world().rank - 1}},
      Rotation::Part{all.slice(0, 1, 2), {2 * world().rank}}, {{2 * world().size}});
  plan.run(buffers[1].view<int32_t>({4}), std::nullopt);
  CHECK(other == std::vector{(world().rank + world().size - 1) % world().size, world().rank, world().rank,
                             (world().rank + 1) % world().size});
  CHECK(line.front() == -1);
}

TEST_CASE("Unfit arrays fail the run of their rank and of its receivers, and the next run works", "[mpi]") {
  for (const RouteCase& each : kRouteCases) {
    CAPTURE(each.name);
    const Rotation rotation = each.rotation();
    const auto plan = rotation.plan(each.options());
    const futhark_rt::View src = rotation.src->view;
    futhark_rt_view outside = *src.get();
    ++outside.offset;
    for (const auto& [unfit, cause] :
         {std::pair{src.slice(0, 0, 5), "src has the shape (5), and the plan was made for (200001)"},
          std::pair{src.reverse(0), "src has strides of (-1) elements"},
          std::pair{rotation.from.view<int32_t>({rotation.count}), "src has elements of 4 bytes"},
          std::pair{futhark_rt::View(rotation.context.get(), outside), "reach outside"}}) {
      blank(rotation.to, rotation.count);
      const futhark_rt_status status =
          futhark_rt_mpi_plan_run_on(plan.get(), nullptr, world().is_last() ? unfit.get() : nullptr);
      const std::string message =
          status == FUTHARK_RT_OK ? "" : futhark_rt::detail::take_message(rotation.context.get());
      if (world().is_last()) {
        CHECK(message == support::Has{cause});
        CHECK(is_blank(rotation.to, rotation.count));
      } else if (world().rank == world().size - 2 || status != FUTHARK_RT_OK) {
        CHECK(message == support::Has{"it failed during this run"});
      } else {
        CHECK(rotation.has_arrived());
      }
    }
    plan.run();
    CHECK(rotation.has_arrived());
  }
}
