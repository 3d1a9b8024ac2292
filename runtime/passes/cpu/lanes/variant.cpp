#include "passes/cpu/lanes/variant.hpp"

#include <algorithm>

#include "ir/build.hpp"
#include "ir/parse.hpp"
#include "ir/usage.hpp"
#include "ir/walk.hpp"
#include "passes/cpu/lanes/refusal.hpp"
#include "passes/cpu/lanes/translate.hpp"

namespace futhark_rt::passes::cpu {
namespace {

using namespace ir;

// Masks are kept as wide as most of the values that they choose between.
int mask_bytes_for(const Plan& plan) {
  int wide = 0;
  each_stmt(plan.head, [&](const Stmt& s) {
    const Scalar type = s.defined() ? s.defined()->type.value() : Scalar::none;
    if (is_real(type) || (s.kind == Stmt::Kind::assign && is_integer(type)))
      wide += bytes_of(type) == 8 ? 1 : -1;
  });
  return wide > 0 ? 8 : 4;
}

class VariantWriter {
 public:
  VariantWriter(const Plan& plan, const Recipe& recipe, Storage& storage)
      : plan_(plan), recipe_(recipe), w_(recipe.width), translator_(w_, plan, storage) {
    w_.mask_bytes = mask_bytes_for(plan);
    w_.avoids_guesses = !recipe.guesses_more;
    translator_.guesses_borders = recipe.guesses_borders;
    translator_.can_undo = recipe.can_undo;
  }

  Variant write(const std::vector<Expr>& conditions) {
    Stmt body = w_.collect([&] {
      read_variables();
      require(plan_.aliasing);
      require_once(conditions);
      w_.add(w_.collect([&] {
        w_.add(declare(new_variable("width", "const int64_t"),
                       plan_.tiling ? integer(Plan::Tiling::kMostRows) : w_.lanes()));
        require(plan_.separation);
      }));
      w_.add(declare(new_variable("width", "const int64_t"), w_.lanes()));
      w_.weighted(0, [&] { start_folds(); });
      allocate_scratch();
      plan_.tiling ? write_tiles() : write_blocks(symbol("run"));
      w_.weighted(0, [&] { finish(); });
    });
    return {std::move(body), w_.cycles() / recipe_.width.lanes(), w_.shared_cycles() / recipe_.width.lanes(),
            w_.computes_aside || !conditions.empty(), w_.has_guessed};
  }

 private:
  static Expr member_for(const Var& variable) { return member(symbol("all"), "->" + variable->name); }

  Expr in_variant(Expr e) {
    rewrite_exprs(e, [&](Expr& part) {
      if (part.variable) part = translator_.value_of(part.variable).first;
    });
    return e;
  }

  void require(const std::vector<Expr>& conditions) {
    for (const Expr& condition : conditions) w_.add(quote("if (!$0) return;", {in_variant(condition)}));
  }

  // These are of constants, and may call the C library.
  void require_once(const std::vector<Expr>& conditions) {
    if (conditions.empty()) return;
    w_.add(declare(new_variable("is_checked", "static bool")));
    w_.add(
        quote("if (!__atomic_load_n(&is_checked, __ATOMIC_RELAXED)) { @0 __atomic_store_n(&is_checked, true, "
              "__ATOMIC_RELAXED); }",
              {}, {w_.collect([&] { require(conditions); })}));
  }

  void read(const Var& variable, Expr from) {
    const Scalar type = variable->type.value();
    const Var copy = new_variable(variable->name, type == Scalar::none ? "unsigned char *" : c_name(type));
    w_.add(declare(copy, std::move(from)));
    const Value value = uniform(type, use(copy));
    translator_.bind(variable, plan_.carried.contains(variable) || plan_.steady.contains(variable)
                                   ? value
                                   : Writer::from_start(value));
    copies_[variable] = copy;
  }

  void read_variables() {
    w_.add(declare(new_variable("all", "futhark_rt_variables_t *"),
                   quote_expr("(futhark_rt_variables_t *) run")));
    for (const Var& variable : members_of(plan_)) read(variable, member_for(variable));
    for (const Stmt& s : plan_.constants) {
      const Expr constant = member(quote_expr("all->ctx->constants"), s.value->text);
      read(s.variable, s.variable->type.is_block ? member(constant, ".mem") : constant);
    }
  }

