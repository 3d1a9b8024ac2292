// One variant of a loop, as a function of its own. It is a futhark_rt_variant, whose run is the first member
// of a structure with the loop's variables.
#pragma once

#include "passes/cpu/lanes/plan.hpp"
#include "passes/cpu/lanes/writer.hpp"

namespace futhark_rt::passes::cpu {

struct Recipe {
  Width width;
  bool guesses_borders = true;
  bool guesses_more = true;  // that rows are long, and that a search meets no ties
  bool can_undo = false;     // so that a lane of the tail can give up after a store in place
};

struct Variant {
  ir::Stmt body;  // of a function whose parameter is `run`, and whose structure is `futhark_rt_variables_t`
  double cycles = 0;         // a guess, for each iteration
  double shared_cycles = 0;  // the part of that which does not grow with the lanes
  bool computes_aside = false;
  bool has_guessed = false;
};

// The variables that the structure holds, besides `ctx`.
ir::VarSet members_of(const Plan& plan);
// Those of them that a variant changes.
ir::VarSet results_of(const Plan& plan);

// `conditions` must hold for it to run, besides the plan's. Throws Refusal.
Variant write_variant(const Plan& plan, const std::vector<ir::Expr>& conditions, Recipe recipe);

}  // namespace futhark_rt::passes::cpu
