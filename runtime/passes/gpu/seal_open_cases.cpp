// Keeps a variant's new constants away from operations that the compiler works out in another way than the
// device does: a function of the maths library, a cast out of range, fmax(+0, -0), a shift by the width, a
// division by 0 or -1.
//
//   y = futrts_cos32(x)   becomes   y = futrts_cos32(futhark_rt_seal_f32(x, futhark_rt_zero))
//
// The seal is an xor with an argument that is always 0, so the value stays and the compiler cannot know it.
// An integer is sealed only when it is out of range, so an ordinary constant still makes the operation cheap.
#include "ir/build.hpp"
#include "ir/parse.hpp"
#include "ir/walk.hpp"
#include "passes/gpu/foldable.hpp"
#include "passes/gpu/passes.hpp"

namespace futhark_rt::passes::gpu {
namespace {

using namespace ir;

class Sealer {
 public:
  Sealer(const Function& kernel, const RoundingPlan& plan)
      : plan_(plan),
        in_plain_(kernel, Foldable::Build::plain),
        in_variant_(kernel, Foldable::Build::variant) {
    each_stmt(kernel.body, [&](const Stmt& s) {
      if (!plan.free_sums.contains(s.line)) return;
      each_own_expr(s, [&](const Expr& e) { seals_products_ |= is_real_sum(e) && in_variant_(e); });
    });
  }

  // From the outside in, while the operands are still those that the analyses know.
  void visit(Expr& e, int line) {
    std::vector<std::optional<Expr>> keys(e.operands.size());
    choose(e, line, keys);
    for (size_t i = 0; i < keys.size(); ++i) {
      Expr& operand = e.operands[i];
      visit(operand, line);
      if (keys[i]) operand = sealed(std::move(operand), std::move(*keys[i]));
      count += keys[i] ? 1 : 0;
    }
  }

  int count = 0;

 private:
  static Expr zero() { return symbol("futhark_rt_zero", Scalar::i32); }

  static Expr sealed(Expr value, Expr key) {
    const Scalar type = value.scalar();
    if (!is_real(type)) return binary("^", std::move(value), std::move(key));
    Expr seal = call("futhark_rt_seal_" + std::string(short_name(type)), {std::move(value), std::move(key)});
    seal.type.scalar = type;
    return seal;
  }

  // An expression of literals alone is worked out alike in both.
  bool may_become_known(const Expr& e) const {
    return e.type.pointers == 0 && in_variant_(e) &&
           any_expr(e, [](const Expr& part) { return part.variable || part.operation.tells_thread(); });
  }

  static bool is_approximate(const Expr& e) {
    const bool has_steps =
        e.op() == Op::rsqrt || e.op() == Op::mad || e.op() == Op::lerp || e.op() == Op::exact;
    return e.operation.is_library_call() || (has_steps && is_real(e.operation.operands)) ||
           e.kind == Expr::Kind::call;
  }

  void choose(const Expr& e, int line, std::vector<std::optional<Expr>>& keys) const {
    const std::vector<Expr>& in = e.operands;
    const OpenCase open = e.operation.open_case();
    if (is_approximate(e)) {
      // What the plain kernel's compiler did work out must be worked out here too.
      const bool was_left = in_plain_(e) && plan_.plain.contains(line);
      // A test such as x == p can make a constant of any value.
      for (size_t i = 0; i < in.size(); ++i)
        if ((may_become_known(in[i]) || (e.kind != Expr::Kind::call && in[i].variable)) &&
            (was_left || !in_plain_(in[i])))
          keys[i] = zero();
    } else if (open == OpenCase::out_of_range || open == OpenCase::tie ||
               (seals_products_ && is_real(e.scalar()) && (e.op() == Op::mul || e.op() == Op::quot))) {
      if (may_become_known(e)) keys[may_become_known(in[0]) ? 0 : in.size() - 1] = zero();
    } else if (in.size() == 2 && is_integer(e.operation.operands) &&
               (open == OpenCase::wide_shift || e.operation.is_division())) {
      if (!any_expr(in[1], [](const Expr& part) { return part.variable != nullptr; })) return;
      if (any_expr(in[1], [](const Expr& part) { return part.operation.has_effect(); })) return;
      const int64_t width = int64_t{8} * bytes_of(e.operation.operands);
      const Expr key = open == OpenCase::wide_shift
                           ? quote_expr("(uint64_t) $0 < $1 ? 0 : $2", {in[1], integer(width), zero()})
                           : quote_expr("$0 > 0 ? 0 : $1", {in[1], zero()});
      if (may_become_known(in[1])) keys[1] = key;
      if (open == OpenCase::wide_shift && may_become_known(in[0])) keys[0] = key;
    }
  }

  const RoundingPlan& plan_;
  const Foldable in_plain_;
  const Foldable in_variant_;
  // A sum that is not pinned would be worked out with two roundings, if its product were known.
  bool seals_products_ = false;
};

}  // namespace

Outcome seal_open_cases(Function& kernel, const Request& request) {
  Sealer sealer(kernel, request.roundings);
  each_stmt(kernel.body, [&](Stmt& s) {
    if (s.value) sealer.visit(*s.value, s.line);
    if (s.target) sealer.visit(*s.target, s.line);
  });
  if (sealer.count == 0) return skipped("no operation would give another result with constants");
  return done(std::to_string(sealer.count) + " operands are kept from becoming constants");
}

}  // namespace futhark_rt::passes::gpu
