// The parts of a loop that the translator runs for one lane after another: relays, and the tail.
#include <algorithm>
#include <span>
#include <utility>

#include "ir/build.hpp"
#include "ir/forms.hpp"
#include "ir/usage.hpp"
#include "ir/walk.hpp"
#include "passes/cpu/lanes/cost.hpp"
#include "passes/cpu/lanes/refusal.hpp"
#include "passes/cpu/lanes/translate.hpp"

namespace futhark_rt::passes::cpu {

using namespace ir;

void Translator::run_relay(const Expr& first_call) {
  const Plan::Relay& relay = *plan_.relay;
  Plan in_order;
  in_order.tail = relay.steps;
  Translator steps(w_, in_order, storage_);
  const Var lane = w_.variable("int64_t");
  for (const Expr& read : std::span(first_call.operands).subspan(1))
    steps.bind(read.variable, w_.in_lane(value_of(read.variable), lane));
  std::vector<Value> now;
  std::vector<Var> arrays;
  for (const auto& [variable, inside] : relay.variables) {
    const Scalar type = variable->type.value();
    now.push_back(uniform(type, relayed.emplace_back(w_.keep(c_name(type), value_of(variable).first))));
    now.back().is_computed = is_real(type);
    arrays.push_back(w_.lane_array(type, lane_bytes_of(type)));
  }
  const std::optional<Expr> was_reached = std::exchange(w_.is_reached, std::nullopt);
  w_.for_all_lanes(lane, integer(0), [&] {
    for (size_t k = 0; k < now.size(); ++k) {
      w_.add(ir::assign(load(use(arrays[k]), use(lane)), now[k].type == Scalar::boolean
                                                             ? unary("-", cast("int", now[k].first))
                                                             : now[k].first));
      steps.declare(relay.variables[k].second, now[k]);
    }
    steps.translate(relay.steps);
    for (size_t k = 0; k < now.size(); ++k)
      w_.add(ir::assign(now[k].first, steps.value_of(relay.variables[k].second).first));
  });
  w_.is_reached = was_reached;
  for (size_t k = 0; k < now.size(); ++k) {
    w_.give_up_on_nan(now[k]);
    handed_.push_back(w_.from_array(now[k].type, lane_bytes_of(now[k].type), arrays[k]));
    handed_.back().is_computed = now[k].is_computed;
  }
}

// In the tail. The threads take turns as they come, so stock leaves the bits of a NaN open too.
Value Translator::update_atomically(const Expr& e) {
  const Expr& element = e.operands[0].operands[0];
  std::vector<Expr> given{address_of(place_of(element))};
  for (const Expr& operand : std::span(e.operands).subspan(1)) {
    if (operand.kind == Expr::Kind::symbol) {
      given.push_back(operand);
    } else if (operand.op() == Op::address) {
      const auto held = operand.operands[0].variable ? held_.find(operand.operands[0].variable) : held_.end();
      if (held == held_.end()) throw Refusal{"it updates memory that other threads share"};
      held->second.latest.reset();
      given.push_back(unary("&", held->second.value.first));
    } else if (operand.op() == Op::bits) {
      given.push_back(call(operand.text, {evaluate(operand.operands[0]).first}));
    } else {
      given.push_back(evaluate(operand).first);
    }
  }
  w_.charge(fetched_.contains(memory_of(element)) ? kAtomicCycles / 4 : kAtomicCycles);
  w_.has_overwritten = true;
  return w_.scalar(e.scalar(), call(e.text, std::move(given)));
}

// An atomic update waits for its cache line, and all that follows waits with it.
void Translator::fetch_for_atomics(const Usage& tail) {
  each_expr(plan_.tail, [&](const Expr& e) {
    if (e.op() != Op::atomic) return;
    const Expr& element = e.operands[0].operands[0];
    const Usage index(element.operands[1]);
    const bool is_known = index.loaded.empty() && !intersect(index.read, tail.assigned) &&
                          !intersect(index.read, tail.declared) &&
                          !any_expr(element.operands[1], [](const Expr& part) {
                            return part.operation.can_trap() || part.operation.open_case() != OpenCase::none;
                          });
    const bool varies =
        is_known && std::any_of(index.read.begin(), index.read.end(),
                                [&](const Var& variable) { return value_of(variable).varies(); });
    if (varies && fetched_.insert(memory_of(element)).second) fetch_ahead(w_, place_of(element));
  });
}

void Translator::enter_tail(const Var& lane) {
  const Usage usage(plan_.tail);
  fetch_for_atomics(usage);
  lane_ = lane;
  for (const Var& variable : usage.read) {
    if (usage.assigned.contains(variable) || usage.declared.contains(variable)) continue;
    const Value in_lane = w_.in_lane(value_of(variable), lane);
    held_.erase(variable);
    bind(variable, in_lane);
  }
}

}  // namespace futhark_rt::passes::cpu
