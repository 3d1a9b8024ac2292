#include "passes/cpu/lanes/translate.hpp"

#include <algorithm>
#include <utility>

#include "ir/build.hpp"
#include "ir/forms.hpp"
#include "ir/parse.hpp"
#include "ir/usage.hpp"
#include "ir/walk.hpp"
#include "passes/cpu/lanes/carried.hpp"
#include "passes/cpu/lanes/cost.hpp"
#include "passes/cpu/lanes/refusal.hpp"

namespace futhark_rt::passes::cpu {
namespace {

using namespace ir;

// Whether it may run with no lane active, as is faster for a few instructions than a branch.
bool is_harmless_and_short(const Stmt& s) {
  constexpr double kShortCycles = 8;
  const Usage usage(s);
  return usage.loaded.empty() && usage.stored.empty() && !usage.may_fail && scalar_cycles(s) < kShortCycles &&
         !any_stmt(s, [](const Stmt& inner) { return inner.is_loop(); }) &&
         !any_expr(s, [](const Expr& e) { return e.operation.can_trap(); });
}

void count_reads(const Stmt& s, VarMap<int>& reads, int each) {
  each_own_expr(s, [&](const Expr& e) {
    if (e.variable && reads.contains(e.variable) && !(s.kind == Stmt::Kind::assign && &e == &*s.target))
      reads[e.variable] += each;
  });
}

// Makes room in a slot for `v`. Returns whether it had to.
bool widen(Storage::Slot& slot, const Value& v, bool is_masked) {
  Value& like = slot.like;
  const auto state = [&] {
    return std::tuple(slot.is_set, like.shape, step_of(like), like.is_computed, like.moves_inside);
  };
  const auto before = state();
  const std::optional<int64_t> step = !slot.is_set || step_of(like) == step_of(v) ? step_of(v) : std::nullopt;
  like.shape = is_masked ? Value::Shape::varying : std::max(like.shape, v.shape);
  like.stride = step ? integer(*step, Scalar::i64) : symbol("unknown");
  like.is_computed |= v.is_computed;
  like.moves_inside |= v.moves_inside;
  slot.is_set = true;
  return before != state();
}

}  // namespace

Translator::Translator(Writer& writer, const Plan& plan, Storage& storage)
    : w_(writer), plan_(plan), storage_(storage), steady_sides_(steady_sides(plan.head, plan.steady)) {
  std::vector<const Stmt*> all;
  for (const Stmt* part : {&plan.head, &plan.tail}) {
    for (const auto& [variable, definition] : sole_definitions(*part)) sole_.insert(variable);
    each_stmt(*part, [&](const Stmt& s) { all.push_back(&s); });
  }
  for (const Stmt* s : all)
    if (s->variable) reads_[s->variable] = 0;
  for (const Stmt* s : all) count_reads(*s, reads_, 1);
  for (const Plan::Fold& fold : plan.folds) reads_.erase(fold.step.operands[1].variable);
  for (auto s = all.rbegin(); s != all.rend(); ++s)
    if ((*s)->role == Stmt::Role::check ||
        ((*s)->defined() && (*s)->value && checked_.contains((*s)->defined())))
      each_expr(*(*s)->value, [&](const Expr& e) {
        if (e.variable && e.scalar() == Scalar::boolean) checked_.insert(e.variable);
      });
}

void Translator::bind_own(const Var& memory, Expr address) {
  own_.insert(memory);
  bind(memory, uniform(Scalar::none, std::move(address)));
}

Value Translator::value_of(const Var& variable) {
  if (const auto held = held_.find(variable); held != held_.end()) {
    Value v = held->second.value;
    if (v.is_linear() && !step_of(v)) v.stride = w_.keep("int64_t", v.stride);
    return v;
  }
  const auto found = values_.find(variable);
  if (found == values_.end()) throw Refusal{"it reads a variable that it may not have set"};
  return found->second;
}

void Translator::declare(const Var& variable, const std::optional<Value>& value) {
  hold(variable, variable);
  if (value) assign(variable, *value);
}

void Translator::hold(const Var& variable, const Var& slot) {
  const Scalar type = variable->type.value();
  Value v = storage_.slots[slot].like;
  v.type = type;
  v.is_reassigned = true;
  if (v.varies()) {
    v.lane_bytes = type == Scalar::boolean ? w_.mask_bytes : lane_bytes_of(type);
    for (size_t i = 0; i < w_.part_count(v.lane_bytes); ++i)
      v.parts.push_back(w_.keep(w_.name(Writer::kind(v)) + "_t", list("", {integer(0)})));
  } else {
    v.first = w_.keep(c_name(type), integer(0));
    v.may_be_dense = v.is_linear() && !step_of(v);
    if (v.may_be_dense) v.stride = w_.keep("int64_t", integer(0));
  }
  held_[variable] = {slot, v, mask_depth_, loop_depth_, false};
}

void Translator::assign(const Var& variable, const Value& given) {
  if (!held_.contains(variable)) throw Refusal{"it sets a variable from outside"};
  Held& held = held_.at(variable);
  const Value& place = held.value;
  Value v = convert(w_, given, place.type);
  const bool is_masked = mask_depth_ > held.mask_depth;
  held.latest = v.is_reassigned ? std::nullopt : std::optional(v);
  held.stretch = stretch_;
  storage_.has_grown |= widen(storage_.slots[held.slot], v, is_masked);
  // The idle lanes have nothing to keep before the first assignment.
  const bool keeps = std::exchange(held.is_assigned, true) || loop_depth_ > held.loop_depth;
  if (place.varies()) {
    v = w_.spread(v, place.lane_bytes);
    if (is_masked && keeps) v = w_.blend(*w_.mask, v, place);
    for (size_t i = 0; i < v.parts.size(); ++i) w_.add(ir::assign(place.parts[i], v.parts[i]));
  } else if (!v.varies()) {
    w_.add(ir::assign(place.first, v.first));
    if (place.may_be_dense) w_.add(ir::assign(place.stride, v.is_linear() ? v.stride : integer(0)));
  }
}

Value Translator::snapshot(const Value& v) {
  if (!v.is_reassigned) return v;
  Value copy = v;
  copy.is_reassigned = false;
  if (!v.varies()) copy.first = w_.keep(c_name(v.type), v.first);
  for (Expr& part : copy.parts) part = w_.keep(w_.name(Writer::kind(v)) + "_t", part);
  // It is the same registers under another type.
  copy.narrow.clear();
  return copy;
}

void Translator::define(const Stmt& s) {
  const Var variable = s.defined();
  is_for_check_ = checked_.contains(variable);
  const std::optional<Value> value = s.value ? std::optional(evaluate(*s.value)) : std::nullopt;
  is_for_check_ = false;
  if (!sole_.contains(variable))
    return s.kind == Stmt::Kind::declare ? declare(variable, value) : assign(variable, *value);
  if (value) bind(variable, snapshot(convert(w_, *value, variable->type.value())));
}

Place Translator::place_of(const Expr& load) {
  const Var memory = memory_of(load);
  Place place{value_of(memory).first, load.scalar(), convert(w_, evaluate(load.operands[1]), Scalar::i64),
              own_.contains(memory)};
  if (place.is_own && lane_) {
    place.index.first = quote_expr("$0 * $1 + $2", {place.index.first, w_.lanes(), use(lane_)});
    place.is_own = false;
  }
  return place;
}

Value Translator::evaluate(const Expr& e) {
  if (e.variable) return value_of(e.variable);
  if (e.kind == Expr::Kind::constant || constant_of(e)) return Writer::from_start(uniform(e.scalar(), e));
  if (e.kind == Expr::Kind::load) return load_from(w_, place_of(e));
  if (e.op() == Op::atomic) return update_atomically(e);
  if (e.is_call_of(Plan::Relay::kName)) {
    if (handed_.empty()) run_relay(e);
    return handed_[static_cast<size_t>(*constant_of(e.operands[0]))];
  }
  if (e.is_call_of(Plan::Scan::kName)) {
    const auto number = static_cast<size_t>(*constant_of(e.operands[0]));
    const Plan::Scan& scan = plan_.scans[number];
    const std::optional<Value> keeps =
        constant_of(e.operands[1]) == 1 ? std::nullopt : std::optional(evaluate(e.operands[1]));
    return scan_lanes(w_, scan.op, keeps, convert(w_, evaluate(e.operands[2]), scan.type), carries[number]);
  }
  const bool is_lazy = e.kind == Expr::Kind::select || e.op() == Op::logical_and || e.op() == Op::logical_or;
  std::vector<Value> operands;
  for (const Expr& operand : e.operands) {
    if (is_lazy && !operands.empty() &&
        any_expr(operand, [](const Expr& part) { return part.kind == Expr::Kind::load || may_trap(part); }))
      throw Refusal{"it has a condition that guards part of itself"};
    operands.push_back(evaluate(operand));
  }
  if (e.kind == Expr::Kind::select) {
    const Value condition = convert(w_, operands[0], Scalar::boolean);
    return w_.blend(condition, convert(w_, operands[1], e.scalar()), convert(w_, operands[2], e.scalar()));
  }
  // With the counter of a long inner loop, some block is bound to hold the border.
  const bool moves =
      std::any_of(operands.begin(), operands.end(), [](const Value& v) { return v.moves_inside; });
  const bool clamps = e.op() == Op::min || e.op() == Op::max;
  return apply(w_, e, std::move(operands), is_for_check_ || (guesses_borders && (clamps || !moves)));
}

void Translator::store(const Stmt& s) {
  const Value v = convert(w_, evaluate(*s.value), s.target->scalar());
  Place place = place_of(*s.target);
  w_.give_up_on_nan(v);
  if (last_stores_.contains(&s)) {
    place.index = snapshot(place.index);
    waiting_.emplace_back(std::move(place), snapshot(v));
    return;
  }
  const bool overwrites = plan_.in_place.contains(memory_of(*s.target));
  const bool is_noted = overwrites && lane_ && can_undo;
  if (is_noted) {
    w_.give_up_if(quote_expr("noted == FUTHARK_RT_GLUE_MOST_NOTES"));
    w_.add(quote("futhark_rt_glue_note(undo, &noted, $0, $1);",
                 {address_of(place), integer(bytes_of(place.type))}));
    w_.charge(1.5);
  }
  store_to(w_, place, v);
  w_.has_overwritten |= overwrites && !is_noted;
}

void Translator::masked(const Value& condition, const Stmt& body) {
  const std::optional<Value> outer = w_.mask;
  const Value active = outer ? w_.both(*outer, condition) : w_.spread(condition, w_.mask_bytes);
  const bool always_runs = is_harmless_and_short(body);
  const std::optional<Expr> was_reached = std::exchange(w_.is_reached, std::nullopt);
  w_.mask = active;
  ++mask_depth_;
  Stmt work;
  w_.weighted(always_runs ? 1 : 0.8, [&] { work = w_.collect([&] { translate(body); }); });
  --mask_depth_;
  w_.mask = outer;
  w_.is_reached = was_reached;
  w_.add(always_runs ? std::move(work) : ir::branch(w_.any(active), std::move(work)));
}

void Translator::branch(const Stmt& s) {
  is_for_check_ = s.role == Stmt::Role::check;
  const Value condition = snapshot(convert(w_, evaluate(*s.value), Scalar::boolean));
  is_for_check_ = false;
  if (s.role == Stmt::Role::check) return w_.give_up_if_any(condition);
  // A search seldom finds anything, and if all lanes go the same way there is nothing to blend.
  const auto guess = steady_sides_.find(&s);
  if (condition.varies() && guess != steady_sides_.end() && !w_.avoids_guesses) {
    w_.give_up_if_any(guess->second ? w_.inverse(condition) : condition);
    w_.has_guessed = true;
    if (guess->second || s.body.size() == 2) translate(s.body[guess->second ? 0 : 1]);
    return;
  }
  if (condition.varies()) {
    masked(condition, s.body[0]);
    if (s.body.size() == 2) masked(w_.inverse(condition), s.body[1]);
    return;
  }
  Stmt choice = ir::branch(condition.first, {});
  choice.body.clear();
  const bool had_overwritten = w_.has_overwritten;
  bool overwrites = had_overwritten;
  const std::optional<Expr> was_reached = w_.is_reached;
  for (const Stmt& side : s.body) {
    w_.has_overwritten = had_overwritten;
    w_.is_reached.reset();
    if (was_reached && condition.start)
      w_.is_reached = binary("&&", *was_reached,
                             &side == s.body.data() ? *condition.start : unary("!", *condition.start));
    w_.weighted(0.5, [&] { choice.body.push_back(w_.collect([&] { translate(side); })); });
    overwrites |= w_.has_overwritten;
  }
  w_.has_overwritten = overwrites;
  w_.is_reached = was_reached;
  w_.add(std::move(choice));
}

// A lane that has left the loop stays idle until all have. The loop works on its own copies of the variables,
// which idle lanes may spoil: a counter then stays uniform, and no step waits for a blend.
void Translator::masked_loop(const Stmt& s, const std::function<Value()>& goes_on, std::optional<Stmt> step) {
  const std::optional<Value> outer = w_.mask;
  const Value all = w_.spread(outer.value_or(uniform(Scalar::boolean, literal("true"))), w_.mask_bytes);
  const Value active = w_.vector(Scalar::boolean, w_.mask_bytes, [&](size_t i) { return all.parts[i]; });
  const bool is_masked = storage_.masked_loops.contains(&s);
  VarMap<Held> outside;
  for (const Var& variable : is_masked ? Usage(s).assigned : VarSet()) {
    if (!held_.contains(variable) || Usage(s).declared.contains(variable)) continue;
    const Held& held = held_.at(variable);
    const Value before = held.latest && held.stretch == stretch_ ? *held.latest : value_of(variable);
    Var& slot = storage_.masked_loops[&s][variable];
    if (!slot) slot = new_variable(variable->name, variable->spelling);
    outside.emplace(variable, held_.at(variable));
    hold(variable, slot);
    assign(variable, before);
    ++held_.at(variable).mask_depth;
  }
  VarMap<int> reads_elsewhere = reads_;
  each_stmt(s, [&](const Stmt& inner) { count_reads(inner, reads_elsewhere, -1); });

  const std::string end = w_.label();
  const bool lanes_waited = std::exchange(w_.lanes_wait, w_.lanes_wait || is_masked);
  const Stmt body = w_.collect([&] {
    w_.mask = is_masked ? active : outer;
    const Value condition = goes_on();
    if (condition.varies() && !is_masked) storage_.has_grown = storage_.masked_loops.try_emplace(&s).second;
    if (is_masked) {
      const Value still = w_.both(active, condition);
      for (size_t i = 0; i < active.parts.size(); ++i) w_.add(ir::assign(active.parts[i], still.parts[i]));
      ++mask_depth_;
    }
    w_.add(ir::branch(unary("!", w_.any(is_masked ? active : condition)),
                      {.kind = Stmt::Kind::jump, .text = end}));
    translate(s.body[0]);
    for (auto& [variable, held] : outside) {
      const auto reads = reads_elsewhere.find(variable);
      if (reads != reads_elsewhere.end() && reads->second == 0 && held.loop_depth == loop_depth_ - 1)
        continue;
      const Value now = value_of(variable);
      std::swap(held_.at(variable), held);
      assign(variable, now);
      std::swap(held_.at(variable), held);
    }
    if (step) w_.add(std::move(*step));
    mask_depth_ -= is_masked ? 1 : 0;
  });
  for (const auto& [variable, held] : outside) held_.at(variable) = held;
  w_.mask = outer;
  w_.lanes_wait = lanes_waited;
  w_.add(repeated(literal("true"), body));
  w_.add({.kind = Stmt::Kind::label, .text = end});
  w_.add({});
}

void Translator::loop(const Stmt& s) {
  constexpr int64_t kLongestStencil = 15;
  const int exits = w_.exits;
  const bool had_overwritten = w_.has_overwritten;
  const std::optional<Expr> was_reached = std::exchange(w_.is_reached, std::nullopt);
  ++loop_depth_;
  if (s.kind == Stmt::Kind::repeated) {
    w_.weighted(1.5 * likely_trips(s), [&] {
      masked_loop(
          s, [&] { return convert(w_, evaluate(*s.value), Scalar::boolean); }, std::nullopt);
    });
  } else {
    const Scalar type = s.variable->type.value();
    const Value begin = convert(w_, evaluate(*s.value), type);
    const Value end = snapshot(evaluate(*s.target));
    if (!begin.is_uniform()) throw Refusal{"an inner loop starts at a different place in each iteration"};
    const Var counter = w_.variable(c_name(type));
    Value count = uniform(type, use(counter));
    count.moves_inside = trip_count(s).value_or(INT64_MAX) > kLongestStencil;
    bind(s.variable, count);
    w_.weighted(likely_trips(s), [&] {
      w_.charge_once(0.5 + latency_of(s) / 2);
      if (end.is_uniform())
        return w_.add(counted(counter, begin.first, end.first, w_.collect([&] { translate(s.body[0]); })));
      w_.add(ir::declare(counter, begin.first));
      const Expr test = binary("<", use(s.variable), *s.target);
      masked_loop(
          s,
          [&] {
            return apply(w_, test, {count, end}, false);
          },
          ir::assign(use(counter), integer(1), "+="));
    });
  }
  --loop_depth_;
  w_.is_reached = was_reached;
  ++stretch_;
  // Its next iteration could give up.
  if (w_.has_overwritten && !had_overwritten && w_.exits != exits) w_.give_up_if(literal("true"));
}

// The later statement in the block that takes the cosine of the angle whose sine `s` takes, or the reverse.
const Stmt* Translator::partner_of(const Stmt& s, const Stmt& block) const {
  const auto angle_of = [&](const Stmt& x) {
    const bool turns =
        x.kind == Stmt::Kind::declare && x.value && (x.value->op() == Op::sin || x.value->op() == Op::cos);
    return turns && sole_.contains(x.variable) && x.value->type == x.variable->type
               ? x.value->operands[0].variable
               : nullptr;
  };
  const Var angle = angle_of(s);
  for (const Stmt* other = &s; angle && !held_.contains(angle) && other != &block.body.back();)
    if (angle_of(*++other) == angle && other->value->op() != s.value->op() &&
        other->value->type == s.value->type)
      return other;
  return nullptr;
}

void Translator::translate(const Stmt& s) {
  switch (s.kind) {
    case Stmt::Kind::declare:
    case Stmt::Kind::assign: return define(s);
    case Stmt::Kind::store: return store(s);
    case Stmt::Kind::branch: return branch(s);
    case Stmt::Kind::counted:
    case Stmt::Kind::repeated: return loop(s);
    default:
      ++stretch_;
      for (const Stmt& child : s.body) {
        if (done_early_.contains(&child)) continue;
        const Stmt* partner = partner_of(child, s);
        w_.pairs_angle = partner != nullptr;
        translate(child);
        w_.pairs_angle = false;
        if (!w_.other_of_pair) continue;
        w_.other_of_pair->is_computed = true;
        bind(partner->defined(), *std::exchange(w_.other_of_pair, std::nullopt));
        done_early_.insert(partner);
      }
      ++stretch_;
  }
}

// Stores in place wait until nothing can give up any more, if nothing after them touches their memory.
void Translator::translate_head(const Stmt& head) {
  VarSet touched;
  for (auto s = head.body.rbegin(); s != head.body.rend(); ++s) {
    const Var memory = s->kind == Stmt::Kind::store ? memory_of(*s->target) : nullptr;
    const Usage usage(*s);
    const bool waits = memory && plan_.in_place.contains(memory) && !touched.contains(memory);
    if (waits) last_stores_.insert(&*s);
    touched.insert(usage.loaded.begin(), usage.loaded.end());
    if (!waits) touched.insert(usage.stored.begin(), usage.stored.end());
  }
  translate(head);
}

void Translator::finish_head() {
  for (const auto& [place, value] : waiting_) store_to(w_, place, value);
  w_.has_overwritten |= !waiting_.empty();
}

}  // namespace futhark_rt::passes::cpu
