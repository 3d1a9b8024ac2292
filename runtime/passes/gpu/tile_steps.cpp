// Has one launch take several steps of a stencil, on overlapping tiles in shared memory.
//
//   if (y < n && x < m)                         tile = in[around this block's cells];
//     out[y][x] = f(in[y][x - 1], ...)    ->    for (step < steps) { next = f(tile[left], ...); tile = next;
//     }
//                                               out[this block's cells] = tile;
//
// The grid is taken to wrap round at its edges, so every place in a tile stands for a real cell, which it
// works out by that cell's own code. The rim of a tile lacks neighbours, and each step spoils more of it.
// That does no harm: no address, loop or check depends on the values, and only the unspoilt middle is stored.
//
// The steps between are never stored. StepChain sees to it that nobody could have seen them.
#include <fmt/format.h>

#include "ir/build.hpp"
#include "ir/forms.hpp"
#include "ir/parse.hpp"
#include "ir/usage.hpp"
#include "ir/walk.hpp"
#include "passes/gpu/edits.hpp"
#include "passes/gpu/neighbours.hpp"
#include "passes/gpu/passes.hpp"

namespace futhark_rt::passes::gpu {
namespace {

using namespace ir;

// An array that goes from step to step.
struct Carried {
  Var input;
  Var output;
  Scalar element;
};

VarMap<int64_t> constant_arguments(const Stmt& body) {
  VarMap<int64_t> constants;
  for (const Stmt& s : body.body)
    if (s.kind == Stmt::Kind::declare && s.value && s.line == 0 && constant_of(*s.value))
      constants[s.variable] = constant_of(*s.value).value_or(0);
  // Futhark passes a boolean as a byte.
  for (const Stmt& s : body.body)
    if (s.kind == Stmt::Kind::declare && s.variable->type.value() == Scalar::boolean && s.value &&
        s.value->variable && constants.contains(s.value->variable))
      constants[s.variable] = constants[s.value->variable] != 0 ? 1 : 0;
  return constants;
}

// From `slt64(gtid, n) && slt64(gtid, m)`, under which Futhark has a map do each of its cells once.
std::optional<Grid> grid_under(const Stmt& s, const VarMap<int64_t>& constants) {
  if (s.kind != Stmt::Kind::branch || s.body.size() != 1) return std::nullopt;
  const bool has_rows = s.value->op() == Op::logical_and;
  Grid grid;
  const auto read = [&](const Expr& test, Var& coordinate, int64_t& extent) {
    if (test.op() != Op::lt || test.operands.size() != 2) return false;
    coordinate = test.operands[0].variable;
    const Expr& end = test.operands[1];
    const auto known = end.variable ? constants.find(end.variable) : constants.end();
    extent = known != constants.end() ? known->second : constant_of(end).value_or(0);
    return coordinate && is_named(coordinate->name, "gtid") && extent > 0;
  };
  const bool is_read = has_rows ? read(s.value->operands[0], grid.row, grid.rows) &&
                                      read(s.value->operands[1], grid.column, grid.columns)
                                : read(*s.value, grid.column, grid.columns);
  return is_read ? std::optional(grid) : std::nullopt;
}

bool is_array_access(const Expr& e) {
  const Var memory = e.kind == Expr::Kind::load && e.type.space == Space::global ? memory_of(e) : nullptr;
  return memory && !memory->name.starts_with("global_failure");
}

// The one type as which the array is used, or `none`.
Scalar element_of(const Stmt& cell, const Var& array) {
  std::set<Scalar> types;
  each_expr(cell, [&](const Expr& e) {
    if (is_array_access(e) && memory_of(e) == array)
      types.insert(e.type.is_volatile ? Scalar::none : e.scalar());
  });
  return types.size() == 1 ? *types.begin() : Scalar::none;
}

// Pairs the loop's arrays with the results, in order. A launch that is not linked so is never joined.
std::vector<Carried> carried_by(const Function& kernel, const Stmt& cell, const Neighbours& neighbours) {
  const Usage usage(cell);
  std::vector<Var> inputs;
  std::vector<Var> outputs;
  for (const Var& array : kernel.parameters) {
    if (usage.stored.contains(array)) {
      const auto stores = [&](const Stmt& s) {
        return s.kind == Stmt::Kind::store && memory_of(*s.target) == array;
      };
      if (usage.loaded.contains(array) || std::none_of(cell.body.begin(), cell.body.end(), stores)) return {};
      outputs.push_back(array);
    } else if (usage.loaded.contains(array) && is_named(array->name, "mem_param") &&
               !neighbours.read_far.contains(array)) {
      inputs.push_back(array);
    }
  }
  // The others may be those of a loop further out.
  if (inputs.size() > outputs.size())
    std::erase_if(inputs, [&](const Var& array) {
      return std::all_of(neighbours.loads.begin(), neighbours.loads.end(), [&](const auto& load) {
        const Neighbours::Ways& ways = load.second.inside;
        return memory_of(*load.first) != array || ways.size() == ways.count(0);
      });
    });
  if (inputs.size() != outputs.size()) return {};
  std::vector<Carried> carried;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Scalar element = element_of(cell, inputs[i]);
    if (element == Scalar::none || element != element_of(cell, outputs[i])) return {};
    carried.push_back({inputs[i], outputs[i], element});
  }
  return carried;
}

class StepWriter {
 public:
  StepWriter(const Stmt& cell, const Grid& grid, const Neighbours& neighbours, std::vector<Carried> carried,
             const Stencil& stencil, const Recipe& recipe)
      : cell_(cell),
        grid_(grid),
        neighbours_(neighbours),
        carried_(std::move(carried)),
        recipe_(recipe),
        tiling_(stencil, recipe),
        rim_rows_(stencil.rim_rows),
        rim_columns_(stencil.rim_columns) {}

