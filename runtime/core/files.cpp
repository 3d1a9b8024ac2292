#include "core/files.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <cstdio>
#include <cstring>
#include <memory>

#include "core/error.hpp"

namespace futhark_rt::core {
namespace {

struct CloseFile {
  void operator()(FILE* file) const { std::fclose(file); }
};
using File = std::unique_ptr<FILE, CloseFile>;

[[noreturn]] void fail(std::string_view verb, const std::filesystem::path& path, int code) {
  throw Error(FUTHARK_RT_FAILED, "cannot {} '{}': {}", verb, path.string(),
              std::generic_category().message(code));
}

bool write_and_close(int descriptor, std::string_view contents) {
  while (!contents.empty()) {
    const ssize_t written = write(descriptor, contents.data(), contents.size());
    if (written < 0 && errno != EINTR) break;
    contents.remove_prefix(static_cast<size_t>(std::max<ssize_t>(written, 0)));
  }
  return close(descriptor) == 0 && contents.empty();
}

// An empty file is a placeholder, as mktemp makes them. The lock lets only one of several writers take it.
bool place_without_loss(const char* from, const char* to) {
  const int descriptor = open(to, O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return link(from, to) == 0;
  struct stat status {};
  const bool empty = flock(descriptor, LOCK_EX) == 0 && fstat(descriptor, &status) == 0 &&
                     status.st_size == 0 && status.st_nlink != 0;
  const bool placed = empty && rename(from, to) == 0;
  const int code = empty ? errno : EEXIST;
  close(descriptor);
  errno = code;
  return placed;
}

}  // namespace

std::string read_file(const std::filesystem::path& path, size_t limit) {
  const File file(std::fopen(path.c_str(), "rbe"));
  if (!file) fail("read", path, errno);
  std::string contents;
  std::array<char, 1 << 16> chunk;
  while (const size_t got = std::fread(chunk.data(), 1, chunk.size(), file.get())) {
    if (contents.size() + got > limit)
      throw Error(FUTHARK_RT_FAILED, "'{}' is larger than the limit of {} bytes", path.string(), limit);
    contents.append(chunk.data(), got);
  }
  if (std::ferror(file.get()) != 0) fail("read", path, errno);
  return contents;
}

bool write_atomically(const std::filesystem::path& path, std::string_view contents, Visibility visibility,
                      IfExists if_exists) {
  // Renaming would replace a device or a pipe, such as /dev/stdout, instead of writing to it.
  std::error_code ignored;
  if (std::filesystem::is_other(path, ignored)) {
    const int descriptor = open(path.c_str(), O_WRONLY | O_CLOEXEC);
    if (descriptor < 0 || !write_and_close(descriptor, contents)) fail("write", path, errno);
    return true;
  }
  const std::string temporary = fmt::format("{}.{}-{}.tmp", path.string(), gettid(),
                                            std::chrono::steady_clock::now().time_since_epoch().count());
  const int descriptor = open(temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                              visibility == Visibility::user ? 0600 : 0666);
  if (descriptor < 0) fail("write", path, errno);
  const bool placed = write_and_close(descriptor, contents) &&
                      (if_exists == IfExists::replace ? rename(temporary.c_str(), path.c_str()) == 0
                                                      : place_without_loss(temporary.c_str(), path.c_str()));
  const int code = errno;
  unlink(temporary.c_str());
  if (!placed && code != EEXIST) fail("write", path, code);
  return placed;
}

}  // namespace futhark_rt::core
