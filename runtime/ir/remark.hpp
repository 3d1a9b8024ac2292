#pragma once

#include <string>

namespace futhark_rt::ir {

// What a pass did with a loop or a kernel, or the one reason why it did nothing.
struct Remark {
  std::string origin;    // the place in the Futhark source, or empty
  std::string function;  // or the kernel
  int line = 0;          // in the generated code
  std::string pass;
  bool is_applied = false;
  std::string text;  // in a user's words, as in "scalar, because it allocates memory"
  int depth = 0;     // the loops around it
};

}  // namespace futhark_rt::ir
