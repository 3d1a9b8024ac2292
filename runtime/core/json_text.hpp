// The library builds no JSON trees: comparing or destroying one allocates where nothing may throw, which ends
// the process once memory has run out. Output is put together as text, around strings quoted here.
#pragma once

#include <nlohmann/json.hpp>
#include <string>

namespace futhark_rt::core {

inline std::string json_string(std::string_view text) {
  return nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

// `list` ends inside an open array or object.
inline void append_item(std::string& list, const std::string& item) {
  if (list.back() != '[' && list.back() != '{') list += ',';
  list += item;
}

}  // namespace futhark_rt::core
