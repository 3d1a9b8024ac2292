// Fails the n-th allocation or driver call, for every n, through start-up, a run and shutdown. The sanitizers
// see to crashes and leaks.
#include <futhark_rt/tuning.h>

#include <futhark_rt/futhark_rt.hpp>

#include "program/injection.hpp"
#include "program/session.hpp"
#include "support/support.hpp"

using injection::Fault;
using support::Has;

namespace {

struct Workload {
  std::vector<int64_t> indices{2, 30, 1001};
  Ints matrix = iota(size_t{300} * 200);
  Ints squares = Ints(3);
  Ints transposed = Ints(matrix.size());
  int32_t corner = 0;

  bool succeeds(const Session& session) {
    if (session.look_up(indices, squares) != 0 ||
        session.on_matrix(futhark_entry_transposed, matrix, 300, transposed) != 0 ||
        session.corner(matrix, 300, corner) != 0)
      return false;
    char* report = futhark_context_report(session.context);
    const bool reported = report != nullptr;
    std::free(report);
    return reported && futhark_context_clear_caches(session.context) == 0;
  }

  bool is_right() const {
    return squares == Ints{4, 900, 1} && transposed[1] == 200 && transposed.back() == matrix.back() &&
           corner == 299 * 200;
  }
};

// Returns whether there was an n-th to fail.
bool survives(Fault fault, int64_t nth) {
  Workload work;
  bool succeeded = false;
  bool explained = true;
  injection::arm(fault, nth);
  {
    const Session session(true);
    succeeded = session.context != nullptr && work.succeeds(session);
    if (!succeeded && session.context != nullptr) {
      char* message = futhark_context_get_error(session.context);
      explained = message != nullptr;
      std::free(message);
    }
  }
  const bool struck = injection::disarm();
  INFO("fault number " << nth);
  REQUIRE((succeeded ? work.is_right() : struck && explained));
  REQUIRE(injection::live_driver_objects() == std::map<std::string, int64_t>{});
  return struck;
}

void fail_each(Fault fault) {
  static const support::TempDir cache;  // on PoCL, only a folder that was asked for holds programs
  const support::ScopedEnv cache_dir("FUTHARK_RT_CACHE_DIR", cache.path());
  // Made before the counting starts. It keeps the driver and the kernel cache warm.
  static const Session* const warm = new Session;
  REQUIRE(Workload().succeeds(*warm));
  injection::intercept_driver(kBackend);
  int64_t nth = 1;
  while (survives(fault, nth)) ++nth;
  CHECK(nth > 30);
}

}  // namespace

TEST_CASE("any allocation may fail", "[faults]") { fail_each(Fault::allocation); }

TEST_CASE("a host copy that finds no working space is still right", "[faults]") {
  if (on_gpu()) {
    WARN("skipped: this backend copies on the device");
    return;
  }
  for (const auto& [rows, columns] : {std::pair<size_t, size_t>(1500, 1500), {3, 100'000}}) {
    const Ints matrix = iota(rows * columns);
    bool struck = true;
    for (int64_t nth = 1; struck; ++nth) {
      const Session session;
      Ints result(matrix.size());
      injection::arm(Fault::allocation, nth);
      const int status =
          session.on_matrix(futhark_entry_transposed, matrix, static_cast<int64_t>(rows), result);
      struck = injection::disarm();
      if (status != 0) {
        REQUIRE(session.error() == Has{" bytes"});  // one of the arrays, and not the copy
      } else {
        REQUIRE((result[1] == matrix[columns] && result[rows] == 1 && result.back() == matrix.back()));
      }
    }
  }
}

TEST_CASE("any allocation may fail while the tuning store is read, written or dumped", "[faults]") {
  const futhark_rt_tuning_key key{sizeof key, "a kernel with a long name", 4, 0, 1, 1};
  const std::array<int64_t, 2> values{1, 2};
  const futhark_rt_choices choices{values.data(), values.size()};
  const auto larger_is_faster = [](void* /*user*/, const futhark_rt_param* params, size_t /*count*/) {
    return 1 / static_cast<double>(params->value);
  };
  const support::TempDir dir;
  int64_t nth = 0;
  for (bool struck = true; struck; ++nth) {
    const futhark_rt::Context context(futhark_rt::Config().set("backend", "c").set("cache_dir", dir.path()));
    futhark_rt_search search{sizeof search, 1000, larger_is_faster, nullptr, 0, 0};
    futhark_rt_param tuned{"TILE", 1};
    futhark_rt_param found{"TILE", 0};
    char* dump = nullptr;
    if (nth != 0) injection::arm(Fault::allocation, nth);  // round 0 makes the store
    const std::array statuses{futhark_rt_tuning_lookup(context.get(), &key, &found, 1, nullptr),
                              futhark_rt_tune(context.get(), &key, &tuned, &choices, 1, &search),
                              futhark_rt_tuning_dump(context.get(), &dump)};
    struck = nth == 0 || injection::disarm();
    std::free(dump);
    for (const futhark_rt_status status : statuses)
      REQUIRE((status == FUTHARK_RT_OK || (struck && status == FUTHARK_RT_OUT_OF_MEMORY)));
    REQUIRE(futhark_rt_tuning_lookup(context.get(), &key, &found, 1, nullptr) == FUTHARK_RT_OK);
    REQUIRE(found.value == 2);
  }
  CHECK(nth > 30);
}

TEST_CASE("any driver call may fail", "[faults]") {
  if (!on_gpu()) {
    WARN("skipped: this backend has no driver");
    return;
  }
  fail_each(Fault::driver_call);
}

TEST_CASE("after the device is lost, every call says so", "[faults]") {
  if (!on_gpu()) {
    WARN("skipped: this backend has no driver");
    return;
  }
  injection::intercept_driver(kBackend);
  const Session session(true);
  Workload work;
  REQUIRE(work.succeeds(session));
  injection::arm(Fault::lost_device,
                 kBackend == "cuda" ? 3 : 1);  // past CUDA's query and push of the context
  CHECK(futhark_context_sync(session.context) != 0);
  CHECK(injection::disarm());
  CHECK(session.error() == Has{"failed with"});
  for (int round = 0; round < 2; ++round) {
    CHECK_FALSE(work.succeeds(session));
    CHECK(session.error() == Has{"the device was lost earlier"});
  }
  CHECK(futhark_context_report(session.context) == nullptr);
}
