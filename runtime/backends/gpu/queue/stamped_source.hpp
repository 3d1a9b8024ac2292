// Rewrites a program's kernels so that they note the device's clock when they start and end.
#pragma once

#include <set>
#include <string>
#include <string_view>

namespace futhark_rt::core {

inline constexpr int kStampRows = 64;
inline constexpr int kStampColumns = 4096;

struct StampedSource {
  std::string text;
  std::set<std::string> kernels;  // those that now take one more argument: their column in the table
};

// Changes only the kernels that are understood throughout.
StampedSource with_stamps(std::string_view source);

}  // namespace futhark_rt::core
