// Small changes to a kernel's tree that several passes make.
#pragma once

#include "ir/tree.hpp"

namespace futhark_rt::passes::gpu {

// Puts the statements of `block`, or the one statement that it is, before all others of the kernel.
void prepend(ir::Function& kernel, ir::Stmt block);

// Has the declarations and uses of each key name its value.
void replace_variables(ir::Stmt& stmt, const ir::VarMap<ir::Var>& replacements);

ir::Var renamed(const ir::Var& variable, std::string_view suffix);

// Replaces each call that gives this number of a thread's place.
void replace_place(ir::Stmt& stmt, ir::Op op, const ir::Expr& value);

// The body of a kernel as a statement that others may follow, with labels and variables of its own.
ir::Stmt as_statement(ir::Stmt body, const std::string& suffix);

// Runs `last` on every way out of the kernel.
void before_each_exit(ir::Function& kernel, const ir::Stmt& last);

// `#define NAME VALUE`, which Futhark puts in a kernel to give a macro of the build a short name.
struct Macro {
  std::string name;
  std::string value;
};
std::optional<Macro> macro_in(const ir::Stmt& stmt);

}  // namespace futhark_rt::passes::gpu
