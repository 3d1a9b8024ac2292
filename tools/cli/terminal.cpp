#include "cli/terminal.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <nlohmann/json.hpp>

namespace futhark_rt::tools {

std::string printable(std::string_view text) {
  // The round trip replaces invalid UTF-8, where a lone byte could be an 8-bit control.
  const auto valid = nlohmann::json::parse(
                         nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace))
                         .get<std::string>();
  std::string result;
  for (size_t i = 0; i < valid.size(); ++i) {
    const auto byte = static_cast<unsigned char>(valid[i]);
    const bool wide_control = byte == 0xC2 && static_cast<unsigned char>(valid[i + 1]) < 0xA0;
    result += byte < 0x20 || byte == 0x7F || wide_control ? '?' : valid[i];
    i += static_cast<size_t>(wide_control);
  }
  return result;
}

void show_progress(std::string_view text) {
  std::fflush(stdout);
  if (isatty(STDERR_FILENO) != 0) fmt::print(stderr, "\r\033[K{}", text);
}

}  // namespace futhark_rt::tools
