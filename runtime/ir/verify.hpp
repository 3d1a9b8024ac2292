#pragma once

#include "ir/tree.hpp"

namespace futhark_rt::ir {

// The first fault that a pass left in the tree, or an empty string: a variable that is used outside its scope
// or hidden by another of its name, or a node whose type or parts are not those of its kind.
std::string fault_in(const Function& function);

}  // namespace futhark_rt::ir
