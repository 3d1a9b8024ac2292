#include "passes/cpu/lanes/carried.hpp"

#include <algorithm>

#include "ir/build.hpp"
#include "ir/usage.hpp"
#include "ir/walk.hpp"

namespace futhark_rt::passes::cpu {
namespace {

using namespace ir;

bool folds_in_any_order(const Expr& e, Scalar type) {
  if (e.operands.size() != 2 || type == Scalar::boolean || type == Scalar::f16) return false;
  if (is_real(type) != is_real(e.scalar()) || (bytes_of(e.scalar()) != bytes_of(type))) return false;
  if (e.op() == Op::min || e.op() == Op::max) return true;
  return is_integer(type) && (e.op() == Op::add || (e.op() >= Op::bit_and && e.op() <= Op::bit_xor));
}

// The variables that `start` flows into, by value or by deciding a branch.
VarSet reach_of(const std::vector<Stmt>& body, VarSet start) {
  std::vector<Usage> usages(body.begin(), body.end());
  for (size_t before = 0; before != start.size();) {
    before = start.size();
    for (size_t i = 0; i < body.size(); ++i) {
      if (!intersect(usages[i].read, start) && !intersect(usages[i].assigned, start)) continue;
      start.insert(usages[i].assigned.begin(), usages[i].assigned.end());
      start.insert(usages[i].declared.begin(), usages[i].declared.end());
    }
  }
  return start;
}

// Whether the variable may end an iteration with the value that it began it with. A count changes too often.
bool may_keep_its_value(const std::vector<Stmt>& body, const Var& variable) {
  VarSet holders{variable};
  bool keeps = false;
  bool counts = false;
  for (const Stmt& top : body) {
    each_stmt(top, [&](const Stmt& s) {
      if (!s.defined() || !s.value) return;
      const Op op = s.value->op();
      const auto holds = [&](const Expr& e) { return e.variable && holders.contains(e.variable); };
      counts |= (op == Op::add || op == Op::sub) && is_integer(variable->type.value()) &&
                std::any_of(s.value->operands.begin(), s.value->operands.end(), holds);
      const bool chooses = op == Op::min || op == Op::max || op == Op::logical_and || op == Op::logical_or;
      if (!holds(*s.value) &&
          !(chooses && std::any_of(s.value->operands.begin(), s.value->operands.end(), holds)))
        return;
      holders.insert(s.defined());
      keeps |= s.defined() == variable;
    });
  }
  return keeps && !counts;
}

enum class Keeps { never, maybe, always };

Keeps note_sides(const Stmt& s, const VarSet& holders, std::map<const Stmt*, bool>& sides) {
  if (s.defined() && s.value && holders.contains(s.defined()))
    return s.value->variable && holders.contains(s.value->variable) ? Keeps::always : Keeps::never;
  if (s.kind == Stmt::Kind::branch) {
    const Keeps first = note_sides(s.body[0], holders, sides);
    const Keeps second = s.body.size() == 2 ? note_sides(s.body[1], holders, sides) : Keeps::always;
    if (first == second) return first;
    sides[&s] = first > second;
    return Keeps::maybe;
  }
  Keeps least = Keeps::always;
  for (const Stmt& child : s.body) least = std::min(least, note_sides(child, holders, sides));
  return least;
}

}  // namespace

std::map<const Stmt*, bool> steady_sides(const Stmt& body, const VarSet& steady) {
  VarSet holders = steady;
  each_stmt(body, [&](const Stmt& s) {
    if (s.defined() && s.value && s.value->variable && holders.contains(s.value->variable))
      holders.insert(s.defined());
  });
  std::map<const Stmt*, bool> sides;
  note_sides(body, holders, sides);
  return sides;
}

std::optional<Plan::Fold> take_fold(std::vector<Stmt>& body, const Var& variable, const VarSet& kept) {
  const Scalar type = variable->type.value();
  VarSet before{variable};
  VarSet after;
  VarSet chain{variable};
  std::vector<size_t> links;
  std::optional<size_t> step;
  for (size_t i = 0; i < body.size(); ++i) {
    const Stmt& s = body[i];
    if (!intersect(Usage(s).read, chain)) continue;
    const Var target = s.is_loop() ? nullptr : s.defined();
    if (!target || !s.value || target->type.value() != type || (target != variable && kept.contains(target)))
      return std::nullopt;
    const auto is_in = [](const VarSet& set, const Expr& e) {
      return e.variable && set.contains(e.variable);
    };
    const bool steps =
        !step && folds_in_any_order(*s.value, type) &&
        (is_in(before, s.value->operands[0])
             ? !intersect(Usage(s.value->operands[1]).read, chain)
             : is_in(before, s.value->operands[1]) && !intersect(Usage(s.value->operands[0]).read, chain));
    if (steps) step = i;
    if (!steps && !is_in(before, *s.value) && !is_in(after, *s.value)) return std::nullopt;
    const bool is_after = steps || is_in(after, *s.value);
    (is_after ? after : before).insert(target);
    (is_after ? before : after).erase(target);
    chain.insert(target);
    links.push_back(i);
  }
  if (!step || !after.contains(variable)) return std::nullopt;
  for (size_t i = 0; i < body.size(); ++i) {
    const Usage usage(body[i]);
    if (std::find(links.begin(), links.end(), i) == links.end() &&
        (intersect(usage.assigned, chain) || intersect(usage.read, chain)))
      return std::nullopt;
  }

  Plan::Fold fold{variable, *body[*step].value};
  std::vector<Expr>& operands = fold.step.operands;
  if (operands[1].variable && chain.contains(operands[1].variable)) std::swap(operands[0], operands[1]);
  const Var operand = new_variable(variable->name + "_folded", type);
  for (const size_t link : links) body[link] = link == *step ? declare(operand, operands[1]) : Stmt();
  std::erase_if(body, [&](const Stmt& s) {
    return s.kind == Stmt::Kind::empty || (s.variable && chain.contains(s.variable));
  });
  operands = {use(variable), use(operand)};
  return fold;
}

VarSet steady_among(const std::vector<Stmt>& body, const VarSet& carried) {
  VarSet unsteady;
  VarMap<VarSet> reaches;
  for (const Var& variable : carried) {
    const VarSet& reach = reaches[variable] = reach_of(body, {variable});
    const bool is_harmless = std::all_of(body.begin(), body.end(), [&](const Stmt& s) {
      const Usage usage(s);
      return (!intersect(usage.read, reach) && !intersect(usage.assigned, reach)) ||
             (usage.loaded.empty() && usage.stored.empty() && !usage.may_fail &&
              !any_stmt(s, [](const Stmt& inner) { return inner.is_loop(); }) &&
              !any_expr(s, [](const Expr& e) { return e.operation.can_trap(); }));
    });
    if (!is_harmless || !may_keep_its_value(body, variable)) unsteady.insert(variable);
  }
  // Variables that meet are steady together, or not at all.
  for (size_t before = 0; before != unsteady.size();) {
    before = unsteady.size();
    for (const Var& variable : carried)
      for (const Var& other : carried)
        if (unsteady.contains(other) && intersect(reaches[variable], reaches[other]))
          unsteady.insert(variable);
  }
  VarSet steady = carried;
  std::erase_if(steady, [&](const Var& variable) { return unsteady.contains(variable); });
  return steady;
}

}  // namespace futhark_rt::passes::cpu
