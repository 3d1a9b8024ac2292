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

// How often the kernel cache is searched for what has been ordered.
inline constexpr int64_t kLookIntervalNs = 50'000'000;

// A kernel's place in shared launches.
struct Membership {
  Member member{};
  int64_t most_threads = 0;  // of a launch that may be shared
  size_t settled_for = 0;    // the number of kernels for shared launches that had been loaded by then
  int64_t next_look = 0;
};

struct WatchedKernel {
  std::string name;
  Ledger::Entries& entries;
  std::optional<Traits> traits{};  // read at its first launch
  Observations observations{};
  std::vector<Candidate> candidates{};  // the strictest first
  Membership membership{};

  // Brings the candidates up to date with the entries.
  void enlist(bool are_inherited);
  // Then nothing more can be learned from the launch.
  bool has_own_entry_for(const Guard& launch) const;
  Order::Item item_for(const Entry& entry) const { return {name, entry.guard, entry.usual_blocks}; }
};

// A launch that something may stand in for.
struct Occasion {
  WatchedKernel& kernel;
  Kernel& plain;
  const futhark_rt_launch_desc& launch;
  int64_t now;
  FunctionRef<void()> catch_up;      // queues all earlier launches
  const Folding* folding = nullptr;  // if `kernel` is watched with folds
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

  // The same for the kernel with folds. Null if it has had too many others.
  WatchedKernel* watch_folded(const WatchedKernel& kernel, const std::string& suffix);

  // To be told of every launch. It is true ever more rarely, so a program that never settles pays less and
  // less.
  bool is_review_due(int64_t now);
  // Orders variants for the launches that have been observed, and stores the ledger.
  void review();
  void note_change() { ledger_changed_ = true; }

  // For the kernel of shared launches, with all the small kernels that are known. It has no members before
  // there are any.
  const Order::Item& sharing() const { return sharing_; }
  // What the trial of a member found. It is `ordered` until then.
  Entry& entry_as_member(const std::string& kernel, const Order::Item& sharing);
  bool is_inherited(const Order::Item& sharing) const { return sharing.kernel == inherited_sharing_; }

  int64_t trial_allowance(bool is_inherited, int64_t now) const;
  void charge_for_trial(int64_t ns) { spent_on_trials_ += ns; }

 private:
  void gather_members();
  bool must_send(const Order::Item& item, bool is_inherited) const;

  Order order_;
  Log& log_;
  KernelCache ledger_place_;
  Ledger ledger_;
  bool ledger_changed_ = false;
  std::map<std::string, WatchedKernel> kernels_;
  Order::Item sharing_{"", {0, {1, 1}}, 1};
  std::string inherited_sharing_;
  std::string sent_sharing_;
  int64_t first_launch_ = 0;
  int64_t next_review_ = 0;
  int64_t spent_on_trials_ = 0;
};

}  // namespace futhark_rt::core::adapt
