// A real Futhark program meets the faults that the stock runtime dies of.
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <thread>
#include <utility>

#include "program/session.hpp"
#include "support/support.hpp"

using support::Has;

namespace {

bool works(const Session& session) {
  Ints squares(3);
  Ints transposed(6);
  int32_t corner = 0;
  return session.look_up({2, 30, 1001}, squares) == 0 && squares == Ints{4, 900, 1} &&
         session.on_matrix(futhark_entry_transposed, iota(6), 2, transposed) == 0 &&
         transposed == Ints{0, 3, 1, 4, 2, 5} && session.corner(iota(6), 3, corner) == 0 && corner == 4;
}

template <class Work>
int failures_in_eight_threads(const Work& work) {
  std::atomic<int> failures = 0;
  std::array<std::thread, 8> threads;
  for (std::thread& thread : threads) thread = std::thread([&] { failures += work() ? 0 : 1; });
  for (std::thread& thread : threads) thread.join();
  return failures;
}

void cycle(int count) {
  for (int i = 0; i < count; ++i) REQUIRE(works(Session()));
}

}  // namespace

TEST_CASE("after a failure in a subtask or a kernel, the next call works") {
  const Session session;
  std::vector<int64_t> indices(200'000, 1);
  indices[150'000] = -5;
  Ints out(indices.size());
  CHECK(session.look_up(indices, out) == FUTHARK_PROGRAM_ERROR);
  CHECK(works(session));  // even before the message is collected
  CHECK(session.error() == Has{"Index [-5] out of bounds"});
  CHECK(session.error().empty());
  CHECK(works(session));
}

TEST_CASE("running out of memory is an error with the size, and the context stays usable") {
  const support::ScopedEnv limit("FUTHARK_RT_MEMORY_LIMIT", "8M");
  const Session session;
  CHECK(session.ones(1000, 2000) == FUTHARK_OUT_OF_MEMORY);
  CHECK(session.error() == Has{"16000000 bytes"});
  const Ints large(3'000'000);
  CHECK(futhark_new_i32_2d(session.context, large.data(), 3, 1'000'000) == nullptr);
  CHECK(session.error() == Has{"12000000 bytes"});
  CHECK(session.ones(1000, 500) == 0);
  CHECK(session.ones(1000, 900) == 0);  // only by releasing the idle block
  CHECK(works(session));
}

TEST_CASE("a size that overflows, or that no machine has, is out of memory") {
  const Session session;
  constexpr int64_t kOne = 1;
  for (const auto& [rows, columns] : {std::pair(kOne << 60, kOne),
                                      {kOne << 61, 1},
                                      {(kOne << 61) + 1, 1},
                                      {kOne << 55, 64},
                                      {kOne << 50, 1}}) {
    CHECK(session.ones(rows, columns) == FUTHARK_OUT_OF_MEMORY);
    CHECK(session.error() == Has{"out of memory"});
  }
  int64_t out = 0;
  CHECK(futhark_entry_scratch(session.context, &out, kOne << 61) == FUTHARK_OUT_OF_MEMORY);
  const Ints few(4);
  CHECK(futhark_new_i32_2d(session.context, few.data(), kOne << 32, kOne << 32) == nullptr);
  CHECK(futhark_new_i32_2d(session.context, few.data(), -2, -2) == nullptr);
  CHECK(session.error() == Has{"the size overflows"});
  CHECK(works(session));
}

TEST_CASE("strided uploads and copies of rank 9 are right") {
  const Session session;
  Ints updated(6);
  CHECK(session.on_matrix(futhark_entry_update_column, iota(6), 3, updated) == 0);
  CHECK(updated == Ints{30, 1, 20, 3, 10, 5});

  Ints crossed(512);
  Ints expected = iota(512);
  for (int32_t& value : expected) value ^= 0b101010101;
  CHECK(session.on_matrix(futhark_entry_rank_nine, iota(512), 1, crossed,
                          static_cast<futhark_i32_1d*>(nullptr)) == 0);
  CHECK(crossed == expected);
}

TEST_CASE("clearing the caches gives memory back, and so does scratch that finds none") {
  if (on_gpu()) {
    WARN("skipped: device memory is not resident in this process");
    return;
  }
  const Session session;
  REQUIRE(session.ones(1000, 25'000) == 0);
  const int64_t before = support::process_status("VmRSS");
  CHECK(futhark_context_clear_caches(session.context) == 0);
  CHECK(before - support::process_status("VmRSS") > 150 << 10);

  REQUIRE(session.ones(1000, 25'000) == 0);
  int64_t out = 0;
  CHECK(futhark_entry_scratch(session.context, &out, int64_t{1} << 50) == FUTHARK_OUT_OF_MEMORY);
  CHECK(before - support::process_status("VmRSS") > 150 << 10);
}

TEST_CASE("a config serves one live context, and may be freed before it") {
  Session session;
  futhark_context_config_set_cache_file(session.config, nullptr);
  futhark_context* second = futhark_context_new(session.config);
  CHECK(futhark_rt::detail::adopt(futhark_context_get_error(second)) == Has{"in use by another context"});
  int64_t out = 0;
  CHECK(futhark_entry_scratch(second, &out, 5) != 0);
  futhark_context_free(second);

  futhark_context_free(session.context);
  session.context = futhark_context_new(session.config);
  futhark_context_config_free(std::exchange(session.config, nullptr));
  CHECK(works(session));
}

TEST_CASE("a context that fails while making its constants frees cleanly") {
  const support::ScopedEnv limit("FUTHARK_RT_MEMORY_LIMIT", "64K");
  const Session session;
  CHECK(session.error() == Has{"200000 bytes"});
  CHECK_FALSE(works(session));
}

TEST_CASE("a forked child makes its own context, or hears why it cannot", "[fork]") {
  auto parent = std::make_unique<Session>();
  REQUIRE(parent->ones(1000, 1000) == 0);
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    const Session own;
    const bool right = on_gpu()
                           ? own.error() == Has{"fork"} && !works(*parent) && parent->error() == Has{"fork"}
                           : works(own) && own.ones(1000, 1000) == 0;
    parent.reset();
    _exit(right ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  CHECK(status == 0);
  CHECK(works(*parent));
}

TEST_CASE("a report has the work that was just waited for, and none from a pause") {
  const Session session(true);
  const auto report_has_work = [&] {
    const std::string report = futhark_rt::detail::adopt(futhark_context_report(session.context));
    return report.find(on_gpu() ? R"("category":"kernel")" : R"("category":"entry")") != std::string::npos;
  };
  for (int round = 0; round < 3; ++round) {
    REQUIRE(works(session));
    CHECK(report_has_work());
    futhark_context_pause_profiling(session.context);
    REQUIRE(works(session));
    futhark_context_unpause_profiling(session.context);
    CHECK_FALSE(report_has_work());
  }
}

TEST_CASE("eight threads share a context", "[threads]") {
  const Session session(true);
  CHECK(failures_in_eight_threads([&] {
          bool right = true;
          for (int round = 0; round < 20; ++round)
            right &= works(session) && session.ones(300, 300) == 0 &&
                     !futhark_rt::detail::adopt(futhark_context_report(session.context)).empty();
          return right;
        }) == 0);
}

TEST_CASE("eight contexts run at once", "[threads]") {
  CHECK(failures_in_eight_threads([] { return works(Session(true)); }) == 0);
}

// Hidden from the usual run, as the sanitizers keep freed memory.
TEST_CASE("10,000 contexts leave memory and threads level", "[.cycles]") {
  const Session keeps_the_driver_started;
  cycle(500);
  const int64_t memory = support::process_status("VmRSS");
  const int64_t threads = support::process_status("Threads");
  cycle(10'000);
  CHECK(support::process_status("VmRSS") - memory < 8 << 10);
  CHECK(support::process_status("Threads") <= threads + 1);  // a joined thread lingers for a moment
}
