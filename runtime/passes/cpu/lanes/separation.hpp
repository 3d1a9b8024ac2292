// Whether different iterations of a block touch different elements of an array.
#pragma once

#include "ir/accesses.hpp"

namespace futhark_rt::passes::cpu {

// Conditions on `run` and `width` under which no store among `accesses`, which are all to
// one memory, meets an access of another iteration. Nothing if they may always meet, or if that is not known.
std::optional<std::vector<ir::Expr>> separation_of(const std::vector<const ir::Access*>& accesses,
                                                   const ir::Var& counter);

}  // namespace futhark_rt::passes::cpu
