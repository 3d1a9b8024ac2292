// Whole files, for the command-line tools.
#pragma once

#include <fmt/format.h>

#include <cstring>
#include <fstream>
#include <iostream>
#include <stdexcept>
#include <string>

#include "os/read.hpp"

namespace futhark_rt::tools {

// "-" is standard input.
inline std::string read_text(const std::string& path, size_t limit) {
  return path == "-" ? os::read_to_end(STDIN_FILENO, "standard input", limit) : os::read_file(path, limit);
}

inline void write_text(const std::string& path, std::string_view text) {
  std::ofstream file(path, std::ios::binary);
  file << text;
  file.close();
  if (!file) throw std::runtime_error(fmt::format("{}: cannot write: {}", path, std::strerror(errno)));
}

}  // namespace futhark_rt::tools
