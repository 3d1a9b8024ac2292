#include "passes/cpu/lanes/scans.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "ir/build.hpp"
#include "ir/forms.hpp"
#include "ir/parse.hpp"
#include "ir/usage.hpp"
#include "ir/walk.hpp"
#include "passes/cpu/lanes/order.hpp"

namespace futhark_rt::passes::cpu {
namespace {

using namespace ir;

// Whether it can be worked out anywhere, from any values.
bool is_total(const Expr& whole) {
  return !any_expr(whole, [](const Expr& e) {
    const Operation operation = e.operation;
    return e.kind == Expr::Kind::load || e.kind == Expr::Kind::call || operation.can_trap() ||
           operation.open_case() != OpenCase::none ||
           (is_real(operation.operands) && !operation.is_comparison());
  });
}

bool is_definition(const Stmt& s) { return s.kind == Stmt::Kind::declare || s.kind == Stmt::Kind::assign; }

Expr chosen(const Expr& condition, const Expr& a, const Expr& b) {
  if (a.scalar() != Scalar::boolean || b.scalar() != Scalar::boolean) return select(condition, a, b);
  if (!constant_of(a) || !constant_of(b)) return quote_expr("($0 && $1) || (!$0 && $2)", {condition, a, b});
  return constant_of(a) == constant_of(b) ? a : constant_of(a) == 1 ? condition : unary("!", condition);
}

// Straight code in which each variable is set once.
class StraightCode {
 public:
  explicit StraightCode(std::string name) : name_(std::move(name)) {}

  Expr keep(Scalar type, Expr value) {
    if (value.scalar() == type && constant_of(value)) return value;
    const Var kept = new_variable(fmt::format("{}_{}", name_, statements.size()), type);
    statements.push_back(declare(kept, std::move(value)));
    return use(kept);
  }

  Expr now(Expr e) const {
    rewrite_exprs(e, [&](Expr& part) {
      if (part.variable && values.contains(part.variable)) part = values.at(part.variable);
    });
    return e;
  }

  void follow(const Stmt& s) {
    if (s.kind == Stmt::Kind::branch) return follow_both(s);
    if (is_definition(s) && s.value) values[s.defined()] = keep(s.defined()->type.value(), now(*s.value));
    for (const Stmt& child : s.body) follow(child);
    for (const Stmt& child : s.body)
      if (child.variable) values.erase(child.variable);
  }

  std::vector<Stmt> statements;
  VarMap<Expr> values;  // of the variables that it stands for

 private:
  void follow_both(const Stmt& s) {
    const Expr condition = keep(Scalar::boolean, now(*s.value));
    const VarMap<Expr> before = values;
    follow(s.body[0]);
    const VarMap<Expr> first = std::exchange(values, before);
    if (s.body.size() == 2) follow(s.body[1]);
    const Usage usage(s);
    for (const Var& variable : usage.assigned)
      if (!usage.declared.contains(variable))
        values[variable] =
            keep(variable->type.value(),
                 chosen(condition, first.contains(variable) ? first.at(variable) : use(variable),
                        now(use(variable))));
  }

