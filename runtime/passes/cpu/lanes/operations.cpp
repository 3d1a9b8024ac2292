#include "passes/cpu/lanes/operations.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "ir/build.hpp"
#include "ir/forms.hpp"
#include "ir/parse.hpp"
#include "passes/cpu/lanes/cost.hpp"
#include "passes/cpu/lanes/refusal.hpp"

namespace futhark_rt::passes::cpu {
namespace {

using namespace ir;

std::string_view operator_for(Op op) {
  static const std::map<Op, std::string_view> kSpellings{
      {Op::add, "+"},     {Op::sub, "-"},         {Op::mul, "*"},        {Op::quot, "/"},
      {Op::shl, "<<"},    {Op::shr, ">>"},        {Op::bit_and, "&"},    {Op::bit_or, "|"},
      {Op::bit_xor, "^"}, {Op::logical_and, "&"}, {Op::logical_or, "|"}, {Op::lt, "<"},
      {Op::le, "<="},     {Op::gt, ">"},          {Op::ge, ">="},        {Op::eq, "=="},
      {Op::ne, "!="}};
  return kSpellings.at(op);
}

class Applier {
 public:
  explicit Applier(Writer& w) : w_(w) {}

  // The operands have the operation's type.
  Value apply(const Expr& e, const std::vector<Value>& in) {
    const Operation operation = e.operation;
    const Scalar type = operation.operands;
    const auto real = [&](Op op, const Value& a, const Value& b) { return arithmetic(op, a, b); };
    const std::optional<double> exponent =
        operation.op == Op::pow && in[1].is_uniform() ? real_literal(in[1].first) : std::nullopt;
    switch (operation.op) {
      case Op::mad: return real(Op::add, real(Op::mul, in[0], in[1]), in[2]);
      case Op::lerp: return real(Op::add, in[0], real(Op::mul, real(Op::sub, in[1], in[0]), in[2]));
      case Op::min:
      case Op::max: return extreme(operation.op, in[0], in[1]);
      case Op::bits:
      case Op::copysign: w_.give_up_on_nan(in.back()); break;
      case Op::shl:
      case Op::shr: require_short_shift(in[1], type); break;
      case Op::pow:
        // As the C compiler does with the plain loop.
        if (exponent == 2) return real(Op::mul, in[0], in[0]);
        break;
      default: break;
    }
    if (is_real(type) && operation.op >= Op::add && operation.op <= Op::quot)
      return arithmetic(operation.op, in[0], in[1]);
    if (std::all_of(in.begin(), in.end(), [](const Value& v) { return v.is_uniform(); }))
      return on_scalars(e, in);
    if (operation.is_comparison()) return compare(operation.op, in[0], in[1]);
    const std::optional<Value> direct = is_real(type)             ? on_reals(operation, in)
                                        : type == Scalar::boolean ? on_masks(operation.op, in)
                                                                  : on_integers(operation, in);
    if (direct) return *direct;
    if (operation.can_trap()) require_divisor(operation, w_.spread(in[1]));
    return w_.by_lanes(operation.result, in, [&](std::vector<Expr> scalars) {
      w_.charge(scalar_cycles(e));
      return rebuilt(e, std::move(scalars));
    });
  }

 private:
  static Expr rebuilt(const Expr& e, std::vector<Expr> operands) {
    if (e.kind == Expr::Kind::binary) return binary(e.text, operands[0], operands[1]);
    return e.kind == Expr::Kind::unary ? unary(e.text, operands[0]) : call(e.text, std::move(operands));
  }

  Value on_scalars(const Expr& e, const std::vector<Value>& in) {
    std::vector<Expr> operands;
    operands.reserve(in.size());
    for (const Value& v : in) operands.push_back(v.first);
    if (e.op() == Op::negate && real_literal(operands[0])) return uniform(e.scalar(), rebuilt(e, operands));
    w_.charge_once(scalar_cycles(e));
    return w_.scalar(e.scalar(), rebuilt(e, std::move(operands)));
  }

  Value map(const Value& a, const std::function<Expr(const Expr&)>& part) {
    const Value all = w_.spread(a);
    return w_.vector(all.type, all.lane_bytes, [&](size_t i) { return part(all.parts[i]); });
  }

