#include "backends/gpu/adapt/adapter.hpp"

#include "backends/gpu/adapt/compiler_process.hpp"
#include "backends/gpu/adapt/contest.hpp"
#include "backends/gpu/adapt/trial.hpp"
#include "backends/gpu/adapt/variant_source.hpp"
#include "backends/gpu/build_inputs.hpp"
#include "core/forced.hpp"

namespace futhark_rt::core::adapt {
namespace {

// Change it whenever variants are written or launched in another way.
constexpr std::string_view kVariantFormat = "variants 3";
// Reviews come at twice the age each time, so a program that never settles pays less and less.
constexpr int64_t kFirstReviewNs = 250'000'000;
constexpr int64_t kMaxReviewIntervalNs = 600'000'000'000;
constexpr int64_t kLookIntervalNs = 50'000'000;
// Trials take at most this share of the time that a program has run.
constexpr int64_t kAgePerTrialTime = 100;
// Blocks that start early crowd onto the units that are free first. A trial of one launch cannot see that,
// and only a short kernel gains more than it may lose.
constexpr int64_t kMaxEarlyNs = 16'000;

// Up to some milliseconds behind now_ns(), and several times cheaper, which counts at every launch.
int64_t rough_now_ns() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  return now.tv_sec * 1'000'000'000 + now.tv_nsec;
}

const Recipe* forced_recipe(const Settings& settings) {
  for (const Recipe& recipe : kRecipes)
    if (is_forced(settings, recipe.name)) return &recipe;
  return nullptr;
}

Order order_for(const Settings& settings, const GpuDevice& device, const ModuleSpec& program,
                bool is_forced) {
  const DeviceInfo& info = device.info();
  std::vector<std::string_view> parts{kVariantFormat, info.identity, program.source};
  parts.insert(parts.end(), program.options.begin(), program.options.end());
  const int64_t units = std::max<int64_t>(info.units, 1);
  return {.dialect = device.dialect(),
          .compiler_target = device.compiler_target(),
          .units = is_forced ? 0 : units,
          .threads_per_unit = device.dialect() == lmad::Dialect::cuda ? info.resident_threads / units : 0,
          .has_ptx_clock = info.has_ptx_clock,
          .can_start_early = device.can_start_early(),
          .cache_dir = is_forced ? "" : std::filesystem::absolute(settings.cache_dir).string(),
          .program_key = digest(parts),
          .source = std::string(program.source),
          .options = program.options,
          .items = {}};
}

// Brings the candidates up to date with the entries.
void enlist(WatchedKernel& kernel, bool are_inherited) {
  std::vector<Candidate>& candidates = kernel.candidates;
  for (Entry& entry : kernel.entries)
    if (entry.state != Entry::State::seen &&
        std::none_of(candidates.begin(), candidates.end(),
                     [&](const Candidate& c) { return c.entry == &entry; }))
      candidates.push_back({&entry, are_inherited});
  std::sort(candidates.begin(), candidates.end(), [](const Candidate& a, const Candidate& b) {
    return a.entry->guard.strictness() > b.entry->guard.strictness();
  });
}

Order::Item item_for(const WatchedKernel& kernel, const Entry& entry) {
  return {kernel.name, entry.guard, entry.usual_blocks};
}

std::unique_ptr<Variant> variant_in(GpuDevice& device, const std::shared_ptr<Module>& module,
                                    const Recipe& recipe, const Traits& traits, const Guard& guard) {
  std::unique_ptr<Kernel> kernel = module->kernel(kernel_name(recipe));
  if (recipe.starts_early) device.let_start_early(*kernel);
  return std::make_unique<Variant>(module, std::move(kernel), recipe, passed_arguments(traits, guard));
}

}  // namespace

std::unique_ptr<Adapter> Adapter::open(Services& services, GpuDevice& device, const Allocations& allocations,
                                       const ModuleSpec& program) {
  const Settings& settings = services.settings();
  // A binary that is dumped, loaded or debugged is the one that must run.
  if (!settings.adapt || settings.debug || !settings.dump_binary.empty() || !settings.load_binary.empty())
    return nullptr;
  if (!is_self_contained(program)) return nullptr;
  // Only NVIDIA's compilers show us the code that they made, for its rounding to be checked.
  const bool learns = (device.info().has_ptx_clock || is_forced(settings, "learn")) &&
                      !settings.cache_dir.empty() && is_private_folder(settings.cache_dir);
  if (!learns && forced_recipe(settings) == nullptr) return nullptr;
  return std::make_unique<Adapter>(services, device, allocations, program);
}

Adapter::Adapter(Services& services, GpuDevice& device, const Allocations& allocations,
                 const ModuleSpec& program)
    : services_(services),
      device_(device),
      allocations_(allocations),
      forced_(forced_recipe(services.settings())),
      order_(order_for(services.settings(), device, program, forced_ != nullptr)),
      text_(split_into_kernels(order_.source)),
      ledger_place_(order_.cache_dir, "", order_.program_key),
      ledger_(Ledger::parse(ledger_place_.load().value_or(""))),
      describer_(allocations) {}

