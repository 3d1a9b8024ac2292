// Starts another program, without a shell.
#pragma once

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <string>
#include <system_error>
#include <vector>

namespace futhark_rt::os {

struct Command {
  std::vector<std::string> words;
  std::string executable{};              // if empty, the first word, which is sought in PATH
  std::vector<std::string> variables{};  // NAME=VALUE, in place of ours of those names
  int input = -1;                        // descriptors for its standard streams; ours if negative
  int output = -1;
  int errors = -1;
};

// Throws if it cannot be started.
inline pid_t start(Command command) {
  std::vector<char*> words;
  std::vector<char*> environment;
  words.reserve(command.words.size() + 1);
  environment.reserve(command.variables.size());
  for (std::string& word : command.words) words.push_back(word.data());
  for (std::string& variable : command.variables) environment.push_back(variable.data());
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    const std::string_view ours = *entry;
    const std::string_view name = ours.substr(0, ours.find('=') + 1);
    if (std::ranges::none_of(command.variables,
                             [&](const std::string& given) { return given.starts_with(name); }))
      environment.push_back(*entry);
  }
  words.push_back(nullptr);
  environment.push_back(nullptr);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  int code = 0;
  for (const auto& [from, to] : {std::pair(command.input, STDIN_FILENO),
                                 {command.output, STDOUT_FILENO},
                                 {command.errors, STDERR_FILENO}})
    if (code == 0 && from >= 0) code = posix_spawn_file_actions_adddup2(&actions, from, to);
  const char* executable = command.executable.empty() ? words[0] : command.executable.c_str();
  pid_t child = 0;
  if (code == 0) code = posix_spawnp(&child, executable, &actions, nullptr, words.data(), environment.data());
  posix_spawn_file_actions_destroy(&actions);
  if (code != 0) throw std::system_error(code, std::generic_category(), "cannot run " + command.words[0]);
  return child;
}

// Its exit status as a shell gives it: 128 plus the signal, if one ended it.
inline int wait_for(pid_t child) {
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

}  // namespace futhark_rt::os