  // `as` names the kind of register that the operator works on, if that is not the one that holds the value.
  Value zip(std::string_view op, const Value& a, const Value& b, const std::string& as = "") {
    const Value x = w_.spread(a, a.varies() ? 0 : b.lane_bytes);
    const Value y = w_.spread(b, x.lane_bytes);
    return w_.vector(x.type, x.lane_bytes, [&](size_t i) {
      return as.empty() ? binary(op, x.parts[i], y.parts[i])
                        : w_.as(Writer::kind(x), binary(op, w_.as(as, x.parts[i]), w_.as(as, y.parts[i])));
    });
  }

  static std::string unsigned_kind(Scalar type) { return fmt::format("u{}", 8 * lane_bytes_of(type)); }
  static Value constant(Scalar type, int64_t value) { return uniform(type, integer(value, type)); }

  Value arithmetic(Op op, const Value& a, const Value& b) {
    w_.computes_aside |= w_.mask.has_value();
    Value v = a.varies() || b.varies() ? zip(operator_for(op), a, b)
                                       : w_.scalar(a.type, binary(operator_for(op), a.first, b.first));
    if (op == Op::quot) w_.charge(4 * static_cast<double>(std::max<size_t>(v.parts.size(), 1)));
    if (op == Op::mul || op == Op::quot)
      for (const Expr& part : v.varies() ? v.parts : std::vector{v.first})
        w_.add(evaluate(call("FUTHARK_RT_GLUE_PIN", {part})));
    return v;
  }

  Value compare(Op op, const Value& a, const Value& b) {
    if (a.is_uniform() && b.is_uniform())
      return w_.scalar(Scalar::boolean, binary(operator_for(op), a.first, b.first));
    if (const std::optional<Value> small = compare_narrow(op, a, b)) return *small;
    const Value x = w_.spread(a);
    const Value y = w_.spread(b);
    const std::string kind =
        is_unsigned(a.type) && bytes_of(a.type) >= 4 ? unsigned_kind(a.type) : Writer::kind(x);
    w_.computes_aside |= is_real(a.type) && w_.mask;
    return w_.vector(Scalar::boolean, x.lane_bytes, [&](size_t i) {
      return w_.as(Writer::kind(Scalar::boolean, x.lane_bytes),
                   binary(operator_for(op), w_.as(kind, x.parts[i]), w_.as(kind, y.parts[i])));
    });
  }

  // Indices that came from 32 bits are compared in half as many registers.
  std::optional<Value> compare_narrow(Op op, const Value& a, const Value& b) {
    const auto is_small = [](const Value& v) {
      return v.varies() ? !v.narrow.empty() : !v.is_linear() || v.is_bounded;
    };
    if (a.type != Scalar::i64 || !is_small(a) || !is_small(b)) return std::nullopt;
    for (const Value* v : {&a, &b})
      if (v->is_uniform() && constant_of(v->first) &&
          *constant_of(v->first) != static_cast<int32_t>(*constant_of(v->first)))
        return std::nullopt;
    const auto small = [&](const Value& v) {
      return Value{
          .shape = Value::Shape::varying, .type = Scalar::i32, .parts = as_narrow(w_, v), .lane_bytes = 4};
    };
    return compare(op, small(a), small(b));
  }

  // The C library's answer for a NaN, or for zeros of both signs, depends on an order that the compiler
  // picks.
  Value extreme(Op op, const Value& a, const Value& b) {
    const bool are_uniform = a.is_uniform() && b.is_uniform();
    if (is_real(a.type)) {
      w_.computes_aside = true;
      const Scalar bits = integer_type(lane_bytes_of(a.type), true);
      if (are_uniform) {
        w_.give_up_if(quote_expr("!($0 < $1 || $0 > $1 || ($0 == $1 && !signbit($0) == !signbit($1)))",
                                 {a.first, b.first}));
      } else {
        const Value x = w_.spread(a);
        const Value y = w_.spread(b);
        const std::string kind = Writer::kind(bits, x.lane_bytes);
        w_.give_up_if_any(w_.vector(Scalar::boolean, x.lane_bytes, [&](size_t i) {
          return w_.helper("is_tie_" + Writer::kind(x), {x.parts[i], y.parts[i]});
        }));
      }
    }
    const Value is_less = compare(Op::lt, a, b);
    const Value& if_less = op == Op::min ? a : b;
    const Value& otherwise = op == Op::min ? b : a;
    return are_uniform ? w_.scalar(a.type, select(is_less.first, if_less.first, otherwise.first))
                       : w_.blend(is_less, if_less, otherwise);
  }

