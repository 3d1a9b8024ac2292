#include "backends/gpu/rebuild/rebuilder.hpp"

#include <algorithm>

#include "backends/gpu/queue/stamped_source.hpp"
#include "backends/gpu/rebuild/compiled_sums.hpp"
#include "core/text.hpp"
#include "embedded/quotients.cl.hpp"
#include "embedded/shared.cl.hpp"
#include "embedded/variants.cl.hpp"
#include "ir/print.hpp"
#include "ir/walk.hpp"
#include "passes/gpu/program.hpp"
#include "passes/gpu/shared_step.hpp"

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

Rebuilder::Subject& Rebuilder::subject(const std::string& name) {
  const std::string kernel = gpu::kernel_in(name);
  if (const auto found = subjects_.find(kernel); found != subjects_.end()) return found->second;
  const auto plain =
      std::find_if(kernels_.begin(), kernels_.end(), [&](const ir::Function& f) { return f.name == kernel; });
  if (plain == kernels_.end()) throw Error(FUTHARK_RT_FAILED, "the program has no kernel {}", kernel);
  return subjects_.emplace(kernel, Subject{&*plain, gpu::traits_of(*plain)}).first->second;
}

bool Rebuilder::suits(const std::string& kernel, gpu::Known known, const gpu::Recipe& recipe) {
  known.folds = gpu::folds_in(kernel);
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
  return compile({definitions_ + text_of(kernel), options_, true});
}

std::string Rebuilder::text_of(const std::string& kernel) {
  const ir::Function& plain = *subject(kernel).plain;
  return fmt::format("\n#line {}\n{}\n", plain.line, source_.substr(plain.begin, plain.end - plain.begin));
}

std::string Rebuilder::prelude() const {
  return fmt::format(
      "{}\n#define VARIANT_IS_NVIDIA {:d}\n#define STAMP_ROWS {}\n#define STAMP_COLUMNS {}\n{}{}",
      definitions_, is_nvidia_, kStampRows, kStampColumns, embedded::variants_cl, embedded::quotients_cl);
}

void Rebuilder::study(const std::string& kernel, const AnnotatedCode& plain) {
  Subject& its = subject(kernel);
  std::optional<gpu::CompiledSums> sums = compiled_sums(plain, its.plain->name);
  its.roundings =
      gpu::plan_roundings(*its.plain, sums.value_or(gpu::CompiledSums()), target_.rounds_quotients);
  if (!sums) its.roundings->refusal = "its compiler does not show the code that it made";
  if (its.traits.has_calls && has_own_function_with_reals(plain.ptx))
    its.roundings->refusal = "it may call a function with floating-point numbers that was not inlined";
}

Variants Rebuilder::build(const std::string& kernel, gpu::Known known, const Recipes& recipes,
                          const Compiler& compile, const gpu::Observer& observe) {
  known.folds = gpu::folds_in(kernel);
  if (needs_study(kernel)) study(kernel, compile_plain(kernel, compile));
  const Subject& its = subject(kernel);
  const gpu::RoundingPlan roundings = its.roundings.value_or(gpu::RoundingPlan());
  if (!roundings.refusal.empty()) return {{}, roundings.refusal};

  std::string source = prelude();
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

SharedCode Rebuilder::build_shared(const std::vector<std::string>& kernels, const Compiler& compile) {
  std::string unstudied;
  for (const std::string& kernel : kernels)
    if (needs_study(kernel)) unstudied += text_of(kernel);
  const AnnotatedCode plain =
      unstudied.empty() ? AnnotatedCode() : compile({definitions_ + unstudied, options_, true});

  SharedCode shared{kernels, ""};
  std::string source = prelude() + embedded::shared_cl + "SHARED_BEGIN\n";
  for (size_t number = 0; number < kernels.size(); ++number) {
    if (needs_study(kernels[number])) study(kernels[number], plain);
    const Subject& its = subject(kernels[number]);
    const gpu::RoundingPlan roundings = its.roundings.value_or(gpu::RoundingPlan());
    if (!roundings.refusal.empty()) {
      shared.members[number] = "-";
      continue;
    }
    ir::Stmt step = gpu::shared_step(*its.plain, its.traits, roundings, fmt::format("_step{}", number));
    step.line = its.plain->line;
    source += fmt::format("case {}:\n#line {}\n{}\nbreak;\n", number, step.line, ir::print(step));
  }
  AnnotatedCode code = compile({source + "SHARED_END\n", options_, true});

  const std::optional<gpu::CompiledSums> sums = compiled_sums(code, "futhark_rt_shared");
  if (!sums) return {};
  for (std::string& member : shared.members) {
    if (member == "-" || !subject(member).roundings) continue;
    // A sum on no member's line may be anyone's.
    gpu::CompiledSums own = *sums;
    for (const std::string& other : kernels)
      if (const ir::Function& text = *subject(other).plain; other != member)
        own.erase(own.lower_bound(text.line), own.upper_bound(text.body.last_line));
    const gpu::RoundingPlan plan = subject(member).roundings.value_or(gpu::RoundingPlan());
    // It may have become one with another member's.
    const auto is_lost = [&](int line) { return own[line].empty() && plan.plain.contains(line); };
    if (gpu::first_difference(plan, own) ||
        std::any_of(plan.free_sums.begin(), plan.free_sums.end(), is_lost))
      member = "-";
  }
  shared.binary = std::move(code.binary);
  return shared;
}

}  // namespace futhark_rt::core
