#include "core/loops/run.hpp"

#include <algorithm>
#include <atomic>
#include <bit>
#include <utility>

#include "core/forced.hpp"
#include "core/services.hpp"

namespace futhark_rt::core {
namespace {

// A loop that is over sooner would notice being asked about.
constexpr float kShortRunNs = 8'000;
constexpr int kMostPatience = 20;
constexpr int kDoubtfulPatience = 4;

struct ThreadNotes {
  uint32_t samples = 0;
  VariantSet ran = 0;
};
thread_local ThreadNotes thread_notes;

VariantSet candidates_among(Services& services, VariantSet built) {
  constexpr VariantSet kPlain = bit_of(FUTHARK_RT_VARIANT_PLAIN);
  if (!services.settings().adapt) return kPlain;
  const VariantSet candidates = (built | kPlain) & runnable_variants(services.host_kernels().name);
  for (int variant = FUTHARK_RT_VARIANTS - 1; variant >= 0; --variant)
    if ((candidates & bit_of(variant)) != 0 && is_forced(services.settings(), kVariantNames[variant]))
      return bit_of(variant);
  return candidates;
}

VariantSet built_for(const futhark_rt_loop& loop) {
  VariantSet built = 0;
  for (int variant = 0; variant < FUTHARK_RT_VARIANTS; ++variant)
    if (loop.variants[variant] != nullptr) built |= bit_of(variant);
  return built;
}

void begin_slice(Services& services, futhark_rt_run& run) {
  const VariantTrial trial(*run.trial);
  const int64_t left = run.end - run.next;
  run.slice_end = run.end;
  run.patience = 0;
  if (run.loop->computes_aside && !services.float_watch().allows_computing_aside()) {
    run.sample = {};
    return;
  }
  const int variant = pick_variant(services, *run.trial, built_for(*run.loop), run.call, left, run.sample);
  if (run.sample.trial == nullptr) return;
  const int64_t grain = std::max(run.loop->least[variant], 1);
  const int64_t fitting = trial.fitting_iterations();
  const int64_t slice = (fitting / grain + 1) * grain;
  // What is left over should be enough for any variant.
  const int64_t widest = *std::max_element(std::begin(run.loop->least), std::end(run.loop->least));
  if (left >= slice + (fitting > 0 ? widest : 0)) run.slice_end = run.next + slice;
  begin_sample(run.sample, run.slice_end - run.next);
}

}  // namespace

int pick_variant(Services& services, futhark_rt_trial& state, VariantSet built, uint32_t call,
                 int64_t iterations, futhark_rt_sample& sample) noexcept {
  VariantTrial trial(state);
  const std::atomic_ref settled(state.settled);
  // Even the clock is too dear for a short run.
  const bool is_settled = settled.load(std::memory_order_relaxed) / FUTHARK_RT_VARIANTS == call;
  if (!is_settled && trial.wanted() == VariantTrial::kNone && trial.is_due(now_ns()))
    trial.start(candidates_among(services, built));
  const int wanted = trial.wanted();
  sample.trial = wanted != VariantTrial::kNone ? &state : nullptr;
  // Neither is set while another thread starts the trial.
  sample.variant = std::max({wanted != VariantTrial::kNone ? wanted : trial.chosen(), 0});
  if (sample.trial != nullptr) return sample.variant;
  thread_notes.ran |= bit_of(sample.variant);
  // A profile has to hear of each variant that runs.
  if (!is_settled && trial.chosen() == sample.variant &&
      trial.each_ns() * static_cast<float>(iterations) < kShortRunNs && !services.events().active_sinks())
    settled.store(call * FUTHARK_RT_VARIANTS + static_cast<uint32_t>(sample.variant),
                  std::memory_order_relaxed);
  return sample.variant;
}

void begin_sample(futhark_rt_sample& sample, int64_t iterations) noexcept {
  sample.iterations = iterations;
  sample.inner_samples = thread_notes.samples;
  sample.began_ns = now_ns();
}

void end_sample(futhark_rt_sample& sample) noexcept {
  const int64_t now = now_ns();
  const bool held_trials = thread_notes.samples++ != sample.inner_samples;
  VariantTrial(*std::exchange(sample.trial, nullptr))
      .record(sample.variant, now - sample.began_ns, sample.iterations, held_trials, now);
}

bool advance(Services& services, futhark_rt_run& run) noexcept {
  run.next = run.stop;
  if (run.patience < 0) begin_slice(services, run);
  for (;;) {
    if (run.next == run.slice_end) {
      if (run.sample.trial != nullptr) end_sample(run.sample);
      if (run.next == run.end) return false;
      begin_slice(services, run);
    }
    const int64_t first = run.next;
    run.stop = run.slice_end;
    if (run.sample.variant != FUTHARK_RT_VARIANT_PLAIN &&
        run.stop - first >= run.loop->least[run.sample.variant])
      run.loop->variants[run.sample.variant](&run);
    if (run.next == run.slice_end) continue;
    // A variant that keeps giving up is asked less and less often.
    run.patience = run.next == first ? std::min(run.patience + 1, kMostPatience) : 0;
    if (run.patience == kDoubtfulPatience) VariantTrial(*run.trial).doubt();
    run.stop = std::min(std::max(run.stop, run.next + (int64_t{1} << run.patience) / 4), run.slice_end);
    return run.stop != run.end || run.sample.trial != nullptr;
  }
}

std::string take_variants_run() {
  const VariantSet ran = std::exchange(thread_notes.ran, 0);
  std::string names;
  for (int variant = FUTHARK_RT_VARIANT_PLAIN + 1; variant < FUTHARK_RT_VARIANTS; ++variant)
    if ((ran & bit_of(variant)) != 0) names.append(names.empty() ? "" : "+").append(kVariantNames[variant]);
  return names;
}

}  // namespace futhark_rt::core
