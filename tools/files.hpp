// Whole files, for the command-line tools.
#pragma once

#include <fmt/format.h>

#include <array>
#include <cstring>
#include <fstream>
#include <iostream>
#include <stdexcept>
#include <string>

namespace futhark_rt::tools {

// "-" is standard input.
inline std::string read_text(const std::string& path, size_t limit) {
  std::ifstream file;
  if (path != "-") file.open(path, std::ios::binary);
  std::istream& in = path == "-" ? std::cin : file;
  std::string text;
  std::array<char, 1 << 16> chunk{};
  while (in.read(chunk.data(), chunk.size()).gcount() > 0) {
    text.append(chunk.data(), static_cast<size_t>(in.gcount()));
    if (text.size() > limit)
      throw std::runtime_error(fmt::format("{}: larger than the limit of {} MiB", path, limit >> 20));
  }
  if (in.bad() || !in.eof())
    throw std::runtime_error(fmt::format("{}: cannot read: {}", path, std::strerror(errno)));
  return text;
}

inline void write_text(const std::string& path, std::string_view text) {
  std::ofstream file(path, std::ios::binary);
  file << text;
  file.close();
  if (!file) throw std::runtime_error(fmt::format("{}: cannot write: {}", path, std::strerror(errno)));
}

}  // namespace futhark_rt::tools
