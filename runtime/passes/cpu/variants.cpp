// Finds the loops that can run in lanes, and spends the time that a build may take on those that gain most.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <list>

#include "ir/build.hpp"
#include "ir/usage.hpp"
#include "ir/walk.hpp"
#include "passes/cpu/lanes/cost.hpp"
#include "passes/cpu/lanes/known_arguments.hpp"
#include "passes/cpu/lanes/refusal.hpp"
#include "passes/cpu/lanes/site.hpp"
#include "passes/cpu/move_proof.hpp"
#include "passes/cpu/passes.hpp"

namespace futhark_rt::passes::cpu {
namespace {

using namespace ir;

constexpr int64_t kLeastTrips = 8;
constexpr double kLeastGain = 1.25;

// Variants may add this many nodes, which keeps a build within twice its time without them.
size_t budget_for(size_t program_size) { return 16'000 + 2 * program_size; }

struct Candidate {
  const Function* function;
  Stmt* loop;
  Plan plan;
  std::vector<Expr> conditions;
  Site site;
  Recipe recipe;             // of its first variant
  double cycles;             // of an iteration in that
  double gain;               // over the plain loop with variants inside
  double weight;             // how much of the program's time it is likely to take
  size_t size;               // of a variant with one register
  bool is_shadowed = false;  // by a loop around it that is likely to do better
};

// The functions that run only when a parallel loop has too few iterations for the threads.
std::set<std::string> rarely_run(const std::vector<Function>& functions) {
  std::set<std::string> rare;
  for (auto function = functions.rbegin(); function != functions.rend(); ++function) {
    const bool is_rare = rare.contains(function->name);
    each_stmt(function->body, [&](const Stmt& s) {
      if (s.kind == Stmt::Kind::assign && s.target->kind == Expr::Kind::member &&
          (s.target->text == ".nested_fn" || (is_rare && s.target->text.ends_with("fn"))))
        rare.insert(s.value->text);
    });
  }
  return rare;
}

// More registers hide the latency of inner loops, until the values that those carry no longer fit.
int registers_for(const Plan& plan, size_t size) {
  int most_carried = 0;
  bool has_loop = false;
  each_stmt(plan.head, [&](const Stmt& s) {
    if (!s.is_loop()) return;
    const Usage usage(s);
    int carried = 0;
    for (const Var& variable : usage.assigned)
      if (!usage.declared.contains(variable)) carried += lane_bytes_of(variable->type.value()) / 4;
    has_loop = true;
    most_carried = std::max(most_carried, carried);
  });
  if (size > 1500 || most_carried > 6) return 1;
  return has_loop && most_carried <= 1 && size < 500 && plan.scratch.empty() ? 4 : 2;
}

class Chooser {
 public:
  explicit Chooser(Program& program) : program_(program), known_(program) {}

  void run() {
    const std::set<std::string> rare = rarely_run(program_.functions);
    size_t program_size = 0;
    for (Function& function : program_.functions) {
      program_size += size_of(function.body);
      const Surroundings around(function);
      const bool is_entry = function.name.starts_with("futrts_entry_");
      search(function.body, around, rare.contains(function.name) ? 1e-3 : is_entry ? 1 : 8);
    }
    spend(program_.options.builds_every_variant ? SIZE_MAX : budget_for(program_size));
    // Inner loops come first, so each is still where it was found.
    for (Candidate& c : candidates_) {
      remark_on(c);
      if (!c.site.variants.empty()) install(c.site, *c.loop, *c.function, program_);
    }
  }

 private:
  // Returns the cycles that the statement is likely to take, with variants.
  double search(Stmt& s, const Surroundings& around, double weight) {
    if (s.role != Stmt::Role::none) return own_cycles(s);
    if (prove_moves(s)) return scalar_cycles(s) / 4;
    const size_t outer_count = candidates_.size();
    const double trips = s.is_loop() ? likely_trips(s) : s.kind == Stmt::Kind::branch ? 0.5 : 1;
    double inside = 0;
    for (Stmt& child : s.body) inside += search(child, around, weight * std::max(trips, 1.0));
    if (!s.is_loop()) return own_cycles(s) + trips * inside;
    const double plain = std::max(inside + 0.5, latency_of(s));
    try {
      Candidate candidate = consider(s, around, plain);
      candidate.weight = weight * trips * plain;
      if (candidate.gain > kLeastGain)
        std::for_each(std::next(candidates_.begin(), static_cast<ptrdiff_t>(outer_count)), candidates_.end(),
                      [](Candidate& c) { c.is_shadowed = true; });
      return trips * std::min(plain, candidates_.emplace_back(std::move(candidate)).cycles);
    } catch (const Refusal& refusal) {
      program_.remark(around.function, s, "lanes", false, "scalar, because " + refusal.reason);
      return trips * plain;
    }
  }

  Candidate consider(Stmt& loop, const Surroundings& around, double plain_cycles) {
    if (loop.kind == Stmt::Kind::repeated) throw Refusal{"each step decides whether there is another"};
    // The compiler unrolls a short loop of simple steps, which it could not do around variants.
    const int64_t least = plain_cycles < 20 ? 2 * kLeastTrips + 1 : kLeastTrips;
    if (trip_count(loop).value_or(least) < least) throw Refusal{"it has too few iterations"};
    const VarSet live = live_after(around.function.body, loop);
    const SimpleLoop simple = simplify(loop, live, program_);
    Candidate c{&around.function, &loop, {}, known_.conditions_for(simple.loop), {}, {}, 0, 0, 0, 0};
    // In a short loop, most blocks would hold a border.
    c.recipe.guesses_borders = trip_count(loop).value_or(INT64_MAX) > 64;
    Variant trial;
    for (const bool in_order : {false, true}) {
      c.plan = plan_lanes(simple, loop, live, around, in_order);
      try {
        trial = write_variant(c.plan, c.conditions, c.recipe);
        break;
      } catch (const Refusal&) {
        if (in_order || c.plan.in_place.empty()) throw;
      }
    }
    const double scalar = scalar_cycles(simple.loop) / likely_trips(loop);
    c.cycles = std::max(trial.cycles,
                        c.plan.carried.empty() ? 0 : latency_of(counted(loop.variable, {}, {}, c.plan.tail)));
    if (c.cycles * kLeastGain > scalar &&
        (!program_.options.builds_every_variant || c.plan.head.body.empty()))
      throw Refusal{!c.plan.carried.empty()     ? "each iteration needs the result of the one before"
                    : !c.plan.tail.body.empty() ? "its iterations may touch the same elements"
                                                : "it does little but reach for scattered elements"};
    const bool has_loops = any_stmt(loop.body[0], [](const Stmt& s) { return s.is_loop(); });
    c.gain = (has_loops ? std::min(plain_cycles, scalar) : scalar) / c.cycles;
    c.size = size_of(trial.body);
    c.recipe.width.registers = registers_for(c.plan, c.size);
    while (c.recipe.width.registers > 1 && c.recipe.width.lanes() > trip_count(loop).value_or(INT64_MAX))
      c.recipe.width.registers /= 2;
    c.site = {members_of(c.plan), results_of(c.plan), results_of(c.plan), rounding_condition(simple.loop)};
    c.site.changing.insert(c.plan.steady.begin(), c.plan.steady.end());
    return c;
  }

  void build(Candidate& c, Recipe recipe, size_t& left) {
    const std::string name = recipe.width.registers == 1 ? (recipe.width.is_wide ? "avx512" : "avx2")
                             : recipe.width.is_wide      ? "wide_lanes"
                                                         : "lanes";
    const bool is_built = std::any_of(c.site.variants.begin(), c.site.variants.end(),
                                      [&](const auto& built) { return built.name == name; });
    if (is_built || c.size > left || recipe.width.lanes() > trip_count(*c.loop).value_or(INT64_MAX)) return;
    try {
      Variant variant = write_variant(c.plan, c.conditions, recipe);
      const size_t size = size_of(variant.body);
      if (size > left) return;
      left -= size;
      c.site.variants.push_back(
          {name, std::move(variant), recipe.width.is_wide, Writer(recipe.width).lanes()});
    } catch (const Refusal&) {  // NOLINT(bugprone-empty-catch): the loop does without this one
    }
  }

  // Each round gives the loops one more variant, while the budget lasts.
  void spend(size_t left) {
    std::vector<Candidate*> order;
    for (Candidate& c : candidates_) order.push_back(&c);
    const auto worth = [](const Candidate* c) {
      return c->weight * std::max(1 - 1 / c->gain, 0.05) * (c->is_shadowed ? 0.05 : 1) /
             static_cast<double>(c->size);
    };
    std::stable_sort(order.begin(), order.end(),
                     [&](const Candidate* a, const Candidate* b) { return worth(a) > worth(b); });
    for (Candidate* c : order) {
      build(*c, c->recipe, left);
      if (c->site.variants.empty()) build(*c, {{}, c->recipe.guesses_borders}, left);
    }
    // One register serves short runs, and there a row is likely to be short too.
    for (Candidate* c : order)
      if (!c->site.variants.empty()) build(*c, {{}, c->recipe.guesses_borders, false}, left);
    for (const bool is_first : {true, false}) {
      for (Candidate* c : order) {
        Recipe recipe = c->recipe;
        recipe.width = {true, is_first ? std::max(recipe.width.registers / 2, 1) : recipe.width.registers};
        if (!c->site.variants.empty() && (is_first || program_.options.builds_every_variant))
          build(*c, recipe, left);
      }
    }
  }

  void remark_on(const Candidate& c) {
    if (c.site.variants.empty())
      return program_.remark(*c.function, *c.loop, "lanes", false,
                             "scalar, because other loops gain more, and the build is to stay short");
    std::vector<std::string> names;
    for (const Site::Built& built : c.site.variants) names.push_back(built.name);
    const std::string_view how =
        !c.plan.tail.body.empty()
            ? "partly in vectors, with what each iteration hands to the next still in order"
        : !c.plan.steady.empty() ? "in vectors, between the iterations that change its result"
                                 : "in vectors";
    program_.remark(*c.function, *c.loop, "lanes", true, fmt::format("{} ({})", how, fmt::join(names, ", ")));
  }

  Program& program_;
  KnownArguments known_;
  std::list<Candidate> candidates_;
};

}  // namespace

void build_variants(Program& program) {
  if (program.options.builds_variants) Chooser(program).run();
}

}  // namespace futhark_rt::passes::cpu
