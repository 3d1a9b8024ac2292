#include "backends/gpu/adapt/audition.hpp"

#include "backends/gpu/adapt/contest.hpp"
#include "core/profile/events.hpp"

namespace futhark_rt::core::adapt {
namespace {

// Blocks that start early crowd onto the units that are free first. A trial of one launch cannot see that,
// and only a short kernel gains more than it may lose.
constexpr int64_t kMaxEarlyNs = 16'000;

// INT64_MAX if it cannot run, as when its tiles need more shared memory than the device has.
int64_t time_of(const Audition& audition, Trial& trial, Variant& variant) {
  try {
    return trial.time(variant);
  } catch (const Error& error) {
    if (error.status() == FUTHARK_RT_DEVICE_LOST) throw;
    audition.log.print("kernel {}: the variant {} cannot run: {}", audition.name, variant.recipe().name,
                       error.what());
    return INT64_MAX;
  }
}

// Null for the plain kernel.
Variant* fastest(const Audition& audition, Trial& trial,
                 const std::vector<std::unique_ptr<Variant>>& variants) {
  if (audition.is_forced)
    return time_of(audition, trial, *variants[0]) != INT64_MAX ? variants[0].get() : nullptr;
  const Standings standings = hold_contest(variants.size() + 1, [&](size_t i) {
    return i == 0 ? trial.time(audition.plain) : time_of(audition, trial, *variants[i - 1]);
  });
  std::string times;
  for (size_t i = 0; i < variants.size(); ++i)
    if (standings.times[i + 1] != INT64_MAX)
      times += fmt::format(", {} {}", variants[i]->recipe().name, standings.times[i + 1]);
  audition.log.print("kernel {} in ns: plain {}{}", audition.name, standings.times[0], times);
  return standings.winner != 0 ? variants[standings.winner - 1].get() : nullptr;
}

}  // namespace

Audition::Verdict Audition::hold(std::vector<std::unique_ptr<Variant>> variants, int64_t allowance_ns) const {
  const std::shared_ptr<Module> tools = variants.front()->module();
  Trial trial(device, *tools, traits, launch, allocations);
  const int64_t first_run = now_ns();
  if (!trial.set_standard(plain)) return {};
  // The first run may have met a stall, so the second has a say too, unless even one run is dear.
  const int64_t second_run = now_ns();
  int64_t run_ns = second_run - first_run;
  if (run_ns < allowance_ns / 2) {
    trial.excuse_unrepeatable(plain);
    run_ns = std::min(run_ns, now_ns() - second_run);
  }
  const int64_t trial_ns = run_ns * 2 * (std::ssize(variants) + 2);
  if (trial_ns >= allowance_ns) return {false, trial_ns};

  if (!is_forced && trial.time(plain) >= kMaxEarlyNs)
    std::erase_if(variants, [](const auto& variant) { return variant->recipe().starts_early; });
  while (Variant* winner = variants.empty() ? nullptr : fastest(*this, trial, variants)) {
    const auto place =
        std::find_if(variants.begin(), variants.end(), [&](const auto& v) { return v.get() == winner; });
    if (trial.gives_same_results(*winner)) return {true, trial_ns, std::move(*place)};
    log.print("kernel {}: the variant {} gives other results, and is refused", name, winner->recipe().name);
    variants.erase(place);
  }
  return {true, trial_ns};
}

}  // namespace futhark_rt::core::adapt
