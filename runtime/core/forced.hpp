#pragma once

#include <algorithm>

#include "core/config.hpp"

namespace futhark_rt::core {

// Whether a list with commas or spaces between its names has this one.
inline bool is_listed(std::string_view list, std::string_view name) noexcept {
  while (!list.empty()) {
    const std::string_view first = list.substr(0, list.find_first_of(", "));
    if (first == name) return true;
    list.remove_prefix(std::min(first.size() + 1, list.size()));
  }
  return false;
}

// Whether the key adapt_force names this optimisation.
inline bool is_forced(const Settings& settings, std::string_view name) noexcept {
  return is_listed(settings.adapt_force, name);
}

}  // namespace futhark_rt::core
