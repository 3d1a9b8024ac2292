#include "backends/gpu/adapt/learning.hpp"

#include "backends/gpu/adapt/compiler_process.hpp"
#include "core/profile/events.hpp"

namespace futhark_rt::core::adapt {
namespace {

constexpr int64_t kFirstReviewNs = 250'000'000;
constexpr int64_t kMaxReviewIntervalNs = 600'000'000'000;
// Trials take at most this share of the time that a program has run.
constexpr int64_t kAgePerTrialTime = 100;
constexpr int64_t kMaxSavingsNs = 600 * Ledger::kFirstSavingsNs;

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
      ledger_(Ledger::parse(ledger_place_.load().value_or(""))) {}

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

bool Learning::is_review_due(int64_t now) {
  if (first_launch_ == 0) {
    first_launch_ = now;
    next_review_ = now + kFirstReviewNs;
  }
  if (now < next_review_) return false;
  next_review_ = now + std::min(now - first_launch_, kMaxReviewIntervalNs);
  return true;
}

int64_t Learning::trial_allowance(const Candidate& candidate, int64_t now) const {
  return (candidate.is_inherited ? ledger_.savings_ns : 0) + (now - first_launch_) / kAgePerTrialTime -
         spent_on_trials_;
}

void Learning::review() {
  order_.items.clear();
  for (auto& [name, kernel] : kernels_) {
    ledger_changed_ |= learn(kernel.entries, kernel.observations.take_hot_groups());
    kernel.enlist(false);
    // Those of earlier processes too, in case their compiler was stopped.
    for (Candidate& candidate : kernel.candidates) {
      if (candidate.entry->state != Entry::State::ordered || std::exchange(candidate.was_sent, true))
        continue;
      Order::Item item = kernel.item_for(*candidate.entry);
      if (!candidate.is_inherited || (!is_being_compiled(order_) && !order_.place_of(item).load()))
        order_.items.push_back(std::move(item));
    }
  }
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
