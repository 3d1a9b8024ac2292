// Has each thread do the work of several threads of its block, statement by statement.
//
//   t = get_local_id(0);                  t_0 = get_local_id(0); t_1 = get_local_id(0) + 128;
//   for (i < n)               becomes     for (i < n) {
//     acc += a[i] * b[t];                   acc_0 += a[i] * b[t_0]; acc_1 += a[i] * b[t_1]; }
//   barrier();                            barrier();
//
// What they have in common is computed and loaded once, which is how a larger tile gains, and a barrier has
// fewer threads to wait for. Each thread's own operations and their order stay. Between barriers the warps of
// a block run in any order, and this is one such order: the threads that are joined are in different warps,
// and those of one warp still move together.
#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "ir/build.hpp"
#include "ir/forms.hpp"
#include "ir/usage.hpp"
#include "ir/walk.hpp"
#include "passes/gpu/edits.hpp"
#include "passes/gpu/passes.hpp"

namespace futhark_rt::passes::gpu {
namespace {

using namespace ir;

constexpr int64_t kWarp = 32;

bool waits_for_block(const Stmt& s) {
  return any_expr(s, [](const Expr& e) { return e.op() == Op::barrier; });
}

bool is_control(const Stmt& s) { return s.kind == Stmt::Kind::branch || s.is_loop(); }

// Finds the variables that may differ between the threads of a block.
class Varying {
 public:
  explicit Varying(const Stmt& body) {
    for (size_t known = SIZE_MAX; known != variables.size();) {
      known = variables.size();
      walk(body, false);
    }
  }

  bool holds_for(const Expr& whole) const {
    return any_expr(whole, [&](const Expr& e) {
      // Only the flag of an earlier failure is read by itself, as *flag.
      const bool reads_array =
          e.kind == Expr::Kind::load && e.operands.size() == 2 && !is_address_of(whole, e);
      return reads_array || e.op() == Op::local_id || e.op() == Op::atomic ||
             (e.kind == Expr::Kind::call && e.text.starts_with("futrts_")) ||
             (e.variable && variables.contains(e.variable));
    });
  }

  // All threads reach a barrier or none does, whatever the condition is made of.
  bool divides_threads(const Stmt& control) const {
    return (holds_for(*control.value) || (control.target && holds_for(*control.target))) &&
           !waits_for_block(control);
  }

  VarSet variables;

 private:
  static bool is_address_of(const Expr& whole, const Expr& e) {
    return whole.op() == Op::address && whole.operands.data() == &e;
  }

  void walk(const Stmt& s, bool is_divided) {
    if (is_control(s)) is_divided |= divides_threads(s);
    const bool is_array = s.kind == Stmt::Kind::declare && s.target;
    if (s.defined() && (is_divided || is_array || (!is_control(s) && s.value && holds_for(*s.value))))
      variables.insert(s.defined());
    each_own_expr(s, [&](const Expr& e) {
      if (e.op() == Op::address && e.operands[0].variable) variables.insert(e.operands[0].variable);
    });
    for (const Stmt& child : s.body) walk(child, is_divided);
  }
};

class Joiner {
 public:
  Joiner(const Stmt& body, int64_t count, int64_t threads) : varying_(body), threads_(threads) {
    for (int64_t i = 0; i < count; ++i) {
      VarMap<Var>& names = names_.emplace_back();
      for (const Var& variable : varying_.variables)
        names[variable] = renamed(variable, fmt::format("_{}", i));
    }
  }

  bool varies(const Var& variable) const { return varying_.variables.contains(variable); }

  // A return that only some threads take would take the others with it.
  bool can_join(const Stmt& s) const {
    if (is_control(s) && varying_.divides_threads(s)) return !Usage(s).has_jumps;
    return std::all_of(s.body.begin(), s.body.end(), [&](const Stmt& child) { return can_join(child); });
  }

  void join(Stmt s, std::vector<Stmt>& out) const {
    if (!is_shared(s)) {
      for (size_t i = 0; i < names_.size(); ++i) out.push_back(for_thread(s, i));
      return;
    }
    std::vector<Stmt> children = std::exchange(s.body, {});
    Stmt joined = for_thread(std::move(s), 0);
    for (Stmt& child : children) {
      if (joined.kind == Stmt::Kind::block) {
        join(std::move(child), joined.body);
      } else {
        join(std::move(child), joined.body.emplace_back(block({})).body);
      }
    }
    out.push_back(std::move(joined));
  }

 private:
  bool is_shared(const Stmt& s) const {
    if (is_control(s)) return !varying_.divides_threads(s);
    if (s.defined()) return !varying_.variables.contains(s.defined());
    return s.kind != Stmt::Kind::store && (s.kind != Stmt::Kind::evaluate || s.role == Stmt::Role::barrier);
  }

  Stmt for_thread(Stmt s, size_t index) const {
    replace_variables(s, names_[index]);
    const Expr own = call("get_local_id", {integer(0)});
    // The compiler sees more readily what an `or` leaves alone.
    const bool is_power_of_two = (threads_ & (threads_ - 1)) == 0;
    replace_place(s, Op::local_id,
                  binary(is_power_of_two ? "|" : "+", own, integer(static_cast<int64_t>(index) * threads_)));
    return s;
  }

  const Varying varying_;
  const int64_t threads_;
  std::vector<VarMap<Var>> names_;
};

}  // namespace

Outcome join_threads(Function& kernel, const Request& request) {
  const int64_t count = request.recipe.joined_threads;
  const int64_t threads = request.known.threads.value_or(0);
  if (request.traits.has_independent_threads) return skipped("its threads share nothing");
  if (request.traits.updates_reals_atomically)
    return skipped("its atomic updates would round in another order");
  if (threads == 0 || threads % (count * kWarp) != 0)
    return skipped("its blocks do not divide into whole warps");
  const Joiner joiner(kernel.body, count, threads / count);
  if (Usage(kernel.body).may_fail || !joiner.can_join(kernel.body))
    return skipped("a thread of it may fail a check, and must then stop alone");
  if (std::any_of(kernel.parameters.begin(), kernel.parameters.end(),
                  [&](const Var& p) { return joiner.varies(p); }))
    return skipped("its threads change its arguments");

  replace_place(kernel.body, Op::local_size, integer(threads));
  std::vector<Stmt> joined;
  joiner.join(std::move(kernel.body), joined);
  kernel.body = std::move(joined[0]);
  return done(fmt::format("each thread does the work of {} of its block", count));
}

}  // namespace futhark_rt::passes::gpu
