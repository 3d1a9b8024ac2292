#include "core/log.hpp"

namespace futhark_rt::core {

void Log::set_file(FILE* file) {
  const std::lock_guard lock(mutex_);
  file_ = file;
}

void Log::write(std::string_view text) {
  const std::lock_guard lock(mutex_);
  while (!text.empty()) {
    const std::string line(text.substr(0, text.find('\n')));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    if (write_ != nullptr) {
      write_(user_, line.c_str());
    } else {
      // The prefix keeps every line apart from the protocol of a Futhark server, which shares the file.
      std::fprintf(to_file_ && file_ != nullptr ? file_ : stderr, "futhark-rt: %s\n", line.c_str());
    }
  }
}

}  // namespace futhark_rt::core
