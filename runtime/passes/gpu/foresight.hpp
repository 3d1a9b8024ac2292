// Finds what can be worked out of a loop's later iterations, before those in between have run.
#pragma once

#include "ir/tree.hpp"

namespace futhark_rt::passes::gpu {

class Foresight {
 public:
  // `loop` is a `while` loop with braces around each arm, and nothing writes the `unchanging` arrays. Unless
  // it `follows_memory`, what one iteration loads tells nothing of the next.
  Foresight(const ir::Stmt& loop, const ir::VarSet& unchanging, bool follows_memory);

  bool sees(const ir::Var& variable) const { return !unforeseen_.contains(variable); }
  bool sees(const ir::Expr& whole) const;
  // Whether the loop does nothing but what is foreseen, as a search does.
  bool sees_all() const { return sees_all_; }

  const ir::VarSet carried;            // from one iteration to the next
  std::vector<const ir::Stmt*> loads;  // whose values are loads that can be made early

 private:
  bool is_early_load(const ir::Expr& e) const;
  void walk(const ir::Stmt& s, bool is_reached, bool hangs_on_memory);

  const ir::VarSet& unchanging_;
  const bool follows_memory_;
  ir::VarSet unforeseen_;
  ir::VarSet from_memory_;
  bool sees_all_ = true;
};

}  // namespace futhark_rt::passes::gpu
