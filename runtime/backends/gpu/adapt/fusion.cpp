#include "backends/gpu/adapt/fusion.hpp"

#include <fmt/format.h>

#include "backends/gpu/adapt/text.hpp"

namespace futhark_rt::core::adapt {

bool fuses_alike(std::string_view ptx, std::string_view plain, std::string_view /*variant*/) {
  const size_t begin = ptx.find(fmt::format(".entry {}(", plain));
  if (begin == std::string_view::npos) return false;
  const std::string_view code = ptx.substr(begin, ptx.find("\n}\n", begin) - begin);
  return !contains(code, ".f16") && !contains(code, ".f32") && !contains(code, ".f64");
}

}  // namespace futhark_rt::core::adapt
