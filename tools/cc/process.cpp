#include "cc/process.hpp"

#include "os/process.hpp"
#include "os/read.hpp"

namespace futhark_rt::cc {

int run_process(const std::vector<std::string>& command, std::string* output, const std::string& input) {
  const os::Descriptor source = input.empty() ? os::Descriptor(-1) : os::open_to_read(input);
  std::array<int, 2> ends{-1, -1};
  if (output != nullptr && pipe2(ends.data(), O_CLOEXEC) != 0)
    throw std::system_error(errno, std::generic_category(), "cannot make a pipe");
  const os::Descriptor reading(ends[0]);
  pid_t child = 0;
  try {
    const os::Descriptor writing(ends[1]);
    child = os::start({.words = command, .input = source.get(), .output = writing.get()});
  } catch (const std::system_error& error) {
    throw std::runtime_error(fmt::format("{}. FUTHARK_RT_CC names the C compiler.", error.what()));
  }
  if (output != nullptr) *output += os::read_to_end(reading.get(), command[0], SIZE_MAX);
  return os::wait_for(child);
}

}  // namespace futhark_rt::cc
