// Starts the loads of several iterations together. A compiler leaves a load behind each barrier, check or
// test that comes before it, so such a loop waits for memory once in every iteration.
//
//   while (c) {                    while (c) {
//     j = i * n;                     k = i; for (u < 8) { ahead[u] = a[k * n]; k++; }
//     x = a[j];       becomes        for (u < 8) if (c) { j = i * n; x = ahead[u]; ...; i++; }
//     ...; i++;                    }
//   }
//
// Only arrays that the launch never writes are read early, so the values are the same. If the loop may end
// before it gets to a load, that is made only within the array's block of memory. Iterations with one
// outside it run as they were written.
#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "ir/build.hpp"
#include "ir/forms.hpp"
#include "ir/parse.hpp"
#include "ir/usage.hpp"
#include "ir/walk.hpp"
#include "passes/gpu/edits.hpp"
#include "passes/gpu/foresight.hpp"
#include "passes/gpu/passes.hpp"

namespace futhark_rt::passes::gpu {
namespace {

using namespace ir;

// `extents` is null if the loop is sure to get to its loads. Otherwise it gains the arrays that are read.
class AheadWriter {
 public:
  AheadWriter(const Stmt& loop, const Foresight& foresight, int64_t iterations, VarMap<Var>* extents,
              std::string suffix)
      : test_(*loop.value),
        body_(loop.body[0]),
        usage_(body_),
        foresight_(foresight),
        iterations_(iterations),
        extents_(extents),
        suffix_(std::move(suffix)) {}

  Stmt write() {
    Stmt chunk = block({});
    for (const Stmt* load : foresight_.loads) {
      const Scalar type = load->value->scalar();
      const std::string name = fmt::format("futhark_rt_loaded{}{}", arrays_.size(), suffix_);
      arrays_[load] = std::make_shared<Variable>(Variable{name, std::string(c_name(type)), {type, 1}});
      chunk.body.push_back(declare(arrays_[load]));
      chunk.body.back().target = integer(iterations_);
    }
    const bool is_search = foresight_.sees_all();
    Stmt early = foresee(is_search);
    Stmt late = is_search ? block({}) : repeat(late_, "", branch(test_, with_loaded_values(body_)));
    if (extents_ == nullptr) {
      chunk.body.insert(chunk.body.end(), {std::move(early), std::move(late)});
      return repeated(test_, std::move(chunk));
    }

    // Of the caller's own memory no extent is known, and then nothing is worked out in vain.
    chunk.body.push_back(declare(fits_, literal("true")));
    for (const Stmt* load : foresight_.loads)
      chunk.body.push_back(quote("$0 &= $1 >= 8;", {use(fits_), use(extents_->at(memory_of(*load->value)))}));
    Stmt plain = body_;
    replace_variables(plain, renaming(usage_.declared, "_plain"));
    chunk.body.push_back(branch(use(fits_), std::move(early)));
    chunk.body.push_back(
        branch(use(fits_), std::move(late), repeat(late_, " 1", branch(test_, std::move(plain)))));
    return repeated(test_, std::move(chunk));
  }

 private:
  VarMap<Var> renaming(const VarSet& variables, const std::string& purpose) const {
    VarMap<Var> names;
    for (const Var& variable : variables) names[variable] = renamed(variable, purpose + suffix_);
    return names;
  }

  Stmt repeat(const Var& counter, const std::string& unrolling, Stmt body) const {
    return block({directive("#pragma unroll" + unrolling),
                  counted(counter, integer(0), integer(iterations_), block({std::move(body)}))});
  }

  // Runs the iterations on copies of the variables. A search that does not end in them is then done with
  // them.
  Stmt foresee(bool is_search) {
    Stmt early = block({});
    Stmt commit = block({});
    VarMap<Var> copies = renaming(usage_.declared, "_ahead");
    for (const auto& [variable, copy] : renaming(usage_.assigned, "_ahead")) {
      if (!foresight_.sees(variable) || !copies.emplace(variable, copy).second) continue;
      early.body.push_back(
          declare(copy, is_search || foresight_.carried.contains(variable) ? use(variable) : integer(0)));
      commit.body.push_back(assign(use(variable), use(copy)));
    }
    const Var goes_on = new_variable("futhark_rt_goes_on" + suffix_, Scalar::boolean);
    Stmt slice = block({declare(goes_on, foresight_.sees(test_) && !is_search ? test_ : literal("true"))});
    if (is_search) slice.body.push_back(quote("$0 &= (bool) $1;", {use(fits_), test_}));
    slice.body.push_back(slice_of(body_, use(goes_on)));
    replace_variables(slice, copies);
    early.body.push_back(repeat(early_, "", std::move(slice)));
    if (is_search) early.body.push_back(branch(use(fits_), std::move(commit)));
    return early;
  }

