// The scalars that one iteration hands to the next, where they need not keep the lanes in order.
#pragma once

#include "passes/cpu/lanes/plan.hpp"

namespace futhark_rt::passes::cpu {

// If `variable` is a fold, removes its statements from `body` and returns it. Its operand then stands in a
// new variable. `kept` are the variables whose values matter after an iteration.
std::optional<Plan::Fold> take_fold(std::vector<ir::Stmt>& body, const ir::Var& variable,
                                    const ir::VarSet& kept);

// Those of `carried` that are only ever chosen among themselves and other values, as in a search. What
// depends on them must be harmless to compute from values that turn out to be out of date.
ir::VarSet steady_among(const std::vector<ir::Stmt>& body, const ir::VarSet& carried);

// The branches in `body` that choose between the `steady` variables and other values, and for each whether
// it is the first side that leaves them as they are.
std::map<const ir::Stmt*, bool> steady_sides(const ir::Stmt& body, const ir::VarSet& steady);

}  // namespace futhark_rt::passes::cpu
