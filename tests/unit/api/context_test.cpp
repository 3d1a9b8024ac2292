#include <futhark_rt/tuning.h>

#include <nlohmann/json.hpp>

#include "support/support.hpp"

using namespace futhark_rt;
using nlohmann::json;
using support::Has;

namespace {

std::vector<std::string> names_in(const json& report, const std::string& category) {
  std::vector<std::string> names;
  for (const json& event : report.at("events"))
    if (event.at("category") == category) names.push_back(event.at("name"));
  return names;
}

using Names = std::vector<std::string>;

}  // namespace

TEST_CASE("the first error wins", "[api]") {
  const Context context;
  futhark_rt_buffer* buffer = nullptr;
  CHECK(futhark_rt_buffer_new(context.get(), FUTHARK_RT_HOST, SIZE_MAX, &buffer) == FUTHARK_RT_OUT_OF_MEMORY);
  CHECK(futhark_rt_parallel_for(context.get(), 1, nullptr, nullptr) == FUTHARK_RT_INVALID_ARGUMENT);
  CHECK(detail::adopt(futhark_rt_take_error(context.get())) == Has{"out of memory"});
  CHECK(futhark_rt_take_error(context.get()) == nullptr);
  CHECK_FAILS_WITH(
      context.parallel_for(9, [](int64_t, int64_t) { throw std::runtime_error("from the body"); }),
      "from the body");
  CHECK_FAILS_WITH(context.build("x"), "has no kernels");
}

TEST_CASE("constants are set up once, and torn down in reverse, also after a failure", "[api]") {
  std::string trail;
  {
    const Context context;
    const auto good = [](void* user) {
      return static_cast<int>(static_cast<std::string*>(user)->append("a").empty());
    };
    const auto bad = [](void* user) {
      return static_cast<int>(static_cast<std::string*>(user)->append("b").size());
    };
    for (int round = 0; round < 2; ++round) {
      CHECK(futhark_rt_once(
                context.get(), good, [](void* user) { static_cast<std::string*>(user)->append("A"); },
                &trail) == FUTHARK_RT_OK);
      CHECK(futhark_rt_once(
                context.get(), bad, [](void* user) { static_cast<std::string*>(user)->append("B"); },
                &trail) == FUTHARK_RT_FAILED);
    }
  }
  CHECK(trail == "abBA");
}

TEST_CASE("a copy's event has its kind, shape and strides, on one clock with the spans", "[api]") {
  for (const std::string& backend : support::available()) {
    INFO(backend);
    const Context context(Config().set("backend", backend).set("profile", "1"));
    const Buffer a = context.allocate(FUTHARK_RT_DEVICE, 4 << 20);
    const Buffer b = context.allocate(FUTHARK_RT_DEVICE, 4 << 20);
    const CopyPlan plan = context.plan(a.view<int>({200, 300}), b.view<int>({300, 200}).permute({1, 0}));
    plan.run();
    const json first = json::parse(context.report());
    CHECK(first.at("version") == 1);
    CHECK(first.at("backend") == backend);
    CHECK(first.at("memory_samples").back().at("bytes") == 8 << 20);
    CHECK(names_in(first, "startup") == Names{"open device"});
    {
      const Span span(context, "outer");
      plan.run();
      context.sync();
    }
    const json events = json::parse(context.report()).at("events");
    REQUIRE(events.size() == 2);
    const bool copy_first = events[0].at("category") == "copy";
    const json& copy = events[copy_first ? 0 : 1];
    const json& span = events[copy_first ? 1 : 0];
    CHECK(copy.at("details") ==
          json::parse(R"({"kind":"transpose","bytes":240000,"element_bytes":4,"shape":[200,300],
                                                "dst_strides":[1200,4],"src_strides":[4,800]})"));
    const double middle = copy.at("start").get<double>() + copy.at("duration").get<double>() / 2 -
                          span.at("start").get<double>();
    constexpr double kClockSlack = 50'000;
    CHECK(middle > -kClockSlack);
    CHECK(middle < span.at("duration").get<double>() + kClockSlack);
  }
}

