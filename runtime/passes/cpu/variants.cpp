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
#include "passes/cpu/lanes/operations.hpp"
#include "passes/cpu/lanes/refusal.hpp"
#include "passes/cpu/lanes/site.hpp"
#include "passes/cpu/lanes/tiles.hpp"
#include "passes/cpu/move_proof.hpp"
#include "passes/cpu/passes.hpp"

namespace futhark_rt::passes::cpu {
namespace {

using namespace ir;

constexpr int64_t kLeastTrips = 8;
constexpr double kLeastGain = 1.25;

// Variants may add this many nodes, which keeps a build within twice its time without them.
size_t budget_for(size_t program_size) { return 10'000 + 3 * program_size / 2; }

struct Candidate {
  const Function* function;
  Stmt* loop;
  Plan plan;
  std::vector<Expr> conditions;
  Site site;
  Recipe recipe;  // of its first variant
  double cycles;  // of an iteration in that
  double gain;    // over the plain loop with variants inside
  double weight;  // how much of the program's time it is likely to take
  size_t size;    // of a variant with one register
  std::optional<Plan> tiles{};
  double gain_if_short = 0;  // over a loop with no variants inside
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

// The registers, for each of 32-bit lanes, that the values of an inner loop take. -1 if there is none.
int most_carried(const Plan& plan) {
  int most = -1;
  each_stmt(plan.head, [&](const Stmt& s) {
    if (!s.is_loop()) return;
    const Usage usage(s);
    int carried = 0;
    for (const Var& variable : usage.assigned)
      if (!usage.declared.contains(variable) && variable->type.value() != Scalar::boolean)
        carried += lane_bytes_of(variable->type.value()) / 4;
    most = std::max(most, carried);
  });
  return most;
}

// More registers hide the latency of inner loops and of calls, until the values no longer fit.
int registers_for(const Plan& plan, size_t size) {
  const int carried = most_carried(plan);
  if (size > 5000 || carried > 6) return 1;
  const bool calls = any_expr(
      plan.head, [](const Expr& e) { return has_maths_kernel(e.operation) && e.scalar() != Scalar::f64; });
  return (calls ? carried <= 2 && size < 2500 : carried >= 0 && carried <= 1 && size < 500) &&
                 plan.scratch.empty()
             ? 4
             : 2;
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
    spend(program_.options.builds_every_variant ? SIZE_MAX : budget_for(program_size), rare);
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
      const Candidate* last = candidates_.size() > outer_count ? &candidates_.back() : nullptr;
      if (last != nullptr && !candidate.plan.head.body.empty() &&
          last->loop->line == candidate.plan.head.body.back().line && is_plain_map(last->plan) &&
          last->plan.separation.empty() && most_carried(last->plan) <= 2)
        candidate.tiles = plan_tiles(candidate.plan);
      // Arrays that are handed on may well be large, and their loop short.
      if (candidate.gain > kLeastGain &&
          !any_stmt(s, [](const Stmt& in) { return in.role == Stmt::Role::share; }))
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
    const SimpleLoop simple = simplify(loop, live, around.function, program_);
    Candidate c{&around.function, &loop, {}, known_.conditions_for(simple.loop), {}, {}, 0, 0, 0, 0};
    // In a short loop, most blocks would hold a border.
    c.recipe.guesses_borders = trip_count(loop).value_or(INT64_MAX) > 64;
    const auto attempt = [&](Ordering ordering) {
      c.plan = plan_lanes(simple, loop, live, around, ordering);
      return write_variant(c.plan, c.conditions, c.recipe);
    };
    Variant trial;
    try {
      trial = attempt(Ordering::least);
    } catch (const Refusal&) {
      if (c.plan.in_place.empty()) throw;
      trial = attempt(Ordering::in_place);
    }
    if (!c.plan.carried.empty())
      weigh(c, trial, 0.8, [&] {
        Variant relayed = attempt(Ordering::relayed);
        if (!c.plan.relay) throw Refusal{};
        return relayed;
      });
    // The guess fails where rows are short, and a plain loop that calls the C library is dear to fall back
    // on.
    const bool calls = any_expr(c.plan.head, [](const Expr& e) { return has_maths_kernel(e.operation); });
    if (trial.has_guessed && c.plan.steady.empty())
      weigh(c, trial, calls ? 2 : 1.3, [&] {
        c.recipe.guesses_more = false;
        return write_variant(c.plan, c.conditions, c.recipe);
      });
    c.size = size_of(trial.body);
    Width& width = c.recipe.width;
    width.registers = std::max(registers_for(c.plan, c.size), trial.has_guessed ? 2 : 1);
    while (width.registers > 1 && width.lanes() > trip_count(loop).value_or(INT64_MAX)) width.registers /= 2;
    // What all lanes share is a smaller part of a wider block.
    trial.cycles -= trial.shared_cycles * (1 - 1.0 / width.registers);
    const double scalar = scalar_cycles(simple.loop) / likely_trips(loop);
    const Stmt in_order = counted(loop.variable, {}, {}, c.plan.relay ? c.plan.relay->steps : c.plan.tail);
    c.cycles = std::max(trial.cycles, c.plan.carried.empty() && !c.plan.relay ? 0 : latency_of(in_order));
    if (c.cycles * kLeastGain > scalar &&
        (!program_.options.builds_every_variant || c.plan.head.body.empty()))
      throw Refusal{!c.plan.carried.empty() || c.plan.relay
                        ? "each iteration needs the result of the one before"
                    : !c.plan.tail.body.empty() ? "its iterations may touch the same elements"
                                                : "it does little but reach for scattered elements"};
    const bool has_loops = any_stmt(loop.body[0], [](const Stmt& s) { return s.is_loop(); });
    c.gain = (has_loops ? std::min(plain_cycles, scalar) : scalar) / c.cycles;
    c.gain_if_short = scalar / c.cycles;
    c.site = {members_of(c.plan), results_of(c.plan), results_of(c.plan), rounding_condition(simple.loop)};
    c.site.changing.insert(c.plan.steady.begin(), c.plan.steady.end());
    return c;
  }

  // `attempt` changes the plan or the recipe. That stays if its variant takes at most `most` of the best
  // one's time.
  static void weigh(Candidate& c, Variant& best, double most, const std::function<Variant()>& attempt) {
    std::pair before(c.plan, c.recipe);
    try {
      Variant other = attempt();
      if (other.cycles > most * best.cycles) throw Refusal{};
      best = std::move(other);
    } catch (const Refusal&) {
      std::tie(c.plan, c.recipe) = std::move(before);
    }
  }

  bool build(Candidate& c, const Plan& plan, Recipe recipe, Site::Host host, size_t& left) {
    const bool is_wide = recipe.width.is_wide;
    const std::string name = plan.tiling                   ? (is_wide ? "wide_tiles" : "tiles")
                             : recipe.width.registers == 1 ? (is_wide ? "avx512" : "avx2")
                                                           : (is_wide ? "wide_lanes" : "lanes");
    const bool is_built = std::any_of(c.site.variants.begin(), c.site.variants.end(),
                                      [&](const auto& built) { return built.name == name; });
    const int least = plan.tiling ? Plan::Tiling::kLeastRows : recipe.width.lanes();
    if (is_built || c.size > left || least > trip_count(*c.loop).value_or(INT64_MAX)) return false;
    try {
      Variant variant = write_variant(plan, c.conditions, recipe);
      const size_t size = size_of(variant.body);
      if (size > left) return false;
      left -= size;
      c.site.variants.push_back({name, std::move(variant), is_wide,
                                 plan.tiling ? integer(least) : Writer(recipe.width).lanes(),
                                 program_.options.builds_every_variant ? Site::Host::any : host});
      return true;
    } catch (const Refusal&) {
      return false;
    }
  }

  // One for a machine with AVX-512, and one for the others. Only that for the machine that compiles is built.
  void build_pair(Candidate& c, const Plan& plan, Recipe recipe, size_t& left) {
    const bool is_single = recipe.width.registers == 1 && !plan.tiling;
    Recipe wide = recipe;
    wide.width = {true, plan.tiling ? recipe.width.registers : std::max(recipe.width.registers / 2, 1)};
    size_t spare = left;
    if (!build(c, plan, recipe, Site::Host::any, left)) return;
    const size_t narrow = c.site.variants.size() - 1;
    if (build(c, plan, wide, Site::Host::wide, is_single ? left : spare) && !is_single &&
        !program_.options.builds_every_variant)
      c.site.variants[narrow].host = Site::Host::narrow;
  }

  // Each round gives the loops one more variant, while the budget lasts.
  void spend(size_t left, const std::set<std::string>& rare) {
    std::vector<Candidate*> order;
    for (Candidate& c : candidates_) order.push_back(&c);
    const auto is_promising = [](const Candidate* c) { return c->gain > kLeastGain && !c->is_shadowed; };
    const auto worth = [&](const Candidate* c) {
      return c->weight * (is_promising(c) || c->tiles ? std::max(1 - 1 / c->gain, 0.5) : 0.02) /
             static_cast<double>(c->size);
    };
    std::stable_sort(order.begin(), order.end(),
                     [&](const Candidate* a, const Candidate* b) { return worth(a) > worth(b); });
    const bool wants_all = program_.options.builds_every_variant;
    const auto build_promising = [&](Candidate* c) {
      if (c->tiles) build_pair(*c, *c->tiles, {{false, most_carried(c->plan) > 1 ? 1 : 2}}, left);
      if (is_promising(c) || wants_all) build_pair(*c, c->plan, c->recipe, left);
      // One register serves short runs, and there a row is likely to be short too.
      const bool is_first = c->site.variants.empty();
      if (is_promising(c) || wants_all)
        build(*c, c->plan, {{}, c->recipe.guesses_borders, is_first && c->recipe.guesses_more},
              Site::Host::any, left);
    };
    const auto first_rare = std::stable_partition(
        order.begin(), order.end(), [&](const Candidate* c) { return !rare.contains(c->function->name); });
    // Those that are shadowed, or not promising, pay when the loops around or inside them turn out to be
    // short.
    const auto build_shadowed = [&](Candidate* c) {
      if (c->is_shadowed && c->gain > kLeastGain) build_pair(*c, c->plan, c->recipe, left);
    };
    std::for_each(order.begin(), first_rare, build_promising);
    std::for_each(order.begin(), first_rare, build_shadowed);
    std::for_each(first_rare, order.end(), build_promising);
    for (Candidate* c : order)
      if (!is_promising(c) && (c->gain > 0.3 || c->gain_if_short > 3)) {
        build_shadowed(c);
        build(*c, c->plan, {{}, c->recipe.guesses_borders, c->recipe.guesses_more}, Site::Host::any, left);
      }
  }

  void remark_on(const Candidate& c) {
    if (c.site.variants.empty())
      return program_.remark(*c.function, *c.loop, "lanes", false,
                             c.gain > kLeastGain
                                 ? "scalar, because other loops gain more, and the build is to stay short"
                                 : "scalar, because the loops inside it gain more");
    std::vector<std::string> names;
    for (const Site::Built& built : c.site.variants) names.push_back(built.name);
    const std::string_view how =
        !c.plan.tail.body.empty() || c.plan.relay
            ? "partly in vectors, with what each iteration hands to the next still in order"
        : !c.plan.scans.empty()  ? "in vectors, as a scan"
        : c.tiles                ? "in vectors and tiles"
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
