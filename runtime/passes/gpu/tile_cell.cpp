#include "passes/gpu/tile_cell.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "ir/forms.hpp"
#include "ir/parse.hpp"
#include "ir/walk.hpp"
#include "passes/gpu/edits.hpp"

namespace futhark_rt::passes::gpu {

using namespace ir;

namespace {

Var new_private_array(std::string name, Scalar element) {
  return std::make_shared<Variable>(Variable{std::move(name), std::string(c_name(element)), {element, 1}});
}

}  // namespace

TileCell::TileCell(const StepLoop& loop, const Tiling& tiling, VarMap<Var> counters, std::string suffix,
                   bool is_inside, int64_t count, bool may_take_notes)
    : loop_(loop),
      pitch_(tiling.pitch),
      counters_(std::move(counters)),
      suffix_(std::move(suffix)),
      is_inside_(is_inside),
      count_(count) {
  for (const Carried& array : loop.carried)
    results_.push_back(new_private_array("futhark_rt_next_" + array.input->name + suffix_, array.element));
  if (may_take_notes) find_notes(loop.cell);
}

// Of the loads that are a whole statement, and that every step makes either once or never.
void TileCell::find_notes(const Stmt& s) {
  if (s.is_loop() || s.role == Stmt::Role::check) return;
  for (const Stmt& child : s.body) {
    find_notes(child);
    if (s.kind != Stmt::Kind::block || !child.defined() || !child.value || !is_array_access(*child.value))
      continue;
    const Expr& e = *child.value;
    const bool is_carried = link_read_by(e) < loop_.carried.size();
    if (loop_.neighbours.chosen_by_data.contains(&e) || (is_carried && ways_of(e).size() < 2)) continue;
    notes_.emplace_back(&e, new_private_array(fmt::format("futhark_rt_note{}{}", notes_.size(), suffix_),
                                              is_carried ? Scalar::i32 : e.scalar()));
  }
}

void TileCell::declare_in(Stmt& block) const {
  const auto add = [&](const Var& array) {
    block.body.emplace_back(declare(array)).target = integer(count_);
  };
  for (const Var& array : results_) add(array);
  for (const auto& [load, array] : notes_) add(array);
}

size_t TileCell::link_read_by(const Expr& e) const {
  const auto is_read = [&](const Carried& array) {
    return is_array_access(e) && array.input == memory_of(e);
  };
  return static_cast<size_t>(std::find_if(loop_.carried.begin(), loop_.carried.end(), is_read) -
                             loop_.carried.begin());
}

// A load that is never reached has none.
Neighbours::Ways TileCell::ways_of(const Expr& original) const {
  const auto found = loop_.neighbours.loads.find(&original);
  if (found == loop_.neighbours.loads.end()) return {};
  return is_inside_ ? found->second.inside : found->second.anywhere;
}

Expr TileCell::way_in_tile(const Expr& load, const Expr& original, const Place& at) const {
  std::optional<Expr> offset;
  for (const auto& [distance, way] : ways_of(original)) {
    const Expr step = integer(way.first * pitch_ + way.second);
    offset = offset ? quote_expr("(int32_t) ($0) - (int32_t) $1 == $2 ? $3 : $4",
                                 {load.operands[1], use(at.index), integer(distance), step, *offset})
                    : step;
  }
  return offset.value_or(integer(0));
}

void TileCell::read_from_tiles(Expr& e, const Expr& original, const Place& at) const {
  for (size_t i = 0; i < e.operands.size(); ++i) read_from_tiles(e.operands[i], original.operands[i], at);
  if (const size_t link = link_read_by(e); link < loop_.carried.size())
    e = load(use(at.in_tiles[link]), way_in_tile(e, original, at));
}

void TileCell::move_to_tiles(Stmt& s, const Stmt& original, const Place& at, bool takes_notes) const {
  if (s.role == Stmt::Role::check) {
    s = {};
    return;
  }
  if (s.value) read_from_tiles(*s.value, *original.value, at);
  if (s.target) read_from_tiles(*s.target, *original.target, at);
  for (size_t link = 0; s.kind == Stmt::Kind::store && link < results_.size(); ++link)
    if (memory_of(*s.target) == loop_.carried[link].output) s.target = result(link, use(at.own));

  std::vector<Stmt> body;
  for (size_t i = 0; i < s.body.size(); ++i) {
    Stmt& child = s.body[i];
    const std::optional<Expr>& analysed = original.body[i].value;
    move_to_tiles(child, original.body[i], at, takes_notes);
    for (const auto& [load, array] : notes_) {
      if (!analysed || load != &*analysed) continue;
      Expr& noted = link_read_by(*load) < loop_.carried.size() ? child.value->operands[1] : *child.value;
      const Expr note = ir::load(use(array), use(at.own));
      if (takes_notes) body.push_back(assign(note, noted));
      noted = note;
    }
    body.push_back(std::move(child));
  }
  s.body = std::move(body);
}

Stmt TileCell::written(const Place& at, bool takes_notes) const {
  Stmt cell = loop_.cell;
  move_to_tiles(cell, loop_.cell, at, takes_notes);
  VarMap<Var> names = counters_;
  // So that each copy's variables are set just once.
  each_stmt(loop_.cell, [&](const Stmt& s) {
    if (s.variable) names[s.variable] = renamed(s.variable, takes_notes ? suffix_ + "_first" : suffix_);
  });
  if (loop_.grid.row) names[loop_.grid.row] = at.row;
  names[loop_.grid.column] = at.column;
  replace_variables(cell, names);
  return cell;
}

bool is_array_access(const Expr& e) {
  const Var memory = e.kind == Expr::Kind::load && e.type.space == Space::global ? memory_of(e) : nullptr;
  return memory && !memory->name.starts_with("global_failure");
}

}  // namespace futhark_rt::passes::gpu
