#include "core/loops/variant_trial.hpp"

#include <algorithm>
#include <atomic>
#include <bit>

#include "lmad/invariant.hpp"

namespace futhark_rt::core {
namespace {

// Rounds this long are too dear to have many of, and are hardly disturbed by an interrupt.
constexpr int64_t kLongRoundNs = 2'000'000;
constexpr int64_t kFirstReviewNs = 200'000'000;
// So that trials take at most a hundredth of the time.
constexpr int64_t kReviewOverTrial = 100;
// Or a twentieth, while a variant wins although it often gives up.
constexpr int64_t kDoubtOverTrial = 20;
constexpr int kMostDoublings = 7;
constexpr int kMostDiscards = 64;
// A few cheap iterations say little of the next thousand, and a slice cannot be cut short.
constexpr float kMostGrowth = 4;

template <typename T>
T read_shared(T& slot) {
  return std::atomic_ref(slot).load(std::memory_order_relaxed);
}
template <typename T>
void write_shared(T& slot, auto value) {
  std::atomic_ref(slot).store(static_cast<T>(value), std::memory_order_relaxed);
}

// A thread that finds the trial busy leaves it alone.
template <typename Action>
void if_free(futhark_rt_trial& state, const Action& action) {
  const std::atomic_ref busy(state.busy);
  if (busy.exchange(1, std::memory_order_acquire) != 0) return;
  action();
  busy.store(0, std::memory_order_release);
}

}  // namespace

VariantSet runnable_variants(std::string_view isa) {
  VariantSet set = bit_of(FUTHARK_RT_VARIANT_PLAIN) | bit_of(FUTHARK_RT_VARIANT_COPIES);
  if (isa == "neon" || isa.starts_with("avx"))
    set |=
        bit_of(FUTHARK_RT_VARIANT_AVX2) | bit_of(FUTHARK_RT_VARIANT_LANES) | bit_of(FUTHARK_RT_VARIANT_TILES);
  // Skylake and Cascade Lake, which lack VBMI, lower their clock after AVX-512 instructions. That slows the
  // code around a loop, where no trial sees it.
  if (isa == "avx512vbmi")
    set |= bit_of(FUTHARK_RT_VARIANT_AVX512) | bit_of(FUTHARK_RT_VARIANT_WIDE_LANES) |
           bit_of(FUTHARK_RT_VARIANT_WIDE_TILES);
  return set;
}

int VariantTrial::chosen() const { return read_shared(state_.chosen) - 1; }
int VariantTrial::wanted() const { return read_shared(state_.wanted) - 1; }
float VariantTrial::each_ns() const { return read_shared(state_.last_each_ns); }
bool VariantTrial::is_due(int64_t now_ns) const { return now_ns >= read_shared(state_.review_at_ns); }

int64_t VariantTrial::fitting_iterations() const {
  const float each = each_ns();
  const auto most = static_cast<float>(read_shared(state_.last_iterations)) * kMostGrowth;
  return each > 0 ? static_cast<int64_t>(std::min(kSampleNs / each, most)) : 0;
}

void VariantTrial::doubt() {
  const int64_t earliest = read_shared(state_.earliest_review_ns);
  if (earliest != 0 && earliest < read_shared(state_.review_at_ns))
    write_shared(state_.review_at_ns, earliest);
}

void VariantTrial::start(VariantSet candidates) {
  FUTHARK_RT_INVARIANT(candidates != 0);
  if_free(state_, [&] {
    if (wanted() != kNone) return;
    if (std::has_single_bit(candidates)) return choose(std::countr_zero(candidates), INT64_MAX);
    state_.remaining = static_cast<uint8_t>(candidates);
    state_.timed = state_.round = 0;
    state_.sample_ns = state_.sample_iterations = state_.spent_ns = state_.discards = 0;
    want_next();
    write_shared(state_.chosen, 0);
  });
}

// The first of a round warms the caches for the others, so the order turns round.
void VariantTrial::want_next() {
  const VariantSet waiting = state_.remaining & ~VariantSet{state_.timed};
  FUTHARK_RT_INVARIANT(waiting != 0 && state_.round < FUTHARK_RT_TRIAL_ROUNDS);
  write_shared(state_.wanted, state_.round % 2 == 0 ? static_cast<int>(std::bit_width(waiting))
                                                    : std::countr_zero(waiting) + 1);
}

void VariantTrial::choose(int variant, int64_t review_at_ns) {
  write_shared(state_.review_at_ns, review_at_ns);
  write_shared(state_.chosen, variant + 1);
  write_shared(state_.wanted, 0);
}

void VariantTrial::record(int variant, int64_t ns, int64_t iterations, bool held_trials, int64_t now_ns) {
  if_free(state_, [&] {
    if (variant != wanted()) return;
    write_shared(state_.last_each_ns, static_cast<float>(ns) / static_cast<float>(iterations));
    write_shared(state_.last_iterations, iterations);
    if (held_trials && ns < kLongRoundNs && ++state_.discards < kMostDiscards) return;
    state_.sample_ns += ns;
    state_.sample_iterations += iterations;
    if (state_.sample_ns < kSampleNs) return;
    state_.each_ns[state_.round][variant] =
        static_cast<float>(state_.sample_ns) / static_cast<float>(state_.sample_iterations);
    state_.spent_ns += state_.sample_ns;
    state_.sample_ns = state_.sample_iterations = 0;
    state_.timed |= static_cast<uint8_t>(bit_of(variant));
    if (state_.timed == state_.remaining) return end_round(now_ns);
    want_next();
  });
}

void VariantTrial::end_round(int64_t now_ns) {
  const size_t rounds = ++state_.round;
  // A variant's times over the leader's of the same round, least first.
  const auto ratios = [&](int variant, int leader) {
    std::array<float, FUTHARK_RT_TRIAL_ROUNDS> sorted{};
    for (size_t i = 0; i < rounds; ++i) {
      sorted[i] = state_.each_ns[i][variant] / state_.each_ns[i][leader];
      for (size_t at = i; at > 0 && sorted[at] < sorted[at - 1]; --at) std::swap(sorted[at], sorted[at - 1]);
    }
    return sorted;
  };
  const auto remains = [&](int variant) { return (state_.remaining & bit_of(variant)) != 0; };
  int leader = std::countr_zero(state_.remaining);
  for (int variant = leader + 1; variant < FUTHARK_RT_VARIANTS; ++variant)
    if (remains(variant) && ratios(variant, leader)[rounds / 2] < 0.97F) leader = variant;

  // One sample is never enough: the thread may have been pre-empted.
  const bool is_dear = state_.spent_ns > kLongRoundNs * static_cast<int64_t>(rounds);
  for (int variant = 0; variant < FUTHARK_RT_VARIANTS && rounds >= (is_dear ? 2U : 4U); ++variant)
    if (remains(variant) && ratios(variant, leader)[rounds / 5] > 1.25F)
      state_.remaining &= static_cast<uint8_t>(~bit_of(variant));
  state_.timed = 0;
  if (rounds < (is_dear ? 5 : FUTHARK_RT_TRIAL_ROUNDS) && !std::has_single_bit(state_.remaining))
    return want_next();

  state_.repeats = static_cast<uint8_t>(
      state_.last_winner == leader + 1 ? std::min(state_.repeats + 1, kMostDoublings) : 0);
  state_.last_winner = static_cast<uint8_t>(leader + 1);
  write_shared(state_.last_each_ns, state_.each_ns[rounds - 1][leader]);
  write_shared(state_.earliest_review_ns, now_ns + kDoubtOverTrial * state_.spent_ns);
  choose(leader, now_ns + std::max(kFirstReviewNs << state_.repeats, kReviewOverTrial * state_.spent_ns));
}

}  // namespace futhark_rt::core
