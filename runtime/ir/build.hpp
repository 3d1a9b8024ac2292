// Makes nodes, and gives each its type. For more than one node, quote() in parse.hpp reads better.
#pragma once

#include "ir/tree.hpp"

namespace futhark_rt::ir {

Var new_variable(std::string name, std::string_view spelling);
inline Var new_variable(std::string name, Scalar type) { return new_variable(std::move(name), c_name(type)); }

Expr integer(int64_t value, Scalar type = Scalar::i32);
// A number as C spells it, or INFINITY, NAN, true or false.
Expr literal(std::string_view spelling);
Expr string_literal(std::string_view text);
Expr use(const Var& variable);
Expr symbol(std::string name, Scalar type = Scalar::none);
Expr cast(std::string_view spelling, Expr value);
// The value itself if it has that type.
Expr converted(Scalar type, Expr value);
Expr unary(std::string_view op, Expr value);
Expr binary(std::string_view op, Expr left, Expr right);
Expr select(Expr condition, Expr if_true, Expr if_false);
// An intrinsic if the table of operations has the name.
Expr call(std::string name, std::vector<Expr> arguments);
Expr load(Expr pointer, std::optional<Expr> index);
Expr member(Expr object, std::string access);
Expr list(std::string type, std::vector<Expr> items);

Stmt block(std::vector<Stmt> body);
Stmt declare(Var variable, std::optional<Expr> value = std::nullopt);
// A store if the target is a load.
Stmt assign(Expr target, Expr value, std::string op = "=");
Stmt evaluate(Expr value);
Stmt branch(Expr condition, Stmt if_true, std::optional<Stmt> if_false = std::nullopt);
Stmt counted(Var counter, Expr begin, Expr end, Stmt body);
Stmt repeated(Expr condition, Stmt body);
Stmt directive(std::string text);

}  // namespace futhark_rt::ir
