// Has one launch take several steps of a stencil, on overlapping tiles in shared memory.
//
//   if (y < n && x < m)                       tile = in[around this block's cells];
//     out[y][x] = f(in[y][x - 1], ...)   ->   for (step < steps) { next = f(tile[left], ...); tile = next; }
//                                             out[this block's cells] = tile;
//
// The grid is taken to wrap round at its edges, so every place in a tile stands for a real cell, which it
// works out by that cell's own code. The rim of a tile lacks neighbours, and each step spoils more of it.
// That does no harm: no address, loop or check depends on the values, and only the unspoilt middle is stored.
//
// The steps between are never stored. StepChain sees to it that nobody could have seen them.
#include <fmt/format.h>

#include "ir/build.hpp"
#include "ir/forms.hpp"
#include "ir/usage.hpp"
#include "ir/walk.hpp"
#include "passes/gpu/quotients.hpp"
#include "passes/gpu/step_writer.hpp"

namespace futhark_rt::passes::gpu {
namespace {

using namespace ir;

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

  StepLoop loop{
      cell,
      *grid,
      neighbours,
      std::move(carried),
      new_variable("futhark_rt_steps", Scalar::i32),
      [&](Stmt& part, const Var& is_rough) { return leave_unchecked(part, is_rough, kernel, request); }};
  const std::vector<Var> arguments = kernel.parameters;
  const Usage usage(cell);
  kernel.parameters.push_back(loop.steps);
  for (const Var& argument : arguments) {
    if (!is_integer(argument->type.value()) || !usage.read.contains(argument)) continue;
    stencil.counters.push_back(traits.number_of(argument));
    loop.strides[argument] =
        kernel.parameters.emplace_back(new_variable("futhark_rt_stride_" + argument->name, Scalar::u64));
  }
  *work = on_tiles(loop, stencil, request.recipe);
  return {true, fmt::format("one launch takes up to {} steps of its loop", request.recipe.steps), stencil};
}

}  // namespace futhark_rt::passes::gpu
