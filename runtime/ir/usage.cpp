#include "ir/usage.hpp"

#include <algorithm>
#include <span>

#include "ir/forms.hpp"
#include "ir/walk.hpp"

namespace futhark_rt::ir {
namespace {

// Notes the memory of a load or a pointer in `set`, and the variables of its index as read.
void add_place(Usage& usage, const Expr& place, VarSet& set) {
  const Var memory = memory_of(place);
  usage.has_volatile |= place.type.is_volatile;
  if (!memory) {
    usage.has_symbols = true;
    for (const Expr& operand : place.operands) usage.add(operand);
    return;
  }
  set.insert(memory);
  for (const Expr* e = &place; !e->operands.empty(); e = e->operands.data())
    if (e->operands.size() == 2) usage.add(e->operands[1]);
}

// Follows which variables are sure to have been assigned, in the order of the program.
class ExposedReads {
 public:
  // Passing `part` makes the variables that it assigns unknown again, and its own reads do not count.
  explicit ExposedReads(const Stmt* part = nullptr) : part_(part) {
    if (part != nullptr) changed_ = Usage(*part).assigned;
  }

  void walk(const Stmt& s, VarSet& known) {
    if (&s == part_ || (s.is_loop() && holds_part(s)))
      for (const Var& variable : changed_) known.erase(variable);
    if (&s == part_) return;
    const auto read = [&](const Expr& e) {
      if (e.variable && is_followed(e.variable) && !known.contains(e.variable)) found.insert(e.variable);
    };
    const bool sets = s.kind == Stmt::Kind::assign && s.text == "=" && s.target->variable;
    if (s.value) each_expr(*s.value, read);
    if (s.target && !sets) each_expr(*s.target, read);
    if (s.kind == Stmt::Kind::opaque) found.insert(changed_.begin(), changed_.end());
    if ((sets || s.variable) && is_followed(s.defined())) known.insert(s.defined());
    if (s.kind == Stmt::Kind::block) {
      for (const Stmt& child : s.body) walk(child, known);
    } else if (!s.body.empty()) {
      VarSet other = known;
      walk(s.body[0], other);
      if (s.body.size() == 2) walk(s.body[1], known);
      std::erase_if(known, [&](const Var& variable) { return !other.contains(variable); });
    }
  }

  VarSet found;

 private:
  bool is_followed(const Var& variable) const { return part_ == nullptr || changed_.contains(variable); }
  bool holds_part(const Stmt& s) const {
    return part_ != nullptr && any_stmt(s, [&](const Stmt& inner) { return &inner == part_; });
  }

  const Stmt* part_;
  VarSet changed_;
};

}  // namespace

void Usage::add(const Expr& e) {
  if (e.kind == Expr::Kind::load) return add_place(*this, e, loaded);
  if (e.variable) read.insert(e.variable);
  has_volatile |= e.type.is_volatile;
  has_calls |= e.kind == Expr::Kind::call;
  has_symbols |= e.kind == Expr::Kind::symbol || e.kind == Expr::Kind::member;
  has_barriers |= e.op() == Op::barrier || e.op() == Op::fence;
  std::span<const Expr> operands = e.operands;
  if (e.op() == Op::atomic && !operands.empty()) {
    has_atomics = true;
    add_place(*this, operands[0], loaded);
    add_place(*this, operands[0], stored);
    operands = operands.subspan(1);
  } else if (const Var variable = e.op() == Op::address ? memory_of(e) : nullptr) {
    read.insert(variable);
    if (operands[0].variable) assigned.insert(variable);
  }
  for (const Expr& operand : operands) add(operand);
}

void Usage::add(const Stmt& stmt) {
  using Kind = Stmt::Kind;
  using Role = Stmt::Role;
  if (stmt.role == Role::check) {
    may_fail = true;
    return add(*stmt.value);
  }
  if (stmt.role == Role::copy) {
    const std::vector<Expr>& given = stmt.value->operands;
    add_place(*this, given[2], stored);
    add_place(*this, given[5], loaded);
    for (const size_t i : {3U, 4U, 6U, 7U, 8U}) add(given[i]);
    return;
  }
  manages_memory |= stmt.role == Role::allocate || stmt.role == Role::release || stmt.role == Role::share;
  has_jumps |= stmt.kind == Kind::label || stmt.kind == Kind::jump || stmt.kind == Kind::leave;
  has_opaque |= stmt.kind == Kind::opaque;
  if (stmt.variable) declared.insert(stmt.variable);
  if (stmt.value) add(*stmt.value);
  if (stmt.kind == Kind::store) add_place(*this, *stmt.target, stored);
  if (stmt.kind == Kind::assign) {
    const Expr* whole = &*stmt.target;
    while (whole->kind == Expr::Kind::member) whole = whole->operands.data();
    if (whole->variable) assigned.insert(whole->variable);
  }
  const bool only_writes =
      stmt.text == "=" && (stmt.kind == Kind::store || (stmt.target && stmt.target->variable));
  if (stmt.target && !only_writes) add(*stmt.target);
  for (const Stmt& child : stmt.body) add(child);
}

VarSet Usage::outside() const {
  VarSet all;
  for (const VarSet* set : {&read, &assigned, &loaded, &stored})
    for (const Var& variable : *set)
      if (!declared.contains(variable)) all.insert(variable);
  return all;
}

bool intersect(const VarSet& a, const VarSet& b) {
  if (a.size() > b.size()) return intersect(b, a);
  return std::any_of(a.begin(), a.end(), [&](const Var& variable) { return b.contains(variable); });
}

VarSet exposed_reads(const Stmt& stmt) {
  ExposedReads reads;
  VarSet known;
  reads.walk(stmt, known);
  return std::move(reads.found);
}

VarSet live_after(const Stmt& whole, const Stmt& part) {
  ExposedReads reads(&part);
  VarSet known = Usage(part).assigned;
  reads.walk(whole, known);
  return std::move(reads.found);
}

VarMap<const Expr*> sole_definitions(const Stmt& stmt) {
  VarMap<int> settings;
  VarMap<const Expr*> found;
  each_stmt(stmt, [&](const Stmt& s) {
    if (s.defined() && s.value) ++settings[s.defined()];
    each_own_expr(s, [&](const Expr& e) {
      if (e.op() == Op::address && e.operands[0].variable) settings[e.operands[0].variable] += 2;
    });
    VarSet here;
    for (const Stmt& child : s.body) {
      if (child.kind == Stmt::Kind::declare) here.insert(child.variable);
      const bool sets =
          child.kind == Stmt::Kind::declare || (child.kind == Stmt::Kind::assign && child.text == "=");
      if (sets && child.value && child.defined() && here.contains(child.defined()))
        found[child.defined()] = &*child.value;
    }
  });
  std::erase_if(found, [&](const auto& entry) { return settings[entry.first] != 1; });
  return found;
}

size_t size_of(const Stmt& stmt) {
  size_t size = 1;
  each_own_expr(stmt, [&](const Expr&) { ++size; });
  if (stmt.role != Stmt::Role::check)
    for (const Stmt& child : stmt.body) size += size_of(child);
  return size;
}

}  // namespace futhark_rt::ir