  void require_short_shift(const Value& count, Scalar type) {
    const int64_t known = count.is_uniform() ? constant_of(count.first).value_or(-1) : -1;
    if (known >= 0 && known < 8 * bytes_of(type)) return;
    const Scalar bits = integer_type(bytes_of(type), false);
    w_.give_up_if_any(compare(Op::ge, convert(w_, count, bits), constant(bits, 8 * bytes_of(type))));
  }

  void require_divisor(const Operation& operation, const Value& b) {
    const Scalar type = operation.operands;
    if (is_signed(type)) w_.give_up_if_any(compare(Op::eq, b, constant(type, -1)));
    if (!operation.takes_zero) w_.give_up_if_any(compare(Op::eq, b, constant(type, 0)));
  }

  // These are divided lane by lane, the idle ones too. Where lanes wait for the slowest, that is several
  // times the plain loop's work.
  void require_small_dividend(const Value& a) {
    constexpr int64_t kExactInDoubles = int64_t{1} << 52;
    w_.give_up_if_any(compare(Op::ge, a, constant(a.type, kExactInDoubles)));
    if (is_signed(a.type)) w_.give_up_if_any(compare(Op::lt, a, constant(a.type, -kExactInDoubles)));
  }

  Value quotient(const Value& a, const Value& b) {
    const std::optional<int64_t> known = b.is_uniform() ? constant_of(b.first) : std::nullopt;
    // The compiler has multiplications and shifts for these.
    if (known && (bytes_of(a.type) <= 4 || (*known & (*known - 1)) == 0)) {
      const std::string kind =
          is_signed(a.type) ? Writer::kind(a.type, lane_bytes_of(a.type)) : unsigned_kind(a.type);
      w_.charge(3);
      return map(a, [&](const Expr& x) {
        return w_.as(Writer::kind(a.type, lane_bytes_of(a.type)), binary("/", w_.as(kind, x), b.first));
      });
    }
    if (a.type == Scalar::u32)
      return convert(w_, quotient(convert(w_, a, Scalar::u64), w_.spread(convert(w_, b, Scalar::u64))),
                     a.type);
    const Value x = w_.spread(a);
    const Value y = w_.spread(b);
    if (x.lane_bytes == 8 && w_.lanes_wait && !w_.has_overwritten) require_small_dividend(x);
    w_.computes_aside = true;
    w_.charge(6.0 * static_cast<double>(w_.part_count(8)));
    return w_.vector(a.type, x.lane_bytes, [&](size_t i) {
      return x.lane_bytes == 4
                 ? w_.helper("quot_i32", {x.parts[i], y.parts[i]})
                 : w_.helper("quot_i64", {x.parts[i], y.parts[i], integer(is_signed(a.type) ? 1 : 0)});
    });
  }

  Value divide(const Operation& operation, const Value& dividend, Value b) {
    const Scalar type = operation.operands;
    const Value a = w_.spread(dividend);
    const auto known =
        static_cast<uint64_t>(b.is_uniform() ? std::max<int64_t>(constant_of(b.first).value_or(0), 0) : 0);
    const bool rounds_down = is_unsigned(type) || operation.op == Op::div || operation.op == Op::mod;
    if (rounds_down && std::has_single_bit(known))
      return operation.op == Op::div || operation.op == Op::quot
                 ? shift(Op::shr, a, constant(Scalar::i32, std::countr_zero(known)))
                 : zip("&", a, constant(type, static_cast<int64_t>(known - 1)));
    std::optional<Value> is_zero;
    if (!b.is_uniform() || constant_of(b.first).value_or(0) <= 0) {
      require_divisor(operation, b);
      b = w_.spread(b);
      if (operation.takes_zero) is_zero = compare(Op::eq, b, constant(type, 0));
      if (is_zero) b = w_.blend(*is_zero, constant(type, 1), b);
      if (w_.mask) b = w_.blend(*w_.mask, b, constant(type, 1));
    }
    const std::string wraps = unsigned_kind(type);
    Value result = quotient(a, b);
    if (operation.op != Op::quot) {
      const Value remainder = zip("-", a, zip("*", result, b, wraps), wraps);
      if (operation.op == Op::rem) {
        result = remainder;
      } else {
        Value is_below = w_.both(compare(Op::ne, remainder, constant(type, 0)),
                                 compare(Op::lt, zip("^", remainder, b), constant(type, 0)));
        is_below.type = type;
        result =
            operation.op == Op::div ? zip("+", result, is_below) : zip("+", remainder, zip("&", is_below, b));
      }
    }
    return is_zero ? w_.blend(*is_zero, constant(type, 0), result) : result;
  }