Adapter::~Adapter() {
  if (first_launch_ == 0 || forced_ != nullptr) return;
  best_effort([&] {
    constexpr int64_t kMaxSavingsNs = 600 * Ledger::kFirstSavingsNs;
    const int64_t earned = (now_ns() - first_launch_) / kAgePerTrialTime;
    ledger_.savings_ns =
        std::clamp<int64_t>(ledger_.savings_ns + earned - spent_on_trials_, 0, kMaxSavingsNs);
    ledger_changed_ |= spent_on_trials_ != 0;
    review();
  });
}

WatchedKernel& Adapter::watch(const std::string& name) {
  if (const auto found = kernels_.find(name); found != kernels_.end()) return found->second;
  const auto text = std::find_if(text_.kernels.begin(), text_.kernels.end(),
                                 [&](const KernelText& kernel) { return kernel.name == name; });
  WatchedKernel kernel{name, text != text_.kernels.end() ? traits_of(*text) : std::nullopt, ledger_.of(name)};
  enlist(kernel, true);
  return kernels_.emplace(name, std::move(kernel)).first->second;
}

Variant* Adapter::choose(WatchedKernel& kernel, Kernel& plain, const futhark_rt_launch_desc& launch,
                         bool may_have_failed) {
  const Guard* guard = kernel.traits ? describer_.describe(*kernel.traits, launch, may_have_failed) : nullptr;
  if (guard == nullptr) return nullptr;
  const int64_t now = rough_now_ns();
  if (first_launch_ == 0) {
    first_launch_ = now;
    next_review_ = now + kFirstReviewNs;
  }
  if (forced_ != nullptr) {
    force(kernel, *guard);
  } else {
    if (now >= next_review_) {
      next_review_ = now + std::min(now - first_launch_, kMaxReviewIntervalNs);
      device_.queue().submit();
      best_effort([&] { review(); });
    }
    kernel.observations.add(*guard);
  }
  return pick({kernel, plain, launch, now}, *guard);
}

Variant* Adapter::pick(const Occasion& occasion, const Guard& launch) {
  for (Candidate& candidate : occasion.kernel.candidates) {
    Entry& entry = *candidate.entry;
    if (!entry.guard.covers(launch)) continue;
    if (!candidate.variant && entry.state != Entry::State::dropped && occasion.now >= candidate.next_look) {
      try {
        advance(occasion, candidate);
      } catch (const Error& error) {
        if (error.status() == FUTHARK_RT_DEVICE_LOST) throw;
        services_.log().print("kernel {} stays plain: {}", occasion.kernel.name, error.what());
        candidate.next_look = INT64_MAX;
      }
    }
    if (entry.state == Entry::State::dropped) return nullptr;
    if (candidate.variant && fills_device(candidate.variant->recipe(), occasion.launch.grid[0], order_.units))
      return candidate.variant.get();
  }
  return nullptr;
}

// The first launch gets a variant to itself. Each that differs then widens the guard.
void Adapter::force(WatchedKernel& kernel, const Guard& launch) {
  Entry entry{launch, Entry::State::ordered};
  for (const Entry& earlier : kernel.entries) {
    if (earlier.guard.covers(launch)) return;
    entry.guard.widen_to(earlier.guard);
  }
  if (kernel.entries.size() == Ledger::kMaxCompiled) return;
  kernel.entries.push_back(entry);
  enlist(kernel, false);
}

// Takes the step that is next for a candidate: its trial, or loading its winner.
void Adapter::advance(const Occasion& occasion, Candidate& candidate) {
  Entry& entry = *candidate.entry;
  const bool needs_trial = entry.state == Entry::State::ordered;
  if (needs_trial && occasion.launch.grid[0] < entry.usual_blocks) return;
  if (forced_ == nullptr) candidate.next_look = occasion.now + kLookIntervalNs;
  if (needs_trial && !Trial::is_possible(*occasion.kernel.traits, occasion.launch, allocations_)) return;
  if (needs_trial && forced_ == nullptr) {
    // A trial would show in a profile, as a gap that the program does not otherwise have.
    const EventLog::Sinks sinks = services_.events().active_sinks();
    if (sinks.report || sinks.file) return;
    if (entry.trial_ns >= trial_allowance(candidate, occasion.now)) {
      ledger_changed_ = true;  // this run adds to the savings
      return;
    }
  }

  device_.queue().submit();  // the device can work meanwhile
  const std::optional<Variants> variants = fetch(occasion, entry);
  if (needs_trial) {
    if (variants) try_out(occasion, candidate, *variants);
    return;
  }
  const Variants stored = variants.value_or(Variants());
  for (const Variants::Part& part : stored.parts)
    for (const Recipe* recipe : part.recipes)
      if (recipe->name == entry.recipe)
        candidate.variant = variant_in(device_, load(part), *recipe, *occasion.kernel.traits, entry.guard);
  if (candidate.variant) return;
  entry.state = Entry::State::ordered;  // the cache has let it go
  ledger_changed_ = true;
}

std::shared_ptr<Module> Adapter::load(const Variants::Part& part) {
  return device_.load(part.binary, {order_.source, order_.options, true});
}