  void allocate_scratch() {
    if (plan_.scratch.empty()) return;
    std::vector<Expr> ends{integer(0)};
    for (const auto& [memory, bytes] : plan_.scratch)
      ends.push_back(w_.keep("int64_t", quote_expr("$0 + futhark_rt_glue_lane_bytes($1, width)",
                                                   {ends.back(), in_variant(bytes)})));
    scratch_ =
        w_.keep("unsigned char *",
                quote_expr("$0 <= FUTHARK_RT_GLUE_MOST_LANE_BYTES ? malloc($0 + 64) : NULL", {ends.back()}));
    w_.add(quote("if ($0 == NULL) return;", {*scratch_}));
    size_t i = 0;
    for (const auto& [memory, bytes] : plan_.scratch)
      translator_.bind_own(memory, w_.keep("unsigned char *", quote_expr("$0 + -(uintptr_t) $0 % 64 + $1",
                                                                         {*scratch_, ends[i++]})));
  }

  // A real's fold has no open case while it meets no NaN and no -0.
  Value is_open(const Value& v) {
    if (!v.varies())
      return uniform(Scalar::boolean, quote_expr("$0 != $0 || ($0 == 0 && signbit($0))", {v.first}));
    return w_.vector(Scalar::boolean, v.lane_bytes, [&](size_t i) {
      return w_.helper("is_tie_" + Writer::kind(v),
                       {v.parts[i], w_.helper("splat_" + Writer::kind(v), {integer(0)})});
    });
  }

  static bool counts_each_once(const Plan::Fold& fold) {
    return fold.step.op() == Op::add || fold.step.op() == Op::bit_xor;
  }

  Value combine(const Plan::Fold& fold, const Value& a, const Value& b) {
    if (!is_real(a.type)) return convert(w_, apply(w_, fold.step, {a, b}, false), a.type);
    const Value takes_b =
        apply(w_, binary(fold.step.op() == Op::min ? ">" : "<", fold.step.operands[0], fold.step.operands[1]),
              {a, b}, false);
    return a.varies() ? w_.blend(takes_b, b, a) : w_.scalar(a.type, select(takes_b.first, b.first, a.first));
  }

  void start_folds() {
    for (const Plan::Fold& fold : plan_.folds) {
      const Value start = translator_.value_of(fold.variable);
      if (is_real(start.type)) w_.add(quote("if ($0) return;", {is_open(start).first}));
      const Value all =
          w_.spread(counts_each_once(fold) ? uniform(start.type, integer(0, start.type)) : start);
      totals_.push_back(w_.vector(all.type, all.lane_bytes, [&](size_t i) { return all.parts[i]; }));
    }
    for (const Plan::Scan& scan : plan_.scans) {
      const Value all = w_.spread(convert(w_, translator_.value_of(scan.variable), scan.type), 4);
      carries_.push_back(w_.keep(w_.name(Writer::kind(all)) + "_t", all.parts[0]));
    }
    translator_.carries = carries_;
  }

  void write_head() {
    const Scalar type = plan_.counter->type.value();
    Value counter = uniform(type, cast(c_name(type), quote_expr("blocks.since")));
    w_.is_reached = literal("true");
    counter.shape = Value::Shape::linear;
    counter.stride = integer(1, Scalar::i64);
    counter.is_bounded = bytes_of(type) == 8;
    translator_.bind(plan_.counter, Writer::from_start(counter));
    const Usage usage(plan_.head);
    for (const Var& variable : plan_.locals)
      if (usage.assigned.contains(variable)) translator_.declare(variable, std::nullopt);
    for (const Var& variable : plan_.steady) translator_.declare(variable, translator_.value_of(variable));
    translator_.translate_head(plan_.head);

    for (const Var& variable : plan_.steady)
      require_unchanged(translator_.value_of(variable), use(copies_.at(variable)));
    std::vector<Value> operands;
    for (const Plan::Fold& fold : plan_.folds) {
      operands.push_back(w_.spread(translator_.evaluate(fold.step.operands[1])));
      if (is_real(operands.back().type)) w_.give_up_if_any(is_open(operands.back()));
    }
    translator_.finish_head();
    for (size_t k = 0; k < carries_.size(); ++k) w_.add(assign(carries_[k], translator_.carries[k]));
    for (size_t k = 0; k < translator_.relayed.size(); ++k)
      w_.add(assign(use(copies_.at(plan_.relay->variables[k].first)), translator_.relayed[k]));
    for (size_t k = 0; k < operands.size(); ++k) {
      const Value total = combine(plan_.folds[k], totals_[k], operands[k]);
      for (size_t i = 0; i < total.parts.size(); ++i) w_.add(assign(totals_[k].parts[i], total.parts[i]));
    }
  }