  std::optional<Value> on_integers(const Operation& operation, const std::vector<Value>& in) {
    const Scalar type = operation.operands;
    const std::string wraps = unsigned_kind(type);
    const Op op = operation.op;
    if (operation.is_division())
      return op == Op::div_up ? std::nullopt : std::optional(divide(operation, in[0], in[1]));
    switch (op) {
      case Op::mul:
        w_.charge(bytes_of(type) == 8 ? 2.0 * static_cast<double>(w_.part_count(8)) : 0);
        [[fallthrough]];
      case Op::add:
      case Op::sub: return wrapped(w_, zip(operator_for(op), in[0], in[1], wraps));
      case Op::shl:
      case Op::shr: return shift(op, in[0], in[1]);
      case Op::bit_and:
      case Op::bit_or:
      case Op::bit_xor: return zip(operator_for(op), in[0], in[1]);
      case Op::complement: return map(in[0], [](const Expr& x) { return unary("~", x); });
      case Op::negate: return zip("-", constant(type, 0), in[0], wraps);
      case Op::abs:
        // The compiler may take the result for one that is never negative.
        w_.give_up_if_any(compare(
            Op::eq, w_.spread(in[0]),
            constant(type, bytes_of(type) == 8 ? INT64_MIN : INT32_MIN >> (32 - 8 * bytes_of(type)))));
        return w_.blend(compare(Op::lt, w_.spread(in[0]), constant(type, 0)),
                        zip("-", constant(type, 0), in[0], wraps), in[0]);
      case Op::count_ones: return count_ones(in[0]);
      case Op::power: return power(in[0], in[1]);
      case Op::bits:
        return bytes_of(type) >= 4 ? std::optional(reinterpret(w_, in[0], operation.result)) : std::nullopt;
      default: return std::nullopt;
    }
  }

  std::optional<Value> power(const Value& base, const Value& exponent) {
    const int64_t known = exponent.is_uniform() ? constant_of(exponent.first).value_or(0) : 0;
    if (known < 1 || known > 64) return std::nullopt;
    Value result = w_.spread(base);
    for (int bit = static_cast<int>(std::bit_width(static_cast<uint64_t>(known))) - 2; bit >= 0; --bit) {
      result = zip("*", result, result, unsigned_kind(base.type));
      if ((known >> bit & 1) != 0) result = zip("*", result, base, unsigned_kind(base.type));
    }
    return wrapped(w_, result);
  }

  Value count_ones(const Value& v) {
    const Value all = convert(w_, w_.spread(v), integer_type(bytes_of(v.type), false));
    w_.charge(3 * static_cast<double>(all.parts.size()));
    const auto count = [&](const std::vector<Expr>& parts, size_t i) {
      return w_.helper("count_ones", {parts[i]});
    };
    if (all.lane_bytes == 4) return w_.vector(Scalar::i32, 4, [&](size_t i) { return count(all.parts, i); });
    const std::vector<Expr> low = w_.narrowed(all.parts);
    const std::vector<Expr> high = w_.narrowed(shift(Op::shr, all, constant(Scalar::i32, 32)).parts);
    return w_.vector(Scalar::i32, 4, [&](size_t i) { return binary("+", count(low, i), count(high, i)); });
  }

  Value shift(Op op, const Value& a, const Value& count) {
    const std::string kind = Writer::kind(a.type, lane_bytes_of(a.type));
    const std::string as = op == Op::shr && is_signed(a.type) ? kind : unsigned_kind(a.type);
    const Value shifted = count.is_uniform()
                              ? map(a,
                                    [&](const Expr& x) {
                                      return w_.as(kind, binary(operator_for(op), w_.as(as, x),
                                                                converted(Scalar::i32, count.first)));
                                    })
                              : zip(operator_for(op), a, count, as);
    return op == Op::shl ? wrapped(w_, shifted) : shifted;
  }

  std::optional<Value> on_masks(Op op, const std::vector<Value>& in) {
    return op == Op::logical_not ? w_.inverse(in[0]) : zip(operator_for(op), in[0], in[1]);
  }

