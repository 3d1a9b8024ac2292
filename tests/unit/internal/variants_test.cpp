#include <fmt/format.h>

#include "backends/cuda/parameter_counts.hpp"
#include "backends/gpu/adapt/contest.hpp"
#include "backends/gpu/adapt/launch_guard.hpp"
#include "backends/gpu/adapt/ledger.hpp"
#include "backends/gpu/adapt/patience.hpp"
#include "backends/gpu/adapt/shares.hpp"
#include "passes/gpu/program.hpp"
#include "support/support.hpp"

namespace variants_test {
namespace {

using namespace futhark_rt::core;
using namespace futhark_rt::core::adapt;

constexpr uint64_t kLargeGrid = 1000;

Guard launch_of(uint64_t blocks, uint64_t size, uint64_t step = 0) { return {3, {blocks, 256, size, step}}; }

TEST_CASE("a kernel that gains nothing is looked at seldom, until it gains or its grid changes", "[core]") {
  Patience patience;
  const auto looks_in = [&](int launches, int64_t blocks) {
    int looks = 0;
    for (int i = 0; i < launches; ++i) looks += patience.is_worth_asking(blocks) ? 1 : 0;
    return looks;
  };
  CHECK(looks_in(64, 5) == 64);
  CHECK(looks_in(320, 5) == 20);
  patience.note_gain();
  CHECK(looks_in(64, 5) == 64);
  CHECK(looks_in(64, 6) == 64);
}

std::vector<Group> groups_of(const std::vector<Guard>& launches) {
  Observations observations;
  for (const Guard& launch : launches) observations.add(launch);
  return observations.take_hot_groups();
}

Traits traits_from(std::string_view body) {
  const std::string source = fmt::format(
      "FUTHARK_KERNEL void k(__global unsigned char *a, __global unsigned char *b, int64_t n) {{{}}}", body);
  return futhark_rt::passes::gpu::traits_of(futhark_rt::passes::gpu::kernels_in(source).at(0));
}

TEST_CASE("a guard admits only launches with its values and its facts", "[core]") {
  Guard guard = launch_of(4, 100, 1);
  CHECK(guard.covers(guard));
  CHECK_FALSE(guard.covers(launch_of(4, 100, 2)));
  guard.widen_to(launch_of(4, 100, 2));
  CHECK(guard.covers(launch_of(4, 100, 3)));
  CHECK_FALSE(guard.covers(launch_of(4, 101, 3)));
  CHECK_FALSE(guard.covers(launch_of(5, 100, 3)));
  CHECK_FALSE(guard.covers({1, launch_of(4, 100).values}));
  CHECK_FALSE(guard.covers({3, {4, 256, 100}}));
  CHECK(guard.strictness() < launch_of(4, 100).strictness());
  CHECK(Guard::parse(guard.text()) == guard);
  CHECK_FALSE(Guard::parse("3,4,x"));
}

TEST_CASE("pointers count as distinct only if no block that is written is shared", "[core]") {
  Allocations allocations(true);
  allocations.add({1000, 100});
  allocations.add({2000, 100});
  LaunchDescriber describer(allocations);
  const auto facts = [&](std::string_view body, Handle a, Handle b, bool may_have_failed = true) {
    int64_t n = 1;
    const std::array<void*, 3> args{&a, &b, &n};
    const std::array<size_t, 3> sizes{8, 8, 8};
    const futhark_rt_launch_desc launch{sizeof launch, {1, 1, 1},    {1, 1, 1}, 0,      3,
                                        args.data(),   sizes.data(), "k",       nullptr};
    const Guard* guard = describer.describe(traits_from(body), launch, may_have_failed);
    return guard != nullptr ? guard->facts : UINT64_MAX;
  };
  constexpr std::string_view kCopies = "    x = ((__global int *) a)[0];\n    ((__global int *) b)[0] = x;\n";
  constexpr std::string_view kReads = "    x = ((__global int *) a)[0];\n    y = ((__global int *) b)[0];\n";
  CHECK(facts(kCopies, 1000, 2000) == 3);
  CHECK(facts(kCopies, 1000, 2000, false) == (3 | Guard::kNoFailureYet));
  CHECK(facts(kCopies, 1000, 1000) == 0);
  CHECK(facts(kCopies, 1000, 1050) == 0);
  CHECK(facts(kCopies, 5000, 6000) == 0);  // the caller's own may be one array
  CHECK(facts(kReads, 1000, 1000) == 3);
}

TEST_CASE("launches are grouped by what stays the same, and rare small ones are left alone", "[core]") {
  CHECK(groups_of({launch_of(1, 100)}).empty());
  CHECK(groups_of({launch_of(kLargeGrid, 1), launch_of(kLargeGrid, 2), launch_of(kLargeGrid, 1)}).size() ==
        2);

  Observations slow;
  slow.add(launch_of(200, 1));
  CHECK(slow.take_hot_groups().empty());
  slow.add(launch_of(200, 1));
  CHECK(slow.take_hot_groups().size() == 1);

  std::vector<Guard> loop;
  loop.reserve(100);
  for (uint64_t step = 0; step < 100; ++step) loop.push_back(launch_of(2, 500, step));
  const std::vector<Group> groups = groups_of(loop);
  REQUIRE(groups.size() == 1);
  CHECK(groups[0].guard == Guard{3, {2, 256, 500, std::nullopt}});
}

TEST_CASE("sizes that never come back cost one more compile, and a bounded ledger", "[core]") {
  Ledger::Entries entries;
  const auto compiled = [&] {
    return static_cast<size_t>(std::count_if(entries.begin(), entries.end(), [](const Entry& entry) {
      return entry.state != Entry::State::seen;
    }));
  };
  for (uint64_t size = 0; size < 1000; ++size)
    learn(entries, groups_of({launch_of(kLargeGrid + size, size)}));
  CHECK(compiled() == 2);
  CHECK(entries.size() <= 2 + Ledger::kMaxSeen);

  for (uint64_t size = 1000; size < 2000; ++size)
    for (int visit = 0; visit < 2; ++visit) learn(entries, groups_of({launch_of(kLargeGrid, size)}));
  CHECK(compiled() > 2);
  CHECK(compiled() <= Ledger::kMaxCompiled);
  CHECK(entries.size() <= Ledger::kMaxCompiled + Ledger::kMaxSeen);
}

TEST_CASE("a ledger is read back whole, and a damaged one is started afresh", "[core]") {
  Ledger ledger;
  learn(ledger.of("map"), groups_of({launch_of(kLargeGrid, 7)}));
  ledger.of("map").front().recipe = "merge2";
  ledger.savings_ns = 5;
  const std::string text = ledger.text();
  CHECK(text == "futhark-rt variants 1\n5\nmap 3,3e8,100,7,0 merge2 1 0 1000 256 0\n");
  CHECK(Ledger::parse(text).text() == text);
  CHECK(Ledger::parse(text + "map 3\n").text() == Ledger().text());
  CHECK(Ledger::parse("futhark-rt variants 2\n5\n").text() == Ledger().text());
}

TEST_CASE("a long kernel's recipes are shared out among spare cores, and the results joined", "[core]") {
  Order order;
  order.threads_per_unit = 2048;
  order.source = "FUTHARK_KERNEL void k(int64_t n, int64_t m) { for (int64_t i = 0; i < n; i++) {";
  for (int i = 0; i < 400; ++i) order.source += "m = m + i;";
  order.source += "}}";
  const Order::Item item{"k", launch_of(1, 1), 1};
  const std::unique_ptr<Rebuilder> rebuilder = order.rebuilder();
  const Rebuilder::Recipes whole = shares_of(order, item, *rebuilder, false).at(0);
  std::string joined = Variants{{}, "a reason\n"}.encode();
  for (const Rebuilder::Recipes& share : shares_of(order, item, *rebuilder, true)) {
    CHECK(share.size() <= 2);
    joined += rebuilder
                  ->build("k", known_by(item.guard, rebuilder->traits("k")), share,
                          [](const ModuleSpec&) {
                            return AnnotatedCode{"7 half\n", ""};
                          })
                  .encode();
  }
  CHECK(Variants::decode(joined).refusal == "a reason\n");
  size_t found = 0;
  for (const Variants::Part& part : Variants::decode(joined).parts) {
    CHECK(part.binary == "7 half\n");
    for (const auto& kernel : part.kernels) CHECK(kernel.recipe->name == whole.at(found++)->name);
  }
  CHECK(found == whole.size());
  CHECK(found > 2);
}

TEST_CASE("a CUDA binary says how many parameters its kernels have", "[core]") {
  const std::string binary = "code\nb 9\n" + cuda::parameter_counts_in(
                                                 ".visible .entry ab(\n.param .u64 ab_0,\n.param .align 8 "
                                                 ".b8 ab_1[16]\n)\n{}\n.visible .entry b()\n{}");
  CHECK(cuda::parameter_count(binary, "ab") == 2U);
  CHECK(cuda::parameter_count(binary, "b") == 0U);
  CHECK_FALSE(cuda::parameter_count(binary, "a"));
  CHECK_FALSE(cuda::parameter_count("code\nb 9\n", "b"));
}

TEST_CASE("a variant wins only if it is clearly faster, whatever one round says", "[core]") {
  const auto winner = [](std::vector<int64_t> times) {
    int calls = 0;
    return hold_contest(times.size(), [&](size_t i) { return ++calls == 1 ? 10 * times[i] : times[i]; })
        .winner;
  };
  CHECK(winner({1000, 1100, 1200}) == 0);
  CHECK(winner({1000, 995}) == 0);
  CHECK(winner({1000, 900, 700, 699}) == 2);
  CHECK(hold_contest(
            2, [](size_t i) { return i == 0 ? int64_t{9000} : 8000; }, 1500)
            .winner == 0);
}

}  // namespace
}  // namespace variants_test
