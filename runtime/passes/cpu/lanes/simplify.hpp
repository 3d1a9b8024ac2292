// A copy of a loop in the few forms that the rest of the pass knows. Calls are written out and copies become
// loops; no block stands alone; checks have no body; and what nothing uses is gone.
#pragma once

#include "passes/cpu/program.hpp"

namespace futhark_rt::passes::cpu {

struct SimpleLoop {
  ir::Stmt loop;
  std::vector<ir::Stmt> constants;  // declarations from `ctx->constants`, which a callee made
  ir::VarSet fresh;                 // the memory that stands for its allocations: see buffers.hpp
};

// `live` are the variables that it assigns and later code reads. Throws Refusal.
SimpleLoop simplify(const ir::Stmt& loop, const ir::VarSet& live, const ir::Function& function,
                    const Program& program);

// The memory, in a simplified statement.
ir::VarSet updated_atomically(const ir::Stmt& s);

// Drops the definitions of variables that are neither `needed` nor used.
void remove_unused(ir::Stmt& loop, ir::VarSet needed);

// Gives each variable that `stmt` declares a new one of its own, and replaces the uses of `renamed` and of
// these.
void rename_variables(ir::Stmt& stmt, ir::VarMap<ir::Var>& renamed, std::string_view suffix);

}  // namespace futhark_rt::passes::cpu
