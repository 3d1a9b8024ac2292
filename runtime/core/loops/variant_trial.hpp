// Chooses among the variants of a loop, which all give the same results, by timing them on its real work.
//
// A round times each variant once, on neighbouring slices or calls. Times are compared only within a round,
// so work that drifts does not mislead, and the median over the rounds ignores a page fault or a pre-emption.
// The choice is reviewed later, and less often each time that it stands.
#pragma once

#include <futhark_rt/glue/loop_calls.h>

#include <array>
#include <string_view>

namespace futhark_rt::core {

using VariantSet = unsigned;  // a bit for each

constexpr VariantSet bit_of(int variant) { return 1U << variant; }

inline constexpr std::array<std::string_view, FUTHARK_RT_VARIANTS> kVariantNames{
    "plain", "avx2", "avx512", "lanes", "wide_lanes", "tiles", "wide_tiles", "copies"};

// Those that are worth running on a CPU whose copy kernels have the instruction set `isa`.
VariantSet runnable_variants(std::string_view isa);

// A view of the state that generated code holds. Any thread may use it, and none ever waits.
class VariantTrial {
 public:
  static constexpr int kNone = -1;
  static constexpr int64_t kSampleNs = 20'000;

  explicit VariantTrial(futhark_rt_trial& state) : state_(state) {}

  // kNone until the trial is over.
  int chosen() const;
  // The variant to time next, or kNone if no trial is under way.
  int wanted() const;
  // Of the latest sample, or 0.
  float each_ns() const;
  // The iterations that are likely to fill a sample, or 0 before the first.
  int64_t fitting_iterations() const;
  bool is_due(int64_t now_ns) const;

  // The chosen variant keeps giving up, so the data has changed since it won. Brings the review forward.
  void doubt();

  void start(VariantSet candidates);
  // Adds a run of `variant`, which may end the trial. A run that held other trials is not what it will be
  // later, so it counts only once there have been many such.
  void record(int variant, int64_t ns, int64_t iterations, bool held_trials, int64_t now_ns);

 private:
  void end_round(int64_t now_ns);
  void choose(int variant, int64_t review_at_ns);
  void want_next();

  futhark_rt_trial& state_;
};

}  // namespace futhark_rt::core
