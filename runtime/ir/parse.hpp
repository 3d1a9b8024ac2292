// Reads the subset of C that Futhark writes, for CPUs, CUDA and OpenCL alike.
#pragma once

#include <functional>

#include "ir/tree.hpp"

namespace futhark_rt::ir {

// A function past one of these is opaque, which keeps every later walk of the tree short and off the stack's
// end.
inline constexpr int kMaxNesting = 250;
inline constexpr size_t kMaxFunctionTokens = 1'000'000;

// The definitions in `source` for which `wanted(head, name)` holds. Accepts any bytes.
std::vector<Function> parse(std::string_view source,
                            const std::function<bool(std::string_view head, std::string_view name)>& wanted);

// A pass's own C as a tree. `$0` stands for values[0], and the statement `@0` for statements[0]. Several
// statements come as a block. Throws std::logic_error for code that would be opaque.
Stmt quote(std::string_view code, std::vector<Expr> values = {}, std::vector<Stmt> statements = {});
Expr quote_expr(std::string_view code, std::vector<Expr> values = {});

}  // namespace futhark_rt::ir
