// Integers and bools that a loop carries, where each iteration takes in an operand by an operation whose
// order cannot matter, or starts afresh. That covers scans, segmented scans, and counts under a condition.
//
//   if (flag) { y = x; }                   keeps = !flag;  operand = flag ? x : 0 + x;
//   else { y = sum + x; }                  sum = scan(keeps, operand);
//   b[i] = y;  sum = y;                    y = flag ? x : sum + x;  b[i] = y;
//
// The operand is what the iteration makes of the operation's neutral element.
#pragma once

#include "passes/cpu/lanes/plan.hpp"

namespace futhark_rt::passes::cpu {

// If all of the plan's carried variables are such, makes scans and folds of them, and rewrites the block.
void take_scans(ir::Stmt& body, Plan& plan);

}  // namespace futhark_rt::passes::cpu
