#include "backends/gpu/adapt/audition.hpp"

#include "backends/gpu/adapt/contest.hpp"
#include "core/profile/events.hpp"

namespace futhark_rt::core::adapt {
namespace {

// Blocks that start early crowd onto the units that are free first. A trial of one launch cannot see that,
// and only a short kernel gains more than it may lose.
constexpr int64_t kMaxEarlyNs = 16'000;

// Without replay a short launch takes the host longer than the device, and a variant's costs it more.
constexpr int64_t kLeastUnreplayedGainNs = 1'500;

// Of each run in a trial, for resetting 2 GiB.
constexpr int64_t kMaxSetUpNs = 2'000'000;

// What the device spends between two launches, at the least.
constexpr int64_t kLaunchGapNs = 800;

// Arrays that racing atomic operations add to may come out the same twice by luck.
constexpr int kRunsToExcuse = 3;

using Entrants = std::vector<std::unique_ptr<Variant>>;

// One kind of contest: of single launches, or of steps.
struct Round {
  const Audition& audition;
  std::string_view unit;
  FunctionRef<int64_t(Variant*)> time;  // of the one to beat, if null
  FunctionRef<bool(Variant&)> is_right;

  // Null if none beats it.
  std::unique_ptr<Variant> winner(Entrants entrants) const {
    for (size_t place = 0; (place = fastest(entrants)) < entrants.size();) {
      if (is_right(*entrants[place])) return std::move(entrants[place]);
      audition.log.print("kernel {}: the variant {} gives other results, and is refused", audition.name,
                         entrants[place]->recipe().name);
      entrants.erase(entrants.begin() + static_cast<ptrdiff_t>(place));
    }
    return nullptr;
  }

  // Past the last for the one to beat.
  size_t fastest(const Entrants& entrants) const {
    if (entrants.empty()) return SIZE_MAX;
    if (audition.is_forced) return time_of(*entrants[0]) != INT64_MAX ? 0 : SIZE_MAX;
    const Standings standings = hold_contest(
        entrants.size() + 1, [&](size_t i) { return i == 0 ? time(nullptr) : time_of(*entrants[i - 1]); },
        audition.device.can_replay() ? 0 : kLeastUnreplayedGainNs);
    std::string times;
    for (size_t i = 0; i < entrants.size(); ++i)
      if (standings.times[i + 1] != INT64_MAX)
        times += fmt::format(", {} {}", entrants[i]->recipe().name, standings.times[i + 1]);
    audition.log.print("kernel {} in ns{} {}{}", audition.name, unit, standings.times[0], times);
    return standings.winner - 1;
  }

  // INT64_MAX if it cannot run, as when its tiles need more shared memory than the device has.
  int64_t time_of(Variant& variant) const {
    try {
      return time(&variant);
    } catch (const Error& error) {
      if (error.status() == FUTHARK_RT_DEVICE_LOST) throw;
      audition.log.print("kernel {}: the variant {} cannot run: {}", audition.name, variant.recipe().name,
                         error.what());
      return INT64_MAX;
    }
  }
};

}  // namespace

Audition::Verdict Audition::hold(Entrants variants, int64_t allowance_ns) const {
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
    // Another process on the device may have stalled both.
    run_ns = std::min(run_ns, kMaxSetUpNs + 2 * trial.time(plain));
  }
  int64_t runs = 2;
  for (const auto& variant : variants) runs += variant->recipe().steps;
  const int64_t trial_ns = run_ns * (run_ns >= 2 * kSteadyNs ? runs + 2 : 2 * runs);
  if (trial_ns >= allowance_ns) {
    log.print("kernel {}: its trial is put off, as it would take {} ms", name, trial_ns / 1'000'000);
    return {false, trial_ns};
  }

  const bool is_long = !is_forced && trial.time(plain) >= kMaxEarlyNs;
  Entrants singles;
  Entrants steppers;
  for (auto& variant : variants) {
    if (folding != nullptr) variant->sources = folding->sources;
    if (const Stencil* stencil = variant->stencil()) {
      if (trial.can_take_steps(*stencil)) steppers.push_back(std::move(variant));
    } else if (!is_long || !variant->recipe().starts_early) {
      singles.push_back(std::move(variant));
    }
  }

  int excuses = kRunsToExcuse;
  const auto time_launch = [&](Variant* variant) {
    if (variant != nullptr) return trial.time(*variant);
    return folding != nullptr ? trial.time_after_copy(folding->bytes, plain, folding->rival)
                              : trial.time(plain);
  };
  const auto is_same_launch = [&](Variant& variant) {
    for (; !trial.gives_same_results(variant); --excuses) {
      if (excuses == 0) return false;
      trial.excuse_unrepeatable(plain);
    }
    return true;
  };
  Verdict verdict{true, trial_ns,
                  Round{*this, ": plain", time_launch, is_same_launch}.winner(std::move(singles))};

  const auto time_step = [&](Variant* stepper) {
    return trial.time_step(plain, stepper != nullptr ? stepper : verdict.winner.get());
  };
  const auto is_same_steps = [&](Variant& stepper) { return trial.gives_same_steps(plain, stepper); };
  verdict.stepper = Round{*this, " a step: singly", time_step, is_same_steps}.winner(std::move(steppers));
  return verdict;
}

std::optional<bool> Audition::admits(const Member& member, Module& tools, Variant* rival) const {
  Trial trial(device, tools, traits, launch, allocations);
  if (!trial.set_standard(plain)) return std::nullopt;
  StepList alone;
  alone.add_launch(member.number, trial.launch(), {});
  for (int excuses = kRunsToExcuse; !trial.gives_same_results(*member.kernel, alone.launch(0)); --excuses) {
    if (excuses == 0) {
      log.print("kernel {}: the variant shared gives other results, and is refused", name);
      return false;
    }
    trial.excuse_unrepeatable(plain);
  }
  if (is_forced) return true;
  const auto time = [&](size_t entrant) {
    if (entrant == 1) return trial.timed(*member.kernel, alone.launch(0));
    return kLaunchGapNs + (rival != nullptr ? trial.time(*rival) : trial.time(plain));
  };
  const Standings standings = hold_contest(2, time);
  log.print("kernel {} in ns: with the gap after it {}, shared {}", name, standings.times[0],
            standings.times[1]);
  return standings.winner == 1;
}

}  // namespace futhark_rt::core::adapt
