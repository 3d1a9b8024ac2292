#include "ir/build.hpp"
#include "ir/forms.hpp"
#include "ir/usage.hpp"
#include "ir/walk.hpp"
#include "passes/cpu/passes.hpp"

namespace futhark_rt::passes::cpu {

using namespace ir;

void pool_scratch(Program& program) {
  VarMap<int> owners;
  for (Function& function : program.functions) {
    VarMap<Var> capacities;
    each_stmt(function.body, [&](const Stmt& s) {
      if (const auto allocation = allocation_in(s); allocation && allocation->capacity)
        capacities[allocation->memory] = allocation->capacity;
    });
    // A pointer that changes hands could be released with another's size.
    if (any_stmt(function.body, [&](const Stmt& s) {
          return s.kind == Stmt::Kind::assign && s.defined() && capacities.contains(s.defined());
        }))
      continue;
    const Var context = context_of(function);
    rewrite_exprs(function.body, [&](Expr& e) {
      if (e.kind != Expr::Kind::call || e.operands.empty()) return;
      const Var memory = memory_of(e.operands[e.operands.size() == 4 ? 1 : 0]);
      if (!memory || !capacities.contains(memory)) return;
      if (e.text == "lexical_realloc") {
        e.text = "futhark_rt_glue_grow_scratch";
        e.operands.push_back(integer(owners.emplace(memory, owners.size() + 1).first->second));
      }
      if (e.text == "free")
        e = call("futhark_rt_glue_free_scratch", {use(context), use(memory), use(capacities[memory])});
    });
  }
}

}  // namespace futhark_rt::passes::cpu
