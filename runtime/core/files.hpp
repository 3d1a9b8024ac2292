#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace futhark_rt::core {

// Throws an error that names the file, also if it is longer than `limit` bytes.
std::string read_file(const std::filesystem::path& path, size_t limit);

enum class Visibility { user, umask };
enum class IfExists { replace, keep_unless_empty };

// Readers see the whole file or none of it. Returns false if it exists and must not be replaced.
bool write_atomically(const std::filesystem::path& path, std::string_view contents, Visibility visibility,
                      IfExists if_exists = IfExists::replace);

}  // namespace futhark_rt::core
