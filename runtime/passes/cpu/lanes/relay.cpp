#include "passes/cpu/lanes/relay.hpp"

#include <utility>

#include "ir/build.hpp"
#include "ir/forms.hpp"
#include "ir/usage.hpp"
#include "ir/walk.hpp"
#include "passes/cpu/lanes/order.hpp"

namespace futhark_rt::passes::cpu {
namespace {

using namespace ir;

// It runs ahead of the checks around it.
bool is_arithmetic(const Stmt& whole) {
  return !any_stmt(whole, [](const Stmt& s) { return s.is_loop() || s.role != Stmt::Role::none; }) &&
         !any_expr(whole, [](const Expr& e) { return e.kind == Expr::Kind::load || may_trap(e); });
}

// Of the statements that wait, those that the carried variables may follow from.
std::optional<Stmt> steps_of(const std::vector<Stmt>& body, const std::vector<bool>& waits, VarSet needed) {
  Stmt steps = block({});
  for (size_t i = body.size(); i-- > 0;) {
    const Usage usage(body[i]);
    if (!waits[i] || (!intersect(usage.assigned, needed) && !intersect(usage.declared, needed))) continue;
    if (!is_arithmetic(body[i])) return std::nullopt;
    needed.insert(usage.read.begin(), usage.read.end());
    steps.body.insert(steps.body.begin(), body[i]);
  }
  return steps;
}

}  // namespace

void take_relay(Stmt& body, Plan& plan) {
  VarSet late = plan.carried;
  const std::vector<bool> waits = those_that_wait(body.body, late);
  std::optional<Stmt> steps = steps_of(body.body, waits, plan.carried);
  if (plan.carried.empty() || !steps || intersect(late, plan.steady)) return;

  const Usage usage(*steps);
  std::vector<Expr> operands;
  for (const Var& variable : usage.outside()) {
    if (!late.contains(variable)) operands.push_back(use(variable));
    if (late.contains(variable) && !plan.carried.contains(variable))
      steps->body.insert(steps->body.begin(), declare(variable));
  }
  Plan::Relay relay;
  Stmt rest = block({});
  VarMap<Var> inside;
  VarMap<Var> handed;
  for (const Var& variable : plan.carried) {
    const Scalar type = variable->type.value();
    operands.insert(operands.begin(), integer(std::ssize(relay.variables)));
    rest.body.push_back(declare(handed[variable] = new_variable(variable->name + "_handed", type),
                                call(std::string(Plan::Relay::kName), std::exchange(operands, {}))));
    relay.variables.emplace_back(variable,
                                 inside[variable] = new_variable(variable->name + "_relayed", type));
  }
  rename_variables(*steps, inside, "_relayed");
  relay.steps = std::move(*steps);

  std::vector<Stmt> early;
  for (size_t i = 0; i < waits.size(); ++i) (waits[i] ? rest.body : early).push_back(std::move(body.body[i]));
  // What the lanes would hand on is known already.
  VarSet read;
  for (auto s = rest.body.rbegin(); s != rest.body.rend(); ++s) {
    const Var set = s->kind == Stmt::Kind::assign ? s->defined() : nullptr;
    if (set && plan.carried.contains(set) && !read.contains(set)) *s = {};
    read.merge(Usage(*s).read);
  }
  each_expr(rest, [&](Expr& e) {
    if (e.variable && handed.contains(e.variable)) e.variable = handed.at(e.variable);
  });
  body.body = std::move(early);
  body.body.insert(body.body.end(), rest.body.begin(), rest.body.end());
  plan.carried.clear();
  plan.relay = std::move(relay);
  remove_unused(body, results_in_lanes(plan));
}

}  // namespace futhark_rt::passes::cpu
