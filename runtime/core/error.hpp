#pragma once

#include <fmt/format.h>
#include <futhark_rt/futhark_rt.h>

#include <stdexcept>

namespace futhark_rt::core {

class Error : public std::runtime_error {
 public:
  template <class... Args>
  Error(futhark_rt_status status, fmt::format_string<Args...> format, Args&&... args)
      : std::runtime_error(fmt::format(format, std::forward<Args>(args)...)), status_(status) {}

  futhark_rt_status status() const { return status_; }

 private:
  futhark_rt_status status_;
};

// Runs clean-up or an optional extra whose failure nobody could act on.
template <class Action>
void best_effort(const Action& action) noexcept {
  try {
    action();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
  }
}

}  // namespace futhark_rt::core
