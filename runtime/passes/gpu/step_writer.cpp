#include "passes/gpu/step_writer.hpp"

#include <fmt/format.h>

#include <functional>

#include "ir/build.hpp"
#include "ir/parse.hpp"
#include "passes/gpu/edits.hpp"

namespace futhark_rt::passes::gpu {
namespace {

using namespace ir;

// How a tile lies on one dimension of the grid. Going round, the last lines of the grid meet the first in a
// seam, which is twice the margin wide.
struct Axis {
  Var corner;
  int64_t extent;
  int64_t length;  // of the tile
  int64_t rim;
  int64_t margin;

  Expr in_grid(const Var& in_tile) const {
    return quote_expr("(int32_t) ((uint32_t) ($0 + $1 + $2) % (uint32_t) $3)",
                      {use(corner), use(in_tile), integer((rim / extent + 1) * extent), integer(extent)});
  }
  // The nearest that is in no seam. Its range shows later passes that the tests for an edge are idle.
  Expr inside(const Var& in_tile) const {
    return quote_expr("smin32(smax32($0, $1), $2)",
                      {in_grid(in_tile), integer(margin), integer(extent - margin - 1)});
  }
  Expr is_inside(const Var& in_tile) const { return binary("==", in_grid(in_tile), inside(in_tile)); }

  // The most that a tile can meet, counting whole seams.
  int64_t seam_lines() const {
    return margin == 0 ? 0 : 2 * margin * ((length + 2 * margin - 2) / extent + 1);
  }
  // Where that line is in the tile, or beyond it.
  Expr seam_line(const Expr& number) const {
    return quote_expr(
        "(int32_t) ((uint32_t) ($0 - $1) % (uint32_t) $2) - ($3 - 1) + $4 / $3 * $2 + $4 % $3",
        {integer(extent + margin - 1), use(corner), integer(extent), integer(2 * margin), number});
  }

  // Whether it is this block that stores the line.
  Expr is_own(const Var& in_tile) const {
    return quote_expr("$1 >= $2 && $1 < $3 && $0 + $1 < $4",
                      {use(corner), use(in_tile), integer(rim), integer(length - rim), integer(extent)});
  }
};

class StepWriter {
 public:
  StepWriter(const StepLoop& loop, const Stencil& stencil, const Recipe& recipe)
      : loop_(loop),
        recipe_(recipe),
        tiling_(stencil, recipe),
        down_{new_variable("futhark_rt_top", Scalar::i32), stencil.rows, tiling_.rows, stencil.rim_rows,
              loop.grid.row ? loop.neighbours.margin : 0},
        along_{new_variable("futhark_rt_left", Scalar::i32), stencil.columns, tiling_.columns,
               stencil.rim_columns, loop.neighbours.margin} {}

  Stmt write() {
    const auto corner = [&](const Axis& axis, std::string_view op, int64_t pitch) {
      return declare(axis.corner, quote_expr(fmt::format("(int32_t) get_tblock_id(0) {} $0 * $1 - $2", op),
                                             {integer(tiling_.across), integer(pitch), integer(axis.rim)}));
    };
    Stmt all = block({corner(down_, "/", tiling_.inner_rows), corner(along_, "%", tiling_.inner_columns)});
    int64_t offset = 0;
    for (const Carried& array : loop_.carried) {
      const std::string type = fmt::format("__local {} *", c_name(array.element));
      const Var& tile = tiles_.emplace_back(new_variable("futhark_rt_tile_" + array.input->name, type));
      all.body.push_back(declare(tile, cast(type, quote_expr("&shared_mem[$0]", {integer(offset)}))));
      offset += bytes_of(array.element) * tiling_.padded_cells();
      all.body.push_back(clear_around(tile));
    }
    all.body.insert(all.body.end(), {fill(), wait()});
    Stmt round = one_step(all);
    all.body.insert(all.body.end(),
                    {directive("#pragma unroll 1"),
                     counted(step_, integer(0), use(loop_.steps), std::move(round)), drain()});
    return all;
  }

 private:
  using Work = std::function<Stmt(const Place&)>;
  using Coordinate = Expr (Axis::*)(const Var&) const;

  // The rim reads these places, and whatever they held might be slow to compute with.
  Stmt clear_around(const Var& tile) const {
    Stmt all =
        quote("if (get_local_id(0) < $1) { $0[get_local_id(0)] = 0; $0[$2 + get_local_id(0)] = 0; }",
              {use(tile), integer(tiling_.padding), integer(tiling_.padding + tiling_.rows * tiling_.pitch)});
    if (tiling_.pitch == tiling_.columns) return all;
    return quote("@0 if (get_local_id(0) < $1) $0[$2 + get_local_id(0) * $3] = 0;",
                 {use(tile), integer(tiling_.rows), integer(tiling_.padding + tiling_.columns),
                  integer(tiling_.pitch)},
                 {all});
  }

