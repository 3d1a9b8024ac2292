// The kernels that are watched, and what is carried from one run of their program to the next: the ledger,
// the orders for variants, and the time that trials may take. Not thread-safe.
#pragma once

#include "backends/gpu/adapt/order.hpp"
#include "backends/gpu/adapt/variant.hpp"
#include "core/log.hpp"

namespace futhark_rt::core::adapt {

// An entry of the ledger that is waiting for its trial, or has won it.
struct Candidate {
  Entry* entry;
  bool is_inherited;  // an earlier process ordered it
  bool was_sent = false;
  int64_t next_look = 0;  // for its variants
  std::unique_ptr<Variant> variant{};
  std::unique_ptr<Variant> stepper{};

  bool is_loaded() const { return variant || stepper; }
};

struct WatchedKernel {
  std::string name;
  Ledger::Entries& entries;
  std::optional<Traits> traits{};  // read at its first launch
  Observations observations{};
  std::vector<Candidate> candidates{};  // the strictest first

  // Brings the candidates up to date with the entries.
  void enlist(bool are_inherited);
  // Then nothing more can be learned from the launch.
  bool has_own_entry_for(const Guard& launch) const;
  Order::Item item_for(const Entry& entry) const { return {name, entry.guard, entry.usual_blocks}; }
};

class Learning {
 public:
  Learning(Order order, Log& log);
  Learning(const Learning&) = delete;
  // Passes on what was learned.
  ~Learning();

  const Order& order() const { return order_; }
  // Lasts as long as this does.
  WatchedKernel& watch(const std::string& name);

  // To be told of every launch. It is true ever more rarely, so a program that never settles pays less and
  // less.
  bool is_review_due(int64_t now);
  // Orders variants for the launches that have been observed, and stores the ledger.
  void review();
  void note_change() { ledger_changed_ = true; }

  int64_t trial_allowance(const Candidate& candidate, int64_t now) const;
  void charge_for_trial(int64_t ns) { spent_on_trials_ += ns; }

 private:
  Order order_;
  Log& log_;
  KernelCache ledger_place_;
  Ledger ledger_;
  bool ledger_changed_ = false;
  std::map<std::string, WatchedKernel> kernels_;
  int64_t first_launch_ = 0;
  int64_t next_review_ = 0;
  int64_t spent_on_trials_ = 0;
};

}  // namespace futhark_rt::core::adapt
