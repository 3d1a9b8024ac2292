// Histograms and accumulators update memory atomically, which is several times as slow as a plain update even
// when no other thread is near. It also keeps a loop from being vectorised.
#include <fmt/format.h>

#include <algorithm>
#include <span>

#include "ir/build.hpp"
#include "ir/forms.hpp"
#include "ir/parse.hpp"
#include "ir/usage.hpp"
#include "ir/walk.hpp"
#include "passes/cpu/passes.hpp"

namespace futhark_rt::passes::cpu {
namespace {

using namespace ir;

constexpr std::string_view kCompareExchange = "__atomic_compare_exchange_n";

struct Update {
  size_t statements;
  Var memory;
  Stmt plain;
};

// OLD = __atomic_fetch_add(&ELEMENT, VALUE, ORDER);
std::optional<Update> as_addition(const Stmt& s) {
  if (s.kind != Stmt::Kind::assign || s.role != Stmt::Role::atomic || s.value->text != "__atomic_fetch_add" ||
      s.value->operands.size() != 3)
    return std::nullopt;
  const std::vector<Expr>& given = s.value->operands;
  if (given[0].op() != Op::address || !memory_of(given[0]) || !is_integer(s.value->scalar()))
    return std::nullopt;
  const Expr sum = call(fmt::format("add{}", 8 * bytes_of(s.value->scalar())), {*s.target, given[1]});
  return Update{1, memory_of(given[0]), quote("$0 = $1; $1 = $2;", {*s.target, given[0].operands[0], sum})};
}

// OLD = ((volatile TYPE *) MEMORY)[INDEX];
// int64_t BITS = to_bits(OLD);
// while (DONE == 0) {
//   WORK DONE = compare_exchange(&ELEMENT, &BITS, to_bits(NEW), ...);
//   OLD = from_bits(BITS);
// }
std::optional<Update> as_retried(std::span<const Stmt> statements, const VarMap<int>& uses) {
  if (statements.size() < 3) return std::nullopt;
  const Stmt& first = statements[0];
  const Stmt& bits = statements[1];
  const Stmt& retries = statements[2];
  if (first.kind != Stmt::Kind::assign || first.value->kind != Expr::Kind::load ||
      !first.value->type.is_volatile || first.value->operands[0].kind != Expr::Kind::cast ||
      first.value->operands.size() != 2 || bits.kind != Stmt::Kind::declare ||
      retries.kind != Stmt::Kind::repeated || retries.value->op() != Op::eq ||
      retries.body[0].body.size() < 3)
    return std::nullopt;
  const std::vector<Stmt>& body = retries.body[0].body;
  const Stmt& exchange = body[body.size() - 2];
  const Var done = retries.value->operands[0].variable;
  if (!done || exchange.defined() != done || exchange.role != Stmt::Role::atomic ||
      exchange.value->text != kCompareExchange || exchange.value->operands.size() != 6 ||
      body.back().defined() != first.defined())
    return std::nullopt;
  const std::vector<Expr>& given = exchange.value->operands;
  const Expr& wanted = given[2].op() == Op::bits ? given[2].operands[0] : given[2];
  const Var memory = memory_of(given[0]);
  // These two are dropped, so nothing else may use them.
  const auto is_used_twice = [&](const Var& variable) {
    return uses.contains(variable) && uses.at(variable) == 2;
  };
  if (!memory || memory != memory_of(*first.value) || !wanted.variable || !is_used_twice(bits.variable) ||
      !is_used_twice(done))
    return std::nullopt;

  const Expr element =
      load(cast(fmt::format("{} *", c_name(first.value->scalar())), first.value->operands[0].operands[0]),
           first.value->operands[1]);
  Stmt plain = block({body.begin(), body.end() - 2});
  plain.body.insert(plain.body.begin(), assign(*first.target, element));
  plain.body.push_back(assign(element, wanted));
  return Update{3, memory, std::move(plain)};
}

class Relaxer {
 public:
  Relaxer(Program& program, Function& function) : program_(program), function_(function) {
    each_stmt(function.body, [&](const Stmt& s) {
      if (const auto allocation = allocation_in(s); allocation && allocation->capacity)
        own_scratch_.insert(allocation->memory);
    });
    each_expr(function.body, [&](const Expr& e) {
      if (e.variable) ++uses_[e.variable];
    });
  }

