#pragma once

#include <string>
#include <string_view>

namespace futhark_rt::tools {

// Text from a file, with anything that a terminal would act on replaced by '?'.
std::string printable(std::string_view text);

// A line on standard error that is rewritten in place, and only if that is a terminal.
void show_progress(std::string_view text);
inline void clear_progress() { show_progress(""); }

}  // namespace futhark_rt::tools
