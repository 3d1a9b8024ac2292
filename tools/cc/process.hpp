#pragma once

#include <string>
#include <vector>

namespace futhark_rt::cc {

// Runs a program from PATH, without a shell, and returns its exit status. Captures its output if asked to.
int run(const std::vector<std::string>& command, std::string* output = nullptr);

}  // namespace futhark_rt::cc
