// Builds modules through the kernel cache.
#pragma once

#include "backends/gpu/driver.hpp"
#include "core/context.hpp"

namespace futhark_rt::core {

std::unique_ptr<Module> build_module(Context& context, Driver& driver, const ModuleSpec& spec);

// Another build of the program, which leaves the files that the user named to the real one.
std::unique_ptr<Module> build_variant(Context& context, Driver& driver, const ModuleSpec& spec);

}  // namespace futhark_rt::core
