#include "passes/cpu/lanes/simplify.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "ir/build.hpp"
#include "ir/forms.hpp"
#include "ir/usage.hpp"
#include "ir/walk.hpp"
#include "passes/cpu/lanes/buffers.hpp"
#include "passes/cpu/lanes/refusal.hpp"

namespace futhark_rt::passes::cpu {
namespace {

using namespace ir;

// Past this, one variant would take longer to compile than the rest of most programs.
constexpr size_t kMaxLoopSize = 20'000;

bool reads_constant(const Stmt& s) {
  return s.kind == Stmt::Kind::declare && s.value && s.value->kind == Expr::Kind::member &&
         s.value->operands[0].text == "->constants";
}

void require_known_operations(const Expr& whole) {
  each_expr(whole, [](const Expr& e) {
    if (e.op() == Op::atomic) throw Refusal{"it updates memory that other threads share"};
    if (e.kind == Expr::Kind::call) throw Refusal{fmt::format("it calls {}", e.text)};
    const bool is_place = e.kind == Expr::Kind::load && e.operands.size() == 2 && memory_of(e);
    if (e.type.is_memory() || (e.scalar() != Scalar::none && (e.kind != Expr::Kind::load || is_place)))
      return;
    throw Refusal{"it uses the state of the runtime"};
  });
}

// RESULT = __atomic_...(&ELEMENT, values, addresses of variables, orders)
void require_known_atomic(const Stmt& s) {
  const std::vector<Expr>& given = s.value->operands;
  if (s.kind != Stmt::Kind::assign || s.text != "=" || s.value->scalar() == Scalar::none ||
      given[0].op() != Op::address || given[0].operands[0].kind != Expr::Kind::load)
    throw Refusal{"it updates memory that other threads share"};
  for (const Expr& e : given)
    if (e.kind != Expr::Kind::symbol) require_known_operations(e.op() == Op::address ? e.operands[0] : e);
}

// A volatile load may be a first guess for an atomic update. Other volatile accesses are under locks.
void require_no_locks(const Stmt& loop) {
  const VarSet updated = updated_atomically(loop);
  each_stmt(loop, [&](const Stmt& s) {
    each_own_expr(s, [&](const Expr& e) {
      const bool is_guess = s.kind != Stmt::Kind::store && memory_of(e) && updated.contains(memory_of(e));
      if (e.type.is_volatile && !is_guess) throw Refusal{"it updates memory that other threads share"};
    });
  });
}

class Simplifier {
 public:
  explicit Simplifier(const Program& program) : program_(program) {}

  Stmt body_of(const Stmt& s) {
    Stmt result = block({});
    append(s, result.body);
    return result;
  }

  std::vector<Stmt> constants;