  void add_counter(Function& kernel, const Var& argument) {
    counters_[argument] =
        kernel.parameters.emplace_back(new_variable("futhark_rt_stride_" + argument->name, Scalar::u64));
  }

  Stmt write() {
    Stmt all = block({declare(top_, quote_expr("(int32_t) get_tblock_id(0) / $0 * $1 - $2",
                                               {integer(tiling_.across), integer(tiling_.inner_rows),
                                                integer(rim_rows_)})),
                      declare(left_, quote_expr("(int32_t) get_tblock_id(0) % $0 * $1 - $2",
                                                {integer(tiling_.across), integer(tiling_.inner_columns),
                                                 integer(rim_columns_)}))});
    int64_t offset = 0;
    for (const Carried& array : carried_) {
      const std::string type = fmt::format("__local {} *", c_name(array.element));
      const Var& tile = tiles_.emplace_back(new_variable("futhark_rt_tile_" + array.input->name, type));
      all.body.push_back(declare(tile, cast(type, quote_expr("&shared_mem[$0]", {integer(offset)}))));
      offset += bytes_of(array.element) * tiling_.padded_cells();
      all.body.push_back(
          quote("if (get_local_id(0) < $1) { $0[get_local_id(0)] = 0; $0[$2 + get_local_id(0)] = 0; }",
                {use(tile), integer(tiling_.padding), integer(tiling_.padded_cells() - tiling_.padding)}));
    }
    const bool has_inner_tiles = grid_.columns >= tiling_.columns + tiling_.inner_columns + kEdge &&
                                 (!grid_.row || grid_.rows >= tiling_.rows + tiling_.inner_rows + kEdge);
    if (!has_inner_tiles) {
      all.body.push_back(work(false));
      return all;
    }
    Expr is_inner = binary("==", use(left_), within_edges(left_, grid_.columns, tiling_.columns));
    if (grid_.row)
      is_inner =
          binary("&&", is_inner, binary("==", use(top_), within_edges(top_, grid_.rows, tiling_.rows)));
    all.body.push_back(branch(is_inner, work(true), work(false)));
    return all;
  }

  const Var steps = new_variable("futhark_rt_steps", Scalar::i32);

