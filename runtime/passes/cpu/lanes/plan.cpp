#include "passes/cpu/lanes/plan.hpp"

#include <algorithm>
#include <stdexcept>

#include "ir/accesses.hpp"
#include "ir/build.hpp"
#include "ir/forms.hpp"
#include "ir/usage.hpp"
#include "ir/walk.hpp"
#include "passes/cpu/lanes/carried.hpp"
#include "passes/cpu/lanes/refusal.hpp"
#include "passes/cpu/lanes/separation.hpp"

namespace futhark_rt::passes::cpu {
namespace {

using namespace ir;

// What the function does with its memory outside one loop.
struct MemoryOutside {
  MemoryOutside(const Function& function, const Stmt& loop) : loop_(loop) {
    touched.insert(function.parameters.begin(), function.parameters.end());
    walk(function.body);
  }

  VarMap<Expr> allocated;  // once, before the loop, in a block that holds it
  VarSet touched;          // in any other way than to be allocated and released

 private:
  // Returns whether the loop is in it.
  bool walk(const Stmt& s) {
    if (&s == &loop_) return true;
    if (s.role == Stmt::Role::release || (s.kind == Stmt::Kind::assign && s.target->text == ".references"))
      return false;
    if (s.role == Stmt::Role::allocate) {
      const Var memory = allocation_in(s)->memory;
      if (!seen_.insert(memory).second) touched.insert(memory);
      return false;
    }
    if (s.variable && s.value && s.value->text != "NULL") touched.insert(s.variable);
    each_own_expr(s, [&](const Expr& e) {
      if (e.variable && e.variable->type.is_memory()) touched.insert(e.variable);
    });
    bool holds_loop = false;
    for (size_t i = 0; i < s.body.size(); ++i) {
      if (!walk(s.body[i])) continue;
      holds_loop = true;
      for (size_t before = 0; before < i && s.kind == Stmt::Kind::block; ++before)
        if (s.body[before].role == Stmt::Role::allocate)
          allocated.emplace(allocation_in(s.body[before])->memory, allocation_in(s.body[before])->bytes);
    }
    return holds_loop;
  }

  const Stmt& loop_;
  VarSet seen_;
};

class Planner {
 public:
  Planner(const SimpleLoop& simple, const Stmt& original, const Surroundings& around, bool in_order)
      : loop_(simple.loop), outside_(around.function, original), around_(around), in_order_(in_order) {
    plan_.counter = loop_.variable;
    plan_.constants = simple.constants;
  }

  Plan run(const VarSet& live, bool with_folds) {
    sort_scalars(live, with_folds);
    const Footprint footprint =
        footprint_of(loop_, Indices(around_.definitions, around_.changing), outside_.allocated);
    for (const Access& access : footprint.accesses) accesses_[access.memory].push_back(&access);
    for (const auto& [memory, accesses] : accesses_) sort_memory(memory, accesses, footprint);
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
    serial_ = plan_.carried;
  }

  void sort_memory(const Var& memory, const std::vector<const Access*>& accesses,
                   const Footprint& footprint) {
    const auto all = [&](const auto& test) { return std::all_of(accesses.begin(), accesses.end(), test); };
    if (all([](const Access* a) { return !a->is_store; })) return;
    const bool is_covered = all([](const Access* a) { return a->is_store || a->is_covered; });
    const bool is_own = all([&](const Access* a) {
      return a->bytes == accesses[0]->bytes && !(a->index && a->index->has(plan_.counter));
    });
    const bool may_be_covered =
        all([](const Access* a) { return a->is_store || a->is_covered || !a->margins.empty(); });
    if (may_be_covered && is_own && !outside_.touched.contains(memory) && footprint.sizes.contains(memory)) {
      for (const Access* access : accesses)
        for (const Polynomial& margin : access->margins)
          plan_.separation.push_back(binary(">=", margin.expr(), integer(0, Scalar::i64)));
      plan_.scratch.emplace(memory, footprint.sizes.at(memory).expr());
      return;
    }
    if (!is_covered) plan_.in_place.insert(memory);
    std::optional<std::vector<Expr>> conditions =
        in_order_ && !is_covered ? std::nullopt : separation_of(accesses, plan_.counter);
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
    std::vector<Usage> usages;
    for (const Stmt& s : body()) usages.push_back(s.role == Stmt::Role::allocate ? Usage() : Usage(s));
    std::vector<bool> is_serial(usages.size());
    for (bool changed = true; changed;) {
      changed = false;
      Usage earlier;  // the serial statements so far
      for (size_t i = 0; i < usages.size(); ++i) {
        const Usage& usage = usages[i];
        // The head runs first, so it must not hold what has to follow a statement of the tail.
        const bool must_follow =
            intersect(usage.assigned, earlier.read) || intersect(usage.stored, earlier.loaded) ||
            intersect(usage.stored, earlier.stored) || intersect(usage.loaded, earlier.stored) ||
            (earlier.may_fail && may_trap(body()[i], usage));
        const bool touches = intersect(usage.read, serial_) || intersect(usage.assigned, serial_) ||
                             intersect(usage.declared, serial_) || intersect(usage.loaded, serial_) ||
                             intersect(usage.stored, serial_);
        if (!is_serial[i] && (must_follow || touches)) {
          is_serial[i] = changed = true;
          serial_.insert(usage.assigned.begin(), usage.assigned.end());
          serial_.insert(usage.declared.begin(), usage.declared.end());
        }
        if (is_serial[i]) earlier.add(body()[i]);
      }
    }
    if (intersect(serial_, plan_.steady)) throw Refusal{"each iteration needs the result of the one before"};
    plan_.head = plan_.tail = block({});
    for (size_t i = 0; i < usages.size(); ++i)
      (is_serial[i] ? plan_.tail : plan_.head).body.push_back(std::move(body()[i]));
  }

  static bool may_trap(const Stmt& s, const Usage& usage) {
    return !usage.loaded.empty() || !usage.stored.empty() ||
           any_stmt(s, [](const Stmt& inner) { return inner.is_loop(); }) ||
           any_expr(s, [](const Expr& e) { return e.operation.can_trap(); });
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
  bool in_order_;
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

Plan plan_lanes(const SimpleLoop& simple, const Stmt& original, const VarSet& live,
                const Surroundings& around, bool in_order) {
  try {
    // The tail can give up in the middle of a block, when a fold has taken all of it.
    Plan plan = Planner(simple, original, around, in_order).run(live, true);
    return plan.tail.body.empty() || plan.folds.empty()
               ? plan
               : Planner(simple, original, around, in_order).run(live, false);
  } catch (const std::length_error&) {
    throw Refusal{"an index in it is too complicated"};
  }
}

}  // namespace futhark_rt::passes::cpu
