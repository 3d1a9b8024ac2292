#include "core/loops/variant_trial.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>

#include "core/profile/events.hpp"
#include "lmad/invariant.hpp"

#include "core/forced.hpp"

namespace futhark_rt::core {
namespace {

constexpr int64_t kMinSampleNs = 4'000;
// After rounds this long, a variant that is far behind is not given more of them.
constexpr int64_t kLongRoundNs = 2'000'000;
constexpr int64_t kSlicesPerCall = 64;
// A longer slice tells no more, and is more likely to be interrupted.
constexpr int64_t kLongSliceNs = 200'000;

constexpr VariantSet bit_of(int variant) { return 1U << variant; }
int last_of(VariantSet set) { return static_cast<int>(std::bit_width(set)) - 1; }

int load_variant(uint8_t& slot) { return std::atomic_ref(slot).load(std::memory_order_relaxed) - 1; }
void store_variant(uint8_t& slot, int variant) {
  std::atomic_ref(slot).store(static_cast<uint8_t>(variant + 1), std::memory_order_relaxed);
}

}  // namespace

VariantSet runnable_variants(std::string_view isa) {
  VariantSet set = bit_of(FUTHARK_RT_VARIANT_PLAIN);
  if (isa == "neon") set |= bit_of(FUTHARK_RT_VARIANT_LANES);
  if (isa.starts_with("avx")) set |= bit_of(FUTHARK_RT_VARIANT_AVX2) | bit_of(FUTHARK_RT_VARIANT_LANES);
  if (isa.starts_with("avx512"))
    set |= bit_of(FUTHARK_RT_VARIANT_AVX512) | bit_of(FUTHARK_RT_VARIANT_WIDE_LANES);
  return set;
}

// The processors with AVX-512 but no VBMI are Skylake and Cascade Lake.
VariantSet throttling_variants(std::string_view isa) {
  return isa == "avx512" ? bit_of(FUTHARK_RT_VARIANT_AVX512) | bit_of(FUTHARK_RT_VARIANT_WIDE_LANES) : 0;
}

int64_t with_throttling(int64_t ns, int64_t pause_ns) {
  // All code takes about a fifth longer, until so long after the last 512-bit instruction.
  constexpr int64_t kThrottledNs = 700'000;
  return ns + (ns + std::min(pause_ns, kThrottledNs)) / 5;
}

VariantSet named_variants(std::string_view names) {
  constexpr std::array<std::string_view, FUTHARK_RT_VARIANTS> kNames{"plain", "avx2", "avx512", "lanes",
                                                                     "wide_lanes"};
  VariantSet set = 0;
  for (size_t variant = 0; variant < kNames.size(); ++variant)
    if (is_listed(names, kNames[variant])) set |= bit_of(static_cast<int>(variant));
  return set;
}

int VariantTrial::next() const {
  const VariantSet waiting = remaining() & ~VariantSet{state_.timed};
  FUTHARK_RT_INVARIANT(waiting != 0 && state_.round < FUTHARK_RT_TRIAL_ROUNDS);
  // The first of a round warms the caches for the others, so the order turns round.
  return state_.round % 2 == 0 ? last_of(waiting) : std::countr_zero(waiting);
}

void VariantTrial::record(int64_t ns, int64_t iterations) {
  state_.sample_ns += ns;
  state_.sample_iterations += iterations;
  if (state_.sample_ns < kMinSampleNs) return;
  const int variant = next();
  state_.each_ns[state_.round][variant] =
      static_cast<float>(state_.sample_ns) / static_cast<float>(state_.sample_iterations);
  state_.round_ns += state_.sample_ns;
  state_.sample_ns = state_.sample_iterations = 0;
  state_.timed |= static_cast<uint8_t>(bit_of(variant));
  if ((remaining() & ~VariantSet{state_.timed}) == 0) end_round();
}

void VariantTrial::end_round() {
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
  int leader = std::countr_zero(remaining());
  for (int variant = leader + 1; variant < FUTHARK_RT_VARIANTS; ++variant)
    if ((remaining() & bit_of(variant)) != 0 && ratios(variant, leader)[rounds / 2] < 0.98F) leader = variant;

  // One sample is never enough: the thread may have been pre-empted.
  const float far_behind = rounds > 2 ? 1.3F : 2.0F;
  const size_t least_rounds = state_.round_ns > kLongRoundNs ? 2 : 3;
  for (int variant = 0; variant < FUTHARK_RT_VARIANTS && rounds >= least_rounds; ++variant)
    if ((remaining() & bit_of(variant)) != 0 && ratios(variant, leader)[0] > far_behind)
      state_.dropped |= static_cast<uint8_t>(bit_of(variant));
  state_.timed = 0;
  state_.round_ns = 0;
  store_variant(state_.leader, leader);
  if (rounds == FUTHARK_RT_TRIAL_ROUNDS || std::has_single_bit(remaining()))
    store_variant(state_.chosen, leader);
}

int try_variants(futhark_rt_trial& trial, const futhark_rt_variant* variants, VariantSet candidates,
                 VariantSet throttling, int64_t grain, void* variables, int64_t begin, int64_t end) noexcept {
  FUTHARK_RT_INVARIANT(candidates != 0 && grain > 0);
  if (std::has_single_bit(candidates)) store_variant(trial.chosen, last_of(candidates));
  const std::atomic_ref busy(trial.busy);
  const bool times =
      busy.load(std::memory_order_relaxed) == 0 && busy.exchange(1, std::memory_order_acquire) == 0;
  int64_t slice = std::max<int64_t>((end - begin) / kSlicesPerCall / grain, 1) * grain;
  const bool weighs_pauses = times && (throttling & candidates) != 0;
  const int64_t pause_ns = weighs_pauses ? now_ns() - trial.last_call_end_ns : 0;
  const int64_t iterations = end - begin;
  int result = 0;
  for (int64_t stop = 0; begin < end && result == 0; begin = stop) {
    const int chosen = load_variant(trial.chosen);
    stop = chosen >= 0 || end - begin < 2 * slice ? end : begin + slice;
    if (chosen >= 0 || !times) {
      const int leader = chosen >= 0 ? chosen : load_variant(trial.leader);
      result = variants[leader >= 0 ? leader : last_of(candidates)](variables, begin, stop);
      continue;
    }
    // A recursive function may come back to this loop, and finds the trial busy.
    VariantTrial timed(trial, candidates);
    const int64_t began = now_ns();
    const int variant = timed.next();
    result = variants[variant](variables, begin, stop);
    const int64_t ns = now_ns() - began;
    const int64_t slices = iterations / (stop - begin);
    const bool throttles = (throttling & bit_of(variant)) != 0;
    if (result == 0)
      timed.record(throttles ? with_throttling(ns * slices, pause_ns) / slices : ns, stop - begin);
    if (ns > 2 * kLongSliceNs) slice = std::max<int64_t>(slice / (ns / kLongSliceNs) / grain, 1) * grain;
  }
  if (weighs_pauses) trial.last_call_end_ns = now_ns();
  if (times) busy.store(0, std::memory_order_release);
  return result;
}

}  // namespace futhark_rt::core
