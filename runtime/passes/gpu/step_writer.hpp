// Writes the code with which a block takes the steps of a stencil on its tile.
//
// A cell at an edge of the grid may need ten times the instructions of the others, and would hold up its
// whole warp. So every place of the tile runs the code of a cell inside the grid, in which the tests for an
// edge are idle. The few cells at an edge are then dealt out afresh, side by side, and run the code that has
// the tests.
#pragma once

#include "passes/gpu/tile_cell.hpp"

namespace futhark_rt::passes::gpu {

ir::Stmt on_tiles(const StepLoop& loop, const Stencil& stencil, const Recipe& recipe);

}  // namespace futhark_rt::passes::gpu
