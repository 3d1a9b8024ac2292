#include "backends/gpu/rebuild/rebuilder.hpp"

#include <algorithm>

#include "backends/gpu/queue/stamped_source.hpp"
#include "backends/gpu/rebuild/compiled_sums.hpp"
#include "core/text.hpp"
#include "embedded/variants.cl.hpp"
#include "ir/print.hpp"
#include "ir/walk.hpp"
#include "passes/gpu/program.hpp"

namespace futhark_rt::core {

namespace gpu = passes::gpu;

Rebuilder::Rebuilder(std::string_view source, std::vector<std::string> options, gpu::Target target,
                     bool is_nvidia)
    : source_(source),
      options_(std::move(options)),
      target_(std::move(target)),
      is_nvidia_(is_nvidia),
      kernels_(gpu::kernels_in(source)),
      definitions_(gpu::without_kernels(source, kernels_)) {
  target_.functions = gpu::functions_in(definitions_);
  for (const std::string_view option : options_) {
    const size_t equals = option.find('=');
    if (!option.starts_with("-D") || equals == std::string_view::npos) continue;
    const std::string name(option.substr(2, equals - 2));
    target_.macros.erase(name);
    if (const auto value = parse_integer(option.substr(equals + 1))) target_.macros[name] = *value;
  }
}

Rebuilder::Subject& Rebuilder::subject(const std::string& kernel) {
  if (const auto found = subjects_.find(kernel); found != subjects_.end()) return found->second;
  const auto plain =
      std::find_if(kernels_.begin(), kernels_.end(), [&](const ir::Function& f) { return f.name == kernel; });
  if (plain == kernels_.end()) throw Error(FUTHARK_RT_FAILED, "the program has no kernel {}", kernel);
  return subjects_.emplace(kernel, Subject{&*plain, gpu::traits_of(*plain)}).first->second;
}

bool Rebuilder::suits(const std::string& kernel, const gpu::Known& known, const gpu::Recipe& recipe) {
  const Subject& its = subject(kernel);
  return its.traits.refusal.empty() &&
         gpu::rebuild(*its.plain, {its.traits, known, target_, {}, recipe}).variant;
}

bool Rebuilder::needs_study(const std::string& kernel) {
  const Subject& its = subject(kernel);
  return is_nvidia_ && !its.roundings && (its.traits.has_reals || its.traits.has_calls);
}

AnnotatedCode Rebuilder::compile_plain(const std::string& kernel, const Compiler& compile) {
  // Whether a function is inlined, and so what is fused, depends on the other kernels that call it.
  if (subject(kernel).traits.has_calls) return compile({source_, options_, true});
  const ir::Function& plain = *subject(kernel).plain;
  const std::string source = fmt::format("{}\n#line {}\n{}\n", definitions_, plain.line,
                                         source_.substr(plain.begin, plain.end - plain.begin));
  return compile({source, options_, true});
}

void Rebuilder::study(const std::string& kernel, const AnnotatedCode& plain) {
  Subject& its = subject(kernel);
  std::optional<gpu::CompiledSums> sums = compiled_sums(plain, kernel);
  its.roundings = gpu::plan_roundings(*its.plain, sums.value_or(gpu::CompiledSums()));
  if (!sums) its.roundings->refusal = "its compiler does not show the code that it made";
  if (its.traits.has_calls && has_own_function_with_reals(plain.ptx))
    its.roundings->refusal = "it may call a function with floating-point numbers that was not inlined";
}

Variants Rebuilder::build(const std::string& kernel, const gpu::Known& known, const Recipes& recipes,
                          const Compiler& compile, const gpu::Observer& observe) {
  if (needs_study(kernel)) study(kernel, compile_plain(kernel, compile));
  const Subject& its = subject(kernel);
  const gpu::RoundingPlan roundings = its.roundings.value_or(gpu::RoundingPlan());
  if (!roundings.refusal.empty()) return {{}, roundings.refusal};

  std::string source =
      fmt::format("{}\n#define VARIANT_IS_NVIDIA {:d}\n#define STAMP_ROWS {}\n#define STAMP_COLUMNS {}\n{}",
                  definitions_, is_nvidia_, kStampRows, kStampColumns, embedded::variants_cl);
  std::vector<gpu::Signature> written;
  for (const gpu::Recipe* recipe : recipes) {
    const gpu::Rebuilt rebuilt =
        gpu::rebuild(*its.plain, {its.traits, known, target_, roundings, *recipe}, observe);
    if (!rebuilt.variant) continue;
    source += fmt::format("#line {}\n{}\n", its.plain->line, ir::print(*rebuilt.variant));
    written.push_back(rebuilt.signature);
  }
  AnnotatedCode code = compile({source, options_, true});

  Variants variants;
  std::vector<gpu::Signature> alike;
  for (const gpu::Signature& signature : written) {
    const gpu::Recipe* recipe = signature.recipe;
    std::optional<int> line;
    if (its.roundings) {
      const std::optional<gpu::CompiledSums> sums = compiled_sums(code, recipe->kernel_name());
      line = sums ? gpu::first_difference(roundings, *sums) : its.plain->line;
    }
    if (!line) alike.push_back(signature);
    if (line)
      variants.refusal = fmt::format("the variant {} may round line {} in another way", recipe->name, *line);
  }
  if (!alike.empty()) variants.parts.push_back({std::move(alike), std::move(code.binary)});
  return variants;
}

}  // namespace futhark_rt::core
