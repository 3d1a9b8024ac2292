#include "passes/gpu/neighbours.hpp"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "ir/forms.hpp"
#include "ir/walk.hpp"
#include "passes/gpu/ranges.hpp"

namespace futhark_rt::passes::gpu {
namespace {

using namespace ir;

// What is known of a value, over one part of the grid.
struct Plane {
  enum class Kind {
    linear,
    steady,   // unknown, but it does not depend on the changing arrays
    changing  //
  };

  Kind kind = Kind::steady;
  Range::Number constant = 0;
  Range::Number by_row = 0;
  Range::Number by_column = 0;

  static Plane of(Range::Number value) { return {Kind::linear, value}; }
  bool operator==(const Plane&) const = default;
  bool is_linear() const { return kind == Kind::linear; }
  bool is_constant() const { return is_linear() && by_row == 0 && by_column == 0; }
  Plane times(Range::Number n) const { return {kind, constant * n, by_row * n, by_column * n}; }
  Plane plus(const Plane& b) const {
    return {kind, constant + b.constant, by_row + b.by_row, by_column + b.by_column};
  }
  Plane minus(const Plane& b) const { return plus(b.times(-1)); }
};

Plane unknown_from(const Plane& a, const Plane& b = {}) {
  return {std::max({a.kind, b.kind, Plane::Kind::steady})};
}

class CellRun {
 public:
  CellRun(const Grid& grid, Range rows, Range columns, const VarSet& changing, Neighbours& found)
      : grid_(grid), rows_(rows), columns_(columns), changing_(changing), found_(found) {
    const Plane row = rows.is_single() ? Plane::of(rows.low) : Plane{Plane::Kind::linear, 0, 1, 0};
    const Plane column = columns.is_single() ? Plane::of(columns.low) : Plane{Plane::Kind::linear, 0, 0, 1};
    set(grid.row, row);
    set(grid.column, column);
    own_ = row.times(grid.columns).plus(column);
  }

  void set(const Var& variable, const Plane& value) { values_[variable.get()] = value; }

  void run(const Stmt& s) {
    if (--fuel_ < 0) return refuse("its loops are too long to follow");
    switch (s.kind) {
      case Stmt::Kind::block:
        for (const Stmt& child : s.body) run(child);
        return;
      case Stmt::Kind::declare:
        return set(s.variable, s.value ? taken_as(s.variable->type.value(), *s.value, true) : Plane());
      case Stmt::Kind::assign:
        if (!s.defined()) return refuse("it changes a structure");
        return set(s.defined(), s.text == "=" ? taken_as(s.defined()->type.value(), *s.value, true)
                                              : unknown_from(value_of(*s.target), value_of(*s.value)));
      case Stmt::Kind::store: return run_store(s);
      case Stmt::Kind::branch: return run_branch(s);
      case Stmt::Kind::counted: return run_loop(s);
      case Stmt::Kind::empty: return;
      default: return refuse("it has a `while` loop, a call or an atomic update");
    }
  }

 private:
  static constexpr int kMaxStatements = 20'000;
  static constexpr int64_t kMaxUnrolled = 16;

  void refuse(const char* why) {
    if (found_.refusal.empty()) found_.refusal = why;
  }

  void run_store(const Stmt& s) {
    value_of(*s.value);
    const Plane index = index_in(*s.target);
    if (s.target->type.space == Space::global && (index != own_ || s.text != "="))
      refuse("it stores to other cells than its own");
  }

  void run_branch(const Stmt& s) {
    const Plane test = truth_of(value_of(*s.value));
    if (s.role == Stmt::Role::check) {
      if (test != Plane::of(0)) refuse("it may fail a check");
      return;
    }
    if (test.is_linear()) {
      const size_t taken = test.constant != 0 ? 0 : 1;
      if (taken < s.body.size()) run(s.body[taken]);
      return;
    }
    const Plane outer = std::exchange(control_, unknown_from(control_, test));
    auto other = values_;
    run(s.body[0]);
    std::swap(other, values_);
    if (s.body.size() == 2) run(s.body[1]);
    for (auto& [variable, value] : values_)
      if (const Plane first = other[variable]; first != value || is_assigned(s, variable))
        value = first == value && value.is_linear() ? value : unknown_from(unknown_from(first, value), test);
    control_ = outer;
  }

  // Two unknown values may differ, though what is known of them is the same.
  bool is_assigned(const Stmt& s, const Variable* variable) {
    const auto [place, is_new] = assigned_.try_emplace(&s);
    if (is_new) each_stmt(s, [&all = place->second](const Stmt& in) { all.insert(in.defined().get()); });
    return place->second.contains(variable);
  }

