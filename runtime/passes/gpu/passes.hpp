// The passes that make a variant of a kernel, in the order of pipeline.cpp. Each changes the tree that it is
// given, or says why not. Names that start with futhark_rt_ or VARIANT_ are those of variants.cl.
#pragma once

#include "passes/gpu/fold.hpp"
#include "passes/gpu/recipes.hpp"
#include "passes/gpu/roundings.hpp"
#include "passes/gpu/stencil.hpp"
#include "passes/gpu/traits.hpp"

namespace futhark_rt::passes::gpu {

// What holds of every launch that a variant will be used for.
struct Known {
  struct Argument {
    std::optional<uint64_t> bits;  // of a scalar
    bool is_distinct = false;  // nothing that a pointer leads to is written through another, or the reverse
  };
  std::optional<int64_t> blocks;
  std::optional<int64_t> threads;
  std::vector<Argument> arguments;
  bool has_not_failed = false;
  std::vector<Fold> folds{};
};

struct Target {
  std::map<std::string, int64_t, std::less<>> macros;  // that the compiler is given
  int64_t threads_per_unit = 0;                        // 0 if unknown
  bool can_start_early = false;
  bool rounds_quotients = false;          // correctly
  std::vector<ir::Function> functions{};  // the program's own
};

struct Request {
  const Traits& traits;  // of the plain kernel
  const Known& known;
  const Target& target;
  const RoundingPlan& roundings;
  const Recipe& recipe;
};

// In a user's words: what a pass did, or the reason for doing nothing.
struct Outcome {
  bool is_applied;
  std::string text;
  std::optional<Stencil> stencil{};  // from tile_steps
  std::vector<size_t> measured{};    // from load_ahead, as in a Signature
};
inline Outcome done(std::string what) { return {true, std::move(what)}; }
inline Outcome skipped(std::string why) { return {false, std::move(why)}; }

Outcome inline_calls(ir::Function& kernel, const Request& request);
Outcome seal_open_cases(ir::Function& kernel, const Request& request);
Outcome pin_roundings(ir::Function& kernel, const Request& request);
Outcome drop_idle_checks(ir::Function& kernel, const Request& request);
Outcome grow_scan(ir::Function& kernel, const Request& request);
Outcome expand_macros(ir::Function& kernel, const Request& request);
Outcome fix_arguments(ir::Function& kernel, const Request& request);
Outcome fold_copies(ir::Function& kernel, const Request& request);
Outcome tile_steps(ir::Function& kernel, const Request& request);
Outcome divide_by_constants(ir::Function& kernel, const Request& request);
Outcome narrow_integers(ir::Function& kernel, const Request& request);
Outcome join_threads(ir::Function& kernel, const Request& request);
Outcome unroll_loops(ir::Function& kernel, const Request& request);
Outcome unroll_nests(ir::Function& kernel, const Request& request);
Outcome defer_range_tests(ir::Function& kernel, const Request& request);
Outcome load_ahead(ir::Function& kernel, const Request& request);
Outcome merge_blocks(ir::Function& kernel, const Request& request);
Outcome narrow_again(ir::Function& kernel, const Request& request);
Outcome write_out_doublings(ir::Function& kernel, const Request& request);
Outcome split_blocks(ir::Function& kernel, const Request& request);
Outcome spread_banks(ir::Function& kernel, const Request& request);
Outcome drop_unused_arguments(ir::Function& kernel, const Request& request);
Outcome fix_geometry(ir::Function& kernel, const Request& request);
Outcome limit_registers(ir::Function& kernel, const Request& request);
Outcome stamp_variant(ir::Function& kernel, const Request& request);
Outcome start_early(ir::Function& kernel, const Request& request);

}  // namespace futhark_rt::passes::gpu
