// Builds modules through the kernel cache.
#pragma once

#include "backends/gpu/driver.hpp"
#include "core/context.hpp"

namespace futhark_rt::core {

std::unique_ptr<Module> build_module(Context& context, Driver& driver, const ModuleSpec& spec);

// The copy kernels, each built when first needed.
class CopyKernels {
 public:
  CopyKernels(Context& context, Driver& driver) : context_(context), driver_(driver) {}
  Kernel& get(const lmad::DeviceKernel& kernel);

 private:
  struct Built {
    std::unique_ptr<Module> module;
    std::unique_ptr<Kernel> kernel;
  };

  Context& context_;
  Driver& driver_;
  std::map<lmad::DeviceKernel, Built> built_;
};

}  // namespace futhark_rt::core
