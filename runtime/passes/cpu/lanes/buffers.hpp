// An iteration may allocate counted blocks and hand them from one variable to another, as an inner loop over
// an array does. If it hands none to the next iteration, all that can be done with numbers:
//
//   allocate(&new, n);                     new = the first of its places that no other variable has;
//   new[j] = old[j];                       places[start of new + j] = old is a ? a[j] : places[start of old +
//   j]; share(&old, &new);                     old = new;
//
// Each allocation has a place for each variable that can hold it. So it is just scratch memory.
#pragma once

#include "ir/tree.hpp"

namespace futhark_rt::passes::cpu {

// Rewrites `body`, the simplified one of the function's `loop`, and returns the memory of the places. Each
// still has an allocation, which gives its size. Throws Refusal.
ir::VarSet place_buffers(ir::Stmt& body, const ir::Function& function, const ir::Stmt& loop);

}  // namespace futhark_rt::passes::cpu
