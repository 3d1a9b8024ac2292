#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cfenv>
#include <set>
#include <thread>

#include "backends/cpu/cpu_count.hpp"
#include "backends/cpu/pieces.hpp"
#include "backends/cpu/run_sampler.hpp"
#include "backends/cpu/thread_limit.hpp"
#include "core/backend.hpp"
#include "support/support.hpp"

using namespace futhark_rt::core;

namespace {

std::unique_ptr<Scheduler> scheduler_with(int threads) {
  Settings settings;
  settings.threads = threads;
  return make_scheduler({}, settings);
}

template <class Body>
int run(Scheduler& scheduler, int subtasks, int flags, int64_t iterations, const Body& body) {
  int64_t cost = 0;
  const auto call = [](void* user, int64_t begin, int64_t end, int subtask, int /*thread*/) -> int {
    return (*static_cast<const Body*>(user))(begin, end, subtask);
  };
  return scheduler.run({subtasks, flags, 0, &cost}, iterations, call, const_cast<Body*>(&body));
}

}  // namespace

TEST_CASE("static subtasks get fixed ranges, empty ones included", "[core][threads]") {
  using Ranges = std::vector<std::pair<int64_t, int64_t>>;
  const auto scheduler = scheduler_with(3);
  const auto ranges = [&](int subtasks, int64_t iterations) {
    Ranges seen(static_cast<size_t>(subtasks), {-1, -1});
    run(*scheduler, subtasks, 0, iterations, [&](int64_t begin, int64_t end, int id) {
      seen[static_cast<size_t>(id)] = {begin, end};
      return 0;
    });
    return seen;
  };
  CHECK(ranges(3, 11) == Ranges{{0, 4}, {4, 8}, {8, 11}});
  CHECK(ranges(5, 2) == Ranges{{0, 1}, {1, 2}, {2, 2}, {2, 2}, {2, 2}});
  CHECK(ranges(1, 0) == Ranges{{0, 0}});
}

TEST_CASE("nested loops cover every iteration once, at any depth and thread count", "[core][threads]") {
  for (const int threads : {1, 2, 8, 70}) {
    const auto scheduler = scheduler_with(threads);
    std::vector<int> visits(size_t{4} * 4 * 4 * 4 * 4 * 4);
    const std::function<int(int64_t, int)> nest = [&](int64_t prefix, int depth) {
      if (depth == 6) return visits[static_cast<size_t>(prefix)]++;
      return run(*scheduler, 3, depth % 2 == 0 ? 0 : FUTHARK_RT_LOOP_ANY_SPLIT, 4,
                 [&](int64_t begin, int64_t end, int /*id*/) {
                   for (; begin < end; ++begin) nest(prefix * 4 + begin, depth + 1);
                   return 0;
                 });
    };
    nest(0, 0);
    scheduler->for_each(std::ssize(visits), [&](int64_t i) { ++visits[static_cast<size_t>(i)]; });
    CHECK(visits == std::vector<int>(visits.size(), 2));
  }
}

TEST_CASE("a failing subtask fails its loop and no other", "[core][threads]") {
  const auto scheduler = scheduler_with(4);
  CHECK(run(*scheduler, 4, 0, 100, [](int64_t, int64_t, int id) { return id == 2 ? 7 : 0; }) == 7);
  CHECK(run(*scheduler, 4, 0, 100, [](int64_t, int64_t, int) { return 0; }) == 0);
}

TEST_CASE("a scan whose subtasks wait for one another, around nested loops, finishes", "[core][threads]") {
  const auto scheduler = scheduler_with(4);
  constexpr int kBlocks = 12;
  for (int round = 0; round < 100; ++round) {
    std::atomic<int> claimed = 0;
    std::atomic<int> finished = 0;
    run(*scheduler, 8, 0, 8, [&](int64_t, int64_t, int) {
      for (int block = claimed++; block < kBlocks; block = claimed++, ++finished) {
        run(*scheduler, 4, 0, 4, [](int64_t, int64_t, int) { return 0; });
        while (finished != block) std::this_thread::yield();
      }
      return 0;
    });
    REQUIRE(finished == kBlocks);
  }
}