TEST_CASE("a report is valid JSON whatever the names, capped, and pausable", "[api]") {
  const Context context(Config().set("profile", "1").set("profile_limit", "3"));
  context.report();
  futhark_rt_pause_profiling(context.get(), 1);
  { const Span unseen(context, "paused"); }
  futhark_rt_pause_profiling(context.get(), 0);
  for (const char* name : {"C:\\dir\t\"x\"\x01", "bad\xFF", "third", "fourth", "fifth"})
    const Span span(context, name);
  const json report = json::parse(context.report());
  CHECK(names_in(report, "span") == Names{"C:\\dir\t\"x\"\x01", "bad\xEF\xBF\xBD", "third"});
  CHECK(report.at("dropped_events") == 2);
  CHECK(json::parse(context.report()).at("dropped_events") == 0);
}

TEST_CASE("the profile file has its own sink, and overwrites nothing", "[api]") {
  const support::TempDir dir;
  const support::ScopedEnv profile("FUTHARK_RT_PROFILE", dir / "p.json");
  support::write(dir / "p.json", "");
  for (const char* name : {"one", "two"}) {
    const Context context(Config().set("profile", "1"));
    { const Span span(context, name); }
    CHECK(names_in(json::parse(context.report()), "span") == Names{name});
  }
  REQUIRE(dir.files() == Names{"p.1.json", "p.json"});
  CHECK(names_in(json::parse(support::read(dir / "p.json")), "span") == Names{"one"});
  CHECK(names_in(json::parse(support::read(dir / "p.1.json")), "span") == Names{"two"});
}

TEST_CASE("the log goes to the caller's callback", "[api]") {
  std::string log;
  Config config;
  futhark_rt_config_set_log(
      config.set("backend", "c").get(),
      [](void* user, const char* line) { *static_cast<std::string*>(user) += line; }, &log);
  const Context context(config);
  CHECK(log == Has{"backend c on"});
}

TEST_CASE("tuned parameters reach the next context, behind those set by name", "[api]") {
  const support::TempDir dir;
  Config config;
  config.set("cache_dir", dir.path());
  const futhark_rt_tuning_key key{sizeof key, "mine", 4, 0, 1000, 0};
  const auto look_up = [&](const Context& context) {
    futhark_rt_param tile{"TILE", 8};
    context.check(futhark_rt_tuning_lookup(context.get(), &key, &tile, 1, nullptr));
    return tile.value;
  };
  const Context tuner(config);
  CHECK(look_up(tuner) == 8);
  const std::array<int64_t, 2> sizes{16, 32};
  const futhark_rt_choices choices{sizes.data(), sizes.size()};
  futhark_rt_param tile{"TILE", 8};
  futhark_rt_search search{
      sizeof search, 1e9, [](void*, const futhark_rt_param* p, size_t) { return p->value == 16 ? 1.0 : 2.0; },
      nullptr,       0,   0};
  tuner.check(futhark_rt_tune(tuner.get(), &key, &tile, &choices, 1, &search));
  CHECK(search.after == 1.0);
  CHECK(look_up(Context(config)) == 16);

  const Context overridden(config.set_param("TILE", 64));
  CHECK(look_up(overridden) == 64);
  char* dump = nullptr;
  overridden.check(futhark_rt_tuning_dump(overridden.get(), &dump));
  CHECK(json::parse(detail::adopt(dump)).at("in_use").at(0).at("params").at("TILE") == 64);
}

TEST_CASE("a tuned copy's parameters are used by later contexts", "[api]") {
  const support::TempDir dir;
  for (const bool tunes : {true, false}) {
    const Context context(Config().set("backend", "c").set("cache_dir", dir.path()));
    const Buffer a = context.allocate(FUTHARK_RT_HOST, 4 << 20);
    const Buffer b = context.allocate(FUTHARK_RT_HOST, 4 << 20);
    const CopyPlan plan = context.plan(a.view<int>({1000, 1000}), b.view<int>({1000, 1000}).permute({1, 0}));
    futhark_rt_search search{sizeof search,
                             1e9,
                             [](void*, const futhark_rt_param* p, size_t) { return p->value == 4096 ? 1.0 : 2.0; },
                             nullptr,
                             0,
                             0};
    if (tunes) context.check(futhark_rt_plan_tune(plan.get(), &search));
    plan.run();
    char* dump = nullptr;
    context.check(futhark_rt_tuning_dump(context.get(), &dump));
    CHECK(json::parse(detail::adopt(dump)).at("in_use").at(0).at("params").at("copy.src_run_bytes") == 4096);
  }
}
