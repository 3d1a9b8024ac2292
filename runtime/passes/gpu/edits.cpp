#include "passes/gpu/edits.hpp"

#include "ir/build.hpp"
#include "ir/tokens.hpp"
#include "ir/walk.hpp"

namespace futhark_rt::passes::gpu {

using namespace ir;

void prepend(Function& kernel, Stmt block) {
  std::vector<Stmt>& body = kernel.body.body;
  if (block.kind != Stmt::Kind::block) return void(body.insert(body.begin(), std::move(block)));
  body.insert(body.begin(), std::move_iterator(block.body.begin()), std::move_iterator(block.body.end()));
}

void replace_variables(Stmt& stmt, const VarMap<Var>& replacements) {
  const auto replace = [&](auto& node) {
    if (!node.variable) return;
    if (const auto found = replacements.find(node.variable); found != replacements.end())
      node.variable = found->second;
  };
  each_stmt(stmt, replace);
  each_expr(stmt, replace);
}

Var renamed(const Var& variable, std::string_view suffix) {
  return std::make_shared<Variable>(
      Variable{variable->name + std::string(suffix), variable->spelling, variable->type});
}

void replace_place(Stmt& stmt, Op op, const Expr& value) {
  rewrite_exprs(stmt, [&](Expr& e) {
    if (e.op() == op) e = value;
  });
}

Stmt as_statement(Stmt body, const std::string& suffix) {
  const std::string end = "futhark_rt_end" + suffix;
  VarMap<Var> names;
  each_stmt(body, [&](Stmt& s) {
    if (s.variable && s.variable->name != "local_failure") names[s.variable] = renamed(s.variable, suffix);
    if (s.kind == Stmt::Kind::label || s.kind == Stmt::Kind::jump) s.text += suffix;
    if (s.kind == Stmt::Kind::leave) s = {.kind = Stmt::Kind::jump, .text = end};
  });
  replace_variables(body, names);
  return block({std::move(body), {.kind = Stmt::Kind::label, .text = end}, {}});
}

void before_each_exit(Function& kernel, const Stmt& last) {
  if (kernel.body.body.empty() || kernel.body.body.back().kind != Stmt::Kind::leave)
    kernel.body.body.push_back({.kind = Stmt::Kind::leave});
  rewrite_stmts(kernel.body, [&](Stmt& s) {
    if (s.kind == Stmt::Kind::leave) s = block({last, s});
  });
}

std::optional<Macro> macro_in(const Stmt& stmt) {
  if (stmt.kind != Stmt::Kind::directive) return std::nullopt;
  const std::vector<Token> words = tokenize(std::string_view(stmt.text).substr(1));
  if (words.size() != 5 || words[0] != "define" || words[2] != "(" || !words[3].is_identifier())
    return std::nullopt;
  return Macro{std::string(words[1].text), std::string(words[3].text)};
}

}  // namespace futhark_rt::passes::gpu
