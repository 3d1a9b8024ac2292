// A map that a loop launches again and again on its own results, and whose cells read only their neighbours.
#pragma once

#include <optional>
#include <vector>

#include "passes/gpu/recipes.hpp"

namespace futhark_rt::passes::gpu {

// No cell may read further than this.
inline constexpr int64_t kEdge = 3;

struct Stencil {
  // An array that one step writes and the next reads, by the numbers of the two arguments.
  struct Link {
    size_t input;
    size_t output;
    int64_t bytes;  // of an element
  };

  int64_t rows = 1;
  int64_t columns = 1;
  // How far a cell depends on others over all the steps of a launch, going round the edges.
  int64_t rim_rows = 0;
  int64_t rim_columns = 0;
  std::vector<Link> links{};
  std::vector<size_t> counters{};  // integer arguments that may grow by the same amount with each step
};

// The tiles on which a recipe takes its steps. They overlap, as the steps spoil their rims.
struct Tiling {
  int64_t rows;
  int64_t columns;
  int64_t pitch;  // of the rows in shared memory. It is odd, so that a column lies in all the banks
  int64_t inner_rows;
  int64_t inner_columns;
  int64_t across;
  int64_t count;
  int64_t padding;  // cells before and after a tile in shared memory, which its rim reads
  int64_t shared_bytes;

  Tiling(const Stencil& stencil, const Recipe& recipe) {
    constexpr int64_t kMinColumns = 64;
    const int64_t cells = recipe.tile_threads * recipe.tile_cells;
    const int64_t square = cells > kMinColumns * kMinColumns ? 2 * kMinColumns : kMinColumns;
    columns = stencil.rows == 1 ? cells : square;
    rows = cells / columns;
    pitch = stencil.rows == 1 ? columns : columns + 1;
    inner_rows = std::max<int64_t>(rows - 2 * stencil.rim_rows, 1);
    inner_columns = std::max<int64_t>(columns - 2 * stencil.rim_columns, 1);
    across = (stencil.columns + inner_columns - 1) / inner_columns;
    count = across * ((stencil.rows + inner_rows - 1) / inner_rows);
    padding = (stencil.rows == 1 ? 0 : kEdge * pitch) + 8;
    shared_bytes = 0;
    for (const Stencil::Link& link : stencil.links) shared_bytes += link.bytes * padded_cells();
  }

  int64_t padded_cells() const { return (rows * pitch + 2 * padding + 7) / 8 * 8; }
  // Otherwise most of the work would be on rims.
  bool is_useful() const { return 5 * inner_rows * inner_columns >= 2 * rows * columns; }
};

}  // namespace futhark_rt::passes::gpu
