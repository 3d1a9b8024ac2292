// Where much of an iteration follows from the carried scalars, but they follow from little, only that little
// needs the lanes in order. The rest then runs in vectors, from the values that each lane was handed.
//
//   sum = sum * 0.9 + a[i];                for (lane) { before[lane] = sum; sum = sum * 0.9 + x[lane]; }
//   b[i] = tanh(sum);                      b[i + lanes] = tanh(before[lanes] * 0.9 + x[lanes]);
#pragma once

#include "passes/cpu/lanes/plan.hpp"

namespace futhark_rt::passes::cpu {

// If the carried variables follow from each other by arithmetic alone, makes a relay of them, and rewrites
// the block.
void take_relay(ir::Stmt& body, Plan& plan);

}  // namespace futhark_rt::passes::cpu
