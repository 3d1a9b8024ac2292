// The default traversal. Each function takes a node that is const or not, and visits parents first.
#pragma once

#include "ir/tree.hpp"

namespace futhark_rt::ir {

template <typename Node, typename Visit>
void each_stmt(Node& stmt, const Visit& visit) {
  visit(stmt);
  for (auto& child : stmt.body) each_stmt(child, visit);
}

template <typename Node, typename Visit>
void each_expr(Node& node, const Visit& visit) {
  if constexpr (std::is_same_v<std::remove_const_t<Node>, Expr>) {
    visit(node);
    for (auto& operand : node.operands) each_expr(operand, visit);
  } else {
    if (node.value) each_expr(*node.value, visit);
    if (node.target) each_expr(*node.target, visit);
    for (auto& child : node.body) each_expr(child, visit);
  }
}

// Only the statement's own expressions, and not those of the statements in it.
template <typename Node, typename Visit>
void each_own_expr(Node& stmt, const Visit& visit) {
  if (stmt.value) each_expr(*stmt.value, visit);
  if (stmt.target) each_expr(*stmt.target, visit);
}

template <typename Test>
bool any_stmt(const Stmt& stmt, const Test& test) {
  bool found = false;
  each_stmt(stmt, [&](const Stmt& s) { found = found || test(s); });
  return found;
}

template <typename Node, typename Test>
bool any_expr(const Node& node, const Test& test) {
  bool found = false;
  each_expr(node, [&](const Expr& e) { found = found || test(e); });
  return found;
}

// These visit children first, so `change` may replace the node that it is given with a tree that holds it.
template <typename Change>
void rewrite_stmts(Stmt& stmt, const Change& change) {
  for (Stmt& child : stmt.body) rewrite_stmts(child, change);
  change(stmt);
}

template <typename Node, typename Change>
void rewrite_exprs(Node& node, const Change& change) {
  if constexpr (std::is_same_v<Node, Expr>) {
    for (Expr& operand : node.operands) rewrite_exprs(operand, change);
    change(node);
  } else {
    if (node.value) rewrite_exprs(*node.value, change);
    if (node.target) rewrite_exprs(*node.target, change);
    for (Stmt& child : node.body) rewrite_exprs(child, change);
  }
}

}  // namespace futhark_rt::ir
