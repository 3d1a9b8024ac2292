#pragma once

#include <algorithm>

#include "core/config.hpp"

namespace futhark_rt::core {

// Whether the key adapt_force, a list with commas, names this optimisation.
inline bool is_forced(const Settings& settings, std::string_view name) noexcept {
  for (std::string_view rest = settings.adapt_force; !rest.empty();) {
    const std::string_view first = rest.substr(0, rest.find(','));
    if (first == name) return true;
    rest.remove_prefix(std::min(first.size() + 1, rest.size()));
  }
  return false;
}

}  // namespace futhark_rt::core
