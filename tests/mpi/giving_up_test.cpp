// A rank leaves a run that the others have not finished.
#include "mpi/exchange.hpp"
#include "mpi/native/communicator.hpp"
#include "mpi/rotation.hpp"

namespace {

std::unique_ptr<futhark_rt::mpi::Exchange> exchange_of(const Rotation& rotation, const RouteCase& route) {
  using namespace futhark_rt::mpi;
  const auto part = [](const Part& from) { return LocalPart{{*from.view.get(), kRawBytes}, from.origin}; };
  return std::make_unique<Exchange>(transport_over(world().comm), [&] {
    return Request{rotation.context.get(), part(*rotation.dst), part(*rotation.src), {},
                   route.memory_limit,     route.messages_only};
  });
}

}  // namespace

TEST_CASE("No rank uses the arrays of one that has given up, and none hangs or gets wrong values", "[mpi]") {
  if (world().size == 1) return;
  constexpr int64_t kReused = -7;
  for (const RouteCase& each : kRouteCases) {
    for (const bool others_have_started : {false, true}) {
      CAPTURE(each.name, others_have_started);
      const Rotation rotation = each.rotation();
      auto exchange = exchange_of(rotation, each);
      int64_t* dst = elements_of<int64_t>(rotation.to);
      if (world().is_last() || others_have_started) exchange->start();
      if (world().is_last()) {
        CHECK(!exchange->abandon(std::chrono::milliseconds(10)));
        CHECK_FAILS_WITH(exchange->start(), "it was given up");
        exchange.reset();
        std::fill_n(dst, rotation.count, kReused);
        std::fill_n(elements_of<int64_t>(rotation.from), rotation.count, kReused);
      }
      world().meet();
      if (exchange) {
        if (!others_have_started) exchange->start();
        const futhark_rt::mpi::Failure failure = futhark_rt::mpi::attempt([&] { exchange->wait(); });
        if (failure.status == FUTHARK_RT_OK) CHECK(rotation.has_arrived());
        if (world().rank == world().size - 2 && !others_have_started)
          CHECK(failure.message.data() == support::Has{"it gave the plan up"});
      }
      world().meet();
      if (world().is_last()) CHECK(std::count(dst, dst + rotation.count, kReused) == rotation.count);
    }
  }
}

TEST_CASE("All ranks may give up at once", "[mpi]") {
  for (const RouteCase& each : kRouteCases) {
    const Rotation rotation = each.rotation();
    const auto exchange = exchange_of(rotation, each);
    exchange->start();
    exchange->abandon({});
    CHECK(!exchange->is_stuck());
    world().meet();
    rotation.plan(each.options()).run();
    CHECK(rotation.has_arrived());
  }
}

TEST_CASE("An exception between start and wait reaches its handler while the other rank is elsewhere",
          "[mpi]") {
  if (world().size != 2) return;
  const Rotation rotation(100'000);
  const auto step = [&] {
    const futhark_rt::mpi::Redistribution plan = rotation.plan({{}, 50'000});
    plan.start();
    if (world().is_last()) throw futhark_rt::Exception(FUTHARK_RT_FAILED, "a bug of the program's");
    world().meet();
    plan.wait();
  };
  CHECK_FAILS_WITH(step(), world().is_last() ? "a bug of the program's" : "rank 1: it gave the plan up");
  if (world().is_last()) world().meet();
}
