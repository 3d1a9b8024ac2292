#include "passes/cpu/lanes/order.hpp"

#include "ir/usage.hpp"
#include "ir/walk.hpp"

namespace futhark_rt::passes::cpu {
namespace {

using namespace ir;

bool may_trap(const Stmt& s, const Usage& usage) {
  return !usage.loaded.empty() || !usage.stored.empty() ||
         any_stmt(s, [](const Stmt& inner) { return inner.is_loop(); }) ||
         any_expr(s, [](const Expr& e) { return e.operation.can_trap(); });
}

}  // namespace

std::vector<bool> those_that_wait(const std::vector<Stmt>& body, VarSet& late) {
  std::vector<Usage> usages;
  usages.reserve(body.size());
  for (const Stmt& s : body) usages.push_back(s.role == Stmt::Role::allocate ? Usage() : Usage(s));
  std::vector<bool> waits(usages.size());
  for (bool changed = true; changed;) {
    changed = false;
    Usage earlier;  // those that wait, so far
    for (size_t i = 0; i < usages.size(); ++i) {
      const Usage& usage = usages[i];
      const bool must_follow =
          intersect(usage.assigned, earlier.read) || intersect(usage.stored, earlier.loaded) ||
          intersect(usage.stored, earlier.stored) || intersect(usage.loaded, earlier.stored) ||
          (earlier.may_fail && may_trap(body[i], usage));
      const bool touches = intersect(usage.read, late) || intersect(usage.assigned, late) ||
                           intersect(usage.declared, late) || intersect(usage.loaded, late) ||
                           intersect(usage.stored, late);
      if (!waits[i] && (must_follow || touches)) {
        waits[i] = changed = true;
        late.insert(usage.assigned.begin(), usage.assigned.end());
        late.insert(usage.declared.begin(), usage.declared.end());
      }
      if (waits[i]) earlier.add(body[i]);
    }
  }
  return waits;
}

}  // namespace futhark_rt::passes::cpu
