#include "ir/build.hpp"

#include <fmt/format.h>

#include <cstdlib>

namespace futhark_rt::ir {
namespace {

// A list in braces would copy each subtree.
template <typename... Operands>
Expr node(Expr::Kind kind, std::string_view text, Operation operation, Operands... operands) {
  Expr e{.kind = kind, .type = {operation.result}, .operation = operation, .text = std::string(text)};
  (e.operands.push_back(std::move(operands)), ...);
  return e;
}

Scalar type_of_number(const std::string& text) {
  const bool is_hex = text.starts_with("0x") || text.starts_with("0X");
  if (text.find_first_of(is_hex ? "pP" : ".eE") != std::string::npos)
    return text.ends_with('f') || text.ends_with('F') ? Scalar::f32 : Scalar::f64;
  const uint64_t value = std::strtoull(text.c_str(), nullptr, 0);
  const bool says_unsigned = text.find_first_of("uU") != std::string::npos;
  if (text.find_first_of("lL") == std::string::npos) {
    if (value <= INT32_MAX && !says_unsigned) return Scalar::i32;
    if (value <= UINT32_MAX && (says_unsigned || is_hex)) return Scalar::u32;
  }
  return says_unsigned || value > INT64_MAX ? Scalar::u64 : Scalar::i64;
}

Stmt with_body(Stmt stmt, Stmt body) {
  stmt.body.push_back(std::move(body));
  return stmt;
}

}  // namespace

Var new_variable(std::string name, std::string_view spelling) {
  return std::make_shared<Variable>(Variable{std::move(name), std::string(spelling), type_named(spelling)});
}

Expr integer(int64_t value, Scalar type) {
  if (value == INT64_MIN) return converted(type, unary("~", integer(INT64_MAX, Scalar::i64)));
  Expr size = literal(std::to_string(std::abs(value)));
  return converted(type, value < 0 ? unary("-", std::move(size)) : std::move(size));
}

Expr literal(std::string_view spelling) {
  Expr e = node(Expr::Kind::constant, spelling, {});
  e.type.scalar = spelling == "INFINITY" || spelling == "NAN" ? Scalar::f32
                  : spelling == "true" || spelling == "false" ? Scalar::boolean
                                                              : type_of_number(e.text);
  return e;
}

Expr string_literal(std::string_view text) {
  std::string quoted = "\"";
  for (const char c : text)
    quoted += c == '"' || c == '\\' || c == '?' || static_cast<unsigned char>(c) < ' '
                  ? fmt::format("\\{:03o}", static_cast<int>(c))
                  : std::string(1, c);
  return node(Expr::Kind::string, quoted + '"', {});
}

Expr use(const Var& variable) {
  return {.kind = Expr::Kind::variable, .type = variable->type, .variable = variable};
}

Expr symbol(std::string name, Scalar type) {
  return {.kind = Expr::Kind::symbol, .type = {type}, .text = std::move(name)};
}

Expr cast(std::string_view spelling, Expr value) {
  const Type type = type_named(spelling);
  const Operation operation{type.value() == Scalar::none ? Op::none : Op::convert, value.scalar(),
                            type.value()};
  Expr e = node(Expr::Kind::cast, spelling, operation, std::move(value));
  e.type = type;
  return e;
}

Expr converted(Scalar type, Expr value) {
  return value.scalar() == type ? std::move(value) : cast(c_name(type), std::move(value));
}

Expr unary(std::string_view op, Expr value) {
  const Type type = value.type;
  Expr e = node(Expr::Kind::unary, op, unary_operator(op, type.value()), std::move(value));
  if (e.op() == Op::address) {
    e.type = type;
    ++e.type.pointers;
  }
  return e;
}

Expr binary(std::string_view op, Expr left, Expr right) {
  const Type type = left.type;
  const Operation operation = binary_operator(op, left.scalar(), right.scalar());
  Expr e = node(Expr::Kind::binary, op, operation, std::move(left), std::move(right));
  if (type.pointers != 0 && e.op() == Op::add) e.type = type;
  return e;
}

Expr select(Expr condition, Expr if_true, Expr if_false) {
  const Operation operation{.result = common_type(if_true.scalar(), if_false.scalar())};
  return node(Expr::Kind::select, "", operation, std::move(condition), std::move(if_true),
              std::move(if_false));
}

Expr call(std::string name, std::vector<Expr> arguments) {
  const std::optional<Operation> known = intrinsic_named(name);
  Expr e = node(known ? Expr::Kind::intrinsic : Expr::Kind::call, "", known.value_or(Operation{}));
  e.text = std::move(name);
  e.operands = std::move(arguments);
  if (e.op() == Op::atomic && !e.operands.empty()) {
    e.operation.operands = e.operands[0].type.scalar;
    e.type.scalar = e.operation.result =
        e.text == "__atomic_compare_exchange_n" ? Scalar::boolean : e.operation.operands;
  }
  return e;
}

Expr load(Expr pointer, std::optional<Expr> index) {
  Type type = pointer.type.pointers != 0 ? pointer.type : Type{.pointers = 1};
  --type.pointers;
  Expr e = node(Expr::Kind::load, "", {}, std::move(pointer));
  e.type = type;
  if (index) e.operands.push_back(std::move(*index));
  return e;
}

Expr member(Expr object, std::string access) {
  const bool is_address = object.type.is_block && access == ".mem";
  Expr e = node(Expr::Kind::member, "", {}, std::move(object));
  e.text = std::move(access);
  if (is_address) e.type = {Scalar::u8, 1};
  return e;
}

Expr list(std::string type, std::vector<Expr> items) {
  const Type meant = type_named(type);
  return {.kind = Expr::Kind::list, .type = meant, .text = std::move(type), .operands = std::move(items)};
}

Stmt block(std::vector<Stmt> body) { return {.kind = Stmt::Kind::block, .body = std::move(body)}; }

Stmt declare(Var variable, std::optional<Expr> value) {
  return {.kind = Stmt::Kind::declare, .variable = std::move(variable), .value = std::move(value)};
}

Stmt assign(Expr target, Expr value, std::string op) {
  const Stmt::Kind kind = target.kind == Expr::Kind::load ? Stmt::Kind::store : Stmt::Kind::assign;
  return {.kind = kind, .text = std::move(op), .target = std::move(target), .value = std::move(value)};
}

Stmt evaluate(Expr value) { return {.kind = Stmt::Kind::evaluate, .value = std::move(value)}; }

Stmt branch(Expr condition, Stmt if_true, std::optional<Stmt> if_false) {
  Stmt stmt = with_body({.kind = Stmt::Kind::branch, .value = std::move(condition)}, std::move(if_true));
  if (if_false) stmt.body.push_back(std::move(*if_false));
  return stmt;
}

Stmt counted(Var counter, Expr begin, Expr end, Stmt body) {
  return with_body({.kind = Stmt::Kind::counted,
                    .variable = std::move(counter),
                    .target = std::move(end),
                    .value = std::move(begin)},
                   std::move(body));
}

Stmt repeated(Expr condition, Stmt body) {
  return with_body({.kind = Stmt::Kind::repeated, .value = std::move(condition)}, std::move(body));
}

Stmt directive(std::string text) { return {.kind = Stmt::Kind::directive, .text = std::move(text)}; }

}  // namespace futhark_rt::ir