TEST_CASE("a loop is cut by what it cost last time", "[core]") {
  const auto scheduler = scheduler_with(8);
  int64_t unknown = 0;
  int64_t one_ns = 1024;
  CHECK(scheduler->split(1000, 0, &unknown).subtasks == 8);
  CHECK(scheduler->split(3, 0, &unknown).idle_threads == 5);
  CHECK(scheduler->split(1000, 0, &one_ns).subtasks == 1);
  CHECK(scheduler->split(1'000'000'000, 0, &one_ns).subtasks == 8);
  CHECK(scheduler->split(1'000'000'000, FUTHARK_RT_LOOP_MORE_SUBTASKS, &one_ns).subtasks == 128);
}

TEST_CASE("few cheap runs are timed, and yet the dear ones among them", "[core]") {
  RunSampler sampler;
  int64_t now = 1;
  const auto is_timed = [&](int64_t ns) {
    const bool is = !sampler.skips();
    if (is) sampler.note_timed(now, now + ns);
    now += ns;
    return is;
  };
  const auto timed_among = [&](int runs) {
    int timed = 0;
    for (int i = 0; i < runs; ++i) timed += is_timed(100) ? 1 : 0;
    return timed;
  };
  CHECK(timed_among(800) < 150);

  now += 1'000'000'000;
  sampler.begin_call();
  CHECK(timed_among(800) < 150);

  while (is_timed(10'000'000)) timed_among(99);
  timed_among(99);
  CHECK(is_timed(10'000'000));
  timed_among(1000);
  CHECK(timed_among(800) < 150);
}

TEST_CASE("idle workers go to sleep", "[core]") {
  const auto scheduler = scheduler_with(4);
  scheduler->for_each(4, [](int64_t) {});
  // A thread that spins uses CPU in every interval; one quiet interval shows that none does.
  bool quiet = false;
  for (int attempt = 0; attempt < 200 && !quiet; ++attempt) {
    const std::clock_t before = std::clock();
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
    quiet = std::clock() - before < CLOCKS_PER_SEC / 1000;
  }
  CHECK(quiet);
}

TEST_CASE("the thread count follows the affinity mask and the cgroup's quota", "[core]") {
  const support::TempDir root;
  CHECK(cgroup_cpu_quota(root.path()) == std::nullopt);
  support::write(root / "proc/self/cgroup", "0::/a/b\n");
  support::write(root / "sys/fs/cgroup/a/b/cpu.max", "max 100000\n");
  CHECK(cgroup_cpu_quota(root.path()) == std::nullopt);
  support::write(root / "sys/fs/cgroup/a/cpu.max", "250000 100000\n");
  CHECK(cgroup_cpu_quota(root.path()) == 3);
  support::write(root / "proc/self/cgroup", "5:cpuset:/\n4:cpu,cpuacct:/hidden\n");
  support::write(root / "sys/fs/cgroup/cpu/cpu.cfs_quota_us", "50000\n");
  support::write(root / "sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
  CHECK(cgroup_cpu_quota(root.path()) == 1);

  int counted = 0;
  std::thread([&] {
    cpu_set_t one{};
    CPU_SET(static_cast<size_t>(sched_getcpu()), &one);
    sched_setaffinity(0, sizeof one, &one);
    counted = usable_cpus();
  }).join();
  CHECK(counted == 1);
}

namespace {

// Calls `visit` once on each of the scheduler's threads: no share ends before all have begun.
template <class Visit>
void on_every_thread(Scheduler& scheduler, const Visit& visit) {
  std::atomic<int> arrived = 0;
  run(scheduler, scheduler.count(), 0, scheduler.count(), [&](int64_t, int64_t, int) {
    visit();
    for (++arrived; arrived < scheduler.count();) std::this_thread::yield();
    return 0;
  });
}

int cpus_of_this_thread() {
  cpu_set_t mask{};
  sched_getaffinity(0, sizeof mask, &mask);
  return CPU_COUNT(&mask);
}

}  // namespace

TEST_CASE("workers inherit nothing from the first caller, and round as the present one", "[core][threads]") {
  const auto scheduler = scheduler_with(4);
  std::atomic<int> rounding_up = 0;
  std::thread([&] {
    cpu_set_t one{};
    CPU_SET(static_cast<size_t>(sched_getcpu()), &one);
    sched_setaffinity(0, sizeof one, &one);
    setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) + 1);
    std::fesetround(FE_UPWARD);
    on_every_thread(*scheduler, [&] { rounding_up += static_cast<int>(std::fegetround() == FE_UPWARD); });
  }).join();
  CHECK(rounding_up == 4);

  const auto state = [] {
    return std::tuple(cpus_of_this_thread(), getpriority(PRIO_PROCESS, 0), std::fegetround());
  };
  const auto own = state();
  std::atomic<int> alike = 0;
  on_every_thread(*scheduler, [&] { alike += static_cast<int>(state() == own); });
  CHECK(alike == 4);
}

TEST_CASE("a forked child gets workers of its own, whatever the parent's were doing", "[core]") {
  const auto scheduler = scheduler_with(4);
  on_every_thread(*scheduler, [] {});
  std::atomic<bool> has_started = false;
  const std::jthread busy([&](const std::stop_token& stop) {
    for (; !stop.stop_requested(); has_started = true) scheduler->for_each(4, [](int64_t) {});
  });
  // A thread allocates as it starts, and ASan's allocator may then stay locked in a child.
  while (!has_started) std::this_thread::yield();
  for (int round = 0; round < 10; ++round) {
    const pid_t child = fork();
    if (child == 0) {
      alarm(60);
      std::atomic<int> threads = 0;
      on_every_thread(*scheduler, [&] { ++threads; });
      _exit(threads);
    }
    int status = -1;
    waitpid(child, &status, 0);
    REQUIRE(WIFEXITED(status));
    CHECK(WEXITSTATUS(status) == 4);
  }
}

TEST_CASE("a loop keeps fewer threads only if they are faster", "[core]") {
  const auto threads_kept = [](double slowdown, auto ns_on) {
    ThreadLimit limit(16);
    for (int run = 0; run < 8; ++run)
      limit.record(ns_on(limit.threads()), limit.wants_probe() ? slowdown : 0);
    return limit.threads();
  };
  CHECK(threads_kept(1.2, [](int threads) { return 1.0 * threads; }) == 16);
  CHECK(threads_kept(40, [](int threads) { return 1.0 * threads; }) == 1);
  CHECK(threads_kept(40, [](int threads) { return 1.0 / threads; }) == 16);
  CHECK(threads_kept(12, [](int threads) { return 1.0 + std::abs(threads - 4); }) == 4);
}

TEST_CASE("a share starts on the same pieces in every loop, and then takes others'", "[core]") {
  using Taken = std::vector<std::pair<int64_t, int64_t>>;
  const auto taken_in_batches_of = [](int64_t most) {
    futhark_rt::core::Pieces pieces(7, 3);
    CHECK(pieces.take(2).first == 5);
    Taken taken;
    for (auto range = pieces.take(1, most); range.count > 0; range = pieces.take(1, most))
      taken.emplace_back(range.first, range.count);
    return taken;
  };
  CHECK(taken_in_batches_of(1) == Taken{{3, 1}, {4, 1}, {6, 1}, {0, 1}, {1, 1}, {2, 1}});
  CHECK(taken_in_batches_of(2) == Taken{{3, 2}, {6, 1}, {0, 2}, {2, 1}});
}

TEST_CASE("chunks that are far shorter than expected are taken in batches", "[core][threads]") {
  const bool adapts = GENERATE(true, false);
  Settings settings;
  settings.threads = 3;
  settings.adapt = adapts;
  struct Seen {
    std::vector<int> visits = std::vector<int>(100'003);
    std::atomic<int64_t> calls = 0;
  } seen;
  const auto visit = [](void* user, int64_t begin, int64_t end, int /*subtask*/, int /*thread*/) {
    Seen& all = *static_cast<Seen*>(user);
    ++all.calls;
    for (; begin < end; ++begin) ++all.visits[static_cast<size_t>(begin)];
    return 0;
  };
  int64_t cost = int64_t{1} << 30;  // a millisecond for each iteration
  const int64_t iterations = std::ssize(seen.visits);
  CHECK(
      make_scheduler({}, settings)->run({3, FUTHARK_RT_LOOP_ANY_SPLIT, 0, &cost}, iterations, visit, &seen) ==
      0);
  CHECK(seen.visits == std::vector<int>(seen.visits.size(), 1));
  CHECK((seen.calls < iterations) == adapts);
}

TEST_CASE("a loop that is probed for contention still runs each iteration once", "[core][threads]") {
  const int threads = GENERATE(2, 5, 70);
  const int flags = FUTHARK_RT_LOOP_MORE_SUBTASKS | GENERATE(0, static_cast<int>(FUTHARK_RT_LOOP_ANY_SPLIT));
  const auto scheduler = scheduler_with(threads);
  std::vector<int> visits(1123);
  const auto visit = [](void* user, int64_t begin, int64_t end, int /*subtask*/, int /*thread*/) {
    for (; begin < end; ++begin) ++static_cast<int*>(user)[begin];
    return 0;
  };
  int64_t cost = 0;
  for (int step = 0; step < 3; ++step) {
    cost = int64_t{1} << 30;  // a millisecond for each iteration
    const futhark_rt_split split = scheduler->split(std::ssize(visits), flags, &cost);
    CHECK(scheduler->run(split, std::ssize(visits), visit, visits.data()) == 0);
  }
  CHECK(visits == std::vector<int>(visits.size(), 3));
}
