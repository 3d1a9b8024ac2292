#include <fmt/format.h>

#include "ir/build.hpp"
#include "ir/forms.hpp"
#include "ir/parse.hpp"
#include "passes/cpu/lanes/operations.hpp"

namespace futhark_rt::passes::cpu {
namespace {

using namespace ir;

Value retyped(Value v, Scalar to) {
  v.type = to;
  return v;
}

Value from_narrow(Writer& w, Scalar to, const std::vector<Expr>& parts, bool is_signed_source = true) {
  Value v = w.vector(to, 8, [&](size_t i) {
    return w.helper(is_signed_source ? "widen_i32" : "widen_u32", {w.half(parts, i)});
  });
  if (is_signed_source) v.narrow = parts;
  return v;
}

// C leaves the result open outside the integer's range. Lanes of 4 bytes hold what is left.
Value truncate(Writer& w, const Value& v, Scalar to) {
  w.computes_aside = true;
  const int bits = std::min(8 * bytes_of(to), v.varies() ? 32 : 64) - 1;
  const Expr above = literal(fmt::format("0x1p{}F", is_unsigned(to) && bits < 31 ? bits + 1 : bits));
  const Expr below = is_signed(to) ? unary("-", above) : literal("-1.0F");
  if (!v.varies()) {
    w.give_up_if(quote_expr("!($0 > $1 && $0 < $2)", {v.first, below, above}));
    return w.scalar(to, converted(to, v.first));
  }
  w.give_up_if_any(w.vector(Scalar::boolean, v.lane_bytes, [&](size_t i) {
    return w.as(Writer::kind(to, v.lane_bytes),
                quote_expr("~(($0 > $1) & ($0 < $2))", {v.parts[i], below, above}));
  }));
  const Value small = w.vector(Scalar::i32, 4, [&](size_t i) {
    return v.lane_bytes == 4 ? w.helper("truncate_f32", {v.parts[i]})
                             : w.helper("narrow_truncated", {v.parts[2 * i], v.parts[2 * i + 1]});
  });
  return bytes_of(to) == 8 ? from_narrow(w, to, small.parts) : retyped(small, to);
}

Value between_reals(Writer& w, const Value& v, Scalar to) {
  if (lane_bytes_of(to) == v.lane_bytes) return retyped(v, to);
  Value result = w.vector(to, lane_bytes_of(to), [&](size_t i) {
    return v.lane_bytes == 4 ? w.helper("widen_f32", {w.half(v.parts, i)})
                             : w.helper("narrow_f64", {v.parts[2 * i], v.parts[2 * i + 1]});
  });
  w.computes_aside |= w.mask.has_value();
  return result;
}

Value to_real(Writer& w, const Value& v, Scalar to) {
  const int bytes = lane_bytes_of(to);
  if (v.type == Scalar::u32 && v.varies() && bytes == 4)
    return w.vector(to, 4, [&](size_t i) { return w.helper("real_u32", {v.parts[i]}); });
  if (v.type == Scalar::u32 && v.varies()) {
    const Value whole = from_narrow(w, Scalar::i64, v.parts, false);
    return w.vector(to, 8, [&](size_t i) { return w.helper("real_u52", {whole.parts[i]}); });
  }
  const bool is_small = v.varies() ? v.lane_bytes == 4 || (is_signed(v.type) && !v.narrow.empty())
                                   : step_of(v) || is_signed(v.type);
  if (!is_small && (bytes_of(v.type) != 8 || to == Scalar::f16))
    return w.by_lanes(to, {v}, [](std::vector<Expr> in) { return in[0]; });
  if (!is_small) {
    const Value all = w.spread(v);
    w.computes_aside = true;
    const Expr has_sign = integer(is_signed(v.type) ? 1 : 0);
    w.charge(2 * static_cast<double>(all.parts.size()));
    const Value doubles = w.vector(Scalar::f64, 8, [&](size_t i) {
      return w.helper(
          "real_i64",
          {bytes == 8 ? all.parts[i] : w.helper("sticky_i64", {all.parts[i], has_sign}), has_sign});
    });
    return between_reals(w, doubles, to);
  }
  const std::vector<Expr> small = as_narrow(w, v);
  return w.vector(to, bytes, [&](size_t i) {
    return bytes == 4 ? w.helper("real_i32", {small[i]}) : w.helper("widen_to_real", {w.half(small, i)});
  });
}

Value between_integers(Writer& w, const Value& v, Scalar to) {
  if (v.is_linear() && bytes_of(to) >= 4) {
    if (bytes_of(to) > bytes_of(v.type)) last_lane(w, v, v.type);
    Value result = retyped(v, to);
    result.first = converted(to, v.first);
    if (bytes_of(to) < bytes_of(v.type)) {
      // One test now saves one at each later use.
      result.is_bounded = v.is_bounded && is_signed(to) && v.type == Scalar::i64 && step_of(v) == 1;
      if (result.is_bounded)
        w.give_up_if(quote_expr("$0 < -0x40000000 || $1 > 0x40000000", {v.first, last_lane(w, v, v.type)}));
    } else {
      result.is_bounded = (bytes_of(to) > bytes_of(v.type) && step_of(v) == 1) || v.is_bounded;
    }
    return result;
  }
  if (v.is_linear()) return between_integers(w, w.spread(between_integers(w, v, Scalar::i32)), to);
  if (bytes_of(to) == 8)
    return v.lane_bytes == 8 ? retyped(v, to) : from_narrow(w, to, v.parts, v.type != Scalar::u32);
  Value small = retyped(v, to);
  if (v.lane_bytes == 8)
    small = {.shape = Value::Shape::varying,
             .type = to,
             .parts = v.narrow.empty() ? w.narrowed(v.parts) : v.narrow,
             .lane_bytes = 4};
  const bool keeps_value = bytes_of(to) > bytes_of(v.type) && (is_signed(to) || is_unsigned(v.type));
  return keeps_value ? small : wrapped(w, small);
}

}  // namespace

Value wrapped(Writer& w, const Value& v) {
  const int bits = 8 * bytes_of(v.type);
  if (bits >= 32 || !is_integer(v.type)) return v;
  return w.vector(v.type, 4, [&](size_t i) {
    if (is_unsigned(v.type)) return binary("&", v.parts[i], integer((1 << bits) - 1));
    return binary(">>", w.as("i32", binary("<<", w.as("u32", v.parts[i]), integer(32 - bits))),
                  integer(32 - bits));
  });
}

std::vector<Expr> as_narrow(Writer& w, const Value& v) {
  if (!v.varies()) {
    if (v.is_uniform()) w.give_up_if(binary("!=", v.first, converted(Scalar::i32, v.first)));
    if (v.type == Scalar::u32) w.give_up_if(binary(">", v.first, integer(INT32_MAX)));
    last_lane(w, v, Scalar::i32);
    Value small = retyped(v, Scalar::i32);
    small.first = converted(Scalar::i32, v.first);
    return w.spread(small).parts;
  }
  if (v.lane_bytes == 4) return v.parts;
  if (!v.narrow.empty()) return v.narrow;
  w.give_up_if_any(w.vector(Scalar::boolean, 8, [&](size_t i) {
    return w.as("i64", quote_expr("($0 + 0x80000000U) >> 32 != 0", {w.as("u64", v.parts[i])}));
  }));
  return w.narrowed(v.parts);
}

Value convert(Writer& w, const Value& v, Scalar to) {
  if (v.type == to) return v;
  if (is_real(v.type) && is_integer(to)) return truncate(w, v, to);
  const bool stays_scalar = !is_real(v.type) && !is_real(to) && (v.is_uniform() || bytes_of(to) >= 4);
  if (const auto early =
          stays_scalar ? w.ahead({v}, [&](const auto& in) { return convert(w, in[0], to); }) : std::nullopt)
    return *early;
  Value result;
  if (v.is_uniform()) {
    result = v;
    result.type = to;
    result.first = converted(to, v.first);
  } else if (to == Scalar::boolean) {
    const Value all = w.spread(v);
    result = w.vector(to, all.lane_bytes, [&](size_t i) {
      return w.as(Writer::kind(to, all.lane_bytes), binary("!=", all.parts[i], integer(0)));
    });
  } else if (v.type == Scalar::boolean) {
    const Value set = w.spread(v, lane_bytes_of(to));
    const Expr one =
        w.as(Writer::kind(set), w.spread(uniform(to, integer(1, is_real(to) ? Scalar::i32 : to))).parts[0]);
    result = w.vector(to, set.lane_bytes, [&](size_t i) {
      return w.as(Writer::kind(to, set.lane_bytes), binary("&", set.parts[i], one));
    });
  } else {
    result = is_real(v.type) ? between_reals(w, v, to)
             : is_real(to)   ? to_real(w, v, to)
                             : between_integers(w, v, to);
  }
  result.is_computed =
      is_real(v.type) && is_real(to) && (v.is_computed || lane_bytes_of(to) != lane_bytes_of(v.type));
  result.moves_inside = v.moves_inside;
  result.start.reset();
  return result;
}

Value reinterpret(Writer& w, const Value& v, Scalar to) {
  const Value all = w.spread(v);
  return w.vector(to, all.lane_bytes,
                  [&](size_t i) { return w.as(Writer::kind(to, all.lane_bytes), all.parts[i]); });
}

}  // namespace futhark_rt::passes::cpu