  void run_loop(const Stmt& s) {
    const Plane first = value_of(*s.value);
    const Plane end = value_of(*s.target);
    if (unknown_from(first, end).kind == Plane::Kind::changing)
      return refuse("its data decide how long it runs");
    if (first.is_constant() && end.is_constant() && end.constant - first.constant <= kMaxUnrolled) {
      for (Range::Number i = first.constant; i < end.constant; ++i) {
        set(s.variable, Plane::of(i));
        run(s.body[0]);
      }
      return;
    }
    const auto forget = [&](const Stmt& in) { set(in.defined(), {Plane::Kind::changing}); };
    each_stmt(s.body[0], forget);
    set(s.variable, {});
    run(s.body[0]);
    each_stmt(s.body[0], forget);
  }

  Range range_of(const Plane& p) const {
    Range range{p.constant, p.constant};
    for (const auto& [slope, along] : {std::pair(p.by_row, rows_), std::pair(p.by_column, columns_)}) {
      range.low += std::min(slope * along.low, slope * along.high);
      range.high += std::max(slope * along.low, slope * along.high);
    }
    return range;
  }

  // A number is held as the signed one of its width, as Futhark means it, and never wraps.
  Plane fitted(Scalar type, const Plane& p) const {
    constexpr Range kFollowed{-(int64_t{1} << 40), int64_t{1} << 40};
    if (type == Scalar::boolean) return truth_of(p);
    const bool fits = p.is_linear() && is_integer(type) && range_of(p).is_within(kFollowed) &&
                      range_of(p).is_within(Range::of_type(integer_type(bytes_of(type), true)));
    return fits ? p : unknown_from(p);
  }

  Plane truth_of(const Plane& p) const {
    if (!p.is_linear()) return p;
    const Range range = range_of(p);
    if (range.is_within({0, 0})) return Plane::of(0);
    return range.low > 0 || range.high < 0 ? Plane::of(1) : Plane();
  }

  // `may_wrap` says that the operation gives the same bits for signed and unsigned numbers.
  Plane taken_as(Scalar type, const Expr& e, bool may_wrap) {
    const Plane value = value_of(e);
    const bool needs_sign = (is_unsigned(e.scalar()) && bytes_of(e.scalar()) < bytes_of(type)) ||
                            (is_unsigned(type) && !may_wrap);
    return value.is_linear() && needs_sign && range_of(value).low < 0 ? Plane() : fitted(type, value);
  }

  Plane index_in(const Expr& load) {
    const Plane index = load.operands.size() == 2 ? taken_as(Scalar::i64, load.operands[1], true) : Plane();
    if (index.kind == Plane::Kind::changing) refuse("its data decide which memory it touches");
    return index;
  }

  // Empty unless the index leads to a near cell, in the same way from all of this part.
  std::optional<Neighbours::Way> way_to(const Plane& index) const {
    const Plane distance = index.minus(own_);
    if (!index.is_linear() || !distance.is_constant()) return std::nullopt;
    const auto from = static_cast<int64_t>(range_of(own_).low);
    const auto to = static_cast<int64_t>(from + distance.constant);
    if (to < 0 || to >= grid_.rows * grid_.columns) return std::nullopt;
    const auto shortest = [](int64_t step, int64_t extent) {
      return step > extent / 2 ? step - extent : (step < -extent / 2 ? step + extent : step);
    };
    const int64_t columns = grid_.columns;
    const Neighbours::Way way{shortest(to / columns - from / columns, grid_.rows),
                              shortest(to % columns - from % columns, columns)};
    return std::abs(way.first) <= kEdge && std::abs(way.second) <= kEdge ? std::optional(way) : std::nullopt;
  }

  Plane loaded_by(const Expr& e) {
    const Plane index = index_in(e);
    if (e.type.space != Space::global) return {Plane::Kind::changing};
    const Var memory = memory_of(e);
    if (const std::optional<Neighbours::Way> way = way_to(index)) {
      const auto distance = static_cast<int64_t>(index.minus(own_).constant);
      Neighbours::Load& load = found_.loads[&e];
      if (load.anywhere.try_emplace(distance, *way).first->second != *way) found_.read_far.insert(memory);
      if (!columns_.is_single() && (!rows_.is_single() || !grid_.row)) load.inside.emplace(distance, *way);
      if (changing_.contains(memory)) {
        found_.rows.add(static_cast<int64_t>(rows_.low), way->first);
        found_.columns.add(static_cast<int64_t>(columns_.low), way->second);
      }
    } else {
      found_.read_far.insert(memory);
    }
    if (control_.kind == Plane::Kind::changing) found_.chosen_by_data.insert(&e);
    if (changing_.contains(memory)) return {Plane::Kind::changing};
    if (control_.kind == Plane::Kind::changing) refuse("its data decide which memory it touches");
    return {};
  }

