// Makes constants of the arguments that are known, and marks the pointers that are distinct as `restrict`.
#include <fmt/format.h>

#include <bit>
#include <cmath>

#include "ir/build.hpp"
#include "passes/gpu/edits.hpp"
#include "passes/gpu/passes.hpp"

namespace futhark_rt::passes::gpu {
namespace {

using namespace ir;

bool can_restrict(const Request& request, size_t index) {
  const Traits& traits = request.traits;
  const Parameter& parameter = traits.parameters[index];
  // A load that is known not to change may be moved ahead of the wait for the kernel before.
  if (!request.known.arguments[index].is_distinct || request.recipe.starts_early) return false;
  // Compilers take `restrict` to mean that other threads do not write either, even across a barrier.
  return !parameter.is_written || (traits.has_independent_threads && !traits.has_volatile_memory &&
                                   !parameter.name.starts_with("global_failure"));
}

// The compiler and the device make different NaNs.
bool is_finite(uint64_t bits, size_t bytes) {
  return bytes == sizeof(float) ? std::isfinite(std::bit_cast<float>(static_cast<uint32_t>(bits)))
                                : std::isfinite(std::bit_cast<double>(bits));
}

std::vector<size_t> passed_arguments(const Traits& traits, const Known& known) {
  std::vector<size_t> passed;
  std::vector<size_t> changing;
  for (size_t i = 0; i < traits.parameters.size(); ++i) {
    const Parameter::Kind kind = traits.parameters[i].kind;
    if (kind != Parameter::Kind::pointer && !known.arguments.at(i).bits) {
      changing.push_back(i);
    } else if (kind != Parameter::Kind::integer) {
      passed.push_back(i);
    }
  }
  // Last, beside the stamps' column. A CUDA graph takes 0.4 µs longer to queue for each launch whose changed
  // arguments are not side by side.
  passed.insert(passed.end(), changing.begin(), changing.end());
  return passed;
}

}  // namespace

Outcome fix_arguments(Function& kernel, const Request& request) {
  const Traits& traits = request.traits;
  const size_t first = traits.has_shared_parameter ? 1 : 0;
  Stmt constants = block({});
  VarMap<Var> restricted;
  for (size_t i = 0; i < traits.parameters.size(); ++i) {
    const Parameter& parameter = traits.parameters[i];
    Var& variable = kernel.parameters[first + i];
    if (parameter.kind == Parameter::Kind::pointer && can_restrict(request, i)) {
      Var& marked = restricted[variable];
      variable = marked = new_variable(variable->name, variable->spelling + " VARIANT_RESTRICT");
    }
    const std::optional<uint64_t> bits = request.known.arguments.at(i).bits;
    if (!bits) continue;
    const Expr value = literal(fmt::format("{:#x}UL", *bits));
    if (parameter.kind == Parameter::Kind::integer) {
      constants.body.push_back(declare(variable, cast(variable->spelling, value)));
    } else if (is_finite(*bits, parameter.bytes) && request.roundings.free_sums.empty()) {
      // A factor of 1 would change a sum that is not pinned, and have the variant refused.
      const char* maker = parameter.bytes == sizeof(float) ? "VARIANT_FLOAT" : "VARIANT_DOUBLE";
      constants.body.push_back(assign(use(variable), call(maker, {value})));
    }
  }
  const std::string text = fmt::format("{} arguments are constants, and {} arrays are distinct",
                                       constants.body.size(), restricted.size());
  replace_variables(kernel.body, restricted);
  prepend(kernel, std::move(constants));

  std::vector<Var> parameters(kernel.parameters.begin(),
                              kernel.parameters.begin() + static_cast<ptrdiff_t>(first));
  for (const size_t index : passed_arguments(traits, request.known))
    parameters.push_back(kernel.parameters[first + index]);
  parameters.insert(parameters.end(), {new_variable("futhark_rt_blocks", Scalar::i32),
                                       new_variable("futhark_rt_column", Scalar::u64),
                                       new_variable("futhark_rt_zero", Scalar::i32)});
  kernel.parameters = std::move(parameters);
  return done(text);
}

}  // namespace futhark_rt::passes::gpu