  void require_unchanged(const Value& now, const Expr& before) {
    if (now.is_uniform())
      return w_.give_up_if(
          quote_expr("!FUTHARK_RT_GLUE_SAME($0, $1)", {converted(before.scalar(), now.first), before}));
    const Value after = w_.spread(now);
    const Value was = w_.spread(uniform(now.type, before), after.lane_bytes);
    const std::string bits = Writer::kind(Scalar::i64, after.lane_bytes);
    w_.give_up_if_any(w_.vector(Scalar::boolean, after.lane_bytes, [&](size_t i) {
      return w_.as(bits, binary("!=", w_.as(bits, after.parts[i]), w_.as(bits, was.parts[i])));
    }));
  }

  // A lane's carried values count only once it is sure to finish.
  void write_tail() {
    const Var lane = w_.variable("int64_t");
    translator_.enter_tail(lane);
    w_.is_reached.reset();
    w_.leave = [&, before = w_.leave](const Expr& regular) {
      if (w_.is_ahead()) return before(regular);
      return quote("{ @0 blocks.done = blocks.at + $0; regular = -1; goto irregular; }", {use(lane)},
                   {recipe_.can_undo ? quote("futhark_rt_glue_undo(undo, noted);") : Stmt()});
    };
    w_.for_all_lanes(lane, quote_expr("futhark_rt_glue_above(blocks.done - blocks.at)"), [&] {
      if (recipe_.can_undo) {
        w_.add(declare(new_variable("undo", "futhark_rt_glue_notes_t")));
        w_.add(declare(new_variable("noted", "int"), integer(0)));
      }
      const Usage usage(plan_.tail);
      for (const Var& variable : plan_.locals)
        if (usage.assigned.contains(variable)) translator_.declare(variable, std::nullopt);
      for (const Var& variable : plan_.carried)
        translator_.declare(variable, uniform(variable->type.value(), use(copies_.at(variable))));
      translator_.translate(plan_.tail);
      for (const Var& variable : plan_.carried) w_.give_up_on_nan(translator_.value_of(variable));
      for (const Var& variable : plan_.carried)
        w_.add(assign(use(copies_.at(variable)), translator_.value_of(variable).first));
    });
  }

  // Whether the head may store to an element more than once, so that giving up can leave a value half made.
  bool stores_twice() const {
    VarSet stored;
    const auto is_shared = [&](const Var& memory) { return !plan_.scratch.contains(memory); };
    return any_stmt(plan_.head, [&](const Stmt& s) {
      if (s.kind == Stmt::Kind::store)
        return is_shared(memory_of(*s.target)) && !stored.insert(memory_of(*s.target)).second;
      const VarSet inside = s.is_loop() ? Usage(s).stored : VarSet();
      return std::any_of(inside.begin(), inside.end(), is_shared);
    });
  }

  // Whether a block may overlap the one before. Its tail then skips the lanes that are done, which the plain
  // loop could not.
  bool repeats() const {
    if (!plan_.tail.body.empty() && stores_twice()) return false;
    const Usage head(plan_.head);
    const Usage tail(plan_.tail);
    VarSet touched = head.loaded;
    touched.insert(head.stored.begin(), head.stored.end());
    std::erase_if(touched, [&](const Var& memory) { return plan_.scratch.contains(memory); });
    return !intersect(touched, plan_.in_place) && !intersect(touched, tail.stored) && plan_.scans.empty() &&
           !plan_.relay && std::none_of(plan_.folds.begin(), plan_.folds.end(), counts_each_once);
  }

