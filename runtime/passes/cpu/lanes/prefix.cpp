// Each register is scanned by itself, in groups of lanes that double. Only two operations for each register
// then wait for the one before.
#include "ir/build.hpp"
#include "passes/cpu/lanes/operations.hpp"

namespace futhark_rt::passes::cpu {
namespace {

using namespace ir;

class PrefixWriter {
 public:
  PrefixWriter(Writer& w, Op op, const Value& like)
      : w_(w),
        op_(op),
        type_(like.type),
        kind_(Writer::kind(like)),
        lanes_(w.register_lanes(like.lane_bytes)) {}

  Expr scan(const Expr& operand, std::optional<Expr> keeps, Expr& carry) {
    Expr total = operand;
    for (int half = 1; half < lanes_; half *= 2) {
      std::optional<Expr> takes = keeps;
      // Otherwise a lane with nothing before it may as well take itself.
      if (counts_each_once()) {
        const Expr has_before = on("has_before", {integer(half)});
        takes = keeps ? binary("&", *keeps, has_before) : has_before;
      }
      total = joined(on("before", {total, integer(half)}), takes, total);
      if (keeps) keeps = kept(binary("&", *keeps, on("before", {*keeps, integer(half)})));
    }
    const Expr with_own = joined(carry, keeps, total);
    Expr before = counts_each_once() && !keeps ? wrapping(op_ == Op::add ? "-" : "^", with_own, operand)
                                               : on("after", {carry, with_own});
    if (keeps) keeps = on("last", {*keeps});
    carry = joined(carry, keeps, kept(on("last", {total})));
    return before;
  }

 private:
  bool counts_each_once() const { return op_ == Op::add || op_ == Op::bit_xor; }
  Expr on(const std::string& name, std::vector<Expr> arguments) const {
    return w_.helper(name + "_" + kind_, std::move(arguments));
  }
  Expr kept(Expr e) {
    w_.charge(0.6);
    return w_.keep(w_.name(kind_) + "_t", std::move(e));
  }
  Expr wrapping(std::string_view op, const Expr& a, const Expr& b) const {
    const std::string bits = "u" + kind_.substr(1);
    return w_.as(kind_, binary(op, w_.as(bits, a), w_.as(bits, b)));
  }

  // `own`, with `earlier` taken in where the mask is set.
  Expr joined(const Expr& earlier, const std::optional<Expr>& mask, const Expr& own) {
    if (counts_each_once() || op_ == Op::bit_or)
      return kept(wrapping(op_ == Op::add      ? "+"
                           : op_ == Op::bit_or ? "|"
                                               : "^",
                           mask ? binary("&", earlier, *mask) : earlier, own));
    if (op_ == Op::bit_and)
      return kept(binary("&", mask ? binary("|", earlier, unary("~", *mask)) : earlier, own));
    const Expr other = kept(earlier);
    const std::string_view order = op_ == Op::min ? "<" : ">";
    const Expr wins =
        is_unsigned(type_) ? wrapping(order, other, own) : w_.as(kind_, binary(order, other, own));
    return kept(on("select", {mask ? binary("&", wins, *mask) : wins, other, own}));
  }

  Writer& w_;
  Op op_;
  Scalar type_;
  std::string kind_;
  int lanes_;
};

}  // namespace

Value scan_lanes(Writer& w, Op op, const std::optional<Value>& keeps, const Value& operand, Expr& carry) {
  const Value all = w.spread(operand, 4);
  const Value mask = keeps ? w.spread(convert(w, *keeps, Scalar::boolean), all.lane_bytes) : Value();
  PrefixWriter writer(w, op, all);
  return wrapped(w, w.vector(all.type, all.lane_bytes, [&](size_t i) {
    return writer.scan(all.parts[i], keeps ? std::optional(mask.parts[i]) : std::nullopt, carry);
  }));
}

}  // namespace futhark_rt::passes::cpu
