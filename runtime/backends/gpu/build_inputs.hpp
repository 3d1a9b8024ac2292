// What a build of kernels depends on. A cache's key must cover all of it.
#pragma once

#include "core/backend.hpp"

namespace futhark_rt::core {

// What OpenCL drivers add to every build, when these variables are set.
std::vector<std::string> options_from_environment();

// Whether the source, the options and the compiler decide what is built. They do not if the build may read a
// file other than the toolkit's own headers, or the date. In doubt, the answer is no.
bool is_self_contained(const ModuleSpec& spec);

}  // namespace futhark_rt::core