  // Rows count as done only once all their columns are.
  void write_tiles() {
    const Plan::Tiling& tiling = *plan_.tiling;
    const Stmt work = w_.collect([&] {
      const Expr first = w_.keep("int64_t", quote_expr("run->next"));
      const Expr end = w_.keep("int64_t", quote_expr("run->stop - $0 <= $1 ? run->stop : $0 + $1 / 2",
                                                     {first, integer(Plan::Tiling::kMostRows)}));
      translator_.bind(tiling.first, uniform(Scalar::i64, first));
      translator_.bind(tiling.end, uniform(Scalar::i64, end));
      const Expr columns = w_.keep("futhark_rt_run", list("", {integer(0), in_variant(tiling.columns)}));
      write_blocks(unary("&", columns));
      w_.add(quote("if ($0.next < $1) goto finished; run->next = $2;",
                   {columns, in_variant(tiling.columns), end}));
    });
    w_.add(quote("while (run->stop - run->next >= $0) @0 finished: ;", {integer(Plan::Tiling::kLeastRows)},
                 {work}));
  }

  void write_blocks(const Expr& run) {
    const Expr next = member(run, "->next");
    w_.add(declare(new_variable("blocks", "futhark_rt_glue_blocks_t"),
                   list("", {next, next, next, member(run, "->stop")})));
    w_.add(declare(new_variable("regular", "int64_t"), integer(0)));
    w_.leave = [](Expr regular) { return quote("{ regular = $0; goto irregular; }", {std::move(regular)}); };
    const Stmt work = w_.collect([&] {
      write_head();
      if (!plan_.tail.body.empty()) write_tail();
    });
    for (Stmt& s : w_.take_ahead()) w_.add(std::move(s));
    w_.add(quote(R"(again: while (blocks.at <= blocks.limit - width) { @0 blocks.at += width; }
                    irregular: if (futhark_rt_glue_realign(&blocks, $1, width, $0, $2, regular)) goto again;)",
                 {literal(repeats() ? "true" : "false"), run, literal(stores_twice() ? "true" : "false")},
                 {work}));
  }

  void finish() {
    for (size_t k = 0; k < totals_.size(); ++k) {
      const Expr result = use(copies_.at(plan_.folds[k].variable));
      w_.each_lane({totals_[k]}, [&](const Var&, std::vector<Expr> in) {
        w_.add(assign(
            result, combine(plan_.folds[k], uniform(totals_[k].type, result), uniform(totals_[k].type, in[0]))
                        .first));
      });
    }
    for (size_t k = 0; k < carries_.size(); ++k)
      w_.add(quote("$0 = $1[0];", {use(copies_.at(plan_.scans[k].variable)), carries_[k]}));
    for (const Var& variable : results_of(plan_))
      w_.add(assign(member_for(variable), use(copies_.at(variable))));
    if (scratch_) w_.add(evaluate(call("free", {*scratch_})));
  }

  const Plan& plan_;
  const Recipe& recipe_;
  Writer w_;
  Translator translator_;
  VarMap<Var> copies_;
  std::vector<Value> totals_;  // of each fold, lane by lane
  std::vector<Expr> carries_;  // of each scan
  std::optional<Expr> scratch_;
};

}  // namespace

VarSet results_of(const Plan& plan) {
  VarSet results = plan.carried;
  for (const Plan::Fold& fold : plan.folds) results.insert(fold.variable);
  for (const Plan::Scan& scan : plan.scans) results.insert(scan.variable);
  if (plan.relay)
    for (const auto& [variable, inside] : plan.relay->variables) results.insert(variable);
  return results;
}

VarSet members_of(const Plan& plan) {
  VarSet members = results_of(plan);
  members.insert(plan.inputs.begin(), plan.inputs.end());
  members.insert(plan.steady.begin(), plan.steady.end());
  return members;
}

Variant write_variant(const Plan& plan, const std::vector<Expr>& conditions, Recipe recipe) {
  try {
    for (Storage storage;; storage.has_grown = false) {
      Variant variant = VariantWriter(plan, recipe, storage).write(conditions);
      if (!storage.has_grown) return variant;
    }
  } catch (const Refusal&) {
    if (recipe.can_undo || !intersect(Usage(plan.tail).stored, plan.in_place)) throw;
  }
  recipe.can_undo = true;
  return write_variant(plan, conditions, recipe);
}

}  // namespace futhark_rt::passes::cpu
