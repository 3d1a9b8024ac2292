#include <algorithm>

#include "ir/build.hpp"
#include "ir/forms.hpp"
#include "ir/parse.hpp"
#include "ir/usage.hpp"
#include "ir/walk.hpp"
#include "passes/cpu/move_proof.hpp"
#include "passes/cpu/passes.hpp"

namespace futhark_rt::passes::cpu {
namespace {

using namespace ir;

// Below these the loop is over before a copy is planned. A parallel loop has costs of its own to save.
constexpr int64_t kLeastElements = 2048;
constexpr int64_t kLeastParallelElements = 256;

// Whether the function is the body of a parallel loop, and does nothing but `loop` and its own timing.
bool is_all_of_a_parallel_loop(const Function& function, const Stmt& loop) {
  if (!is_parallel_body(function)) return false;
  static const std::set<std::string_view> kHarmless{"mc_event_new", "get_wall_time", "lock_lock",
                                                    "lock_unlock", "add_event"};
  std::set<const Stmt*> inside;
  each_stmt(loop, [&](const Stmt& s) { inside.insert(&s); });
  const VarSet read = Usage(loop).read;
  const Var& subtask = function.parameters[3];
  return !read.contains(subtask) && !any_stmt(function.body, [&](const Stmt& s) {
    bool matters =
        s.is_loop() || (s.defined() && s.value && s.value->is(subtask) && read.contains(s.defined()));
    each_own_expr(s, [&](const Expr& e) {
      matters |= e.kind == Expr::Kind::load || (e.kind == Expr::Kind::call && !kHarmless.contains(e.text));
    });
    return matters && !inside.contains(&s);
  });
}

Expr provenance_of(const Function& function, const Stmt& loop) {
  Expr provenance = symbol("NULL");
  each_expr(function.body, [&](const Expr& e) {
    if (e.is_call_of("add_event") && e.operands.size() == 6) provenance = e.operands[2];
  });
  return provenance.kind == Expr::Kind::string || loop.origin.empty() ? provenance
                                                                      : string_literal(loop.origin);
}

class MoveFinder {
 public:
  explicit MoveFinder(Program& program) : program_(program) {}

  void search(const Function& function, Stmt& s) {
    const std::optional<MoveProof> proof = prove_moves(s);
    if (!proof) {
      for (Stmt& child : s.body) search(function, child);
      return;
    }
    const bool parallel = is_all_of_a_parallel_loop(function, s);
    const int64_t least = program_.options.moves_any_size ? 1
                          : parallel                      ? kLeastParallelElements
                                                          : kLeastElements;
    const bool is_short = proof->elements.value_or(least) < least;
    program_.remark(
        function, s, "moves", !is_short,
        is_short ? "scalar, because it only moves a few elements" : "a copy, which the copy engine can do");
    if (is_short) return;

    const Var context = context_of(function);
    const Var sample = new_variable("futhark_rt_move_sample", "futhark_rt_sample");
    Expr moved = quote_expr(
        "futhark_rt_glue_moved($0, $1, &$2, $3, $4, $5, $6)",
        {use(context), program_.new_trials(context),
         parallel ? symbol("futhark_rt_glue_move_sample") : use(sample), provenance_of(function, s),
         integer(least), integer(std::ssize(proof->moves)), list("const futhark_rt_move []", proof->moves)});
    for (auto condition = proof->conditions.rbegin(); condition != proof->conditions.rend(); ++condition)
      moved = binary("&&", *condition, std::move(moved));
    if (parallel) {
      // The engine does best with all of a parallel loop at once, so the body is first called on all of it.
      s = quote("if ($0 == FUTHARK_RT_GLUE_AS_MOVE) return !$1; @0", {use(function.parameters[3]), moved},
                {s});
      parallel_moves_.insert(function.name);
    } else {
      s = quote("@0 $0.trial = NULL; if (!$1) { @1 if ($0.trial != NULL) futhark_rt_end_sample(&$0); }",
                {use(sample), moved}, {declare(sample), s});
    }
  }

  // A body is defined above the function that schedules it.
  void redirect_scheduling(Function& function) const {
    VarSet tasks;
    each_stmt(function.body, [&](Stmt& s) {
      if (s.kind == Stmt::Kind::assign && s.target->text == ".fn" && parallel_moves_.contains(s.value->text))
        tasks.insert(s.target->operands[0].variable);
      if (s.value && s.value->is_call_of("scheduler_execute_task") && s.value->operands.size() == 2 &&
          memory_of(s.value->operands[1]) && tasks.contains(memory_of(s.value->operands[1])))
        s.value->text = "futhark_rt_glue_move_or_execute";
    });
  }

 private:
  Program& program_;
  std::set<std::string> parallel_moves_;
};

}  // namespace

void send_moves_to_the_engine(Program& program) {
  MoveFinder finder(program);
  for (Function& function : program.functions) {
    finder.search(function, function.body);
    finder.redirect_scheduling(function);
  }
}

}  // namespace futhark_rt::passes::cpu