 private:
  void append(const Stmt& s, std::vector<Stmt>& out) {
    if ((size_ += 4) > kMaxLoopSize) throw Refusal{"its body is too large"};
    switch (s.role) {
      case Stmt::Role::call: return expand(call_in(s), out);
      case Stmt::Role::copy: return append(as_loops(*copy_in(s)), out);
      case Stmt::Role::share:
      case Stmt::Role::release:
      case Stmt::Role::allocate: return out.push_back(s);
      default: break;
    }
    if (s.kind == Stmt::Kind::block) {
      for (const Stmt& child : s.body) append(child, out);
      return;
    }
    if (s.kind == Stmt::Kind::empty) return;
    if (s.kind == Stmt::Kind::assign && s.target->text == ".references" && s.value->text == "NULL" &&
        blocks_.contains(s.target->operands[0].variable))
      return;
    if (s.kind == Stmt::Kind::assign && s.target->text == ".references") throw Refusal{"it allocates memory"};
    if (s.kind == Stmt::Kind::declare && s.variable->type.is_block && !s.value) {
      blocks_.insert(s.variable);
      return out.push_back(s);
    }
    // Only a loop over arrays has the timing of a profile inside it.
    if (s.variable && s.variable->name == "futhark_rt_began")
      throw Refusal{"it hands arrays on from one step to the next"};
    if (reads_constant(s)) return constants.push_back(s);
    if (s.variable && s.variable->type.value() == Scalar::none) {
      // A callee's scratch memory, which its allocation will stand for.
      if (s.variable->type.pointers == 1 && s.value && s.value->text == "NULL")
        return out.push_back(declare(s.variable));
      throw Refusal{s.variable->type.is_block ? "it allocates memory" : "it starts a parallel loop"};
    }
    Stmt copy{s.kind, s.role, s.line, 0, s.origin, s.text, s.variable, s.target, s.value, {}};
    if (s.role == Stmt::Role::atomic) require_known_atomic(s);
    if (s.value && s.role != Stmt::Role::atomic) require_known_operations(*s.value);
    if (s.target) require_known_operations(*s.target);
    if (s.kind == Stmt::Kind::evaluate || s.kind >= Stmt::Kind::label)
      throw Refusal{"it has a statement of an unknown kind"};
    if (s.kind == Stmt::Kind::assign && (!s.defined() || s.target->scalar() == Scalar::none))
      throw Refusal{"it hands arrays on from one step to the next"};
    if ((s.kind == Stmt::Kind::assign || s.kind == Stmt::Kind::store) && s.text != "=") {
      copy.value = binary(s.text.substr(0, s.text.size() - 1), *s.target, *s.value);
      copy.text = "=";
    }
    for (const Stmt& child : s.body)
      copy.body.push_back(s.role == Stmt::Role::check ? block({}) : body_of(child));
    out.push_back(std::move(copy));
  }

  Stmt as_loops(const Copy& copy) {
    std::vector<Var> counters;
    Expr to = converted(Scalar::i64, copy.dst.offset);
    Expr from = converted(Scalar::i64, copy.src.offset);
    for (size_t i = 0; i < copy.shape.size(); ++i) {
      const Expr counter =
          use(counters.emplace_back(new_variable(fmt::format("copied_{}", names_++), Scalar::i64)));
      to = binary("+", std::move(to), binary("*", counter, copy.dst.strides[i]));
      from = binary("+", std::move(from), binary("*", counter, copy.src.strides[i]));
    }
    Stmt s = assign(load(copy.dst.pointer, to), load(copy.src.pointer, from));
    for (size_t i = counters.size(); i-- > 0;)
      s = counted(counters[i], integer(0), converted(Scalar::i64, copy.shape[i]), std::move(s));
    return s;
  }

  // A callee is `(void) ctx; int err = 0; WORK *RESULT = VALUE; ... cleanup: { ... } return err;`.
  void expand(const Expr& call, std::vector<Stmt>& out) {
    const Function* callee = program_.find(call.text);
    if (callee == nullptr || callee->parameters.size() != call.operands.size() ||
        callee->body.body.size() < 2)
      throw Refusal{fmt::format("it calls {}", call.text)};
    if (!active_.insert(callee).second) throw Refusal{"it calls a recursive function"};
    const std::string suffix = fmt::format("_{}", names_++);
    VarMap<Var> renamed;
    VarMap<Expr> results;
    Stmt work = block({});
    for (size_t i = 1; i < call.operands.size(); ++i) {
      const Var& parameter = callee->parameters[i];
      const Expr& given = call.operands[i];
      if (parameter->type.is_block && parameter->type.pointers == 0 && given.variable) {
        renamed[parameter] = given.variable;
      } else if (parameter->type.value() != Scalar::none) {
        work.body.push_back(declare(parameter, given));
      } else if (given.op() == Op::address &&
                 (given.operands[0].scalar() != Scalar::none || given.operands[0].type.is_block)) {
        results[parameter] = given.operands[0];
      } else {
        throw Refusal{"it calls a function that makes an array"};
      }
    }
    const std::vector<Stmt>& all = callee->body.body;
    work.body.insert(
        work.body.end(), all.begin() + 2,
        std::find_if(all.begin() + 2, all.end(), [](const Stmt& s) { return s.kind == Stmt::Kind::label; }));
    rewrite_stmts(work, [&](Stmt& s) {
      const Var pointer = s.kind == Stmt::Kind::store ? s.target->operands[0].variable : nullptr;
      if (pointer && results.contains(pointer)) s = assign(results.at(pointer), *s.value);
    });
    rewrite_exprs(work, [&](Expr& e) {
      const Var pointer = e.kind == Expr::Kind::load ? e.operands[0].variable : nullptr;
      if (pointer && pointer->type.is_block && results.contains(pointer)) e = results.at(pointer);
    });
    rename_variables(work, renamed, suffix);
    append(work, out);
    active_.erase(callee);
  }

