#include "ir/forms.hpp"

#include <algorithm>
#include <cstdlib>

#include "ir/walk.hpp"

namespace futhark_rt::ir {
namespace {

// `f()` in `f()` and in `f() != 0`.
const Expr& tested(const Expr& e) {
  return e.op() == Op::ne && constant_of(e.operands[1]) == 0 ? e.operands[0] : e;
}

// The statement that a body starts with, inside any blocks.
const Stmt& first_in(const Stmt& stmt) {
  return stmt.kind == Stmt::Kind::block && !stmt.body.empty() ? first_in(stmt.body[0]) : stmt;
}

// On CPUs it sets the error. In a kernel it tries to be the first to store its number in `global_failure`.
bool reports_failure(const Stmt& body) {
  const Stmt& first = first_in(body);
  if (first.kind == Stmt::Kind::evaluate) return first.value->is_call_of("set_error");
  if (first.kind != Stmt::Kind::branch || first.value->op() != Op::eq) return false;
  const Expr& attempt = first.value->operands[0];
  return attempt.op() == Op::atomic && !attempt.operands.empty() && attempt.operands[0].variable &&
         attempt.operands[0].variable->name == "global_failure";
}

Var addressed(const Expr& e) { return e.op() == Op::address ? e.operands[0].variable : nullptr; }

}  // namespace

Stmt::Role role_of(const Stmt& stmt) {
  using Role = Stmt::Role;
  const bool is_guard = stmt.kind == Stmt::Kind::branch && stmt.body.size() == 1;
  if (!stmt.value || stmt.is_loop() || stmt.kind == Stmt::Kind::leave) return Role::none;
  if (stmt.kind == Stmt::Kind::branch && !is_guard) return Role::none;
  const Expr& value = is_guard ? tested(*stmt.value) : *stmt.value;
  if (value.op() == Op::atomic && !is_guard) return Role::atomic;
  if (value.op() == Op::barrier || value.op() == Op::fence) return Role::barrier;
  if (!is_guard && stmt.kind != Stmt::Kind::evaluate) return Role::none;
  if (value.kind == Expr::Kind::call && value.text.starts_with("futrts_")) return Role::call;
  if (value.is_call_of("free") || value.is_call_of("memblock_unref")) return Role::release;
  if (value.is_call_of("memblock_set")) return Role::share;
  if (copy_in(stmt)) return Role::copy;
  if (allocation_in(stmt)) return Role::allocate;
  return is_guard && reports_failure(stmt.body[0]) ? Role::check : Role::none;
}

Var memory_of(const Expr& place) {
  if (place.kind == Expr::Kind::variable) return place.variable;
  const bool leads_on = place.kind == Expr::Kind::load || place.kind == Expr::Kind::cast ||
                        place.op() == Op::address ||
                        (place.kind == Expr::Kind::member && place.text == ".mem");
  return leads_on ? memory_of(place.operands[0]) : nullptr;
}

std::optional<int64_t> constant_of(const Expr& e) {
  const Scalar type = e.scalar();
  if (!is_integer(type) && type != Scalar::boolean) return std::nullopt;
  if (e.kind == Expr::Kind::constant)
    return e.text == "true" ? 1 : static_cast<int64_t>(std::strtoull(e.text.c_str(), nullptr, 0));
  if ((e.op() != Op::negate && e.op() != Op::convert) || e.operands.size() != 1) return std::nullopt;
  const std::optional<int64_t> inner = constant_of(e.operands[0]);
  if (!inner || is_real(e.operation.operands)) return std::nullopt;
  const auto as = [](Scalar to, uint64_t value) -> uint64_t {
    if (to == Scalar::boolean) return value != 0 ? 1 : 0;
    const int unused = 64 - 8 * bytes_of(to);
    return is_signed(to) ? static_cast<uint64_t>(static_cast<int64_t>(value << unused) >> unused)
                         : value << unused >> unused;
  };
  const uint64_t value = as(e.operation.operands, static_cast<uint64_t>(*inner));
  return static_cast<int64_t>(as(type, e.op() == Op::negate ? -value : value));
}

bool may_trap(const Expr& e) {
  return e.operation.can_trap() && constant_of(e.operands.back()).value_or(0) <= 0;
}

// lmad_copy_Nb(ctx, rank, dst, offset, strides, src, offset, strides, shape)
std::optional<Copy> copy_in(const Stmt& stmt) {
  if (stmt.kind != Stmt::Kind::evaluate || stmt.value->kind != Expr::Kind::call) return std::nullopt;
  const std::string& name = stmt.value->text;
  const std::vector<Expr>& given = stmt.value->operands;
  if (!name.starts_with("lmad_copy_") || name.size() != std::string_view("lmad_copy_4b").size() ||
      given.size() != 9)
    return std::nullopt;
  for (const size_t i : {4U, 7U, 8U})
    if (given[i].kind != Expr::Kind::list || constant_of(given[1]) != given[i].operands.size())
      return std::nullopt;
  if (!memory_of(given[2]) || !memory_of(given[5]) || !is_integer(given[2].type.scalar)) return std::nullopt;
  return Copy{
      {given[2], given[3], given[4].operands}, {given[5], given[6], given[7].operands}, given[8].operands};
}

// if (memblock_alloc(ctx, &block, bytes, name)) ...
// if (capacity < bytes) { err = lexical_realloc(ctx, &memory, &capacity, bytes); ... }
std::optional<Allocation> allocation_in(const Stmt& stmt) {
  if (stmt.kind != Stmt::Kind::branch || stmt.body.size() != 1) return std::nullopt;
  if (const Expr& e = *stmt.value;
      e.is_call_of("memblock_alloc") && e.operands.size() == 4 && addressed(e.operands[1]))
    return Allocation{addressed(e.operands[1]), e.operands[2], nullptr};
  const Stmt& first = first_in(stmt.body[0]);
  if (first.kind != Stmt::Kind::assign || !first.value->is_call_of("lexical_realloc")) return std::nullopt;
  const std::vector<Expr>& given = first.value->operands;
  if (given.size() != 4 || !addressed(given[1]) || !addressed(given[2])) return std::nullopt;
  return Allocation{addressed(given[1]), given[3], addressed(given[2])};
}

const Expr& call_in(const Stmt& stmt) { return tested(*stmt.value); }

std::string origin_of(const Stmt& stmt) {
  std::string origin;
  each_stmt(stmt, [&](const Stmt& s) {
    if (origin.empty()) origin = s.origin;
  });
  return origin;
}

}  // namespace futhark_rt::ir
