// Watches the launches of a program's kernels, has variants compiled for the steady ones, and swaps in those
// that prove right and faster. Not thread-safe.
#pragma once

#include "backends/gpu/adapt/audition.hpp"
#include "backends/gpu/adapt/launch_guard.hpp"
#include "backends/gpu/adapt/sharing.hpp"
#include "core/services.hpp"

namespace futhark_rt::core::adapt {

class Adapter {
 public:
  // Null if the settings, the device or the lack of a cache rule it out.
  static std::unique_ptr<Adapter> open(Services& services, GpuDevice& device, const Allocations& allocations,
                                       const ModuleSpec& program);

  Adapter(Services& services, GpuDevice& device, const Allocations& allocations, const ModuleSpec& program);

  // Lasts as long as the adapter.
  WatchedKernel& watch(const std::string& name) { return learning_.watch(name); }

  // What to launch in the place of `plain`. `catch_up` must queue all earlier launches. Only its failure and
  // the loss of the device are thrown.
  Choice choose(WatchedKernel& kernel, Kernel& plain, const futhark_rt_launch_desc& launch,
                bool may_have_failed, FunctionRef<void()> catch_up);
  // For the launch that was last given a choice, if that may fold. Null unless a variant with these
  // folds beats the copies and the rival.
  Variant* choose_folded(const WatchedKernel& kernel, Kernel& plain, const futhark_rt_launch_desc& launch,
                         const Folding& folding, FunctionRef<void()> catch_up);
  bool may_fold() const { return may_fold_; }
  // Of the launch that a member was last chosen for.
  Footprint footprint() const { return describer_.footprint(); }

 private:
  bool is_forced() const { return !forced_.empty(); }
  Traits read_traits(const std::string& kernel);
  void observe(WatchedKernel& kernel, const Guard& launch);
  Choice pick(const Occasion& occasion, const Guard& launch);
  void advance(const Occasion& occasion, Candidate& candidate);
  const Member* member_for(const Occasion& occasion, Variant* rival);
  void force_sharing();
  bool is_time_for_trial(const Occasion& occasion, int64_t trial_ns, bool is_inherited);
  // Charges the time of `hold` to the allowance.
  void hold_audition(const Occasion& occasion, FunctionRef<void(const Audition&)> hold);
  Rebuilder& rebuilder();
  std::optional<Variants> fetch(const Order::Item& item);
  Variants build_forced(const Order::Item& item);
  // All of them if `only` is empty.
  std::vector<std::unique_ptr<Variant>> load(const Variants& variants,
                                             const std::vector<std::string_view>& only);
  void try_out(const Occasion& occasion, Candidate& candidate, const Variants& variants);

  Services& services_;
  GpuDevice& device_;
  const Allocations& allocations_;
  // Unless it is empty, the last of these that suits is compiled at the first launch, and used unmeasured.
  const Rebuilder::Recipes forced_;
  const bool may_fold_;
  Learning learning_;
  Sharing sharing_;
  std::unique_ptr<Rebuilder> rebuilder_;  // for those
  std::map<std::string, size_t, std::less<>> kernel_starts_;
  LaunchDescriber describer_;
};

}  // namespace futhark_rt::core::adapt
