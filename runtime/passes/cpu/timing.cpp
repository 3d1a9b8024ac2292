#include <fmt/format.h>

#include "ir/build.hpp"
#include "ir/forms.hpp"
#include "ir/parse.hpp"
#include "ir/usage.hpp"
#include "ir/walk.hpp"
#include "passes/cpu/passes.hpp"

namespace futhark_rt::passes::cpu {
namespace {

using namespace ir;

// A loop over arrays hands them on from one step to the next, and its work is in the loops inside.
bool hands_on_arrays(const Stmt& s) {
  return any_stmt(s, [](const Stmt& inner) { return inner.role == Stmt::Role::share; });
}

void time_loops(Stmt& s, const Var& context, bool is_in_steps) {
  constexpr int64_t kTooShortToTime = 64;
  if (!s.is_loop() || (hands_on_arrays(s) && !is_in_steps)) {
    for (Stmt& child : s.body) time_loops(child, context, is_in_steps || s.is_loop());
    return;
  }
  if (trip_count(s).value_or(kTooShortToTime) < kTooShortToTime &&
      !any_stmt(s.body[0],
                [](const Stmt& inner) { return inner.is_loop() || inner.role == Stmt::Role::call; }))
    return;
  const std::string origin = origin_of(s);
  s = quote(R"(const int64_t futhark_rt_began = $0->recording ? futhark_rt_now() : 0;
               @0
               if ($0->recording) futhark_rt_record($0->rt, $1, $2, futhark_rt_began, futhark_rt_now());)",
            {use(context), string_literal(origin.empty() ? fmt::format("loop at line {}", s.line) : "loop"),
             origin.empty() ? symbol("NULL") : string_literal(origin)},
            {s});
}

}  // namespace

void time_outer_loops(Program& program) {
  for (const Function& function : program.functions)
    if (is_parallel_body(function)) return;
  // A function of scalars is likely to be called for each element of some loop.
  for (Function& function : program.functions)
    if (function.name.starts_with("futrts_entry_") || hands_on_arrays(function.body))
      time_loops(function.body, context_of(function), false);
}

}  // namespace futhark_rt::passes::cpu