  std::string name_;
};

// One branch often chooses for several carried variables, which have to be followed one by one.
void flatten_branches(std::vector<Stmt>& body, VarSet carried) {
  const std::vector<bool> waits = those_that_wait(body, carried);
  std::vector<Stmt> flat;
  for (size_t i = 0; i < body.size(); ++i) {
    const bool is_choice = body[i].kind == Stmt::Kind::branch && !any_stmt(body[i], [](const Stmt& s) {
                             return s.role != Stmt::Role::none || s.is_loop() ||
                                    s.kind == Stmt::Kind::store || (s.value && !is_total(*s.value));
                           });
    if (!waits[i] || !is_choice) {
      flat.push_back(std::move(body[i]));
      continue;
    }
    StraightCode code(fmt::format("choice_{}", i));
    code.follow(body[i]);
    flat.insert(flat.end(), code.statements.begin(), code.statements.end());
    for (const auto& [variable, value] : code.values) flat.push_back(assign(use(variable), value));
  }
  body = std::move(flat);
}

// The statements that wait, and lead from the variable's value at the start of an iteration to that at the
// end.
std::optional<std::vector<const Stmt*>> chain_of(const std::vector<Stmt>& body,
                                                 const std::vector<bool>& waits, const Var& variable,
                                                 const VarSet& late) {
  std::vector<const Stmt*> chain;
  VarSet needed{variable};
  for (size_t i = body.size(); i-- > 0;) {
    const Stmt& s = body[i];
    const Usage usage(s);
    if (!waits[i] || (!intersect(usage.assigned, needed) && !intersect(usage.declared, needed))) continue;
    if (!is_definition(s) || !s.value || !is_total(*s.value)) return std::nullopt;
    needed.erase(s.defined());
    for (const Var& read : usage.read)
      if (late.contains(read)) needed.insert(read);
    chain.insert(chain.begin(), &s);
  }
  needed.erase(variable);
  return needed.empty() ? std::optional(chain) : std::nullopt;
}

// Follows a chain with the variable set to the neutral element, and notes where its real value would count.
class Recurrence {
 public:
  explicit Recurrence(const Var& variable)
      : scan{variable, Op::none, variable->type.value()}, code(variable->name + "_step") {
    keeps_[variable] = literal("true");
    code.values[variable] = use(neutral_);
  }

  bool follow(const std::vector<const Stmt*>& chain) {
    for (const Stmt* s : chain) {
      const bool is_link = depends(*s->value);
      const std::optional<Expr> kept = keeps_in(*s->value);
      if (!kept || (is_link && s->defined()->type.value() != own_type())) return false;
      code.follow(*s);
      keeps_.erase(s->defined());
      if (is_link) keeps_[s->defined()] = code.keep(Scalar::boolean, *kept);
    }
    if (scan.op == Op::none) scan.op = Op::bit_or;
    code.statements.insert(code.statements.begin(), declare(neutral_, neutral()));
    return true;
  }

  Expr keeps() { return *keeps_in(use(scan.variable)); }

  Plan::Scan scan;
  StraightCode code;

 private:
  Scalar own_type() const { return scan.variable->type.value(); }
  bool depends(const Expr& whole) const {
    return any_expr(whole, [&](const Expr& e) { return e.variable && keeps_.contains(e.variable); });
  }

  std::optional<Expr> keeps_in(const Expr& e) {
    if (!depends(e)) return literal("false");
    if (e.variable) return keeps_.at(e.variable);
    const std::vector<Expr>& in = e.operands;
    if (e.kind == Expr::Kind::select) {
      const std::optional<Expr> first = keeps_in(in[1]);
      const std::optional<Expr> second = keeps_in(in[2]);
      if (depends(in[0]) || in[0].scalar() != Scalar::boolean || !first || !second) return std::nullopt;
      return chosen(code.now(in[0]), *first, *second);
    }
    if (in.size() != 2 || (depends(in[1]) && (depends(in[0]) || e.op() == Op::sub)) || !takes_in(e))
      return std::nullopt;
    return keeps_in(in[depends(in[0]) ? 0 : 1]);
  }

  // Whether the operation can be the scan's.
  bool takes_in(const Expr& e) {
    const Op op = e.op() == Op::sub           ? Op::add
                  : e.op() == Op::logical_and ? Op::bit_and
                  : e.op() == Op::logical_or  ? Op::bit_or
                                              : e.op();
    const bool orders = op == Op::min || op == Op::max;
    const Scalar type = orders ? e.operation.operands : own_type();
    const bool is_bitwise = op >= Op::bit_and && op <= Op::bit_xor;
    // C computes smaller types as ints, which is the same in the bits that count.
    const bool fits =
        own_type() == Scalar::boolean
            ? is_bitwise && e.operands[0].scalar() == own_type() && e.operands[1].scalar() == own_type()
            : is_integer(e.operation.operands) && (is_bitwise || orders || op == Op::add) &&
                  bytes_of(e.operation.operands) >= bytes_of(own_type()) &&
                  bytes_of(type) == bytes_of(own_type());
    if (!fits || (scan.op != Op::none && (scan.op != op || scan.type != type))) return false;
    scan.op = op;
    scan.type = type;
    return true;
  }

