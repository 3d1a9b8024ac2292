#include "cli/tune/child.hpp"

#include <fmt/format.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <csignal>
#include <fstream>
#include <system_error>
#include <thread>

#include "os/process.hpp"
#include "os/read.hpp"

namespace futhark_rt::tools {

ScratchFile::ScratchFile() : file_(std::tmpfile()) {
  if (!file_) throw std::system_error(errno, std::generic_category(), "cannot make a temporary file");
}

void ScratchFile::fill_from_standard_input() {
  std::array<char, 1 << 16> chunk{};
  while (const size_t got = std::fread(chunk.data(), 1, chunk.size(), stdin))
    if (std::fwrite(chunk.data(), 1, got, file_.get()) != got) break;
  if (std::ferror(stdin) != 0 || std::ferror(file_.get()) != 0 || std::fflush(file_.get()) != 0)
    throw std::system_error(errno, std::generic_category(), "cannot copy the input to a temporary file");
}

std::string ScratchFile::contents() const { return os::read_file(path(), SIZE_MAX); }

void ScratchFile::for_each_line(FunctionRef<void(const std::string&)> take) const {
  std::ifstream in(path());
  for (std::string line; std::getline(in, line);) take(line);
}

ChildRun run_child(const std::vector<std::string>& command, const ScratchFile& input,
                   const ChildRequest& request) {
  using std::chrono::steady_clock;
  std::vector<std::string> words = command;
  words.insert(words.end(), request.options.begin(), request.options.end());
  ChildRun run;
  const steady_clock::time_point began = steady_clock::now();
  lseek(input.descriptor(), 0, SEEK_SET);
  const pid_t child = os::start({.words = std::move(words),
                                 .variables = request.variables,
                                 .input = input.descriptor(),
                                 .output = run.output.descriptor(),
                                 .errors = run.errors.descriptor()});
  int status = 0;
  for (pid_t ended = 0; (ended = waitpid(child, &status, WNOHANG)) != child;) {
    if (ended < 0) throw std::system_error(errno, std::generic_category(), "cannot wait for " + command[0]);
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
    run.seconds = std::chrono::duration<double>(steady_clock::now() - began).count();
    if (run.seconds > request.patience) kill(child, SIGKILL);
  }
  if (WIFSIGNALED(status)) {
    run.failure = run.seconds > request.patience ? "took too long"
                                                 : fmt::format("was ended by signal {}", WTERMSIG(status));
  } else if (WEXITSTATUS(status) != 0) {
    run.failure = fmt::format("failed with status {}", WEXITSTATUS(status));
  }
  return run;
}

}  // namespace futhark_rt::tools
