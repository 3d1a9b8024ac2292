#include "passes/gpu/pipeline.hpp"

#include "ir/forms.hpp"

namespace futhark_rt::passes::gpu {
namespace {

struct KernelPass {
  std::string_view name;
  Outcome (*run)(ir::Function&, const Request&);
  // Null for a pass that every variant gets where it applies.
  bool (*is_asked_for)(const Request&) = nullptr;
};

constexpr std::array<KernelPass, 26> kKernelPasses{{
    {"inline_calls", inline_calls},
    // These two read the tree as Futhark wrote it. A seal leaves a sum or a product what it is.
    {"seal_open_cases", seal_open_cases},
    {"pin_roundings", pin_roundings},
    {"drop_idle_checks", drop_idle_checks},
    // It knows a scan's sizes by their macros.
    {"grow_scan", grow_scan, [](const Request& r) { return r.recipe.scan_growth() > 1; }},
    {"expand_macros", expand_macros},
    {"fix_arguments", fix_arguments},
    {"fold_copies", fold_copies, [](const Request& r) { return !r.known.folds.empty(); }},
    {"tile_steps", tile_steps, [](const Request& r) { return r.recipe.steps > 1; }},
    // A kernel whose checks all go can have its threads joined.
    {"narrow_integers", narrow_integers},
    {"join_threads", join_threads, [](const Request& r) { return r.recipe.joined_threads > 1; }},
    {"unroll_loops", unroll_loops, [](const Request& r) { return r.recipe.unrolls; }},
    {"unroll_nests", unroll_nests, [](const Request& r) { return r.recipe.unrolls_nests; }},
    {"defer_range_tests", defer_range_tests, [](const Request& r) { return r.recipe.defers_range_tests; }},
    {"load_ahead", load_ahead, [](const Request& r) { return r.recipe.loads_ahead; }},
    {"merge_blocks", merge_blocks, [](const Request& r) { return r.recipe.merged_blocks > 1; }},
    // Each copy that those passes made has ranges of its own.
    {"narrow_again", narrow_again,
     [](const Request& r) { return r.recipe.merged_blocks * r.recipe.joined_threads > 1; }},
    {"write_out_doublings", write_out_doublings},
    {"split_blocks", split_blocks, [](const Request& r) { return r.recipe.block_parts > 1; }},
    {"spread_banks", spread_banks, [](const Request& r) { return r.recipe.spreads; }},
    // The passes above take a call for work of an unknown kind.
    {"divide_by_constants", divide_by_constants},
    {"drop_unused_arguments", drop_unused_arguments},
    // From here on, each puts its code in front of the others'.
    {"fix_geometry", fix_geometry},
    {"limit_registers", limit_registers, [](const Request& r) { return r.recipe.occupancy != 0; }},
    {"stamp_variant", stamp_variant},
    {"start_early", start_early, [](const Request& r) { return r.recipe.starts_early; }},
}};

}  // namespace

Rebuilt rebuild(ir::Function kernel, const Request& asked, const Observer& observe) {
  // Tiles have a geometry of their own.
  Known known = asked.known;
  if (asked.recipe.steps > 1)
    std::tie(known.blocks, known.threads) = std::pair(std::nullopt, asked.recipe.tile_threads);
  const Request request{asked.traits, known, asked.target, asked.roundings, asked.recipe};

  Rebuilt rebuilt{{}, {}, {&request.recipe}};
  const std::string origin = ir::origin_of(kernel.body);
  for (const KernelPass& pass : kKernelPasses) {
    if (pass.is_asked_for != nullptr && !pass.is_asked_for(request)) continue;
    Outcome outcome = pass.run(kernel, request);
    rebuilt.remarks.push_back({origin, kernel.name, kernel.line, std::string(pass.name), outcome.is_applied,
                               std::move(outcome.text)});
    if (outcome.stencil) rebuilt.signature.stencil = std::move(outcome.stencil);
    if (!outcome.measured.empty()) rebuilt.signature.measured = std::move(outcome.measured);
    if (observe) observe(pass.name, kernel);
    if (pass.is_asked_for != nullptr && !outcome.is_applied) return rebuilt;
  }
  for (const ir::Var& parameter : kernel.parameters)
    if (const size_t number = request.traits.number_of(parameter); number < request.traits.parameters.size())
      rebuilt.signature.passed.push_back(number);
  kernel.name = request.recipe.kernel_name();
  rebuilt.variant = std::move(kernel);
  return rebuilt;
}

}  // namespace futhark_rt::passes::gpu
