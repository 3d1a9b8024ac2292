#include <array>
#include <numeric>

#include "core/loops/moves.hpp"
#include "core/loops/variant_trial.hpp"
#include "support/support.hpp"

using namespace futhark_rt::core;

TEST_CASE("moves go to the engine only if their order cannot matter", "[core]") {
  std::array<int32_t, 64> memory{};
  const std::array<int64_t, 2> shape{4, 4};
  const std::array<int64_t, 2> rows{4, 1};
  const auto move = [&](size_t to, const std::array<int64_t, 2>& strides, size_t from) {
    return futhark_rt_move{4, 2, shape.data(), &memory[to], strides.data(), &memory[from], rows.data()};
  };
  CHECK(are_independent(std::array{move(16, {1, 4}, 0)}));
  CHECK(are_independent(std::array{move(31, {-4, -1}, 0)}));
  CHECK(are_independent(std::array{move(16, rows, 0), move(32, rows, 0)}));
  CHECK_FALSE(are_independent(std::array{move(15, rows, 0)}));
  CHECK_FALSE(are_independent(std::array{move(30, {-4, -1}, 0)}));
  CHECK_FALSE(are_independent(std::array{move(16, {3, 1}, 0)}));
  CHECK_FALSE(are_independent(std::array{move(16, {0, 1}, 0)}));
  CHECK_FALSE(are_independent(std::array{move(16, rows, 0), move(32, rows, 16)}));
  CHECK_FALSE(are_independent(std::array{move(16, rows, 0), move(31, rows, 0)}));
}

namespace {

constexpr VariantSet kThreeVariants =
    bit_of(FUTHARK_RT_VARIANT_PLAIN) | bit_of(FUTHARK_RT_VARIANT_AVX2) | bit_of(FUTHARK_RT_VARIANT_LANES);

// Runs a trial to its end, with work that drifts and one sample of the fastest that is disturbed.
void hold_trial(VariantTrial& trial, int fastest, int64_t now_ns) {
  trial.start(kThreeVariants);
  bool disturbed = false;
  for (int64_t step = 0; trial.chosen() == VariantTrial::kNone; ++step) {
    const bool is_fastest = trial.wanted() == fastest;
    trial.record(trial.wanted(),
                 (is_fastest ? 40'000 : 50'000) + 500 * step + (is_fastest && !disturbed ? 500'000 : 0), 10,
                 false, now_ns);
    disturbed = disturbed || is_fastest;
  }
}

}  // namespace

TEST_CASE("a trial keeps the fastest variant, despite drift and one disturbed sample", "[core]") {
  const int fastest = GENERATE(0, 1, 3);
  futhark_rt_trial state{};
  VariantTrial trial(state);
  hold_trial(trial, fastest, 0);
  CHECK(trial.chosen() == fastest);
}

TEST_CASE("a choice is reviewed, and less often while it stands", "[core]") {
  futhark_rt_trial state{};
  VariantTrial trial(state);
  hold_trial(trial, 3, 0);
  const int64_t first_wait = state.review_at_ns;
  CHECK((!trial.is_due(first_wait - 1) && trial.is_due(first_wait)));
  hold_trial(trial, 3, 0);
  CHECK(state.review_at_ns > first_wait);
  hold_trial(trial, 0, 0);
  CHECK(trial.chosen() == 0);
  CHECK(state.review_at_ns == first_wait);
}

TEST_CASE("a doubt brings the review forward, but leaves most of the time to the work", "[core]") {
  futhark_rt_trial state{};
  VariantTrial trial(state);
  hold_trial(trial, 3, 0);
  const int64_t wait = state.review_at_ns;
  trial.doubt();
  CHECK((trial.is_due(wait / 2) && !trial.is_due(10 * state.spent_ns)));
}

TEST_CASE("a trial's slices grow by steps, and shrink at once", "[core]") {
  futhark_rt_trial state{};
  VariantTrial trial(state);
  trial.start(kThreeVariants);
  CHECK(trial.fitting_iterations() == 0);
  trial.record(trial.wanted(), 16, 16, false, 0);
  CHECK(trial.fitting_iterations() == 64);
  trial.record(trial.wanted(), 10'000, 10'000, false, 0);
  CHECK(trial.fitting_iterations() == VariantTrial::kSampleNs);
  trial.record(trial.wanted(), VariantTrial::kSampleNs * 1000, 2000, false, 0);
  CHECK(trial.fitting_iterations() == 2);
}

TEST_CASE("variants and the plain loop together run each iteration once, in order", "[core]") {
  struct Variables {
    futhark_rt_run run;
    std::vector<int64_t> seen;
  };
  // It does blocks of 8, and gives up at each multiple of 1,000.
  const futhark_rt_variant in_blocks = [](futhark_rt_run* run) {
    for (; run->next + 8 <= run->stop && (run->next + 8) / 1000 == run->next / 1000; run->next += 8)
      for (int i = 0; i < 8; ++i) reinterpret_cast<Variables*>(run)->seen.push_back(run->next + i);
    run->stop = std::min(run->stop, run->next + 3);
  };
  futhark_rt_loop loop{};
  loop.variants[FUTHARK_RT_VARIANT_AVX2] = in_blocks;
  loop.least[FUTHARK_RT_VARIANT_AVX2] = 8;
  futhark_rt::Context context;
  futhark_rt_trial state{};
  const int64_t end = GENERATE(6, 1000, 200'000);
  Variables all{{5, 5, end, context.get(), &loop, &state, 1, 0, -1, 0, {}}, {}};
  for (bool more = true; more;) {
    more = futhark_rt_advance(&all.run);
    for (int64_t i = all.run.next; i < all.run.stop; ++i) all.seen.push_back(i);
  }
  std::vector<int64_t> expected(static_cast<size_t>(end - 5));
  std::iota(expected.begin(), expected.end(), 5);
  CHECK(all.seen == expected);
}

TEST_CASE("only the variants that are worth running on the CPU are tried", "[core]") {
  const auto runs = [](std::string_view isa, int variant) {
    return (runnable_variants(isa) & bit_of(variant)) != 0;
  };
  CHECK(!runs("sse4", FUTHARK_RT_VARIANT_LANES));
  CHECK(runs("neon", FUTHARK_RT_VARIANT_LANES));
  CHECK((runs("avx512", FUTHARK_RT_VARIANT_LANES) && !runs("avx512", FUTHARK_RT_VARIANT_WIDE_LANES)));
  CHECK(runs("avx512vbmi", FUTHARK_RT_VARIANT_WIDE_LANES));
}
