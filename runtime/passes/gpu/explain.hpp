#pragma once

#include <string_view>
#include <vector>

#include "ir/remark.hpp"

namespace futhark_rt::passes::gpu {

// For each kernel, the ways in which it can be rebuilt and why others do not apply, or the one reason why it
// stays plain. Sizes are taken to be the usual ones, since only a run knows them, and which variant is
// fastest.
std::vector<ir::Remark> explain(std::string_view kernel_source);

}  // namespace futhark_rt::passes::gpu
