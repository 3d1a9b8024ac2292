#include "backends/gpu/adapt/adapter.hpp"

#include <fmt/ranges.h>

#include "backends/gpu/adapt/shares.hpp"
#include "backends/gpu/build_inputs.hpp"
#include "core/forced.hpp"
#include "core/text.hpp"
#include "ir/print.hpp"
#include "passes/gpu/program.hpp"

namespace futhark_rt::core::adapt {
namespace {

// Change it whenever variants are written or launched in another way.
constexpr std::string_view kVariantFormat = "variants 8";

// Up to some milliseconds behind now_ns(), and several times cheaper, which counts at every launch.
int64_t rough_now_ns() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  return now.tv_sec * 1'000'000'000 + now.tv_nsec;
}

Rebuilder::Recipes forced_recipes(const Settings& settings) {
  Rebuilder::Recipes forced;
  for (const Recipe& recipe : passes::gpu::kRecipes)
    if (is_forced(settings, recipe.name)) forced.push_back(&recipe);
  if (forced.empty() && (is_forced(settings, "shared") || is_forced(settings, "folded")))
    forced.push_back(passes::gpu::kRecipes.data());
  return forced;
}

// Another option may let the compiler change results, and then in another way for each variant.
bool keeps_arithmetic_exact(const ModuleSpec& program) {
  return std::all_of(program.options.begin(), program.options.end(), [](std::string_view option) {
    return (option.starts_with("-D") || option.starts_with("-cl-std=")) &&
           option.find(' ') == std::string_view::npos;
  });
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

// The first launch gets a variant to itself. Each that differs then widens the guard.
void order_at_once(WatchedKernel& kernel, const Guard& launch) {
  Entry entry{launch, Entry::State::ordered};
  for (const Entry& earlier : kernel.entries) {
    if (earlier.guard.covers(launch)) return;
    entry.guard.widen_to(earlier.guard);
  }
  if (kernel.entries.size() == Ledger::kMaxCompiled) return;
  kernel.entries.push_back(entry);
  kernel.enlist(false);
}

}  // namespace

std::unique_ptr<Adapter> Adapter::open(Services& services, GpuDevice& device, const Allocations& allocations,
                                       const ModuleSpec& program) {
  const Settings& settings = services.settings();
  // A binary that is dumped, loaded or debugged is the one that must run.
  if (!settings.adapt || settings.debug || !settings.dump_binary.empty() || !settings.load_binary.empty())
    return nullptr;
  // Only NVIDIA's compilers show us the code that they made, for its rounding to be checked.
  const bool learns = (device.info().has_ptx_clock || core::is_forced(settings, "learn")) &&
                      !settings.cache_dir.empty() && is_private_folder(settings.cache_dir);
  if (!learns && forced_recipes(settings).empty()) return nullptr;
  if (!keeps_arithmetic_exact(program) || !is_self_contained(program)) return nullptr;
  return std::make_unique<Adapter>(services, device, allocations, program);
}

Adapter::Adapter(Services& services, GpuDevice& device, const Allocations& allocations,
                 const ModuleSpec& program)
    : services_(services),
      device_(device),
      allocations_(allocations),
      forced_(forced_recipes(services.settings())),
      may_fold_(device.dialect() == lmad::Dialect::cuda &&
                (!is_forced() || core::is_forced(services.settings(), "folded"))),
      learning_(order_for(services.settings(), device, program, is_forced()), services.log()),
      sharing_(learning_, device, services.log()),
      kernel_starts_(passes::gpu::kernel_starts(learning_.order().source)),
      describer_(allocations) {
  if (core::is_forced(services.settings(), "shared") && learning_.order().can_share_launches())
    force_sharing();
}

void Adapter::force_sharing() {
  std::vector<std::string> members;
  for (const auto& [name, start] : kernel_starts_)
    if (can_be_member(rebuilder().traits(name))) members.push_back(name);
  const Order& order = learning_.order();
  sharing_.force(rebuilder().build_shared(members, open_compiler(order.dialect, order.compiler_target)));
}

Rebuilder& Adapter::rebuilder() {
  if (!rebuilder_) rebuilder_ = learning_.order().rebuilder();
  return *rebuilder_;
}

Traits Adapter::read_traits(const std::string& kernel) {
  Traits traits{.refusal = "it is not written as Futhark writes kernels"};
  const auto start = kernel_starts_.find(kernel);
  if (start == kernel_starts_.end()) return traits;
  std::string_view text = learning_.order().source;
  for (const auto& [name, other] : kernel_starts_)
    if (other > start->second) text = text.substr(0, other);
  best_effort(
      [&] { traits = passes::gpu::traits_of(passes::gpu::kernels_in(text.substr(start->second)).at(0)); });
  return traits;
}

Choice Adapter::choose(WatchedKernel& kernel, Kernel& plain, const futhark_rt_launch_desc& launch,
                       bool may_have_failed, FunctionRef<void()> catch_up) {
  if (!kernel.traits) {
    kernel.traits = read_traits(kernel.name);
    if (!kernel.traits->refusal.empty())
      services_.log().print("kernel {} stays plain: {}", kernel.name, kernel.traits->refusal);
  }
  const Guard* guard =
      kernel.traits->refusal.empty() ? describer_.describe(*kernel.traits, launch, may_have_failed) : nullptr;
  if (guard == nullptr) return {};
  const int64_t now = rough_now_ns();
  if (!is_forced() && learning_.is_review_due(now)) {
    device_.queue().submit();
    best_effort([&] { learning_.review(); });
  }
  observe(kernel, *guard);
  const Occasion occasion{kernel, plain, launch, now, catch_up};
  Choice choice = pick(occasion, *guard);
  if (choice.stepper == nullptr) choice.member = member_for(occasion, choice.variant);
  choice.may_fold = choice.stepper == nullptr && choice.member == nullptr;
  return choice;
}

Variant* Adapter::choose_folded(const WatchedKernel& kernel, Kernel& plain,
                                const futhark_rt_launch_desc& launch, const Folding& folding,
                                FunctionRef<void()> catch_up) {
  WatchedKernel* folded = learning_.watch_folded(kernel, folding.suffix);
  if (folded == nullptr) return nullptr;
  observe(*folded, describer_.last());
  return pick({*folded, plain, launch, rough_now_ns(), catch_up, &folding}, describer_.last()).variant;
}

void Adapter::observe(WatchedKernel& kernel, const Guard& launch) {
  if (is_forced()) return order_at_once(kernel, launch);
  if (!kernel.has_own_entry_for(launch)) kernel.observations.add(launch);
}

const Member* Adapter::member_for(const Occasion& occasion, Variant* rival) {
  constexpr int64_t kMemberTrialNs = 1'000'000;
  bool is_caught_up = true;
  try {
    return sharing_.member_for(occasion, [&](const Member& member, Module& tools, bool is_inherited) {
      std::optional<bool> is_admitted;
      if (!is_time_for_trial(occasion, kMemberTrialNs, is_inherited)) return is_admitted;
      is_caught_up = false;
      occasion.catch_up();
      is_caught_up = true;
      hold_audition(occasion,
                    [&](const Audition& audition) { is_admitted = audition.admits(member, tools, rival); });
      return is_admitted;
    });
  } catch (const Error& error) {
    if (error.status() == FUTHARK_RT_DEVICE_LOST || !is_caught_up) throw;
    services_.log().print("kernel {} shares no launch: {}", occasion.kernel.name, error.what());
    return nullptr;
  }
}

Choice Adapter::pick(const Occasion& occasion, const Guard& launch) {
  for (Candidate& candidate : occasion.kernel.candidates) {
    Entry& entry = *candidate.entry;
    if (!entry.guard.covers(launch)) continue;
    if (!candidate.is_loaded() && entry.state != Entry::State::dropped &&
        occasion.now >= candidate.next_look) {
      occasion.catch_up();
      try {
        advance(occasion, candidate);
      } catch (const Error& error) {
        if (error.status() == FUTHARK_RT_DEVICE_LOST) throw;
        services_.log().print("kernel {} stays plain: {}", occasion.kernel.name, error.what());
        candidate.next_look = INT64_MAX;
      }
    }
    if (entry.state == Entry::State::dropped) return {};
    Variant* variant = candidate.variant.get();
    if (variant != nullptr ? fills_device(variant->recipe(), occasion.launch.grid[0], learning_.order().units)
                           : candidate.is_loaded())
      return {variant, candidate.stepper.get()};
  }
  return {};
}

// Takes the step that is next for a candidate: its trial, or loading its winner.
void Adapter::advance(const Occasion& occasion, Candidate& candidate) {
  Entry& entry = *candidate.entry;
  const bool needs_trial = entry.state == Entry::State::ordered;
  if (needs_trial && occasion.launch.grid[0] < entry.usual_blocks) return;
  if (!is_forced()) candidate.next_look = occasion.now + kLookIntervalNs;
  if (needs_trial && !is_time_for_trial(occasion, entry.trial_ns, candidate.is_inherited)) return;

  device_.queue().submit();  // the device can work meanwhile
  const std::optional<Variants> variants = fetch(occasion.kernel.item_for(entry));
  if (needs_trial) {
    if (variants) try_out(occasion, candidate, *variants);
    return;
  }
  for (auto& winner : load(variants.value_or(Variants()), split(entry.recipe, "+")))
    (winner->stencil() != nullptr ? candidate.stepper : candidate.variant) = std::move(winner);
  if (candidate.is_loaded()) return;
  entry.state = Entry::State::ordered;  // the cache has let it go
  learning_.note_change();
}

bool Adapter::is_time_for_trial(const Occasion& occasion, int64_t trial_ns, bool is_inherited) {
  if (!Trial::is_possible(*occasion.kernel.traits, occasion.launch, allocations_)) return false;
  if (is_forced()) return true;
  // A trial would show in a profile, as a gap that the program does not otherwise have.
  const EventLog::Sinks sinks = services_.events().active_sinks();
  if (sinks.report || sinks.file) return false;
  if (trial_ns < learning_.trial_allowance(is_inherited, occasion.now)) return true;
  learning_.note_change();  // this run adds to the savings
  return false;
}

std::optional<Variants> Adapter::fetch(const Order::Item& item) {
  if (is_forced()) return build_forced(item);
  const std::optional<std::string> stored = learning_.order().place_of(item).load();
  return stored ? std::optional(Variants::decode(*stored)) : std::nullopt;
}

Variants Adapter::build_forced(const Order::Item& item) {
  const Order& order = learning_.order();
  const Recipe* chosen = passes::gpu::kRecipes.data();
  for (const Recipe* recipe : forced_)
    if (is_worth_building(*recipe, order, item, rebuilder())) chosen = recipe;
  const auto dump = [&](std::string_view pass, const ir::Function& kernel) {
    if (core::is_forced(services_.settings(), fmt::format("dump_{}", pass)))
      services_.log().print("after {}:\n{}", pass, ir::print(kernel, ir::Lines::fresh));
  };
  return rebuilder().build(item.kernel, known_by(item.guard, rebuilder().traits(item.kernel)), {chosen},
                           open_compiler(order.dialect, order.compiler_target), dump);
}

std::vector<std::unique_ptr<Variant>> Adapter::load(const Variants& variants,
                                                    const std::vector<std::string_view>& only) {
  const Order& order = learning_.order();
  std::vector<std::unique_ptr<Variant>> loaded;
  for (const Variants::Part& part : variants.parts) {
    std::shared_ptr<Module> module;
    for (const passes::gpu::Signature& signature : part.kernels) {
      const Recipe* recipe = signature.recipe;
      if (!only.empty() && std::find(only.begin(), only.end(), recipe->name) == only.end()) continue;
      if (!module) module = device_.load(part.binary, {order.source, order.options, true});
      std::unique_ptr<Kernel> kernel = module->kernel(recipe->kernel_name());
      if (recipe->starts_early) device_.let_start_early(*kernel);
      loaded.push_back(std::make_unique<Variant>(module, std::move(kernel), signature, allocations_));
    }
  }
  return loaded;
}

void Adapter::hold_audition(const Occasion& occasion, FunctionRef<void(const Audition&)> hold) {
  device_.queue().finish();  // the program's own work is not the trial's time
  const auto charge = [begin = now_ns()](Learning* learning) {
    learning->charge_for_trial(now_ns() - begin);
  };
  const std::unique_ptr<Learning, decltype(charge)> charged(&learning_, charge);
  Log& log = services_.log();
  hold({device_, allocations_, log, occasion.kernel.name, *occasion.kernel.traits, occasion.plain,
        occasion.launch, is_forced(), occasion.folding});
}

void Adapter::try_out(const Occasion& occasion, Candidate& candidate, const Variants& variants) {
  Entry& entry = *candidate.entry;
  const std::string& name = occasion.kernel.name;
  Log& log = services_.log();
  learning_.note_change();
  if (variants.parts.empty()) {
    log.print("kernel {} stays plain: {}", name,
              variants.refusal.empty() ? "no variant builds" : variants.refusal);
    entry.state = Entry::State::dropped;
    return;
  }
  if (!variants.refusal.empty()) log.print("kernel {}: {}", name, variants.refusal);

  Audition::Verdict verdict;
  hold_audition(occasion, [&](const Audition& audition) {
    const int64_t allowance =
        is_forced() ? INT64_MAX : learning_.trial_allowance(candidate.is_inherited, now_ns());
    verdict = audition.hold(load(variants, {}), allowance);
  });
  entry.trial_ns = verdict.trial_ns;
  if (!verdict.is_reached) {
    candidate.next_look = now_ns() + kLookIntervalNs;
    return;
  }
  candidate.variant = std::move(verdict.winner);
  candidate.stepper = std::move(verdict.stepper);
  entry.state = candidate.is_loaded() ? Entry::State::kept : Entry::State::dropped;
  std::vector<std::string_view> winners;
  for (const Variant* winner : {candidate.variant.get(), candidate.stepper.get()})
    if (winner != nullptr)
      log.print("kernel {} runs as the variant {}", name, winners.emplace_back(winner->recipe().name));
  if (!winners.empty()) entry.recipe = fmt::format("{}", fmt::join(winners, "+"));
}

}  // namespace futhark_rt::core::adapt