  Plane chosen_by(const Expr& e) {
    const Plane test = truth_of(value_of(e.operands[0]));
    if (test.is_linear()) return taken_as(e.scalar(), e.operands[test.constant != 0 ? 1 : 2], true);
    const Plane outer = std::exchange(control_, unknown_from(control_, test));
    const Plane either = unknown_from(value_of(e.operands[1]), value_of(e.operands[2]));
    control_ = outer;
    return unknown_from(either, test);
  }

  Plane value_of(const Expr& e) {
    if (const std::optional<int64_t> constant = constant_of(e))
      return fitted(e.scalar(), Plane::of(*constant));
    if (e.kind == Expr::Kind::variable) return values_[e.variable.get()];
    if (e.kind == Expr::Kind::load) return loaded_by(e);
    if (e.kind == Expr::Kind::select) return chosen_by(e);
    if (e.operation.has_effect() || e.operation.tells_thread() || e.op() == Op::address ||
        (e.kind == Expr::Kind::call && !e.text.starts_with("futhark_rt_")))
      refuse("it has a `while` loop, a call or an atomic update");

    const Op op = e.op();
    const bool may_wrap = op == Op::add || op == Op::sub || op == Op::mul || op == Op::negate ||
                          (op == Op::convert && bytes_of(e.scalar()) <= bytes_of(e.operation.operands));
    std::vector<Plane> in;
    Plane unknown;
    for (const Expr& operand : e.operands) {
      in.push_back(taken_as(e.operation.operands, operand, may_wrap));
      unknown = unknown_from(unknown, in.back());
    }
    if (op == Op::logical_and || op == Op::logical_or) {
      const Plane decisive = Plane::of(op == Op::logical_or ? 1 : 0);
      if (truth_of(in[0]) == decisive || truth_of(in[1]) == decisive) return decisive;
      return truth_of(in[0]).is_linear() && truth_of(in[1]).is_linear() ? truth_of(in[0]) : unknown;
    }
    if (in.empty() || in.size() > 2 || !in.front().is_linear() || !in.back().is_linear()) return unknown;
    return fitted(e.scalar(), result_of(e.operation, in.front(), in.back()));
  }

  Plane result_of(const Operation& operation, const Plane& a, const Plane& b) const {
    const Range gap = range_of(a.minus(b));
    const auto decided = [](bool surely, bool never) {
      return surely || never ? Plane::of(surely ? 1 : 0) : Plane();
    };
    switch (operation.op) {
      case Op::convert: return a;
      case Op::negate: return a.times(-1);
      case Op::add: return a.plus(b);
      case Op::sub: return a.minus(b);
      case Op::mul:
        return a.is_constant() ? b.times(a.constant) : (b.is_constant() ? a.times(b.constant) : Plane());
      case Op::bit_xor: return b == Plane::of(0) ? a : Plane();
      case Op::min: return gap.high <= 0 ? a : (gap.low >= 0 ? b : Plane());
      case Op::max: return gap.high <= 0 ? b : (gap.low >= 0 ? a : Plane());
      case Op::lt: return decided(gap.high < 0, gap.low >= 0);
      case Op::le: return decided(gap.high <= 0, gap.low > 0);
      case Op::gt: return decided(gap.low > 0, gap.high <= 0);
      case Op::ge: return decided(gap.low >= 0, gap.high < 0);
      case Op::eq: return decided(gap.is_within({0, 0}), gap.low > 0 || gap.high < 0);
      case Op::ne: return truth_of(a.minus(b));
      case Op::logical_not: return decided(truth_of(a) == Plane::of(0), truth_of(a) == Plane::of(1));
      case Op::quot:
      case Op::rem: return range_of(a).low >= 0 ? divided(a, b, operation.op == Op::quot) : Plane();
      case Op::div:
      case Op::mod: return divided(a, b, operation.op == Op::div);
      default: return {};
    }
  }

  // Rounding down, where the quotient is the same over all of this part.
  Plane divided(const Plane& a, const Plane& b, bool gives_quotient) const {
    if (!b.is_constant() || b.constant <= 0) return {};
    const auto quotient = [&](Range::Number n) { return (n >= 0 ? n : n - b.constant + 1) / b.constant; };
    const Range range = range_of(a);
    if (quotient(range.low) != quotient(range.high)) return {};
    return gives_quotient ? Plane::of(quotient(range.low)) : a.minus(b.times(quotient(range.low)));
  }

