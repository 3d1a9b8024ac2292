#include "passes/cpu/lanes/plan.hpp"

#include <algorithm>
#include <stdexcept>

#include "ir/accesses.hpp"
#include "ir/build.hpp"
#include "ir/forms.hpp"
#include "ir/usage.hpp"
#include "ir/walk.hpp"
#include "passes/cpu/lanes/carried.hpp"
#include "passes/cpu/lanes/order.hpp"
#include "passes/cpu/lanes/outside.hpp"
#include "passes/cpu/lanes/refusal.hpp"
#include "passes/cpu/lanes/relay.hpp"
#include "passes/cpu/lanes/scans.hpp"
#include "passes/cpu/lanes/separation.hpp"

namespace futhark_rt::passes::cpu {
namespace {

using namespace ir;

class Planner {
 public:
  Planner(const SimpleLoop& simple, const Stmt& original, const Surroundings& around, Ordering ordering)
      : loop_(simple.loop),
        outside_(memory_outside(around.function, original)),
        around_(around),
        ordering_(ordering),
        fresh_(simple.fresh) {
    if (may_start_anywhere(around.function, original, loop_.body[0]))
      for (const auto& [memory, bytes] : outside_.allocated) fresh_.insert(memory);
    plan_.counter = loop_.variable;
    plan_.constants = simple.constants;
  }

  Plan run(const VarSet& live, bool with_folds) {
    sort_scalars(live, with_folds);
    const Footprint footprint =
        footprint_of(loop_, Indices(around_.definitions, around_.changing), outside_.allocated);
    for (const Access& access : footprint.accesses) accesses_[access.memory].push_back(&access);
    plan_.in_place = updated_atomically(loop_);
    serial_.insert(plan_.in_place.begin(), plan_.in_place.end());
    for (const auto& [memory, accesses] : accesses_)
      if (!plan_.in_place.contains(memory)) sort_memory(memory, accesses, footprint);
    split_body();
    note_inputs();
    return std::move(plan_);
  }

 private:
  std::vector<Stmt>& body() { return loop_.body[0].body; }

  void sort_scalars(const VarSet& live, bool with_folds) {
    // An allocation's own assignments are not the loop's.
    Stmt work = loop_.body[0];
    rewrite_stmts(work, [](Stmt& s) {
      if (s.role == Stmt::Role::allocate) s = {};
    });
    const Usage usage(work);
    const VarSet exposed = exposed_reads(work);
    VarSet kept;
    for (const Var& variable : usage.assigned)
      if (!usage.declared.contains(variable))
        (exposed.contains(variable) || live.contains(variable) ? kept : plan_.locals).insert(variable);
    for (const Var& variable : kept) {
      if (std::optional<Plan::Fold> fold = with_folds ? take_fold(body(), variable, kept) : std::nullopt) {
        plan_.folds.push_back(std::move(*fold));
      } else {
        plan_.carried.insert(variable);
      }
    }
    plan_.steady = steady_among(body(), plan_.carried);
    std::erase_if(plan_.carried, [&](const Var& variable) { return plan_.steady.contains(variable); });
    if (with_folds) take_scans(loop_.body[0], plan_);
    if (with_folds && ordering_ == Ordering::relayed) take_relay(loop_.body[0], plan_);
    serial_ = plan_.carried;
  }

  void sort_memory(const Var& memory, const std::vector<const Access*>& accesses,
                   const Footprint& footprint) {
    const auto all = [&](const auto& test) { return std::all_of(accesses.begin(), accesses.end(), test); };
    if (all([](const Access* a) { return !a->is_store; })) return;
    const bool is_covered = all([](const Access* a) { return a->is_store || a->is_covered; });
    const bool is_fresh = fresh_.contains(memory);
    const bool is_own = all([&](const Access* a) {
      const bool may_be_covered = a->is_store || a->is_covered || !a->margins.empty();
      return a->bytes == accesses[0]->bytes &&
             (is_fresh || (may_be_covered && !(a->index && a->index->has(plan_.counter))));
    });
    if (is_own && !outside_.touched.contains(memory) && footprint.sizes.contains(memory)) {
      for (const Access* access : accesses)
        for (const Polynomial& margin : access->margins)
          if (!is_fresh) plan_.separation.push_back(binary(">=", margin.expr(), integer(0, Scalar::i64)));
      plan_.scratch.emplace(memory, footprint.sizes.at(memory).expr());
      return;
    }
    if (!is_covered) plan_.in_place.insert(memory);
    std::optional<std::vector<Expr>> conditions = ordering_ == Ordering::in_place && !is_covered
                                                      ? std::nullopt
                                                      : separation_of(accesses, plan_.counter);
    if (accesses.size() == 1 && !accesses[0]->is_in_loop) {
      // Its lanes store in order.
      plan_.scatters |= !conditions || !conditions->empty();
    } else if (conditions) {
      conditions_[memory] = std::move(*conditions);
    } else {
      serial_.insert(memory);
    }
  }

