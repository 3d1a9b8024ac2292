// Puts the program's small functions of integers in the place of their calls. The compiler would too, but
// later passes then know what they give, as when one of them tests for the edge of a grid.
#include <fmt/format.h>

#include "ir/build.hpp"
#include "ir/forms.hpp"
#include "ir/usage.hpp"
#include "ir/walk.hpp"
#include "passes/gpu/edits.hpp"
#include "passes/gpu/passes.hpp"

namespace futhark_rt::passes::gpu {
namespace {

using namespace ir;

// Its only memory is its results, each of which it stores through a pointer.
bool is_small_and_whole(const Function& function) {
  constexpr size_t kMaxInlinedSize = 400;
  const Usage usage(function.body);
  const auto is_result = [&](const Var& v) { return v->type.pointers != 0 && usage.read.contains(v); };
  return size_of(function.body) <= kMaxInlinedSize && !usage.has_opaque && !usage.has_jumps &&
         !usage.has_calls && !usage.may_fail && !usage.has_symbols && usage.loaded.empty() &&
         std::none_of(function.parameters.begin(), function.parameters.end(), is_result) &&
         !any_expr(function.body, [](const Expr& e) {
           return is_real(e.type.scalar) || is_real(e.operation.operands) ||
                  (e.kind == Expr::Kind::load && e.operands.size() != 1);
         });
}

std::optional<Stmt> inlined(const Expr& call, const Function& function, const std::string& suffix) {
  if (call.operands.size() != function.parameters.size()) return std::nullopt;
  Stmt body = function.body;
  Stmt all = block({});
  VarMap<Var> names;
  VarMap<Var> results;
  for (size_t i = 0; i < call.operands.size(); ++i) {
    const Var& parameter = function.parameters[i];
    const Expr& argument = call.operands[i];
    if (parameter->type.pointers == 0) {
      all.body.push_back(declare(names[parameter] = renamed(parameter, suffix), argument));
    } else if (argument.op() == Op::address && argument.operands[0].variable) {
      results[parameter] = argument.operands[0].variable;
    } else {
      return std::nullopt;
    }
  }
  each_stmt(body, [&](Stmt& s) {
    if (s.variable) names[s.variable] = renamed(s.variable, suffix);
    if (s.kind == Stmt::Kind::store) s = assign(use(results.at(memory_of(*s.target))), *s.value, s.text);
    s.line = s.last_line = 0;
  });
  each_expr(body, [](Expr& e) { e.line = 0; });
  replace_variables(body, names);
  all.body.push_back(std::move(body));
  return all;
}

}  // namespace

Outcome inline_calls(Function& kernel, const Request& request) {
  int count = 0;
  rewrite_stmts(kernel.body, [&](Stmt& s) {
    if (s.kind != Stmt::Kind::evaluate || s.role != Stmt::Role::call) return;
    for (const Function& function : request.target.functions) {
      if (function.name != s.value->text || !is_small_and_whole(function)) continue;
      if (std::optional<Stmt> body = inlined(*s.value, function, fmt::format("_call{}", count))) {
        s = std::move(*body);
        ++count;
      }
      return;
    }
  });
  if (count == 0) return skipped("it calls no small function of integers");
  return done(fmt::format("{} calls are written out", count));
}

}  // namespace futhark_rt::passes::gpu