  // The cell lies `shift` places after `first`. Given so, the compiler finds one address for all of a
  // thread's.
  Stmt placed(Place at, Coordinate coordinate, const Expr& first, const Expr& shift, const Work& work) const {
    Stmt all = block({declare(at.row, (down_.*coordinate)(at.tile_row)),
                      declare(at.column, (along_.*coordinate)(at.tile_column)),
                      declare(at.index, quote_expr("$0 * $1 + $2",
                                                   {use(at.row), integer(along_.extent), use(at.column)}))});
    for (const Var& tile : tiles_)
      all.body.push_back(declare(
          at.in_tiles.emplace_back(renamed(tile, "_cell")),
          cast(tile->spelling,
               quote_expr("&(&$0[$1 + $2])[$3]", {use(tile), first, integer(tiling_.padding), shift}))));
    all.body.push_back(work(at));
    return all;
  }

  // A thread's cells are above one another, and so share their loads.
  Stmt for_each_cell(Coordinate coordinate, const Work& work, bool is_unrolled = true) const {
    const Place at;
    const std::vector<Expr> parts{quote_expr("(int32_t) get_local_id(0)"),
                                  use(at.own),
                                  integer(tiling_.columns),
                                  integer(recipe_.tile_cells),
                                  integer(recipe_.tile_threads),
                                  integer(tiling_.pitch)};
    const auto either = [&](std::string_view with_rows, std::string_view without) {
      return quote_expr(loop_.grid.row ? with_rows : without, parts);
    };
    return block({directive(is_unrolled ? "#pragma unroll" : "#pragma unroll 1"),
                  counted(at.own, integer(0), integer(recipe_.tile_cells),
                          block({declare(at.tile_row, either("$0 / $2 * $3 + $1", "0")),
                                 declare(at.tile_column, either("$0 % $2", "$0 + $1 * $4")),
                                 placed(at, coordinate, either("$0 / $2 * $3 * $5 + $0 % $2", "$0"),
                                        either("$1 * $5", "$1 * $4"), work)}))});
  }

  int64_t cells_in_row_seams() const { return down_.seam_lines() * tiling_.columns; }
  int64_t seam_cells() const { return cells_in_row_seams() + along_.seam_lines() * tiling_.rows; }
  int64_t seam_rounds() const { return (seam_cells() + recipe_.tile_threads - 1) / recipe_.tile_threads; }

  // Those of the seams' rows, and then the others of the seams' columns.
  Stmt for_each_seam_cell(const Work& work) const {
    if (seam_cells() == 0) return {};
    const Place at;
    const Var number = new_variable("futhark_rt_number", Scalar::i32);
    const Expr in_rows = binary("<", use(number), integer(cells_in_row_seams()));
    const Expr rest = quote_expr("smin32($0, $1) - $2",
                                 {use(number), integer(seam_cells() - 1), integer(cells_in_row_seams())});
    Expr y = binary("%", rest, integer(tiling_.rows));
    Expr x = along_.seam_line(binary("/", rest, integer(tiling_.rows)));
    if (cells_in_row_seams() != 0) {
      y = select(in_rows, down_.seam_line(binary("/", use(number), integer(tiling_.columns))), y);
      x = select(in_rows, binary("%", use(number), integer(tiling_.columns)), x);
    }
    const Expr exists =
        quote_expr("$0 < $1 && $2 >= 0 && $2 < $3 && $4 >= 0 && $4 < $5 && ($6 || $7)",
                   {use(number), integer(seam_cells()), use(at.tile_row), integer(tiling_.rows),
                    use(at.tile_column), integer(tiling_.columns), in_rows, down_.is_inside(at.tile_row)});
    return block({directive(seam_rounds() <= 2 ? "#pragma unroll" : "#pragma unroll 1"),
                  counted(at.own, integer(0), integer(seam_rounds()),
                          block({declare(number, quote_expr("(int32_t) get_local_id(0) + $0 * $1",
                                                            {use(at.own), integer(recipe_.tile_threads)})),
                                 declare(at.tile_row, y), declare(at.tile_column, x),
                                 branch(exists, placed(at, &Axis::in_grid,
                                                       quote_expr("$0 * $1 + $2",
                                                                  {use(at.tile_row), integer(tiling_.pitch),
                                                                   use(at.tile_column)}),
                                                       integer(0), work))}))});
  }

  Stmt for_each_link(const std::function<Stmt(size_t)>& work) const {
    Stmt all = block({});
    for (size_t link = 0; link < tiles_.size(); ++link) all.body.push_back(work(link));
    return all;
  }

