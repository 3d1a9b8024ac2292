#pragma once

#if __has_include(<catch2/catch_all.hpp>)
#include <catch2/catch_all.hpp>
#else
#include <catch2/catch.hpp>
#endif

#include <futhark_rt/futhark_rt.hpp>
#include <optional>
#include <string>
#include <vector>

namespace support {

// Those of `wanted` that have a device. Says why of each that is skipped.
std::vector<std::string> available(const std::vector<std::string>& wanted = {"c", "multicore", "opencl",
                                                                             "cuda"});
inline std::vector<std::string> available_gpus() { return available({"opencl", "cuda"}); }

class TempDir {
 public:
  TempDir();
  TempDir(const TempDir&) = delete;
  ~TempDir();

  const std::string& path() const { return path_; }
  std::string operator/(const std::string& name) const { return path_ + "/" + name; }
  std::vector<std::string> files() const;

 private:
  std::string path_;
};

class ScopedEnv {
 public:
  ScopedEnv(const char* name, const std::string& value);
  ScopedEnv(const ScopedEnv&) = delete;
  ~ScopedEnv();

 private:
  const char* name_;
  std::optional<std::string> before_;
};

std::string read(const std::string& path);
// Creates the folders above it.
void write(const std::string& path, const std::string& contents);

// A figure from /proc/self/status, such as "VmRSS" (KiB) or "Threads".
int64_t process_status(const std::string& key);

// What `action` throws, or "" if nothing.
template <class Action>
std::string message_of(const Action& action) {
  try {
    action();
  } catch (const std::exception& error) {
    return error.what();
  }
  return "";
}

// For CHECK(text == Has{"part"}), which shows the text on failure.
struct Has {
  std::string part;
  friend bool operator==(const std::string& text, const Has& has) {
    return text.find(has.part) != std::string::npos;
  }
  friend std::ostream& operator<<(std::ostream& out, const Has& has) {
    return out << "text with \"" << has.part << '"';
  }
};

}  // namespace support

#define CHECK_FAILS_WITH(expression, part) \
  CHECK(support::message_of([&] { expression; }) == support::Has{part})