  std::optional<Value> on_reals(const Operation& operation, const std::vector<Value>& in) {
    const Scalar type = operation.operands;
    const std::string kind = Writer::kind(type, lane_bytes_of(type));
    const std::string bits = Writer::kind(Scalar::i64, lane_bytes_of(type));
    const Value sign = uniform(type, literal("-0.0F"));
    const auto by_helper = [&](std::string_view name) {
      w_.computes_aside |= w_.mask.has_value();
      return map(in[0], [&](const Expr& x) { return w_.helper(fmt::format("{}_{}", name, kind), {x}); });
    };
    const auto size = [&] { return zip("^", in[0], zip("&", in[0], sign, bits), bits); };
    switch (operation.op) {
      case Op::sqrt:
        w_.charge(5.0 * static_cast<double>(w_.part_count(lane_bytes_of(type))));
        return by_helper("sqrt");
      case Op::rsqrt: return arithmetic(Op::quot, uniform(type, integer(1, type)), by_helper("sqrt"));
      case Op::floor: return by_helper("floor");
      case Op::ceil: return by_helper("ceil");
      case Op::round: return by_helper("round");
      case Op::negate: return map(in[0], [](const Expr& x) { return unary("-", x); });
      case Op::abs: return size();
      case Op::copysign: return zip("|", size(), zip("&", in[1], sign, bits), bits);
      case Op::is_nan: return compare(Op::ne, in[0], in[0]);
      case Op::is_inf: return compare(Op::eq, size(), uniform(type, literal("INFINITY")));
      case Op::bits:
        return type != Scalar::f16 ? std::optional(reinterpret(w_, in[0], operation.result)) : std::nullopt;
      case Op::fma: {
        const std::vector<Value> all{w_.spread(in[0]), w_.spread(in[1]), w_.spread(in[2])};
        w_.computes_aside |= w_.mask.has_value();
        return w_.vector(type, all[0].lane_bytes, [&](size_t i) {
          return w_.helper("fma_" + kind, {all[0].parts[i], all[1].parts[i], all[2].parts[i]});
        });
      }
      default: return by_maths_kernel(w_, operation, in);
    }
  }

  Writer& w_;
};

// Whether the result can be a NaN whose bits are not simply an operand's.
bool computes(Op op) { return op != Op::bits && op != Op::min && op != Op::max; }

}  // namespace

Value apply(Writer& w, const Expr& e, std::vector<Value> operands, bool guesses) {
  const Operation operation = e.operation;
  if (operation.op == Op::none || operands.empty() || operation.operands == Scalar::none ||
      operation.tells_thread())
    throw Refusal{fmt::format("it uses {}", e.text)};
  bool moves_inside = false;
  for (Value& operand : operands) {
    // ldexp() has an operand of another kind, and a shift's count keeps its own type in C.
    const bool keeps_type =
        operation.op == Op::exact && is_real(operation.operands) && !is_real(operand.type);
    if (!keeps_type) operand = convert(w, operand, operation.operands);
    moves_inside |= operand.moves_inside;
  }
  if (operation.op == Op::convert || operation.op == Op::truncate)
    return convert(w, operands[0], operation.result);
  const auto has = [&](Value::Shape shape) {
    return std::any_of(operands.begin(), operands.end(), [&](const Value& v) { return v.shape == shape; });
  };
  const bool is_linear = has(Value::Shape::linear) && !has(Value::Shape::varying);
  std::optional<Value> result = w.ahead(operands, [&](const std::vector<Value>& in) -> std::optional<Value> {
    if (is_linear) return apply_to_linear(w, operation, in, guesses);
    if (is_real(operation.operands) || is_real(operation.result)) return std::nullopt;
    // No block may need it, so it must not overflow or trap.
    if (operation.op >= Op::add && operation.op <= Op::mul && bytes_of(operation.operands) >= 4 &&
        e.text != "futhark_rt_glue_product")
      return wrapping_sum_or_product(w, operation.op, in[0], in[1]);
    const bool is_safe = operation.op == Op::min || operation.op == Op::max ||
                         (operation.op >= Op::bit_and && operation.op <= Op::complement);
    return is_safe ? std::optional(Applier(w).apply(e, in)) : std::nullopt;
  });
  if (!result && is_linear) result = apply_to_linear(w, operation, operands, guesses);
  if (!result) result = Applier(w).apply(e, operands);
  const bool is_literal = result->is_uniform() && real_literal(result->first);
  result->is_computed = is_real(operation.result) && computes(operation.op) && !is_literal;
  result->moves_inside = moves_inside;
  return *result;
}

}  // namespace futhark_rt::passes::cpu
