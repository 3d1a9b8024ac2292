// A transposition that a kernel spares by reading from its source.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace futhark_rt::passes::gpu {

struct Fold {
  struct Axis {
    int64_t extent;
    int64_t stride;  // in the source, in elements
  };

  size_t argument;         // that leads to the dense result of the copy
  int64_t element;         // in bytes
  std::vector<Axis> axes;  // of that result, the innermost first
};

// A kernel with folds is learned about under a name of its own: the kernel's, and then this for each fold.
std::string suffix_for(const Fold& fold);
std::vector<Fold> folds_in(std::string_view name);
inline std::string kernel_in(const std::string& name) { return name.substr(0, name.find('~')); }

}  // namespace futhark_rt::passes::gpu
