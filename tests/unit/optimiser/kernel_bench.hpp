// Runs chosen passes on a small kernel, for the tests of each pass alone.
#pragma once

#include <fmt/format.h>

#include "ir/print.hpp"
#include "ir/verify.hpp"
#include "passes/gpu/pipeline.hpp"
#include "passes/gpu/program.hpp"
#include "support/support.hpp"

namespace kernel_passes_test {

using namespace futhark_rt;
using namespace futhark_rt::passes::gpu;
using support::Has;
using Pass = Outcome (*)(ir::Function&, const Request&);

inline constexpr std::string_view kParameters =
    "__global int *global_failure, int64_t n, float p, __global unsigned char *a, __global unsigned char *b";
inline constexpr std::string_view kMap = R"(
  if (*global_failure >= 0) return;
  int64_t t = sext_i32_i64(get_tblock_id(0)) * 256 + sext_i32_i64(get_local_id(0));
  if (slt64(t, n)) ((__global float *) b)[t] = ((__global float *) a)[t];)";
inline constexpr std::string_view kTile = R"(
  __local unsigned char *tile = (__local unsigned char *) &shared_mem[0];
  int32_t t = get_local_id(0);
  int32_t sum = 0;
  ((__local int32_t *) tile)[t] = t;
  barrier(CLK_LOCAL_MEM_FENCE);
  for (int64_t i = 0; i < n; i++) sum += ((__local int32_t *) tile)[i];
  if (t == 0) ((__global int32_t *) b)[0] = sum;)";
inline constexpr std::string_view kCheck =
    "if (!ok) { if (atomic_cmpxchg_i32_global(global_failure, -1, 0) == -1) { ; } return; }";

inline std::string source_of(std::string_view body, std::string_view parameters = kParameters) {
  return fmt::format("FUTHARK_KERNEL void k({}) {{{}\n}}", parameters, body);
}

inline Traits traits_from(std::string_view body, std::string_view parameters = kParameters) {
  return traits_of(kernels_in(source_of(body, parameters)).at(0));
}

// A launch of 4 blocks of 256 threads, with n = 1000, p = 1.5 and distinct arrays.
struct Bench {
  Known known{4, 256, {{{}, true}, {1000}, {0x3fc00000}, {{}, true}, {{}, true}}, true};
  Target target{{{"k_threads", 256}, {"k_chunk", 3}}, 2048, true, true};
  RoundingPlan roundings{};
  std::string_view parameters = kParameters;

  // The kernel after the passes, or why the last did not apply.
  std::string after(const std::vector<Pass>& passes, std::string_view body,
                    std::string_view recipe = "constants") const {
    ir::Function kernel = kernels_in(source_of(body, parameters)).at(0);
    const Traits traits = traits_of(kernel);
    REQUIRE(traits.refusal.empty());
    Outcome outcome{};
    for (const Pass pass : passes)
      outcome = pass(kernel, {traits, known, target, roundings, *find_recipe(recipe)});
    CHECK(ir::fault_in(kernel).empty());
    return outcome.is_applied ? ir::print(kernel, ir::Lines::fresh) : "skipped: " + outcome.text;
  }
};

inline size_t count_of(std::string_view text, std::string_view part) {
  size_t count = 0;
  for (size_t at = 0; (at = text.find(part, at)) != std::string_view::npos; ++at) ++count;
  return count;
}

}  // namespace kernel_passes_test