  Expr in_memory(const Var& array, size_t link, const Place& at) const {
    return load(cast(fmt::format("__global {} *", c_name(loop_.carried[link].element)), use(array)),
                use(at.index));
  }
  static Expr in_tile(size_t link, const Place& at) { return load(use(at.in_tiles[link]), integer(0)); }

  Stmt fill() const {
    return for_each_cell(&Axis::in_grid, [&](const Place& at) {
      return for_each_link([&](size_t link) {
        return assign(in_tile(link, at), in_memory(loop_.carried[link].input, link, at));
      });
    });
  }

  Stmt drain() const {
    return for_each_cell(&Axis::in_grid, [&](const Place& at) {
      return branch(binary("&&", down_.is_own(at.tile_row), along_.is_own(at.tile_column)),
                    for_each_link([&](size_t link) {
                      return assign(in_memory(loop_.carried[link].output, link, at), in_tile(link, at));
                    }));
    });
  }

  Stmt put(const TileCell& cell, const Place& at) const {
    return for_each_link(
        [&](size_t link) { return assign(in_tile(link, at), cell.result(link, use(at.own))); });
  }

  // Without a branch for each division, a thread's cells can be worked out side by side.
  Stmt cells_inside(const TileCell& cell) const {
    Stmt all = for_each_cell(&Axis::inside, [&](const Place& at) { return cell.at_step(at); });
    const Var is_rough = new_variable("futhark_rt_is_rough", Scalar::boolean);
    if (!loop_.leave_unchecked(all, is_rough)) return all;
    // It is seldom needed, so it is kept short. An index that is not constant would put the results in
    // memory.
    const TileCell again(loop_, tiling_, now_, "_again", true, 1, false);
    const auto redo = [&](const Place& at) {
      const Var other = new_variable("futhark_rt_other", Scalar::i32);
      Place alone = at;
      alone.own = new_variable("futhark_rt_only", Scalar::i32);
      Stmt work = block({declare(alone.own, integer(0))});
      again.declare_in(work);
      const Stmt keep = for_each_link(
          [&](size_t link) { return assign(cell.result(link, use(other)), again.result(link, integer(0))); });
      work.body.insert(work.body.end(),
                       {again.at_step(alone), directive("#pragma unroll"),
                        counted(other, integer(0), integer(recipe_.tile_cells),
                                block({branch(binary("==", use(other), use(at.own)), keep)}))});
      return work;
    };
    return block({declare(is_rough, literal("false")), std::move(all),
                  branch(use(is_rough), for_each_cell(&Axis::inside, redo, false))});
  }

  // What is the same at every step is added to `before`.
  Stmt one_step(Stmt& before) {
    Stmt body = block({});
    for (const auto& [argument, stride] : loop_.strides)
      body.body.push_back(declare(
          now_[argument] = renamed(argument, "_now"),
          cast(argument->spelling,
               quote_expr("(uint64_t) $0 + (uint64_t) $1 * $2", {use(argument), use(step_), use(stride)}))));
    const bool is_steady = loop_.strides.empty();
    const TileCell inside(loop_, tiling_, now_, "_inside", true, recipe_.tile_cells, is_steady);
    const TileCell edge(loop_, tiling_, now_, "_edge", false, std::max<int64_t>(seam_rounds(), 1), is_steady);
    inside.declare_in(before);
    edge.declare_in(before);
    if (inside.takes_notes())
      before.body.push_back(
          for_each_cell(&Axis::inside, [&](const Place& at) { return inside.beforehand(at); }));
    if (edge.takes_notes())
      before.body.push_back(for_each_seam_cell([&](const Place& at) { return edge.beforehand(at); }));

    const auto put_inside = [&](const Place& at) {
      return branch(binary("&&", down_.is_inside(at.tile_row), along_.is_inside(at.tile_column)),
                    put(inside, at));
    };
    body.body.insert(body.body.end(), {for_each_seam_cell([&](const Place& at) { return edge.at_step(at); }),
                                       cells_inside(inside), wait(),
                                       for_each_seam_cell([&](const Place& at) { return put(edge, at); }),
                                       for_each_cell(&Axis::inside, put_inside), wait()});
    return body;
  }

  static Stmt wait() { return quote("barrier(CLK_LOCAL_MEM_FENCE);"); }

  const StepLoop& loop_;
  const Recipe& recipe_;
  const Tiling tiling_;
  const Axis down_;
  const Axis along_;
  const Var step_ = new_variable("futhark_rt_step", Scalar::i32);
  std::vector<Var> tiles_;
  VarMap<Var> now_;  // the counters, at the present step
};

}  // namespace

Stmt on_tiles(const StepLoop& loop, const Stencil& stencil, const Recipe& recipe) {
  return StepWriter(loop, stencil, recipe).write();
}

}  // namespace futhark_rt::passes::gpu