  Stmt early_load(const Stmt& s, const Expr& is_reached) {
    const Expr place = load(use(arrays_.at(&s)), use(early_));
    if (extents_ == nullptr) return quote("$0 = 0; if ($1) $0 = $2;", {place, is_reached, *s.value});
    const Var memory = memory_of(*s.value);
    const Var& extent =
        extents_->try_emplace(memory, new_variable("futhark_rt_extent_" + memory->name, Scalar::u32))
            .first->second;
    const Expr& index = s.value->operands[1];
    const Expr inside = quote_expr("(int32_t) umin32($0, $1 / $2 - 1)",
                                   {index, use(extent), integer(bytes_of(s.value->scalar()))});
    return quote("$0 = $1[$2]; $4 &= !$5 | ((int64_t) $3 == (int64_t) $2);",
                 {place, s.value->operands[0], inside, index, use(fits_), is_reached});
  }

  // What the block does to the variables that are foreseen, and its early loads. It has no branches, as each
  // would take about as long as a load from the cache.
  Stmt slice_of(const Stmt& whole, const Expr& is_reached) {
    Stmt slice = block({});
    VarSet own;  // nothing looks at these unless the block is reached
    for (const Stmt& s : whole.body) {
      if (s.kind == Stmt::Kind::block) slice.body.push_back(slice_of(s, is_reached));
      if (s.kind == Stmt::Kind::branch && s.role != Stmt::Role::check && foresight_.sees(*s.value)) {
        const Var test = new_variable(fmt::format("futhark_rt_test{}{}", tests_++, suffix_), Scalar::boolean);
        slice.body.push_back(declare(test, *s.value));
        for (size_t arm = 0; arm < s.body.size(); ++arm)
          slice.body.push_back(
              slice_of(s.body[arm], quote_expr(arm == 0 ? "$0 & $1" : "$0 & !$1", {is_reached, use(test)})));
      }
      if (arrays_.contains(&s)) slice.body.push_back(early_load(s, is_reached));
      const Var variable = s.defined();
      if (!variable || !foresight_.sees(variable)) continue;
      Expr value =
          arrays_.contains(&s) ? load(use(arrays_.at(&s)), use(early_)) : s.value.value_or(integer(0));
      if (s.kind == Stmt::Kind::declare) {
        own.insert(variable);
        slice.body.push_back(declare(variable, std::move(value)));
        continue;
      }
      if (s.text != "=") value = binary(s.text.substr(0, s.text.size() - 1), use(variable), std::move(value));
      if (!own.contains(variable))
        value = select(is_reached, cast(variable->spelling, std::move(value)), use(variable));
      slice.body.push_back(assign(use(variable), std::move(value)));
    }
    return slice;
  }

  Stmt with_loaded_values(const Stmt& s) const {
    Stmt copy = s;
    if (arrays_.contains(&s)) copy.value = load(use(arrays_.at(&s)), use(late_));
    for (size_t i = 0; i < s.body.size(); ++i) copy.body[i] = with_loaded_values(s.body[i]);
    return copy;
  }

