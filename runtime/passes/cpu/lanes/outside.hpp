// What a function does with its memory outside one loop.
#pragma once

#include "ir/tree.hpp"

namespace futhark_rt::passes::cpu {

struct MemoryOutside {
  ir::VarMap<ir::Expr> allocated;  // once, before the loop, in a block that holds it
  ir::VarSet touched;              // in any other way than to be allocated and released
};

MemoryOutside memory_outside(const ir::Function& function, const ir::Stmt& loop);

// Whether `loop` goes over the range that the scheduler gave the function, and its `body` cannot tell where
// that range begins. Any iteration may then be the first of a call, so none reads what another has left in
// the call's own memory.
bool may_start_anywhere(const ir::Function& function, const ir::Stmt& loop, const ir::Stmt& body);

}  // namespace futhark_rt::passes::cpu