  Expr neutral() const {
    if (own_type() == Scalar::boolean) return literal(scan.op == Op::bit_and ? "true" : "false");
    const int64_t highest = INT64_MAX >> (64 - 8 * bytes_of(scan.type));
    const bool has_sign = is_signed(scan.type);
    return integer(scan.op == Op::min       ? (has_sign ? highest : -1)
                   : scan.op == Op::max     ? (has_sign ? -highest - 1 : 0)
                   : scan.op == Op::bit_and ? -1
                                            : 0,
                   own_type());
  }

  Var neutral_ = new_variable(scan.variable->name + "_neutral", own_type());
  VarMap<Expr> keeps_;  // of the variables that may hold the old value
};

// The variable gives way to one that the body declares.
bool take_scan(std::vector<Stmt>& body, const Var& variable, std::vector<Plan::Scan>& scans) {
  if (is_real(variable->type.value())) return false;
  VarSet late{variable};
  const std::vector<bool> waits = those_that_wait(body, late);
  const auto chain = chain_of(body, waits, variable, late);
  Recurrence recurrence(variable);
  if (!chain || chain->empty() || !recurrence.follow(*chain)) return false;

  const Stmt* last = chain->back();
  const bool is_read_later = std::any_of(last + 1, &std::as_const(body).back() + 1,
                                         [&](const Stmt& s) { return Usage(s).read.contains(variable); });
  const Var own = new_variable(variable->name + "_scanned", variable->type.value());
  std::vector<Stmt> early;
  Stmt rest = block(recurrence.code.statements);
  rest.body.push_back(declare(
      own, call(std::string(Plan::Scan::kName),
                {integer(std::ssize(scans)), recurrence.keeps(), recurrence.code.now(use(variable))})));
  for (size_t i = 0; i < body.size(); ++i)
    if (&body[i] != last || is_read_later) (waits[i] ? rest.body : early).push_back(std::move(body[i]));
  each_expr(rest, [&](Expr& e) {
    if (e.is(variable)) e.variable = own;
  });
  body = std::move(early);
  body.insert(body.end(), rest.body.begin(), rest.body.end());
  scans.push_back(recurrence.scan);
  return true;
}

// A scan that never starts afresh, and whose values go unused, is a fold.
void keep_only_totals(Stmt& body, Plan& plan) {
  static const std::map<Op, std::string_view> kNames{{Op::add, "add"},   {Op::bit_and, "and"},
                                                     {Op::bit_or, "or"}, {Op::bit_xor, "xor"},
                                                     {Op::min, "min"},   {Op::max, "max"}};
  const VarSet read = Usage(body).read;
  const std::vector<Plan::Scan> scans = std::exchange(plan.scans, {});
  for (Stmt& s : body.body) {
    if (!s.value || !s.value->is_call_of(Plan::Scan::kName)) continue;
    const std::vector<Expr> given = s.value->operands;
    const Plan::Scan& scan = scans[static_cast<size_t>(*constant_of(given[0]))];
    if (read.contains(s.variable) || constant_of(given[1]) != 1 || scan.type == Scalar::boolean) {
      s.value->operands[0] = integer(std::ssize(plan.scans));
      plan.scans.push_back(scan);
      continue;
    }
    const std::string_view sign = scan.op != Op::min && scan.op != Op::max ? ""
                                  : is_signed(scan.type)                   ? "s"
                                                                           : "u";
    plan.folds.push_back(
        {scan.variable, call(fmt::format("{}{}{}", sign, kNames.at(scan.op), 8 * bytes_of(scan.type)),
                             {use(scan.variable), use(s.variable)})});
    s.value = given[2];
  }
}

}  // namespace

void take_scans(Stmt& body, Plan& plan) {
  constexpr size_t kMostScans = 24;
  if (plan.carried.empty() || plan.carried.size() > kMostScans) return;
  Stmt work = body;
  flatten_branches(work.body, plan.carried);
  std::vector<Plan::Scan> scans;
  for (const Var& variable : plan.carried)
    if (!take_scan(work.body, variable, scans)) return;
  remove_unused(work, results_in_lanes(plan));
  plan.carried.clear();
  plan.scans = std::move(scans);
  keep_only_totals(work, plan);
  body = std::move(work);
}

}  // namespace futhark_rt::passes::cpu
