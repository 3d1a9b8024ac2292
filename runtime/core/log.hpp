#pragma once

#include <fmt/format.h>

#include <cstdio>
#include <mutex>

#include "core/config.hpp"

namespace futhark_rt::core {

class Log {
 public:
  Log(const Config& config, const Settings& settings)
      : write_(config.write_log),
        user_(config.log_user),
        to_file_(settings.log),
        to_stderr_(settings.log_to_stderr) {}

  bool enabled() const { return write_ != nullptr || to_file_ || to_stderr_; }
  void set_file(FILE* file);

  template <class... Args>
  void print(fmt::format_string<Args...> format, Args&&... args) {
    if (enabled()) write(fmt::format(format, std::forward<Args>(args)...));
  }

 private:
  void write(std::string_view text);

  void (*write_)(void*, const char*);
  void* user_;
  bool to_file_;
  bool to_stderr_;
  std::mutex mutex_;
  FILE* file_ = stderr;
};

}  // namespace futhark_rt::core
