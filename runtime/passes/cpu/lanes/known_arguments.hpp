// A C compiler that knows the argument of tanh() works the result out itself, exactly rounded, where the C
// library may be one place off. It comes to know arguments by unrolling short loops, inlining, and following
// branches, and it does so differently in a variant. This finds the values that it could know.
#pragma once

#include "passes/cpu/program.hpp"

namespace futhark_rt::passes::cpu {

class KnownArguments {
 public:
  explicit KnownArguments(const Program& program);

  // Conditions under which the compiler and the library agree on all such calls in a simplified loop.
  // Throws Refusal if there could be too many.
  std::vector<ir::Expr> conditions_for(const ir::Stmt& loop);

 private:
  // Constant expressions, by their text.
  struct Values {
    std::map<std::string, ir::Expr> each;
    bool are_countless = false;

    bool empty() const { return each.empty() && !are_countless; }
    bool add(const Values& others);
    void add(ir::Expr constant);
  };

  Values of(const ir::Expr& e);
  Values combined(const ir::Expr& e, const std::vector<Values>& operands) const;
  void note(const ir::Var& variable, const Values& values);
  void walk(const ir::Stmt& s);
  void walk_loop(const ir::Stmt& loop);
  void walk_call(const ir::Expr& call);

  const Program& program_;
  ir::VarMap<Values> values_;  // of a scalar, or of the elements in memory
  std::vector<ir::Var> changed_;
  std::set<const ir::Function*> walked_;
  int depth_ = 0;
};

}  // namespace futhark_rt::passes::cpu
