// Finds out which cells each load of a map reads, by running its integers over parts of the grid.
//
// A row or a column within kEdge of an edge is a part by itself, with a constant coordinate. All the others
// are one part, in which an integer is a * row + b * column + c. That decides the tests for an edge, clamps
// and wrapping round, however they are written.
#pragma once

#include <array>
#include <map>

#include "ir/tree.hpp"
#include "passes/gpu/stencil.hpp"

namespace futhark_rt::passes::gpu {

struct Grid {
  ir::Var row;  // null if there is one row
  ir::Var column;
  int64_t rows = 1;
  int64_t columns = 1;
};

// How far cells read along one dimension. Those at an edge often read further than the others, but only
// inwards.
class Reach {
 public:
  explicit Reach(int64_t extent) : extent_(extent) {}

  void add(int64_t coordinate, int64_t way);
  // The furthest that any cell depends on another after this many steps.
  int64_t after(int64_t steps) const;

 private:
  size_t part_of(int64_t coordinate) const;

  int64_t extent_;
  std::array<std::pair<int64_t, int64_t>, 2 * kEdge + 1>
      ways_{};  // the least and the greatest, for each part
};

struct Neighbours {
  // To the cell that is read, going round the edges.
  using Way = std::pair<int64_t, int64_t>;
  // By the distance in memory.
  using Ways = std::map<int64_t, Way>;
  struct Load {
    Ways anywhere;
    Ways inside;  // away from the edges
  };

  Reach rows;  // in the changing arrays
  Reach columns;
  std::string refusal{};
  std::map<const ir::Expr*, Load> loads{};
  ir::VarSet read_far{};                       // the arrays that a load reads in any other way
  std::set<const ir::Expr*> chosen_by_data{};  // the loads that one step may make, and another not
  // The cells that are at least this far from every edge all read as those `inside` do.
  int64_t margin = kEdge;
};

// `cell` is the work for one cell, and `constants` are the integers that are known outside it. It is refused
// if it may fail a check, if it stores to any cell but its own, or if the contents of `changing` arrays
// decide which memory it touches, or for how long it runs.
Neighbours find_neighbours(const ir::Stmt& cell, const Grid& grid, const ir::VarMap<int64_t>& constants,
                           const ir::VarSet& changing);

}  // namespace futhark_rt::passes::gpu
