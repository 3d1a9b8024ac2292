#include "passes/cpu/lanes/tiles.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "ir/build.hpp"
#include "ir/forms.hpp"
#include "ir/parse.hpp"
#include "ir/usage.hpp"
#include "ir/walk.hpp"

namespace futhark_rt::passes::cpu {
namespace {

using namespace ir;

constexpr int kRows = 4;

// Writes each statement once for every row, unless it is the same for all of them.
class Jammer {
 public:
  Jammer(const Stmt& work, const Var& row) : differs_{row} {
    for (size_t before = 0; before != differs_.size();) {
      before = differs_.size();
      spread(work);
    }
    for (const Var& variable : differs_)
      for (size_t i = 0; i < kRows; ++i)
        copies_[i][variable] = new_variable(fmt::format("{}_row{}", variable->name, i), variable->spelling);
  }

  bool differs(const Expr& e) const { return intersect(Usage(e).read, differs_); }
  const Var& copy_of(const Var& variable, size_t row) const { return copies_[row].at(variable); }

  Stmt jammed(const Stmt& s) const {
    Stmt result = s;
    if (is_shared_frame(s)) {
      result.body.clear();
      for (const Stmt& child : s.body) {
        Stmt part = jammed(child);
        // What the rows declare has to stay in scope.
        if (s.kind == Stmt::Kind::block && child.kind != Stmt::Kind::block &&
            part.kind == Stmt::Kind::block) {
          result.body.insert(result.body.end(), part.body.begin(), part.body.end());
        } else {
          result.body.push_back(std::move(part));
        }
      }
      return result;
    }
    if (!touches_a_row(Usage(s))) return result;
    result = block({});
    for (const VarMap<Var>& copies : copies_) {
      each_stmt(result.body.emplace_back(s), [&](Stmt& inner) {
        if (inner.variable && copies.contains(inner.variable)) inner.variable = copies.at(inner.variable);
        each_own_expr(inner, [&](Expr& e) {
          if (e.variable && copies.contains(e.variable)) e.variable = copies.at(e.variable);
        });
      });
    }
    return result;
  }

 private:
  bool is_shared_frame(const Stmt& s) const {
    if (s.kind == Stmt::Kind::block) return true;
    const bool is_frame =
        s.kind == Stmt::Kind::counted || (s.kind == Stmt::Kind::branch && s.role == Stmt::Role::none);
    return is_frame && !differs(*s.value) && !(s.target && differs(*s.target));
  }
  bool touches_a_row(const Usage& usage) const {
    return intersect(usage.read, differs_) || intersect(usage.assigned, differs_) ||
           intersect(usage.declared, differs_);
  }
  void spread(const Stmt& s) {
    if (is_shared_frame(s)) {
      for (const Stmt& child : s.body) spread(child);
    } else if (const Usage usage(s); touches_a_row(usage)) {
      differs_.insert(usage.assigned.begin(), usage.assigned.end());
      differs_.insert(usage.declared.begin(), usage.declared.end());
    }
  }

  VarSet differs_;
  std::array<VarMap<Var>, kRows> copies_;
};

}  // namespace

bool is_plain_map(const Plan& plan) {
  return plan.tail.body.empty() && plan.folds.empty() && plan.scans.empty() && !plan.relay &&
         plan.steady.empty() && plan.scratch.empty() && plan.in_place.empty() && !plan.scatters;
}

std::optional<Plan> plan_tiles(const Plan& rows) {
  std::vector<Stmt> outer = rows.head.body;
  std::erase_if(outer, [](const Stmt& s) { return s.kind == Stmt::Kind::empty; });
  if (!is_plain_map(rows) || outer.empty() || outer.back().kind != Stmt::Kind::counted) return std::nullopt;
  const Stmt columns = outer.back();
  outer.pop_back();
  const auto runs_alike = [&](const Stmt& loop) {
    const VarSet read = Usage(*loop.target).read;
    return constant_of(*loop.value) == 0 &&
           std::includes(rows.inputs.begin(), rows.inputs.end(), read.begin(), read.end(), VarOrder());
  };
  Stmt work = block(outer);
  if (!runs_alike(columns) ||
      any_stmt(work, [](const Stmt& s) { return s.is_loop() || s.kind == Stmt::Kind::store; }))
    return std::nullopt;
  work.body.insert(work.body.end(), columns.body[0].body.begin(), columns.body[0].body.end());
  for (const Var& local : rows.locals) work.body.insert(work.body.begin(), declare(local));
  const Usage usage(work);
  if (intersect(usage.loaded, usage.stored)) return std::nullopt;
  const Jammer jammer(work, rows.counter);

  // The first row's work fills the panels, so the checks that guard each load still come before it.
  Plan plan = rows;
  Stmt packing = work;
  for (size_t at = 0; at < work.body.size(); ++at) {
    Stmt& loop = work.body[at];
    if (loop.kind != Stmt::Kind::counted || !runs_alike(loop)) continue;
    for (size_t i = loop.body[0].body.size(); i-- > 0;) {
      Stmt& s = loop.body[0].body[i];
      if (!s.defined() || !s.value || s.value->kind != Expr::Kind::load || jammer.differs(*s.value) ||
          !Jammer(work, columns.variable).differs(*s.value))
        continue;
      const Var panel = new_variable(fmt::format("panel_{}", plan.scratch.size()), "unsigned char *");
      const Expr element =
          load(cast(fmt::format("{} *", c_name(s.value->scalar())), use(panel)), use(loop.variable));
      plan.scratch.emplace(
          panel, binary("*", converted(Scalar::i64, *loop.target), integer(bytes_of(element.scalar()))));
      std::vector<Stmt>& steps = packing.body[at].body[0].body;
      steps.insert(steps.begin() + static_cast<ptrdiff_t>(i), assign(element, *s.value));
      s.value = element;
    }
  }
  if (plan.scratch.empty()) return std::nullopt;
  rewrite_stmts(packing, [&](Stmt& s) {
    if (s.kind == Stmt::Kind::store && !plan.scratch.contains(memory_of(*s.target))) s = {};
  });

  const Var first = new_variable("first_row", Scalar::i64);
  const Var end = new_variable("end_row", Scalar::i64);
  packing.body.insert(packing.body.begin(), declare(rows.counter, use(first)));
  remove_unused(packing, {});
  VarMap<Var> renamed;
  rename_variables(packing, renamed, "_packed");

  // The last tile overlaps the one before.
  const Var tile = new_variable("tile", Scalar::i64);
  Stmt each = jammer.jammed(work);
  for (size_t i = 0; i < kRows; ++i)
    each.body.insert(each.body.begin(), declare(jammer.copy_of(rows.counter, i),
                                                quote_expr("smin64($0 + $1 * $2, $3 - $2) + $4",
                                                           {use(first), use(tile), integer(kRows), use(end),
                                                            integer(static_cast<int64_t>(i))})));
  plan.head = std::move(packing);
  plan.head.body.push_back(
      counted(tile, integer(0), quote_expr("($0 - $1 + $2 - 1) / $2", {use(end), use(first), integer(kRows)}),
              std::move(each)));
  plan.counter = columns.variable;
  plan.locals.clear();
  plan.tiling = {first, end, *columns.target};
  return plan;
}

}  // namespace futhark_rt::passes::cpu