  const Expr& test_;
  const Stmt& body_;
  const Usage usage_;
  const Foresight& foresight_;
  const int64_t iterations_;
  VarMap<Var>* const extents_;
  const std::string suffix_;
  const Var early_ = new_variable("futhark_rt_early" + suffix_, Scalar::i32);
  const Var late_ = new_variable("futhark_rt_late" + suffix_, Scalar::i32);
  const Var fits_ = new_variable("futhark_rt_fits" + suffix_, Scalar::boolean);
  std::map<const Stmt*, Var> arrays_;
  int tests_ = 0;
};

// Each arm and body in braces, so that a statement can be put beside any other.
void add_braces(Stmt& whole) {
  each_stmt(whole, [](Stmt& s) {
    for (Stmt& child : s.body)
      if (s.kind != Stmt::Kind::block && child.kind != Stmt::Kind::block) child = block({std::move(child)});
  });
}

std::optional<Stmt> with_loads_ahead(const Stmt& original, const VarSet& unchanging, VarMap<Var>& extents,
                                     const std::string& suffix) {
  constexpr int64_t kMaxShortLoop = 2;
  constexpr size_t kMaxIterations = 8;
  constexpr size_t kMaxLoadsAhead = 32;      // each takes a register or two
  constexpr size_t kMaxUnrolledSize = 4000;  // in nodes
  const bool is_counted = original.kind == Stmt::Kind::counted;
  if (is_counted && constant_of(*original.target).value_or(INT64_MAX) <= kMaxShortLoop) return std::nullopt;
  const size_t size = size_of(original);
  if (2 * size > kMaxUnrolledSize ||
      any_stmt(original, [](const Stmt& s) { return s.kind == Stmt::Kind::label; }))
    return std::nullopt;

  Stmt all = block({});
  Stmt loop = original;
  add_braces(loop);
  if (is_counted) {
    all.body.push_back(declare(loop.variable, loop.value));
    loop = repeated(binary("<", use(loop.variable), *loop.target),
                    block({loop.body[0], assign(use(loop.variable), integer(1), "+=")}));
  }
  // To follow what is loaded from one iteration to the next pays only if nothing is then left to do.
  const Foresight foresight(loop, unchanging, !is_counted && Foresight(loop, unchanging, true).sees_all());
  const size_t iterations =
      std::min({foresight.sees_all() ? kMaxLoadsAhead : kMaxIterations, kMaxUnrolledSize / size,
                kMaxLoadsAhead / std::max<size_t>(foresight.loads.size(), 1)});
  if (foresight.loads.empty() || iterations < 2) return std::nullopt;
  const bool may_end_early =
      foresight.sees_all() || !foresight.sees(*loop.value) ||
      any_stmt(loop, [](const Stmt& s) { return s.kind == Stmt::Kind::jump || s.kind == Stmt::Kind::leave; });
  // Threads that wait for each other must all take the same way.
  if (may_end_early &&
      any_expr(loop, [](const Expr& e) { return e.op() == Op::barrier || e.type.is_volatile; }))
    return std::nullopt;
  const auto count = static_cast<int64_t>(std::bit_floor(iterations));
  all.body.push_back(AheadWriter(loop, foresight, count, may_end_early ? &extents : nullptr, suffix).write());
  return all;
}

}  // namespace

Outcome load_ahead(Function& kernel, const Request& request) {
  const Traits& traits = request.traits;
  VarSet unchanging;
  for (const Var& parameter : kernel.parameters)
    if (const size_t number = traits.number_of(parameter);
        number < traits.parameters.size() && parameter->type.pointers != 0 &&
        !traits.parameters[number].is_written && request.known.arguments.at(number).is_distinct)
      unchanging.insert(parameter);

  int loops = 0;
  VarMap<Var> extents;
  // From the inside out. A loop around one that has changed does not wait for memory much itself.
  const auto visit = [&](const auto& self, Stmt& s) -> void {
    const int before = loops;
    for (Stmt& child : s.body) self(self, child);
    if (!traits.has_loops || !s.is_loop() || loops != before) return;
    if (std::optional<Stmt> changed = with_loads_ahead(s, unchanging, extents, fmt::format("_{}", loops))) {
      s = std::move(*changed);
      ++loops;
    }
  };
  visit(visit, kernel.body);
  if (loops == 0) return skipped("no loop of it reads an unchanging array at places that can be foreseen");

  Outcome outcome = done(fmt::format("{} loops load for several iterations at once", loops));
  for (const auto& [array, extent] : extents) {
    kernel.parameters.push_back(extent);
    outcome.measured.push_back(traits.number_of(array));
  }
  return outcome;
}

}  // namespace futhark_rt::passes::gpu