std::optional<Variants> Adapter::fetch(const Occasion& occasion, const Entry& entry) {
  const Order::Item item = item_for(occasion.kernel, entry);
  if (forced_ != nullptr)
    return build_variants(order_, item, {nearest_recipe(order_, item, *forced_)},
                          open_compiler(order_.dialect, order_.compiler_target));
  const std::optional<std::string> stored = order_.place_of(item).load();
  return stored ? std::optional(Variants::decode(*stored)) : std::nullopt;
}

int64_t Adapter::trial_allowance(const Candidate& candidate, int64_t now) const {
  return (candidate.is_inherited ? ledger_.savings_ns : 0) + (now - first_launch_) / kAgePerTrialTime -
         spent_on_trials_;
}

void Adapter::try_out(const Occasion& occasion, Candidate& candidate, const Variants& variants) {
  Entry& entry = *candidate.entry;
  const std::string& name = occasion.kernel.name;
  ledger_changed_ = true;
  if (variants.parts.empty()) {
    services_.log().print("kernel {} stays plain: no variant both builds and rounds as it does", name);
    entry.state = Entry::State::dropped;
    return;
  }

  device_.queue().finish();  // the program's own work is not the trial's time
  const int64_t begin = now_ns();
  const auto charge = [begin](int64_t* spent) { *spent += now_ns() - begin; };
  const std::unique_ptr<int64_t, decltype(charge)> charged(&spent_on_trials_, charge);
  std::vector<std::pair<const Recipe*, std::shared_ptr<Module>>> loaded;
  for (const Variants::Part& part : variants.parts) {
    const std::shared_ptr<Module> module = load(part);
    for (const Recipe* recipe : part.recipes) loaded.emplace_back(recipe, module);
  }
  Trial trial(device_, *loaded.front().second, *occasion.kernel.traits, occasion.launch, allocations_);
  const int64_t first_run = now_ns();
  if (!trial.set_standard(occasion.plain)) {
    candidate.next_look = now_ns() + kLookIntervalNs;
    return;
  }
  // The first run may have met a stall, so the second has a say too, unless even one run is dear.
  const int64_t second_run = now_ns();
  const int64_t allowance = forced_ != nullptr ? INT64_MAX : trial_allowance(candidate, begin);
  int64_t run_ns = second_run - first_run;
  if (run_ns < allowance / 2) {
    trial.excuse_unrepeatable(occasion.plain);
    run_ns = std::min(run_ns, now_ns() - second_run);
  }
  entry.trial_ns = run_ns * 3 * (std::ssize(loaded) + 1);
  if (entry.trial_ns >= allowance) return;

  std::vector<std::unique_ptr<Variant>> entrants(1);
  const bool may_start_early = forced_ != nullptr || trial.time(occasion.plain) < kMaxEarlyNs;
  for (const auto& [recipe, module] : loaded) {
    if (recipe->starts_early && !may_start_early) continue;
    std::unique_ptr<Variant> variant =
        variant_in(device_, module, *recipe, *occasion.kernel.traits, entry.guard);
    if (trial.gives_same_results(*variant)) {
      entrants.push_back(std::move(variant));
    } else {
      services_.log().print("kernel {}: the variant {} gives other results, and is refused", name,
                            recipe->name);
    }
  }
  Standings standings{entrants.size() - 1, {}};
  if (forced_ == nullptr && entrants.size() > 1) {
    standings = hold_contest(entrants.size(), [&](size_t i) {
      return i == 0 ? trial.time(occasion.plain) : trial.time(*entrants[i]);
    });
    std::string times;
    for (size_t i = 1; i < entrants.size(); ++i)
      times += fmt::format(", {} {}", entrants[i]->recipe().name, standings.times[i]);
    services_.log().print("kernel {} in ns: plain {}{}", name, standings.times[0], times);
  }

  candidate.variant = std::move(entrants[standings.winner]);
  entry.state = candidate.variant ? Entry::State::kept : Entry::State::dropped;
  if (!candidate.variant) return;
  entry.recipe = candidate.variant->recipe().name;
  services_.log().print("kernel {} runs as the variant {}", name, entry.recipe);
}

void Adapter::review() {
  order_.items.clear();
  for (auto& [name, kernel] : kernels_) {
    ledger_changed_ |= learn(kernel.entries, kernel.observations.take_hot_groups());
    enlist(kernel, false);
    // Those of earlier processes too, in case their compiler was stopped.
    for (Candidate& candidate : kernel.candidates) {
      if (candidate.entry->state != Entry::State::ordered || std::exchange(candidate.was_sent, true))
        continue;
      Order::Item item = item_for(kernel, *candidate.entry);
      if (!candidate.is_inherited || (!is_being_compiled(order_) && !order_.place_of(item).load()))
        order_.items.push_back(std::move(item));
    }
  }
  if (std::exchange(ledger_changed_, false)) ledger_place_.store(ledger_.text());
  if (order_.items.empty()) return;
  services_.log().print("compiling variants for {} kinds of launch in the background", order_.items.size());
  try {
    compile_in_background(order_);
  } catch (const Error& error) {
    services_.log().print("{}", error.what());
  }
}

}  // namespace futhark_rt::core::adapt
