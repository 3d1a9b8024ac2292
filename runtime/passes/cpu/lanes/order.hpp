// Which statements of an iteration can be done ahead of the others.
#pragma once

#include "ir/tree.hpp"

namespace futhark_rt::passes::cpu {

// Marks the statements that touch the scalars or the memory in `late`, or have to follow one that does, and
// adds what they set to `late`. Doing all the others first changes nothing, if no check fails.
std::vector<bool> those_that_wait(const std::vector<ir::Stmt>& body, ir::VarSet& late);

}  // namespace futhark_rt::passes::cpu
