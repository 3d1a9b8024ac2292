#include <fmt/format.h>

#include <cmath>
#include <nlohmann/json.hpp>

#include "cli/commands.hpp"
#include "cli/rig.hpp"
#include "cli/terminal.hpp"
#include "files.hpp"

namespace futhark_rt::tools {
namespace {

constexpr int kRounds = 5;

struct Timing {
  double seconds;
  double flat_seconds;
  double share() const { return flat_seconds / seconds; }
};

// The two take turns, so that a noisy neighbour slows both alike. The first round only warms up.
Timing measure(const Rig& rig, const Case& copy, const CopyPlan& plan) {
  const std::function<void()> flat = rig.flat_copy(copy);
  std::vector<double> ours;
  std::vector<double> theirs;
  for (int round = 0; round <= kRounds; ++round) {
    theirs.push_back(rig.time(copy, flat));
    ours.push_back(rig.time(copy, [&] { plan.run(); }));
  }
  return {median({ours.begin() + 1, ours.end()}), median({theirs.begin() + 1, theirs.end()})};
}

}  // namespace

int bench(const Target& target, const std::string& cases_file, const std::string& json_file) {
  const std::vector<Case> cases = load_cases(cases_file);
  if (!json_file.empty() && !std::ofstream(json_file, std::ios::app))
    throw std::runtime_error(fmt::format("{}: cannot write: {}", json_file, std::strerror(errno)));
  const Context context(target.config());
  const futhark_rt_device_info info = context.info();
  fmt::print("{} on {} ({} host threads, {})\n\n", info.backend, info.name, info.threads, info.isa);
  fmt::print("{:>7} {:<26}{:>11} {:>8} {:>6}  {}\n", "", "case", "us", "GB/s", "share", "plan");

  Rig rig(context, cases);
  nlohmann::json results = nlohmann::json::array();
  std::vector<std::pair<double, std::string>> scored;
  int wrong = 0;
  for (const Case& copy : cases) {
    const std::string position = fmt::format("{}/{}", results.size() + 1, cases.size());
    show_progress(fmt::format("{:>7} {}", position, printable(copy.name)));
    const CopyPlan plan = rig.plan(copy);
    const Timing timing = measure(rig, copy, plan);
    const bool right = rig.is_right(copy, plan);
    const double rate = static_cast<double>(copy.bytes()) / timing.seconds / 1e9;
    clear_progress();
    fmt::print("{:>7} {:<26}{:>11.3f} {:>8.1f} {:>6.2f}  {}{}\n", position, printable(copy.name),
               timing.seconds * 1e6, rate, timing.share(), right ? "" : "WRONG ", plan.describe());
    wrong += static_cast<int>(!right);
    if (copy.group != "flat" && copy.group != "small")
      scored.emplace_back(std::min(timing.share(), 1.0), copy.name);
    results.push_back({{"name", copy.name},
                       {"class", copy.group},
                       {"plan", plan.describe()},
                       {"bytes", copy.bytes()},
                       {"microseconds", timing.seconds * 1e6},
                       {"flat_microseconds", timing.flat_seconds * 1e6},
                       {"gb_per_s", rate},
                       {"share", timing.share()},
                       {"correct", right}});
  }

  nlohmann::json document{
      {"format", "futhark-rt-bench"}, {"version", 1},    {"backend", info.backend}, {"device", info.name},
      {"threads", info.threads},      {"isa", info.isa}, {"score", nullptr},        {"cases", results}};
  if (scored.empty()) {
    fmt::print("\nno score: flat and small cases do not count; {} wrong\n", wrong);
  } else {
    double logs = 0;
    for (const auto& [share, name] : scored) logs += std::log(share);
    const double score = std::exp(logs / static_cast<double>(scored.size()));
    const auto& [worst_share, worst_name] = *std::min_element(scored.begin(), scored.end());
    fmt::print("\nscore {:.2f} over {} cases; worst {} {:.2f}; {} wrong\n", score, scored.size(),
               printable(worst_name), worst_share, wrong);
    document["score"] = score;
  }
  if (!json_file.empty())
    write_text(json_file, document.dump(1, ' ', false, nlohmann::json::error_handler_t::replace) + '\n');
  return wrong == 0 ? 0 : 1;
}

}  // namespace futhark_rt::tools
