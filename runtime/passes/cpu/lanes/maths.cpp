#include <fmt/format.h>

#include <cmath>

#include "ir/build.hpp"
#include "passes/cpu/lanes/operations.hpp"

namespace futhark_rt::passes::cpu {

using namespace ir;

std::optional<double> real_literal(const Expr& e) {
  if (e.kind == Expr::Kind::constant) return std::strtod(e.text.c_str(), nullptr);
  const std::optional<double> inner =
      e.op() == Op::negate || e.op() == Op::convert ? real_literal(e.operands[0]) : std::nullopt;
  return inner && e.op() == Op::negate ? -*inner : inner;
}

bool has_maths_kernel(const Operation& operation) {
  return operation.op >= Op::exp &&
         operation.op <= (operation.operands == Scalar::f64 ? Op::tanh : Op::hypot);
}

std::optional<Value> by_maths_kernel(Writer& w, const Operation& operation, const std::vector<Value>& in) {
  static const std::map<Op, std::string_view> kNames{
      {Op::exp, "EXP"},   {Op::log, "LOG"},   {Op::sin, "SIN"},     {Op::cos, "COS"},    {Op::pow, "POW"},
      {Op::tanh, "TANH"}, {Op::atan, "ATAN"}, {Op::atan2, "ATAN2"}, {Op::hypot, "HYPOT"}};
  if (!has_maths_kernel(operation)) return std::nullopt;
  if (operation.op == Op::pow) {
    // The compiler may make other operations of these, and has to see the literal to do the same here.
    const double exponent = std::abs(in[1].is_uniform() ? real_literal(in[1].first).value_or(3) : 3);
    if (exponent == 0 || exponent == 0.5 || exponent == 1 ||
        (in[0].is_uniform() && real_literal(in[0].first)))
      return std::nullopt;
  }
  const Scalar type = operation.operands;
  const int bytes = lane_bytes_of(type);
  const std::string kind = Writer::kind(type, bytes);
  const bool is_paired = (operation.op == Op::sin || operation.op == Op::cos) && w.pairs_angle;
  const Var array = w.lane_array(type, bytes, is_paired ? 2 : static_cast<int>(in.size()));
  size_t part = 0;
  for (const Value& operand : in)
    for (const Expr& x :
         (w.mask ? w.blend(*w.mask, operand, uniform(type, literal("1.0F"))) : w.spread(operand)).parts)
      w.add(assign(w.part_of(array, kind, part++), x));
  const Expr function =
      symbol(fmt::format("FUTHARK_RT_MATHS_{}", is_paired ? "SINCOS" : kNames.at(operation.op)));
  w.add(evaluate(call("futhark_rt_maths_" + kind, {function, use(array), w.lanes()})));
  w.computes_aside = true;
  w.charge(10 + (bytes == 4 ? 18.0 : 28.0) * static_cast<double>(part));
  const auto result = [&](bool is_second) {
    return w.vector(type, bytes,
                    [&](size_t i) { return w.part_of(array, kind, i + (is_second ? part : 0)); });
  };
  if (is_paired) w.other_of_pair = result(operation.op == Op::sin);
  return result(is_paired && operation.op == Op::cos);
}

}  // namespace futhark_rt::passes::cpu