  const Program& program_;
  std::set<const Function*> active_;
  VarSet blocks_;  // that it declares
  size_t size_ = 0;
  int names_ = 0;
};

}  // namespace

VarSet updated_atomically(const Stmt& s) {
  VarSet updated;
  each_expr(s, [&](const Expr& e) {
    if (e.op() == Op::atomic) updated.insert(memory_of(e.operands[0]));
  });
  return updated;
}

void remove_unused(Stmt& loop, VarSet needed) {
  const auto note = [&](const Expr& e) {
    if (e.variable) needed.insert(e.variable);
  };
  const auto is_definition = [](const Stmt& s) {
    return s.kind == Stmt::Kind::declare ? !s.value || s.value->kind != Expr::Kind::call
                                         : s.kind == Stmt::Kind::assign && s.role != Stmt::Role::atomic;
  };
  std::vector<const Stmt*> all;
  each_stmt(loop, [&](const Stmt& s) { all.push_back(&s); });
  for (size_t before = SIZE_MAX; before != needed.size();) {
    before = needed.size();
    for (auto s = all.rbegin(); s != all.rend(); ++s)
      if (!is_definition(**s) || needed.contains((*s)->defined())) each_own_expr(**s, note);
  }
  each_stmt(loop, [&](Stmt& parent) {
    if (parent.kind == Stmt::Kind::block && parent.role == Stmt::Role::none)
      std::erase_if(parent.body, [&](const Stmt& s) {
        return is_definition(s) && !needed.contains(s.defined()) &&
               !(s.value && s.value->kind == Expr::Kind::call);
      });
  });
}

SimpleLoop simplify(const Stmt& loop, const VarSet& live, const Function& function, const Program& program) {
  Simplifier simplifier(program);
  Stmt simple = counted(loop.variable, *loop.value, *loop.target, simplifier.body_of(loop.body[0]));
  simple.line = loop.line;
  require_no_locks(simple);
  VarSet fresh = place_buffers(simple.body[0], function, loop);
  remove_unused(simple, live);
  each_stmt(simple, [](const Stmt& s) {
    if (s.kind != Stmt::Kind::counted) return;
    const Usage bound(*s.target);
    const Usage body(s.body[0]);
    if (body.assigned.contains(s.variable) || intersect(bound.read, body.assigned) || !bound.loaded.empty() ||
        bound.has_symbols || !is_integer(s.variable->type.value()) || !is_integer(s.target->scalar()))
      throw Refusal{"the number of iterations can change while it runs"};
  });
  return {std::move(simple), std::move(simplifier.constants), std::move(fresh)};
}

void rename_variables(Stmt& stmt, VarMap<Var>& renamed, std::string_view suffix) {
  each_stmt(stmt, [&](Stmt& s) {
    if (s.variable) {
      Variable fresh = *s.variable;
      fresh.name += suffix;
      const Var old = s.variable;
      s.variable = renamed[old] = std::make_shared<Variable>(std::move(fresh));
    }
    each_own_expr(s, [&](Expr& e) {
      if (const auto found = e.variable ? renamed.find(e.variable) : renamed.end(); found != renamed.end())
        e.variable = found->second;
    });
  });
}

}  // namespace futhark_rt::passes::cpu
