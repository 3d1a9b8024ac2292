// Which values of a kernel its compiler may be able to work out, on some path or in some iteration.
#pragma once

#include "ir/tree.hpp"

namespace futhark_rt::passes::gpu {

class Foldable {
 public:
  // The constants that a value may be. A `trivial` one is 0, 1, -1 or infinite, so a product with it is
  // exact.
  enum class Level { never, zero, trivial, any };
  // A variant's compiler also knows arguments and sizes.
  enum class Build { plain, variant };

  Foldable(const ir::Function& kernel, Build build);

  Level level_of(const ir::Expr& e) const;
  bool operator()(const ir::Expr& e) const { return level_of(e) != Level::never; }

 private:
  bool raise(const ir::Var& variable, Level level);
  bool learn_from(const ir::Stmt& s);

  Build build_;
  ir::VarMap<Level> levels_;  // of variables, and of the elements of private arrays
};

}  // namespace futhark_rt::passes::gpu
