// Small searches and edits in kernel source.
#pragma once

#include <cctype>
#include <string>
#include <string_view>
#include <vector>

#include "core/text.hpp"

namespace futhark_rt::core::adapt {

inline bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

inline bool is_name_character(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_'; }

// Where `start` occurs in `text`, other than in the middle or at the end of a longer name.
inline std::vector<size_t> places_of(std::string_view text, std::string_view start) {
  std::vector<size_t> places;
  for (size_t at = 0; (at = text.find(start, at)) != std::string_view::npos; at += start.size())
    if (at == 0 || !is_name_character(text[at - 1])) places.push_back(at);
  return places;
}

inline std::string replaced(std::string_view text, std::string_view from, std::string_view to) {
  std::string result;
  size_t done = 0;
  for (const size_t at : places_of(text, from)) {
    result.append(text, done, at - done).append(to);
    done = at + from.size();
  }
  return result.append(text, done);
}

}  // namespace futhark_rt::core::adapt