  void run() {
    // Other threads see a function's scratch memory only in loops that it starts, and it waits for those.
    replace_updates(function_.body, [&](Update update, const Stmt&) {
      return own_scratch_.contains(update.memory) ? std::optional(std::move(update.plain)) : std::nullopt;
    });
    choose_by_company(function_.body);
    if (!asks_) return;
    std::vector<Stmt>& top = function_.body.body;
    const Var context = context_of(function_);
    const auto found =
        std::find_if(top.begin(), top.end(), [&](const Stmt& s) { return s.variable == context; });
    top.insert(found != top.end() ? found + 1 : top.begin(),
               declare(alone_, quote_expr("futhark_rt_runs_alone($0->rt)", {use(context)})));
  }

 private:
  // `choose` is given an update, and its atomic form. It gives what takes their place, or nothing.
  template <typename Choose>
  void replace_updates(Stmt& s, const Choose& choose) {
    for (size_t i = 0; i < s.body.size(); ++i) {
      std::optional<Update> update = as_addition(s.body[i]);
      if (!update && s.kind == Stmt::Kind::block) update = as_retried(std::span(s.body).subspan(i), uses_);
      if (!update) {
        replace_updates(s.body[i], choose);
        continue;
      }
      const auto first = s.body.begin() + static_cast<ptrdiff_t>(i);
      const auto end = first + static_cast<ptrdiff_t>(update->statements);
      if (std::optional<Stmt> chosen = choose(std::move(*update), block({first, end}))) {
        *first = std::move(*chosen);
        s.body.erase(first + 1, end);
      }
    }
  }

  // A short loop is written twice, and chooses once. In a longer one each update chooses for itself.
  void choose_by_company(Stmt& s) {
    constexpr size_t kMaxRepeatedSize = 800;
    if (!Usage(s).has_atomics) return;
    if (s.kind != Stmt::Kind::counted) {
      for (Stmt& child : s.body) choose_by_company(child);
      return;
    }
    asks_ = true;
    program_.remark(function_, s, "atomics", true,
                    "plain updates in place of atomic ones, when it runs on one thread");
    if (size_of(s) > kMaxRepeatedSize) {
      replace_updates(s, [&](Update update, Stmt atomic) {
        return std::optional(branch(use(alone_), std::move(update.plain), std::move(atomic)));
      });
      return relax_exchanges(s);
    }
    Stmt plain = s;
    replace_updates(plain, [](Update update, const Stmt&) { return std::optional(std::move(update.plain)); });
    relax_exchanges(plain);
    s = branch(use(alone_), block({std::move(plain)}), block({s}));
  }

  // Those of locks, and of updates that have no plain form.
  void relax_exchanges(Stmt& s) const {
    each_expr(s, [&](Expr& e) {
      if (e.op() != Op::atomic || e.text != kCompareExchange) return;
      e.text = "FUTHARK_RT_GLUE_COMPARE_EXCHANGE";
      e.operands.insert(e.operands.begin(), use(alone_));
      e.kind = Expr::Kind::call;
      e.operation = {};
    });
  }

  Program& program_;
  Function& function_;
  VarSet own_scratch_;
  VarMap<int> uses_;
  Var alone_ = new_variable("futhark_rt_alone", "const bool");
  bool asks_ = false;
};

}  // namespace

void relax_atomics(Program& program) {
  for (Function& function : program.functions)
    if (Usage(function.body).has_atomics) Relaxer(program, function).run();
}

}  // namespace futhark_rt::passes::cpu
