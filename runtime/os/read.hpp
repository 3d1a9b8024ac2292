// Reads a whole file. This folder is headers only, so that the tools use it without linking the library.
#pragma once

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <array>
#include <filesystem>
#include <string>
#include <system_error>

namespace futhark_rt::os {

// Closes a descriptor, unless it is negative.
class Descriptor {
 public:
  explicit Descriptor(int descriptor) : descriptor_(descriptor) {}
  Descriptor(const Descriptor&) = delete;
  ~Descriptor() {
    if (descriptor_ >= 0) close(descriptor_);
  }

  int get() const { return descriptor_; }

 private:
  int descriptor_;
};

[[noreturn]] inline void fail_to_read(const std::string& name) {
  const int code = errno;
  throw std::system_error(code, std::generic_category(), fmt::format("cannot read '{}'", name));
}

inline Descriptor open_to_read(const std::filesystem::path& path) {
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) fail_to_read(path.native());
  return Descriptor(descriptor);
}

// Throws an error that gives `name`, also if there are more than `limit` bytes.
inline std::string read_to_end(int descriptor, const std::string& name, size_t limit) {
  std::string contents;
  std::array<char, 1 << 16> chunk;
  while (const ssize_t got = read(descriptor, chunk.data(), chunk.size())) {
    if (got < 0 && errno == EINTR) continue;
    if (got < 0) fail_to_read(name);
    if (static_cast<size_t>(got) > limit - contents.size())
      throw std::runtime_error(fmt::format("'{}' is larger than the limit of {} bytes", name, limit));
    contents.append(chunk.data(), static_cast<size_t>(got));
  }
  return contents;
}

inline std::string read_file(const std::filesystem::path& path, size_t limit) {
  return read_to_end(open_to_read(path).get(), path.native(), limit);
}

}  // namespace futhark_rt::os
