#include "ir/verify.hpp"

#include <fmt/format.h>

#include "ir/print.hpp"
#include "ir/walk.hpp"

namespace futhark_rt::ir {
namespace {

bool has_its_type(const Expr& e) {
  const std::vector<Expr>& in = e.operands;
  switch (e.kind) {
    case Expr::Kind::variable: return e.variable && e.type == e.variable->type;
    case Expr::Kind::unary:
      return in.size() == 1 && e.scalar() == unary_operator(e.text, in[0].scalar()).result;
    case Expr::Kind::binary:
      return in.size() == 2 && e.scalar() == binary_operator(e.text, in[0].scalar(), in[1].scalar()).result;
    case Expr::Kind::load:
      return !in.empty() && (in[0].type.pointers == 0 || e.type.scalar == in[0].type.scalar);
    default: return true;
  }
}

bool has_its_parts(const Stmt& s) {
  switch (s.kind) {
    case Stmt::Kind::declare: return s.variable != nullptr;
    case Stmt::Kind::assign:
    case Stmt::Kind::store:
      return s.target && s.value && (s.kind == Stmt::Kind::store) == (s.target->kind == Expr::Kind::load);
    case Stmt::Kind::branch: return s.value && (s.body.size() == 1 || s.body.size() == 2);
    case Stmt::Kind::counted: return s.variable && s.value && s.target && s.body.size() == 1;
    case Stmt::Kind::repeated: return s.value && s.body.size() == 1;
    default: return true;
  }
}

class Verifier {
 public:
  void bind(const Var& variable) {
    visible_[variable->name].push_back(variable);
    scope_.push_back(variable);
  }

  void check(const Stmt& s) {
    if (!has_its_parts(s)) return report(s, "a statement lacks a part");
    const size_t scope = scope_.size();
    if (s.variable) bind(s.variable);
    each_own_expr(s, [&](const Expr& e) {
      if (!has_its_type(e)) return report(s, fmt::format("'{}' has the wrong type", print(e)));
      if (!e.variable) return;
      const std::vector<Var>& named = visible_[e.variable->name];
      if (named.empty() || named.back() != e.variable)
        report(s, fmt::format("'{}' is not in scope", e.variable->name));
    });
    for (const Stmt& child : s.body) check(child);
    for (; s.kind != Stmt::Kind::declare && scope_.size() > scope; scope_.pop_back())
      visible_[scope_.back()->name].pop_back();
  }

  std::string fault;

 private:
  void report(const Stmt& s, std::string_view what) {
    if (fault.empty()) fault = fmt::format("line {}: {}", s.line, what);
  }

  std::map<std::string, std::vector<Var>> visible_;
  std::vector<Var> scope_;
};

}  // namespace

std::string fault_in(const Function& function) {
  Verifier verifier;
  for (const Var& parameter : function.parameters) verifier.bind(parameter);
  verifier.check(function.body);
  return verifier.fault;
}

}  // namespace futhark_rt::ir
