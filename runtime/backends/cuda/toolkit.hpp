// Where a CUDA toolkit may be. The compiler wrapper looks in the same places as the library.
#pragma once

#include <cstdlib>
#include <string>
#include <vector>

namespace futhark_rt::core::cuda {

inline std::vector<std::string> toolkit_roots() {
  std::vector<std::string> roots;
  for (const char* variable : {"CUDA_HOME", "CUDA_PATH", "CUDA_ROOT"})
    if (const char* root = std::getenv(variable); root != nullptr && root[0] != '\0')
      roots.emplace_back(root);
  for (const std::string root : {FUTHARK_RT_CUDA_ROOT, "/usr/local/cuda", "/opt/cuda", "/usr"})
    if (!root.empty()) roots.push_back(root);
  return roots;
}

}  // namespace futhark_rt::core::cuda