 private:
  // Where a thread's cell is: in the tile, in the grid, and in their memories.
  struct Place {
    Var own = new_variable("futhark_rt_own", Scalar::i32);
    Var tile_row = new_variable("futhark_rt_y", Scalar::i32);
    Var tile_column = new_variable("futhark_rt_x", Scalar::i32);
    Var row = new_variable("futhark_rt_row", Scalar::i64);
    Var column = new_variable("futhark_rt_cell", Scalar::i64);
    Var slot = new_variable("futhark_rt_slot", Scalar::i32);
    Var index = new_variable("futhark_rt_index", Scalar::i64);
  };

  static Expr within_edges(const Var& corner, int64_t extent, int64_t length) {
    return quote_expr("smin32(smax32($0, $1), $2)",
                      {use(corner), integer(kEdge), integer(extent - kEdge - length)});
  }

  // Away from the edges its range shows later passes that the tests for them are idle.
  static Expr coordinate(const Var& corner, const Var& in_tile, int64_t extent, int64_t length, int64_t rim,
                         bool is_inner) {
    if (is_inner) return binary("+", within_edges(corner, extent, length), use(in_tile));
    return quote_expr("(int32_t) ((uint32_t) ($0 + $1 + $2) % (uint32_t) $3)",
                      {use(corner), use(in_tile), integer((rim / extent + 1) * extent), integer(extent)});
  }

  // A thread's cells are above one another, and so share their loads.
  Stmt for_each_cell(bool is_inner, const std::function<void(const Place&, std::vector<Stmt>&)>& add) const {
    const Place at;
    const Expr thread = quote_expr("(int32_t) get_local_id(0)");
    const std::vector<Expr> parts{thread, use(at.own), integer(tiling_.columns), integer(recipe_.tile_cells),
                                  integer(recipe_.tile_threads)};
    std::vector<Stmt> body{
        declare(at.tile_row, grid_.row ? quote_expr("$0 / $2 * $3 + $1", parts) : integer(0)),
        declare(at.tile_column, quote_expr(grid_.row ? "$0 % $2" : "$0 + $1 * $4", parts)),
        declare(at.row, grid_.row
                            ? coordinate(top_, at.tile_row, grid_.rows, tiling_.rows, rim_rows_, is_inner)
                            : integer(0)),
        declare(at.column,
                coordinate(left_, at.tile_column, grid_.columns, tiling_.columns, rim_columns_, is_inner)),
        declare(at.slot, quote_expr("$0 * $1 + $2 + $3", {use(at.tile_row), integer(tiling_.columns),
                                                          use(at.tile_column), integer(tiling_.padding)})),
        declare(at.index, quote_expr("$0 * $1 + $2", {use(at.row), integer(grid_.columns), use(at.column)}))};
    add(at, body);
    return block({directive("#pragma unroll"),
                  counted(at.own, integer(0), integer(recipe_.tile_cells), block(std::move(body)))});
  }

  Expr in_memory(const Var& array, size_t link, const Place& at) const {
    return load(cast(fmt::format("__global {} *", c_name(carried_[link].element)), use(array)),
                use(at.index));
  }

  // `original` is the node that was analysed, of which `e` is a copy.
  void read_from_tiles(Expr& e, const Expr& original, const Place& at, bool is_inner) const {
    for (size_t i = 0; i < e.operands.size(); ++i)
      read_from_tiles(e.operands[i], original.operands[i], at, is_inner);
    const auto array = std::find_if(carried_.begin(), carried_.end(), [&](const Carried& c) {
      return is_array_access(e) && c.input == memory_of(e);
    });
    if (array == carried_.end()) return;
    // A load that is never reached has no ways.
    std::optional<Expr> offset;
    if (const auto found = neighbours_.loads.find(&original); found != neighbours_.loads.end())
      for (const auto& [distance, way] : is_inner ? found->second.inside : found->second.anywhere) {
        const Expr step = integer(way.first * tiling_.columns + way.second);
        offset = offset ? quote_expr("(int32_t) ($0) - (int32_t) $1 == $2 ? $3 : $4",
                                     {e.operands[1], use(at.index), integer(distance), step, *offset})
                        : step;
      }
    e = load(use(tiles_[static_cast<size_t>(array - carried_.begin())]),
             binary("+", use(at.slot), offset.value_or(integer(0))));
  }