  void split_body() {
    const std::vector<bool> is_serial = those_that_wait(body(), serial_);
    if (intersect(serial_, plan_.steady)) throw Refusal{"each iteration needs the result of the one before"};
    plan_.head = plan_.tail = block({});
    for (size_t i = 0; i < is_serial.size(); ++i)
      (is_serial[i] ? plan_.tail : plan_.head).body.push_back(std::move(body()[i]));
  }

  void note_inputs() {
    for (Stmt* part : {&plan_.head, &plan_.tail})
      rewrite_stmts(*part, [&](Stmt& s) {
        const Var memory = s.role == Stmt::Role::allocate ? allocation_in(s)->memory : nullptr;
        if (memory && !plan_.scratch.contains(memory)) throw Refusal{"it allocates memory"};
        if (memory || (s.variable && s.variable->type.is_memory())) s = {};
      });
    const Usage head(plan_.head);
    Usage usage = head;
    usage.add(plan_.tail);
    for (const auto& [memory, conditions] : conditions_)
      if (head.loaded.contains(memory) || head.stored.contains(memory))
        plan_.separation.insert(plan_.separation.end(), conditions.begin(), conditions.end());
    for (const Expr& condition : plan_.separation) usage.add(condition);
    for (const auto& [memory, bytes] : plan_.scratch) usage.add(bytes);
    for (const Stmt& constant : plan_.constants) usage.declared.insert(constant.variable);
    for (const Var& variable : usage.outside())
      if (variable != plan_.counter && !usage.assigned.contains(variable) &&
          !plan_.scratch.contains(variable))
        plan_.inputs.insert(variable);

    // A function's own scratch memory has no other name.
    const auto may_be_shared = [&](const Var& memory) {
      return memory->type.is_block || !outside_.allocated.contains(memory);
    };
    for (const auto& [a, first] : accesses_) {
      for (const auto& [b, second] : accesses_) {
        const bool matters = usage.stored.contains(a) && (!usage.stored.contains(b) || VarOrder()(a, b));
        if (matters && plan_.inputs.contains(a) && !plan_.scratch.contains(b) && may_be_shared(a) &&
            may_be_shared(b))
          plan_.aliasing.push_back(binary("!=", use(a), use(b)));
      }
    }
  }

  Stmt loop_;
  MemoryOutside outside_;
  const Surroundings& around_;
  Ordering ordering_;
  VarSet fresh_;  // memory in which no iteration finds anything from another, unless it is touched outside
  Plan plan_;
  VarMap<std::vector<const Access*>> accesses_;
  VarMap<std::vector<Expr>> conditions_;
  VarSet serial_;  // the scalars and memory that belong to the tail
};

}  // namespace

Surroundings::Surroundings(const Function& of)
    : function(of), definitions(sole_definitions(of.body)), changing(Usage(of.body).assigned) {
  std::erase_if(changing, [&](const Var& variable) { return definitions.contains(variable); });
}

VarSet results_in_lanes(const Plan& plan) {
  VarSet results = plan.steady;
  for (const Plan::Fold& fold : plan.folds) results.insert(fold.step.operands[1].variable);
  return results;
}

Plan plan_lanes(const SimpleLoop& simple, const Stmt& original, const VarSet& live,
                const Surroundings& around, Ordering ordering) {
  try {
    // The tail can give up in the middle of a block, when a fold, a scan or a relay has taken all of it.
    Plan plan = Planner(simple, original, around, ordering).run(live, true);
    return plan.tail.body.empty() || (plan.folds.empty() && plan.scans.empty() && !plan.relay)
               ? plan
               : Planner(simple, original, around, ordering).run(live, false);
  } catch (const std::length_error&) {
    throw Refusal{"an index in it is too complicated"};
  }
}

}  // namespace futhark_rt::passes::cpu
