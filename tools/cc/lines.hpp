#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace futhark_rt::cc {

// Edits keep one entry for each line of the original, so that diagnostics and debuggers point into it.
using Lines = std::vector<std::string>;

// How a line starts that stands in for a section.
inline constexpr std::string_view kGlueInclude = "#include <futhark_rt/glue/";

inline bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

inline std::string_view unindented(std::string_view line) {
  return line.substr(std::min(line.find_first_not_of(' '), line.size()));
}

// Applies the table of patches to the code outside the sections. Throws if one that is needed has no place.
void patch_generated_code(Lines& lines);

}  // namespace futhark_rt::cc
