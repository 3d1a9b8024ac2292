// The forms in which Futhark writes memory accesses, copies, allocations, checks and calls.
#pragma once

#include "ir/tree.hpp"

namespace futhark_rt::ir {

// The parser calls it for each statement.
Stmt::Role role_of(const Stmt& stmt);

// The variable that holds the memory that a load or a pointer is in: `m` in `((float *) m.mem)[i]`, in
// `m.mem` and in `&m[i]`. Null if it is no variable.
Var memory_of(const Expr& place);

// The value of a whole-number literal, through signs and casts.
std::optional<int64_t> constant_of(const Expr& e);

// Whether this node is a division of integers, by anything but a positive constant.
bool may_trap(const Expr& e);

struct Copy {
  struct Side {
    Expr pointer;  // to the element type
    Expr offset;
    std::vector<Expr> strides;
  };
  Side dst;
  Side src;
  std::vector<Expr> shape;
};
std::optional<Copy> copy_in(const Stmt& stmt);

struct Allocation {
  Var memory;
  Expr bytes;
  Var capacity;  // of scratch memory, which the function grows when it must; null for a counted block
};
std::optional<Allocation> allocation_in(const Stmt& stmt);

// The call in a statement whose role is `call`.
const Expr& call_in(const Stmt& stmt);

// The first position in the Futhark source that the statement or any in it has, or an empty string.
std::string origin_of(const Stmt& stmt);

}  // namespace futhark_rt::ir