  void move_to_tiles(Stmt& s, const Stmt& original, const Place& at, const std::vector<Var>& next,
                     bool is_inner) const {
    if (s.role == Stmt::Role::check) {
      s = {};
      return;
    }
    if (s.value) read_from_tiles(*s.value, *original.value, at, is_inner);
    if (s.target) read_from_tiles(*s.target, *original.target, at, is_inner);
    for (size_t link = 0; s.kind == Stmt::Kind::store && link < carried_.size(); ++link)
      if (memory_of(*s.target) == carried_[link].output) s.target = load(use(next[link]), use(at.own));
    for (size_t i = 0; i < s.body.size(); ++i) move_to_tiles(s.body[i], original.body[i], at, next, is_inner);
  }

  Stmt one_step(const Var& step, bool is_inner) const {
    Stmt body = block({});
    VarMap<Var> names;
    for (const auto& [argument, stride] : counters_)
      body.body.push_back(declare(
          names[argument] = renamed(argument, "_now"),
          cast(argument->spelling,
               quote_expr("(uint64_t) $0 + (uint64_t) $1 * $2", {use(argument), use(step), use(stride)}))));
    std::vector<Var> next;
    for (const Carried& array : carried_) {
      next.push_back(new_array("futhark_rt_next_" + array.input->name, array.element));
      body.body.push_back(declare(next.back()));
      body.body.back().target = integer(recipe_.tile_cells);
    }
    // So that each copy's variables are set just once.
    each_stmt(cell_, [&](const Stmt& s) {
      if (s.variable) names[s.variable] = renamed(s.variable, is_inner ? "_inner" : "_edge");
    });
    body.body.push_back(for_each_cell(is_inner, [&](const Place& at, std::vector<Stmt>& out) {
      Stmt cell = cell_;
      move_to_tiles(cell, cell_, at, next, is_inner);
      if (grid_.row) names[grid_.row] = at.row;
      names[grid_.column] = at.column;
      replace_variables(cell, names);
      out.push_back(std::move(cell));
    }));
    body.body.push_back(wait());
    body.body.push_back(for_each_cell(is_inner, [&](const Place& at, std::vector<Stmt>& out) {
      for (size_t link = 0; link < next.size(); ++link)
        out.push_back(
            quote("$0[$1] = $2[$3];", {use(tiles_[link]), use(at.slot), use(next[link]), use(at.own)}));
    }));
    body.body.push_back(wait());
    return body;
  }

  Stmt work(bool is_inner) const {
    const Var step = new_variable("futhark_rt_step", Scalar::i32);
    const auto fill = [&](const Place& at, std::vector<Stmt>& out) {
      for (size_t link = 0; link < carried_.size(); ++link)
        out.push_back(
            assign(load(use(tiles_[link]), use(at.slot)), in_memory(carried_[link].input, link, at)));
    };
    const auto drain = [&](const Place& at, std::vector<Stmt>& out) {
      const auto is_own = [](const Var& corner, const Var& in_tile, int64_t rim, int64_t length,
                             int64_t extent) {
        return quote_expr("$1 >= $2 && $1 < $3 && $0 + $1 < $4",
                          {use(corner), use(in_tile), integer(rim), integer(length - rim), integer(extent)});
      };
      const Expr test = binary("&&", is_own(top_, at.tile_row, rim_rows_, tiling_.rows, grid_.rows),
                               is_own(left_, at.tile_column, rim_columns_, tiling_.columns, grid_.columns));
      for (size_t link = 0; link < carried_.size(); ++link)
        out.push_back(branch(test, block({assign(in_memory(carried_[link].output, link, at),
                                                 load(use(tiles_[link]), use(at.slot)))})));
    };
    return block({for_each_cell(is_inner, fill), wait(), directive("#pragma unroll 1"),
                  counted(step, integer(0), use(steps), one_step(step, is_inner)),
                  for_each_cell(is_inner, drain)});
  }

  static Stmt wait() { return quote("barrier(CLK_LOCAL_MEM_FENCE);"); }
  static Var new_array(std::string name, Scalar element) {
    return std::make_shared<Variable>(Variable{std::move(name), std::string(c_name(element)), {element, 1}});
  }

