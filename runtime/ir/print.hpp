// Prints a tree as C. An unchanged one gives the tokens that it was read from, on the same lines.
#pragma once

#include "ir/tree.hpp"

namespace futhark_rt::ir {

enum class Lines {
  // For text that starts on the node's own line. A #line directive goes before a node that comes from an
  // earlier line, and new nodes join the line before them.
  kept,
  // One statement to a line, indented, for people.
  fresh,
};

std::string print(const Expr& e);
std::string print(const Stmt& stmt, Lines lines = Lines::kept);
std::string print(const Function& function, Lines lines = Lines::kept);

}  // namespace futhark_rt::ir
