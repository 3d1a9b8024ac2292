// The code of one cell of a stencil, made to read the tiles in shared memory and to keep its results in
// registers.
//
// No address depends on the changing arrays. So unless the loop has a counter, a cell finds the same
// neighbours and loads the same values from other arrays at every step. It is run once beforehand, to take
// notes of those.
#pragma once

#include <functional>

#include "ir/build.hpp"
#include "passes/gpu/neighbours.hpp"

namespace futhark_rt::passes::gpu {

// An array that goes from step to step.
struct Carried {
  ir::Var input;
  ir::Var output;
  ir::Scalar element;
};

struct StepLoop {
  const ir::Stmt& cell;
  const Grid& grid;
  const Neighbours& neighbours;  // of that very tree
  std::vector<Carried> carried;
  ir::Var steps;
  // As in quotients.hpp.
  std::function<bool(ir::Stmt&, const ir::Var& is_rough)> leave_unchecked;
  ir::VarMap<ir::Var> strides{};  // what each step adds to an argument
};

// Where one of a thread's cells is: in the tile, in the grid, and in their memories.
struct Place {
  ir::Var own = ir::new_variable("futhark_rt_own", ir::Scalar::i32);  // which of them it is
  ir::Var tile_row = ir::new_variable("futhark_rt_y", ir::Scalar::i32);
  ir::Var tile_column = ir::new_variable("futhark_rt_x", ir::Scalar::i32);
  ir::Var row = ir::new_variable("futhark_rt_row", ir::Scalar::i64);
  ir::Var column = ir::new_variable("futhark_rt_cell", ir::Scalar::i64);
  ir::Var index = ir::new_variable("futhark_rt_index", ir::Scalar::i64);
  std::vector<ir::Var> in_tiles{};  // a pointer for each carried array
};

class TileCell {
 public:
  // For a thread that has `count` such cells. `counters` gives the names of the loop's counters at a step.
  TileCell(const StepLoop& loop, const Tiling& tiling, ir::VarMap<ir::Var> counters, std::string suffix,
           bool is_inside, int64_t count, bool may_take_notes);

  // Adds its arrays to a block.
  void declare_in(ir::Stmt& block) const;
  bool takes_notes() const { return !notes_.empty(); }
  ir::Stmt beforehand(const Place& at) const { return written(at, true); }
  ir::Stmt at_step(const Place& at) const { return written(at, false); }
  ir::Expr result(size_t link, ir::Expr own) const {
    return ir::load(ir::use(results_[link]), std::move(own));
  }

 private:
  void find_notes(const ir::Stmt& s);
  // Past the last if it is no load from a carried array.
  size_t link_read_by(const ir::Expr& e) const;
  Neighbours::Ways ways_of(const ir::Expr& original) const;
  ir::Stmt written(const Place& at, bool takes_notes) const;
  // In these, `original` is the node that was analysed, of which the other is a copy.
  ir::Expr way_in_tile(const ir::Expr& load, const ir::Expr& original, const Place& at) const;
  void read_from_tiles(ir::Expr& e, const ir::Expr& original, const Place& at) const;
  void move_to_tiles(ir::Stmt& s, const ir::Stmt& original, const Place& at, bool takes_notes) const;

  const StepLoop& loop_;
  const int64_t pitch_;
  const ir::VarMap<ir::Var> counters_;
  const std::string suffix_;
  const bool is_inside_;
  const int64_t count_;
  std::vector<ir::Var> results_;
  std::vector<std::pair<const ir::Expr*, ir::Var>> notes_;  // by load
};

bool is_array_access(const ir::Expr& e);

}  // namespace futhark_rt::passes::gpu
