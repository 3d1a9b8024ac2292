#include "passes/cpu/lanes/outside.hpp"

#include <algorithm>

#include "ir/forms.hpp"
#include "ir/usage.hpp"
#include "ir/walk.hpp"
#include "passes/cpu/program.hpp"

namespace futhark_rt::passes::cpu {
namespace {

using namespace ir;

class OutsideWalker : public MemoryOutside {
 public:
  OutsideWalker(const Function& function, const Stmt& loop) : loop_(loop) {
    touched.insert(function.parameters.begin(), function.parameters.end());
    walk(function.body);
  }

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

bool is_outermost(const Stmt& s, const Stmt& loop) {
  return &s == &loop ||
         (s.kind == Stmt::Kind::block && std::any_of(s.body.begin(), s.body.end(), [&](const Stmt& child) {
            return is_outermost(child, loop);
          }));
}

// What the statements before a loop work out from the range of a parallel body.
class Range {
 public:
  Range(const Function& function, const Stmt& loop)
      : starts{function.parameters[1]}, derived(function.parameters.begin() + 1, function.parameters.end()) {
    follow(function.body, loop);
  }

  bool is_start(const Expr& e) const { return e.variable && starts.contains(e.variable); }

  VarSet starts;
  VarSet derived;

 private:
  // Returns whether it got to the loop.
  bool follow(const Stmt& s, const Stmt& loop) {
    if (&s == &loop) return true;
    if (s.kind == Stmt::Kind::block)
      return std::any_of(s.body.begin(), s.body.end(),
                         [&](const Stmt& child) { return follow(child, loop); });
    const Usage usage(s);
    for (const Var& variable : usage.assigned) starts.erase(variable);
    if (!s.is_loop() && s.defined() && s.value && is_start(*s.value)) starts.insert(s.defined());
    if (intersect(usage.read, derived) || intersect(usage.loaded, derived))
      for (const VarSet* set : {&usage.declared, &usage.assigned, &usage.stored})
        derived.insert(set->begin(), set->end());
    return false;
  }
};

}  // namespace

MemoryOutside memory_outside(const Function& function, const Stmt& loop) {
  return static_cast<const MemoryOutside&>(OutsideWalker(function, loop));
}

bool may_start_anywhere(const Function& function, const Stmt& loop, const Stmt& body) {
  if (!is_parallel_body(function) || !is_outermost(function.body, loop)) return false;
  Range range(function, loop);
  Stmt rest = body;
  // It counts either from the start, or from 0 with the start added at each use.
  bool is_over_range = range.is_start(*loop.value);
  if (!is_over_range && constant_of(*loop.value) == 0) {
    range.derived.insert(loop.variable);
    each_expr(rest, [&](Expr& e) {
      if (e.op() != Op::add || !range.is_start(e.operands[0]) || !e.operands[1].is(loop.variable)) return;
      e.operands.clear();
      is_over_range = true;
    });
  }
  const Usage usage(rest);
  return is_over_range && !intersect(usage.read, range.derived) && !intersect(usage.loaded, range.derived);
}

}  // namespace futhark_rt::passes::cpu
