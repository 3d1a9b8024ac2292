#include "core/files.hpp"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <cstring>

#include "core/error.hpp"
#include "core/text.hpp"
#include "os/read.hpp"

namespace futhark_rt::core {
namespace {

constexpr int kMaxLinks = 40;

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

// Where the bytes for a path go.
struct Destination {
  std::filesystem::path path;  // with no symbolic link at its end, unless it is a stream
  bool is_stream = false;      // a device, a pipe or an open file, which renaming would replace or miss
  int descriptor = -1;         // if the stream is one that this process has open, such as /dev/stdout
};

std::filesystem::path folder_of(const std::filesystem::path& path) {
  return path.has_parent_path() ? path.parent_path() : ".";
}

Destination destination_of(const std::filesystem::path& given) {
  namespace fs = std::filesystem;
  // The kernel goes first, so that its verdict holds on a loop, and on a stranger's link in a shared folder.
  struct stat status {};
  if (stat(given.c_str(), &status) != 0 && errno != ENOENT) fail("write", given, errno);
  std::error_code ignored;
  fs::path path = given;
  for (int links = 0; links < kMaxLinks && fs::is_symlink(path, ignored); ++links) {
    struct statfs system {};
    if (statfs(folder_of(path).c_str(), &system) == 0 && system.f_type == PROC_SUPER_MAGIC) {
      const bool own = fs::equivalent(folder_of(path), "/proc/self/fd", ignored);
      return {path, true, own ? static_cast<int>(parse_integer(path.filename().string()).value_or(-1)) : -1};
    }
    path = folder_of(path) / fs::read_symlink(path);
  }
  return {path, fs::is_other(path, ignored)};
}

// A duplicate shares the position in the file, so that neither writer overwrites the other.
int open_stream(const Destination& stream) {
  if (stream.descriptor == STDOUT_FILENO) std::fflush(stdout);
  return stream.descriptor >= 0 ? fcntl(stream.descriptor, F_DUPFD_CLOEXEC, 0)
                                : open(stream.path.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC);
}

bool has_contents(const char* path) {
  struct stat status {};
  return stat(path, &status) == 0 && status.st_size != 0;
}

// An empty file is a placeholder, as mktemp makes them, and a missing one is made into one. The lock lets
// only one of several writers take it; on a file system without locks, that is the one who made it.
bool place_without_loss(const char* from, const char* to) {
  int descriptor = open(to, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  const bool made = descriptor >= 0;
  if (!made && errno == EEXIST)
    descriptor = open(to, O_WRONLY | O_CLOEXEC);
  else if (!made)
    return false;
  const bool ours = descriptor >= 0 && (flock(descriptor, LOCK_EX) == 0 || made) && !has_contents(to);
  const bool placed = ours && rename(from, to) == 0;
  const int code = ours ? errno : EEXIST;
  if (descriptor >= 0) close(descriptor);
  errno = code;
  return placed;
}

}  // namespace

std::string read_file(const std::filesystem::path& path, size_t limit) try {
  return os::read_file(path, limit);
} catch (const std::runtime_error& error) {
  throw Error(FUTHARK_RT_FAILED, "{}", error.what());
}

bool is_trusted(const std::filesystem::path& path) {
  struct stat status {};
  return stat(path.c_str(), &status) == 0 && (status.st_uid == geteuid() || status.st_uid == 0) &&
         (status.st_mode & S_IWOTH) == 0 && ((status.st_mode & S_IWGRP) == 0 || status.st_gid == getegid());
}

bool can_write(const std::filesystem::path& path) try {
  const Destination target = destination_of(path);
  return !std::filesystem::is_directory(path) &&
         (target.is_stream || access(folder_of(target.path).c_str(), W_OK | X_OK) == 0);
} catch (const std::runtime_error&) {
  return false;
}

bool write_atomically(const std::filesystem::path& path, std::string_view contents, Visibility visibility,
                      IfExists if_exists) {
  const Destination target = destination_of(path);
  if (target.is_stream) {
    const int descriptor = open_stream(target);
    if (descriptor < 0 || !write_and_close(descriptor, contents)) fail("write", path, errno);
    return true;
  }
  const char* name = target.path.c_str();
  if (if_exists != IfExists::replace && has_contents(name)) return false;
  const std::string temporary = fmt::format("{}.{}-{}.tmp", name, gettid(),
                                            std::chrono::steady_clock::now().time_since_epoch().count());
  const int descriptor = open(temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                              visibility == Visibility::user ? 0600 : 0666);
  if (descriptor < 0) fail("write", path, errno);
  const bool placed = write_and_close(descriptor, contents) &&
                      (if_exists == IfExists::replace ? rename(temporary.c_str(), name) == 0
                                                      : place_without_loss(temporary.c_str(), name));
  const int code = errno;
  unlink(temporary.c_str());
  if (!placed && code != EEXIST) fail("write", path, code);
  return placed;
}

}  // namespace futhark_rt::core
