#include "passes/cpu/program.hpp"

#include <algorithm>

#include "ir/build.hpp"
#include "ir/forms.hpp"
#include "ir/parse.hpp"

namespace futhark_rt::passes::cpu {

using namespace ir;

const Function* Program::find(std::string_view name) const {
  const auto found =
      std::find_if(functions.begin(), functions.end(), [&](const Function& f) { return f.name == name; });
  return found != functions.end() ? &*found : nullptr;
}

void Program::remark(const Function& function, const Stmt& loop, std::string pass, bool is_applied,
                     std::string text) {
  remarks.push_back({origin_of(loop), function.name, loop.line, std::move(pass), is_applied, std::move(text),
                     depths[loop.line]});
}

Expr Program::new_trials(const Var& context) {
  return quote_expr("$0->program->futhark_rt_trials[$1]", {use(context), integer(trials++)});
}

Var context_of(const Function& function) {
  if (!function.parameters.empty() && function.parameters[0]->name == "ctx") return function.parameters[0];
  for (const Stmt& s : function.body.body)
    if (s.variable && s.variable->name == "ctx") return s.variable;
  return nullptr;
}

bool is_parallel_body(const Function& function) {
  return function.parameters.size() == 5 && function.parameters[3]->name == "subtask_id";
}

std::optional<int64_t> trip_count(const Stmt& loop) {
  if (loop.kind != Stmt::Kind::counted || constant_of(*loop.value) != 0) return std::nullopt;
  return constant_of(*loop.target);
}

}  // namespace futhark_rt::passes::cpu
