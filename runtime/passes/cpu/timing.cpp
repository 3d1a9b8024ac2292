#include <fmt/format.h>

#include <algorithm>

#include "ir/build.hpp"
#include "ir/forms.hpp"
#include "ir/parse.hpp"
#include "ir/usage.hpp"
#include "ir/walk.hpp"
#include "passes/cpu/passes.hpp"

namespace futhark_rt::passes::cpu {
namespace {

using namespace ir;

// How often each block is set to another.
VarMap<int> shares_in(const Stmt& s) {
  VarMap<int> shares;
  each_stmt(s, [&](const Stmt& inner) {
    if (inner.role == Stmt::Role::share && call_in(inner).operands.size() > 1)
      if (const Var target = memory_of(call_in(inner).operands[1])) ++shares[target];
  });
  return shares;
}

// A loop over arrays hands them on from one step to the next, and its work is in the loops inside.
bool hands_on_arrays(const Stmt& loop, const VarMap<int>& all) {
  const VarMap<int> own = shares_in(loop);
  return std::any_of(own.begin(), own.end(), [&](const auto& set) { return set.second < all.at(set.first); });
}

void time_loops(Stmt& s, const Var& context, const VarMap<int>& shares, bool is_in_steps) {
  constexpr int64_t kTooShortToTime = 64;
  if (!s.is_loop() || (!is_in_steps && hands_on_arrays(s, shares))) {
    for (Stmt& child : s.body) time_loops(child, context, shares, is_in_steps || s.is_loop());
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
    if (const VarMap<int> shares = shares_in(function.body);
        function.name.starts_with("futrts_entry_") || !shares.empty())
      time_loops(function.body, context_of(function), shares, false);
}

}  // namespace futhark_rt::passes::cpu
