#include "backends/gpu/adapt/learning.hpp"

#include "backends/gpu/adapt/compiler_process.hpp"
#include "core/profile/events.hpp"
#include "core/text.hpp"

namespace futhark_rt::core::adapt {
namespace {

constexpr int64_t kFirstReviewNs = 250'000'000;
constexpr int64_t kMaxReviewIntervalNs = 600'000'000'000;
// Trials take at most this share of the time that a program has run.
constexpr int64_t kAgePerTrialTime = 100;
constexpr int64_t kMaxSavingsNs = 300 * Ledger::kFirstSavingsNs;

// Under this name the ledger has an entry for each kernel of shared launches, with the members as its recipe.
constexpr const char* kSharings = "+";
constexpr size_t kMaxSharings = 4;
constexpr size_t kMaxMembers = 96;

}  // namespace

void WatchedKernel::enlist(bool are_inherited) {
  for (Entry& entry : entries)
    if (entry.state != Entry::State::seen &&
        std::none_of(candidates.begin(), candidates.end(),
                     [&](const Candidate& c) { return c.entry == &entry; }))
      candidates.push_back({&entry, are_inherited});
  std::sort(candidates.begin(), candidates.end(), [](const Candidate& a, const Candidate& b) {
    return a.entry->guard.strictness() > b.entry->guard.strictness();
  });
}

bool WatchedKernel::has_own_entry_for(const Guard& launch) const {
  return std::any_of(candidates.begin(), candidates.end(), [&](const Candidate& candidate) {
    return !candidate.entry->is_general && candidate.entry->guard.covers(launch);
  });
}

Learning::Learning(Order order, Log& log)
    : order_(std::move(order)),
      log_(log),
      ledger_place_(order_.cache_dir, "", order_.program_key),
      ledger_(Ledger::parse(ledger_place_.load().value_or(""))) {
  if (const Ledger::Entries& sharings = ledger_.of(kSharings); !sharings.empty())
    inherited_sharing_ = sharing_.kernel = sharings.back().recipe;
}

Learning::~Learning() {
  if (first_launch_ == 0) return;
  best_effort([&] {
    const int64_t earned = (now_ns() - first_launch_) / kAgePerTrialTime;
    ledger_.savings_ns =
        std::clamp<int64_t>(ledger_.savings_ns + earned - spent_on_trials_, 0, kMaxSavingsNs);
    ledger_changed_ |= spent_on_trials_ != 0;
    review();
  });
}

WatchedKernel& Learning::watch(const std::string& name) {
  const auto [place, is_new] = kernels_.try_emplace(name, WatchedKernel{name, ledger_.of(name)});
  if (is_new) place->second.enlist(true);
  return place->second;
}

WatchedKernel* Learning::watch_folded(const WatchedKernel& kernel, const std::string& suffix) {
  constexpr ptrdiff_t kMaxFoldings = 3;
  const std::string name = kernel.name + suffix;
  if (!ledger_.has(name) && ledger_.count_from(kernel.name + "~") >= kMaxFoldings) return nullptr;
  WatchedKernel& folded = watch(name);
  if (!folded.traits) folded.traits = kernel.traits;
  return &folded;
}

bool Learning::is_review_due(int64_t now) {
  if (first_launch_ == 0) {
    first_launch_ = now;
    next_review_ = now + kFirstReviewNs;
  }
  if (now < next_review_) return false;
  next_review_ = now + std::min(now - first_launch_, kMaxReviewIntervalNs);
  return true;
}

Entry& Learning::entry_as_member(const std::string& kernel, const Order::Item& sharing) {
  Ledger::Entries& entries = ledger_.of(fmt::format("{}@{}", kernel, digest({sharing.kernel})));
  return entries.empty() ? entries.emplace_back(Entry{sharing.guard, Entry::State::ordered})
                         : entries.front();
}

void Learning::gather_members() {
  Ledger::Entries& sharings = ledger_.of(kSharings);
  if (!order_.can_share_launches() || sharings.size() >= kMaxSharings) return;
  std::vector<std::string> members = sharing_.members();
  const size_t known = members.size();
  for (const auto& [name, kernel] : kernels_) {
    const bool is_small = std::any_of(kernel.entries.begin(), kernel.entries.end(), [](const Entry& entry) {
      return StepList::is_small(entry.usual_blocks, entry.usual_threads);
    });
    if (!is_small || name != passes::gpu::kernel_in(name) || !kernel.traits ||
        !can_be_member(*kernel.traits) || members.size() == kMaxMembers ||
        std::find(members.begin(), members.end(), name) != members.end())
      continue;
    members.push_back(name);
    sharing_.kernel += "+" + name;
  }
  if (members.size() == known) return;
  sharings.push_back({.guard = sharing_.guard, .state = Entry::State::ordered, .recipe = sharing_.kernel});
  ledger_changed_ = true;
}

// Those of earlier processes too, in case their compiler was stopped.
bool Learning::must_send(const Order::Item& item, bool is_inherited) const {
  return !is_inherited || (!is_being_compiled(order_) && !order_.place_of(item).load());
}

int64_t Learning::trial_allowance(bool is_inherited, int64_t now) const {
  return (is_inherited ? ledger_.savings_ns : 0) + (now - first_launch_) / kAgePerTrialTime -
         spent_on_trials_;
}

void Learning::review() {
  order_.items.clear();
  for (auto& [name, kernel] : kernels_) {
    ledger_changed_ |=
        learn(kernel.entries, kernel.observations.take_hot_groups(kernel.traits && kernel.traits->has_loops));
    kernel.enlist(false);
    for (Candidate& candidate : kernel.candidates) {
      if (candidate.entry->state != Entry::State::ordered || std::exchange(candidate.was_sent, true))
        continue;
      Order::Item item = kernel.item_for(*candidate.entry);
      if (must_send(item, candidate.is_inherited)) order_.items.push_back(std::move(item));
    }
  }
  gather_members();
  if (std::exchange(sent_sharing_, sharing_.kernel) != sharing_.kernel &&
      must_send(sharing_, is_inherited(sharing_)))
    order_.items.push_back(sharing_);
  if (std::exchange(ledger_changed_, false)) ledger_place_.store(ledger_.text());
  if (order_.items.empty()) return;
  log_.print("compiling variants for {} kinds of launch in the background", order_.items.size());
  try {
    compile_in_background(order_);
  } catch (const Error& error) {
    log_.print("{}", error.what());
  }
}

}  // namespace futhark_rt::core::adapt