  const Stmt& cell_;
  const Grid& grid_;
  const Neighbours& neighbours_;
  const std::vector<Carried> carried_;
  const Recipe& recipe_;
  const Tiling tiling_;
  const int64_t rim_rows_;
  const int64_t rim_columns_;
  const Var top_ = new_variable("futhark_rt_top", Scalar::i32);
  const Var left_ = new_variable("futhark_rt_left", Scalar::i32);
  std::vector<Var> tiles_;
  VarMap<Var> counters_;  // and their strides
};

// Whether all that the cell takes from outside is its coordinates, arguments and constants.
bool stands_alone(const Function& kernel, const Stmt& cell, const Grid& grid,
                  const VarMap<int64_t>& constants) {
  const Usage usage(cell);
  const VarSet outside = usage.outside();
  return std::all_of(outside.begin(), outside.end(), [&](const Var& v) {
    const bool is_argument =
        std::find(kernel.parameters.begin(), kernel.parameters.end(), v) != kernel.parameters.end();
    return !usage.assigned.contains(v) && (v->type.pointers == 0 || !usage.read.contains(v)) &&
           (is_argument || v == grid.row || v == grid.column || constants.contains(v));
  });
}

}  // namespace

Outcome tile_steps(Function& kernel, const Request& request) {
  const Traits& traits = request.traits;
  const VarMap<int64_t> constants = constant_arguments(kernel.body);
  const auto touches_arrays = [](const Stmt& s) { return any_expr(s, is_array_access); };
  std::vector<Stmt>& body = kernel.body.body;
  const auto work = std::find_if(body.begin(), body.end(), touches_arrays);
  if (!traits.has_independent_threads || std::count_if(body.begin(), body.end(), touches_arrays) != 1)
    return skipped("it is no map");
  // The work may be in a loop through a larger grid.
  const std::vector<Stmt>& around = work->is_loop() ? work->body[0].body : body;
  const auto guarded = std::find_if(around.begin(), around.end(), touches_arrays);
  const std::optional<Grid> grid = std::count_if(around.begin(), around.end(), touches_arrays) == 1
                                       ? grid_under(*guarded, constants)
                                       : std::nullopt;
  if (!grid || !stands_alone(kernel, guarded->body[0], *grid, constants))
    return skipped("it is no map over one or two dimensions of a steady size");
  const Stmt& cell = guarded->body[0];

  Neighbours neighbours = find_neighbours(cell, *grid, constants, {});
  std::vector<Carried> carried = carried_by(kernel, cell, neighbours);
  VarSet changing;
  for (const Carried& array : carried) changing.insert(array.input);
  if (!changing.empty()) neighbours = find_neighbours(cell, *grid, constants, changing);
  if (!neighbours.refusal.empty()) return skipped(neighbours.refusal);
  if (carried.empty() || intersect(changing, neighbours.read_far))
    return skipped("it is no step of a loop in which each cell reads its neighbours");

  const int64_t steps = request.recipe.steps;
  Stencil stencil{grid->rows, grid->columns, neighbours.rows.after(steps), neighbours.columns.after(steps)};
  for (const Carried& array : carried) {
    stencil.links.push_back(
        {traits.number_of(array.input), traits.number_of(array.output), bytes_of(array.element)});
    if (!request.known.arguments.at(stencil.links.back().output).is_distinct)
      return skipped("it writes an array that it also reads");
  }
  const Tiling tiling(stencil, request.recipe);
  if (!tiling.is_useful() || tiling.padding > request.recipe.tile_threads)
    return skipped("its cells read too far for so many steps");

  StepWriter writer(cell, *grid, neighbours, std::move(carried), stencil, request.recipe);
  const std::vector<Var> arguments = kernel.parameters;
  const Usage usage(cell);
  kernel.parameters.push_back(writer.steps);
  for (const Var& argument : arguments) {
    if (!is_integer(argument->type.value()) || !usage.read.contains(argument)) continue;
    stencil.counters.push_back(traits.number_of(argument));
    writer.add_counter(kernel, argument);
  }
  *work = writer.write();
  return {true, fmt::format("one launch takes up to {} steps of its loop", request.recipe.steps), stencil};
}

}  // namespace futhark_rt::passes::gpu