  const Grid& grid_;
  const Range rows_;
  const Range columns_;
  const VarSet& changing_;
  Neighbours& found_;
  Plane own_;
  Plane control_;  // of the undecided tests around the present statement
  std::unordered_map<const Variable*, Plane> values_;
  std::unordered_map<const Stmt*, std::set<const Variable*>> assigned_;
  int fuel_ = kMaxStatements;
};

std::vector<Range> parts_of(int64_t extent) {
  if (extent == 1) return {{0, 0}};
  std::vector<Range> parts{{kEdge, extent - kEdge - 1}};
  for (int64_t i = 0; i < kEdge; ++i) parts.insert(parts.end(), {{i, i}, {extent - 1 - i, extent - 1 - i}});
  return parts;
}

// Whether the cells of `wider` read just as those inside `found` do, and none of them past an edge.
bool reads_alike(const Neighbours& wider, const Neighbours& found, int64_t margin) {
  const auto is_near = [&](const auto& way) {
    return std::abs(way.second.first) <= margin && std::abs(way.second.second) <= margin;
  };
  size_t reached = 0;
  for (const auto& [load, ways] : found.loads) {
    if (ways.inside.empty()) continue;
    const auto other = wider.loads.find(load);
    if (other == wider.loads.end() || other->second.inside != ways.inside ||
        !std::all_of(ways.inside.begin(), ways.inside.end(), is_near))
      return false;
    ++reached;
  }
  return wider.refusal.empty() && reached == wider.loads.size() &&
         std::includes(found.read_far.begin(), found.read_far.end(), wider.read_far.begin(),
                       wider.read_far.end(), VarOrder());
}

}  // namespace

size_t Reach::part_of(int64_t coordinate) const {
  const int64_t at = (coordinate % extent_ + extent_) % extent_;
  return static_cast<size_t>(at < kEdge ? at : std::max(kEdge, at - extent_ + 2 * kEdge + 1));
}

void Reach::add(int64_t coordinate, int64_t way) {
  auto& [least, greatest] = ways_.at(part_of(coordinate));
  least = std::min(least, way);
  greatest = std::max(greatest, way);
}

int64_t Reach::after(int64_t steps) const {
  // A cell that is further from an edge does not feel it.
  const int64_t span = kEdge * (steps + 1);
  int64_t furthest = 0;
  for (int64_t cell = -span; cell <= span; ++cell) {
    std::pair needed(cell, cell);
    for (int64_t step = 0; step < steps; ++step) {
      const auto [first, last] = needed;
      for (int64_t at = first; at <= last; ++at) {
        const auto [least, greatest] = ways_.at(part_of(at));
        needed = {std::min(needed.first, at + least), std::max(needed.second, at + greatest)};
      }
    }
    furthest = std::max({furthest, cell - needed.first, needed.second - cell});
  }
  return furthest;
}

Neighbours find_neighbours(const Stmt& cell, const Grid& grid, const VarMap<int64_t>& constants,
                           const VarSet& changing) {
  Neighbours found{Reach(grid.rows), Reach(grid.columns)};
  const int64_t least = std::min(grid.columns, grid.row ? grid.rows : grid.columns);
  if (least < 2 * kEdge + 2 || std::max(grid.rows, grid.columns) > INT32_MAX / 2 ||
      grid.rows * grid.columns > INT32_MAX / 2) {
    found.refusal = "its grid is too small, or too large";
    return found;
  }
  const auto run_over = [&](const Range& rows, const Range& columns, Neighbours& into) {
    CellRun run(grid, rows, columns, changing, into);
    for (const auto& [variable, value] : constants) run.set(variable, Plane::of(value));
    run.run(cell);
  };
  for (const Range& rows : parts_of(grid.rows)) {
    for (const Range& columns : parts_of(grid.columns)) {
      run_over(rows, columns, found);
      if (!found.refusal.empty()) return found;
    }
  }
  for (int64_t margin = kEdge - 1; margin >= 0; found.margin = margin--) {
    Neighbours wider{Reach(grid.rows), Reach(grid.columns)};
    run_over(grid.row ? Range{margin, grid.rows - margin - 1} : Range{0, 0},
             {margin, grid.columns - margin - 1}, wider);
    if (!reads_alike(wider, found, margin)) break;
  }
  return found;
}

}  // namespace futhark_rt::passes::gpu
