// Checks for layouts that come from people. Each throws std::invalid_argument, naming the argument.
#pragma once

#include <string_view>

#include "lmad/layout.hpp"

namespace futhark_rt::lmad {

void check_rank(std::string_view argument, int rank);

// Returns the number of bytes in the shape.
int64_t check_shape(std::string_view argument, int64_t element_bytes, Extents shape);

// Every element of a checked shape must lie inside a buffer of the given size.
void check_bounds(std::string_view argument, int64_t element_bytes, Extents shape, Lmad view,
                  int64_t buffer_bytes);

// A normalised destination is accepted when each stride steps over everything inside it.
void check_no_self_overlap(std::string_view argument, const Layout& layout);

}  // namespace futhark_rt::lmad
