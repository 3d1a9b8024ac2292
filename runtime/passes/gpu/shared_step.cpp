#include "passes/gpu/shared_step.hpp"

#include "ir/build.hpp"
#include "ir/parse.hpp"
#include "passes/gpu/edits.hpp"

namespace futhark_rt::passes::gpu {

using namespace ir;

Stmt shared_step(Function kernel, const Traits& traits, const RoundingPlan& roundings,
                 const std::string& suffix) {
  const Known nothing;
  const Target target;
  const Request request{traits, nothing, target, roundings, kRecipes[0]};
  pin_roundings(kernel, request);
  drop_idle_checks(kernel, request);

  Stmt arguments = block({});
  for (const Var& parameter : kernel.parameters) {
    const Expr word = quote_expr("futhark_rt_words[$0]", {integer(std::ssize(arguments.body))});
    const Scalar type = parameter->type.value();
    arguments.body.push_back(declare(
        parameter, is_real(type) ? call(type == Scalar::f32 ? "VARIANT_FLOAT" : "VARIANT_DOUBLE", {word})
                                 : cast(parameter->spelling, word)));
  }
  prepend(kernel, std::move(arguments));
  replace_place(kernel.body, Op::local_size, quote_expr("(int32_t) futhark_rt_threads"));
  replace_place(kernel.body, Op::block_id, quote_expr("(int32_t) futhark_rt_block"));
  replace_place(kernel.body, Op::local_id, quote_expr("(int32_t) futhark_rt_thread"));
  return as_statement(std::move(kernel.body), suffix);
}

}  // namespace futhark_rt::passes::gpu
