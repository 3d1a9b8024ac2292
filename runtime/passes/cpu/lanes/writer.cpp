#include "passes/cpu/lanes/writer.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "ir/build.hpp"
#include "ir/forms.hpp"
#include "ir/parse.hpp"
#include "passes/cpu/lanes/refusal.hpp"

namespace futhark_rt::passes::cpu {

using namespace ir;

int lane_bytes_of(Scalar type) { return std::max(bytes_of(type), 4); }

Value uniform(Scalar type, Expr value) { return {.type = type, .first = std::move(value)}; }

std::optional<int64_t> step_of(const Value& v) {
  return v.is_linear() ? constant_of(v.stride) : v.varies() ? std::nullopt : std::optional<int64_t>(0);
}

void Writer::add(Stmt stmt) { (is_ahead_ ? ahead_ : statements_).push_back(std::move(stmt)); }

Value Writer::from_start(Value v) {
  v.start = v.first;
  if (v.is_linear())
    v.first = converted(v.type, quote_expr("(uint64_t) $0 + (uint64_t) (blocks.at - blocks.since) * $1",
                                           {v.first, v.stride}));
  return v;
}

std::optional<Value> Writer::ahead(
    const std::vector<Value>& operands,
    const std::function<std::optional<Value>(const std::vector<Value>&)>& compute) {
  if (is_ahead_ ||
      !std::all_of(operands.begin(), operands.end(), [](const Value& v) { return v.start.has_value(); }))
    return std::nullopt;
  std::vector<Value> starts = operands;
  for (Value& v : starts) v.first = *std::exchange(v.start, std::nullopt);
  std::optional<Value> result;
  is_ahead_ = true;
  weighted(0, [&] { result = compute(starts); });
  is_ahead_ = false;
  return result ? std::optional(from_start(std::move(*result))) : std::nullopt;
}

Stmt Writer::collect(const std::function<void()>& write) {
  std::vector<Stmt> outer = std::exchange(statements_, {});
  write();
  return block(std::exchange(statements_, std::move(outer)));
}

Var Writer::variable(std::string_view type) { return new_variable(fmt::format("v{}", names_++), type); }

std::string Writer::label() { return fmt::format("l{}", names_++); }

Expr Writer::keep(std::string_view type, Expr value) {
  const Var kept = variable(type);
  add(declare(kept, std::move(value)));
  return use(kept);
}

void Writer::weighted(double times, const std::function<void()>& write) {
  const double outer = std::exchange(frequency_, frequency_ * times);
  write();
  frequency_ = outer;
}

std::string Writer::name(std::string_view base) const {
  return fmt::format("futhark_rt_{}_{}", width_.is_wide ? 'w' : 'n', base);
}

Expr Writer::helper(std::string_view base, std::vector<Expr> arguments) const {
  return call(name(base), std::move(arguments));
}

Expr Writer::lanes() const {
  return is_ahead_ ? cast("int64_t", quote_expr("blocks.limit - blocks.at")) : first_lane(part_count(4), 4);
}

Expr Writer::first_lane(size_t part, int lane_bytes) const {
  if (part == 0) return integer(0);
  const Expr all = symbol(width_.is_wide ? "FUTHARK_RT_GLUE_WIDE" : "FUTHARK_RT_GLUE_NARROW", Scalar::i32);
  Expr lane = part == 1 ? all : binary("*", integer(static_cast<int64_t>(part)), all);
  return lane_bytes == 4 ? lane : binary("/", std::move(lane), integer(2));
}

std::string Writer::kind(Scalar type, int lane_bytes) {
  return fmt::format("{}{}", is_real(type) ? 'f' : 'i', 8 * lane_bytes);
}

Expr Writer::as(std::string_view kind, Expr part) const { return cast(name(kind) + "_t", std::move(part)); }

Value Writer::scalar(Scalar type, Expr value) {
  if (constant_of(value) && value.scalar() == type) return uniform(type, std::move(value));
  charge_once(0.2);
  return uniform(type, keep(c_name(type), std::move(value)));
}

Value Writer::vector(Scalar type, int lane_bytes, const std::function<Expr(size_t)>& part) {
  Value v{.shape = Value::Shape::varying, .type = type, .lane_bytes = lane_bytes};
  for (size_t i = 0; i < part_count(lane_bytes); ++i) v.parts.push_back(keep(name(kind(v)) + "_t", part(i)));
  charge(0.4 * static_cast<double>(v.parts.size()));
  return v;
}

Expr Writer::half(const std::vector<Expr>& parts, size_t i) const {
  Expr whole = as("i32", parts[i / 2]);
  return i % 2 == 0 ? whole : helper("upper", {std::move(whole)});
}

std::vector<Expr> Writer::narrowed(const std::vector<Expr>& parts) {
  return vector(Scalar::i32, 4,
                [&](size_t i) {
                  return helper("narrow_i64", {parts[2 * i], parts[2 * i + 1]});
                })
      .parts;
}

Value Writer::spread(const Value& v, int bytes) {
  const bool is_mask = v.type == Scalar::boolean;
  if (!is_mask) bytes = lane_bytes_of(v.type);
  if (bytes == 0) bytes = v.varies() ? v.lane_bytes : mask_bytes;
  if (v.varies() && v.lane_bytes == bytes) return v;
  if (v.varies() && bytes == 8)
    return vector(v.type, 8, [&](size_t i) { return helper("widen_i32", {half(v.parts, i)}); });
  Value result{
      .shape = Value::Shape::varying, .type = v.type, .lane_bytes = bytes, .is_computed = v.is_computed};
  const std::string lane = kind(result);
  const auto splat = [&](Expr e) { return helper("splat_" + lane, {std::move(e)}); };
  if (v.varies()) {
    result.parts = narrowed(v.parts);
  } else if (v.is_uniform()) {
    result.parts.assign(part_count(bytes),
                        keep(name(lane) + "_t", splat(is_mask ? unary("-", cast("int", v.first)) : v.first)));
    charge(0.1);
  } else {
    const std::string wraps = "u" + lane.substr(1);
    result = vector(v.type, bytes, [&](size_t i) {
      return as(lane, quote_expr("$0 + $1 * $2",
                                 {as(wraps, splat(v.first)),
                                  as(wraps, binary("+", helper("iota_" + lane, {}), first_lane(i, bytes))),
                                  as(wraps, splat(v.stride))}));
    });
  }
  return result;
}

Value Writer::blend(const Value& selected, const Value& if_set, const Value& if_clear) {
  const Value a = spread(if_set);
  const Value b = spread(if_clear, a.lane_bytes);
  const Value m = spread(selected, a.lane_bytes);
  const std::string bits = kind(m);
  Value v = vector(a.type, a.lane_bytes, [&](size_t i) {
    if (!is_real(a.type)) return helper("select_" + bits, {m.parts[i], a.parts[i], b.parts[i]});
    return as(kind(a), helper("select_" + bits, {m.parts[i], as(bits, a.parts[i]), as(bits, b.parts[i])}));
  });
  v.is_computed = a.is_computed || b.is_computed;
  return v;
}

Value Writer::both(const Value& a, const Value& b) {
  const Value first = spread(a, a.varies() ? 0 : b.lane_bytes);
  const Value second = spread(b, first.lane_bytes);
  return vector(Scalar::boolean, first.lane_bytes,
                [&](size_t i) { return binary("&", first.parts[i], second.parts[i]); });
}

Value Writer::inverse(const Value& v) {
  if (!v.varies()) return scalar(Scalar::boolean, unary("!", v.first));
  return vector(Scalar::boolean, v.lane_bytes, [&](size_t i) { return unary("~", v.parts[i]); });
}

Var Writer::lane_array(Scalar type, int lane_bytes, int copies) {
  const Scalar lane =
      is_real(type) ? (lane_bytes == 4 ? Scalar::f32 : Scalar::f64) : integer_type(lane_bytes, true);
  Variable array = *variable(c_name(lane));
  array.type.pointers = 1;
  Stmt declaration = declare(std::make_shared<Variable>(std::move(array)));
  declaration.target = copies == 1 ? lanes() : binary("*", integer(copies), lanes());
  Var declared = declaration.variable;
  add(std::move(declaration));
  return declared;
}

Expr Writer::part_of(const Var& array, std::string_view of_kind, size_t part) const {
  return load(cast(name(of_kind) + "_memory_t *", use(array)), integer(static_cast<int64_t>(part)));
}

Value Writer::in_lane(const Value& v, const Var& lane) {
  Value one = uniform(v.type, v.first);
  one.is_computed = v.is_computed;
  if (v.is_linear())
    one.first =
        converted(v.type, quote_expr("(uint64_t) $0 + (uint64_t) $1 * $2", {v.first, use(lane), v.stride}));
  if (!v.varies()) return one;
  const Var array = lane_array(v.type, v.lane_bytes);
  for (size_t i = 0; i < v.parts.size(); ++i) add(assign(part_of(array, kind(v), i), v.parts[i]));
  charge(0.5 * static_cast<double>(v.parts.size()));
  one.first = converted(v.type, load(use(array), use(lane)));
  return one;
}

void Writer::each_lane(const std::vector<Value>& operands,
                       const std::function<void(const Var&, std::vector<Expr>)>& body) {
  const Var lane = variable("int64_t");
  std::vector<Expr> scalars;
  scalars.reserve(operands.size());
  for (const Value& operand : operands) scalars.push_back(in_lane(operand, lane).first);
  Stmt work;
  weighted(width_.lanes() * (mask ? 0.5 : 1), [&] {
    charge(mask ? 2 : 1);
    work = collect([&] { body(lane, scalars); });
  });
  if (!mask) return add(counted(lane, integer(0), lanes(), std::move(work)));
  const Expr left = keep("uint64_t", mask_bits());
  add(quote("while ($0 != 0) { @0 $0 &= $0 - 1; @1 }", {left},
            {declare(lane, call("__builtin_ctzll", {left})), work}));
}

Value Writer::by_lanes(Scalar type, const std::vector<Value>& operands,
                       const std::function<Expr(std::vector<Expr>)>& compute) {
  const int bytes = type == Scalar::boolean ? mask_bytes : lane_bytes_of(type);
  const std::string lane_kind = kind(type, bytes);
  const Var results = lane_array(type, bytes);
  for (size_t i = 0; mask && i < part_count(bytes); ++i)
    add(assign(part_of(results, lane_kind, i), helper("splat_" + lane_kind, {integer(0)})));
  each_lane(operands, [&](const Var& lane, std::vector<Expr> scalars) {
    Expr result = converted(type, compute(std::move(scalars)));
    add(assign(load(use(results), use(lane)),
               type == Scalar::boolean ? unary("-", cast("int", result)) : result));
  });
  return from_array(type, bytes, results);
}

void Writer::for_all_lanes(const Var& lane, Expr first, const std::function<void()>& body) {
  Stmt work;
  is_for_one_lane_ = true;
  weighted(width_.lanes(), [&] {
    charge(1);
    work = collect(body);
  });
  is_for_one_lane_ = false;
  add(counted(lane, std::move(first), lanes(), std::move(work)));
}

Value Writer::from_array(Scalar type, int lane_bytes, const Var& array) {
  // The processor cannot hand several small stores on to one load.
  charge(8);
  return vector(type, lane_bytes, [&](size_t i) { return part_of(array, kind(type, lane_bytes), i); });
}

Expr Writer::mask_bits() const {
  Expr bits = integer(0, Scalar::u64);
  for (size_t i = 0; i < mask->parts.size(); ++i)
    bits = quote_expr("$0 | (uint64_t) $1 << $2", {bits, helper("bits_" + kind(*mask), {mask->parts[i]}),
                                                   first_lane(i, mask->lane_bytes)});
  return bits;
}

Expr Writer::any(const Value& v) const {
  if (!v.varies()) return v.first;
  Expr all = v.parts[0];
  for (size_t i = 1; i < v.parts.size(); ++i) all = binary("|", std::move(all), v.parts[i]);
  return binary("!=", helper("bits_" + kind(v), {std::move(all)}), integer(0));
}

void Writer::give_up_if(Expr condition, const std::optional<Expr>& regular) {
  if (has_overwritten && !is_ahead_)
    throw Refusal{"it updates an array in place, and could not be begun again after that"};
  exits += is_ahead_ ? 0 : 1;
  charge(0.5);
  add(branch(call("FUTHARK_RT_GLUE_RARELY", {std::move(condition)}), leave(regular.value_or(integer(-1)))));
}

void Writer::stop_at(Expr condition, const Expr& regular) {
  if (!is_ahead_) return give_up_if(std::move(condition), regular);
  add(quote("if ($0 && (uint64_t) $1 < (uint64_t) $2) blocks.limit = blocks.at + $1;",
            {std::move(condition), regular, lanes()}));
}

void Writer::give_up_when(const Value& fails, const std::optional<Expr>& regular) {
  const auto test = [&](const std::vector<Value>& in) {
    give_up_if(binary("&&", *is_reached, in[0].first), regular);
    return in[0];
  };
  if (!is_reached || mask || !ahead({fails}, test)) give_up_if(fails.first, regular);
}

void Writer::give_up_if_any(const Value& condition) {
  if (condition.is_uniform()) return give_up_when(condition);
  give_up_if(any(mask ? both(condition, *mask) : condition));
}

void Writer::give_up_on_nan(const Value& v) {
  if (!v.is_computed) return;
  if (!v.varies()) return give_up_if(binary("!=", v.first, v.first));
  give_up_if_any(vector(Scalar::boolean, v.lane_bytes, [&](size_t i) {
    return as(kind(Scalar::boolean, v.lane_bytes), binary("!=", v.parts[i], v.parts[i]));
  }));
}

}  // namespace futhark_rt::passes::cpu
