// Compiles the variants of a program's kernels, and keeps those that round as the plain kernel does.
#pragma once

#include "backends/gpu/device.hpp"
#include "backends/gpu/rebuild/variants.hpp"
#include "passes/gpu/pipeline.hpp"

namespace futhark_rt::core {

class Rebuilder {
 public:
  using Recipes = std::vector<const passes::gpu::Recipe*>;

  // The sizes in `options` are added to `target`. `is_nvidia` says that the compiler shows its code.
  Rebuilder(std::string_view source, std::vector<std::string> options, passes::gpu::Target target,
            bool is_nvidia);

  // A kernel's name may have folds in it. These throw if the program has no such kernel.
  const passes::gpu::Traits& traits(const std::string& kernel) { return subject(kernel).traits; }
  bool suits(const std::string& kernel, passes::gpu::Known known, const passes::gpu::Recipe& recipe);

  // If a kernel needs it, its own code must be compiled and studied before its variants are built.
  bool needs_study(const std::string& kernel);
  AnnotatedCode compile_plain(const std::string& kernel, const Compiler& compile);
  void study(const std::string& kernel, const AnnotatedCode& plain);

  // For recipes that suit. Throws if the source does not build.
  Variants build(const std::string& kernel, passes::gpu::Known known, const Recipes& recipes,
                 const Compiler& compile, const passes::gpu::Observer& observe = {});

  // The kernel of shared launches, for kernels that can be steps.
  SharedCode build_shared(const std::vector<std::string>& kernels, const Compiler& compile);

 private:
  struct Subject {
    const ir::Function* plain;
    passes::gpu::Traits traits;
    std::optional<passes::gpu::RoundingPlan> roundings{};
  };

  Subject& subject(const std::string& name);
  std::string text_of(const std::string& kernel);
  std::string prelude() const;

  std::string_view source_;
  std::vector<std::string> options_;
  passes::gpu::Target target_;
  bool is_nvidia_;
  std::vector<ir::Function> kernels_;
  std::string definitions_;
  std::map<std::string, Subject> subjects_;
};

}  // namespace futhark_rt::core
