#include <fmt/format.h>
#include <futhark_rt/tuning.h>

#include <chrono>
#include <nlohmann/json.hpp>

#include "cli/commands.hpp"
#include "cli/rig.hpp"
#include "cli/terminal.hpp"

namespace futhark_rt::tools {
namespace {

using Clock = std::chrono::steady_clock;

nlohmann::json dump_of(const Context& context) {
  char* text = nullptr;
  context.check(futhark_rt_tuning_dump(context.get(), &text));
  return nlohmann::json::parse(detail::adopt(text));
}

Case dense_case(const char* name, int64_t element_bytes, const std::vector<int64_t>& shape, Side src) {
  return {name, "tune", element_bytes, shape, {0, {shape[1], 1}}, std::move(src)};
}

// One copy for each common class of the store, at a size where memory is the limit.
std::vector<Case> representative_cases() {
  constexpr int64_t kBytes = 160 << 20;
  std::vector<Case> cases;
  for (const int64_t element : {4, 8, 2, 1}) {
    const int64_t count = kBytes / element;
    for (const auto& [name, rows] :
         {std::pair("transpose", 6000), {"transpose_aliasing", 4096}, {"transpose_odd", 6001}})
      cases.push_back(dense_case(name, element, {rows, count / rows / 64 * 64 + rows % 2}, {0, {1, rows}}));
    cases.push_back(dense_case("interleave", element, {3, count / 192 * 64}, {0, {1, 3}}));
  }
  return cases;
}

struct Trial {
  Rig& rig;
  const Case& copy;
  const CopyPlan& plan;
  std::string label;
  int candidates = 0;
  double best = HUGE_VAL;

  // A slower candidate is dropped anyway, so only one that could be kept is checked.
  double measure() {
    show_progress(fmt::format("{}: candidate {}", label, ++candidates));
    plan.run();
    const double seconds = median({once(), once(), once()});
    if (seconds < best * 1.1 && !rig.is_right(copy, plan)) return -1;
    best = std::min(best, seconds);
    return seconds;
  }
  double once() const {
    return rig.time(copy, [&] { plan.run(); });
  }
};

double measure_or_reject(void* trial, const futhark_rt_param* /*params*/, size_t /*count*/) {
  try {
    return static_cast<Trial*>(trial)->measure();
  } catch (const Exception&) {
    return -1;  // the device does not take this candidate
  }
}

std::string key_text(const nlohmann::json& entry) {
  std::string pattern = entry.at("pattern");
  if (pattern.starts_with("program.")) return pattern;
  return fmt::format("{}, {}-byte elements, flags {}, size class {}{}", pattern,
                     entry.at("element_bytes").dump(), entry.at("flags").dump(),
                     entry.at("size_class").dump(), entry.at("aliasing") == true ? ", aliasing" : "");
}

}  // namespace

int tune(const Target& target, const std::string& cases_file, double seconds) {
  const Clock::time_point start = Clock::now();
  const auto spent = [&] { return std::chrono::duration<double>(Clock::now() - start).count(); };
  const std::vector<Case> cases = cases_file.empty() ? representative_cases() : load_cases(cases_file);
  const Context context(target.config());
  const nlohmann::json store = dump_of(context);
  const std::string path = store.at("path");
  if (path.empty())
    throw std::runtime_error("there is no tuning store while the cache (FUTHARK_RT_CACHE_DIR) is off");
  fmt::print("tuning {} on {} for {} s\n\n{:<28}{:>12} {:>12} {:>11}\n", context.info().backend,
             context.info().name, seconds, "case", "before GB/s", "after GB/s", "candidates");

  Rig rig(context, cases);
  // A search needs a dozen candidates to be worth starting, and ends with four timings past its limit.
  double candidate_seconds = 0;
  size_t done = 0;
  for (; done < cases.size() && (done == 0 || spent() + 6 * candidate_seconds < seconds); ++done) {
    const Case& copy = cases[done];
    const CopyPlan plan = rig.plan(copy);
    Trial trial{rig, copy, plan, fmt::format("{} {}B", printable(copy.name), copy.element_bytes)};
    const double began = spent();
    const double left = seconds - began;
    const double share = std::max(
        {left / static_cast<double>(cases.size() - done), std::min(left / 2, 2.0), 12 * candidate_seconds});
    futhark_rt_search search{
        sizeof search, std::min(share, left - 5 * candidate_seconds), measure_or_reject, &trial, 0, 0};
    context.check(futhark_rt_plan_tune(plan.get(), &search));
    candidate_seconds = (spent() - began) / trial.candidates;
    clear_progress();
    const double gigabytes = static_cast<double>(copy.bytes()) / 1e9;
    fmt::print("{:<28}{:>12.1f} {:>12.1f} {:>11}\n", trial.label, std::max(gigabytes / search.before, 0.0),
               gigabytes / search.after, trial.candidates);
  }
  if (done < cases.size()) fmt::print("\n{} more cases did not fit; raise --seconds", cases.size() - done);
  if (dump_of(context).at("entries") == store.at("entries")) {
    fmt::print("\nnothing beat the settings in use, so nothing was stored\n");
  } else {
    fmt::print("\nwinners are in {}\n", path);
  }
  return 0;
}

int show_tuning(const Target& target) {
  const nlohmann::json store = dump_of(Context(Target{"c", "", target.params}.config()));
  const std::string path = store.at("path");
  if (store.contains("corrupt"))
    throw std::runtime_error(fmt::format("{} cannot be read, so the defaults are in use: {}", path,
                                         store["corrupt"].get<std::string>()));
  int shown = 0;
  for (const nlohmann::json& e : store.at("entries")) {
    if (!target.backend.empty() && e.at("backend") != target.backend) continue;
    fmt::print("{}\n", printable(fmt::format("{} on {}", e.at("backend").get<std::string>(),
                                             e.at("device").get<std::string>())));
    fmt::print("  {}\n", printable(fmt::format("{}: {:.1f} us with {}", key_text(e),
                                               e.at("seconds").get<double>() * 1e6, e.at("params").dump())));
    ++shown;
  }
  fmt::print("{} entries in {}\n", shown, path.empty() ? "no store, as the cache is off" : path);
  return 0;
}

}  // namespace futhark_rt::tools
