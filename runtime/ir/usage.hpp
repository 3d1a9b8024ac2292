// What a piece of code defines, uses, reads, writes and does besides.
#pragma once

#include "ir/tree.hpp"

namespace futhark_rt::ir {

struct Usage {
  Usage() = default;
  explicit Usage(const Stmt& stmt) { add(stmt); }
  explicit Usage(const Expr& e) { add(e); }
  // A check counts as its condition and `may_fail`: what it does to report the failure is left out.
  void add(const Stmt& stmt);
  void add(const Expr& e);

  VarSet declared;
  VarSet read;      // as values. Memory is here only if it is used in another way than below
  VarSet assigned;  // by anything but their declaration, and all whose address is taken
  VarSet loaded;    // memory, by a load, a copy or an atomic
  VarSet stored;    // likewise

  bool may_fail = false;
  bool manages_memory = false;  // allocates, shares or releases
  bool has_atomics = false;
  bool has_barriers = false;
  bool has_volatile = false;
  bool has_jumps = false;    // labels, gotos and returns
  bool has_calls = false;    // of anything but intrinsics and copies
  bool has_symbols = false;  // names from outside the function, or members of structures
  bool has_opaque = false;   // then all the rest may be incomplete

  // All variables that it touches in any way, less those that it declares.
  VarSet outside() const;
};

bool intersect(const VarSet& a, const VarSet& b);

// The variables that `stmt` may read before it has assigned them.
VarSet exposed_reads(const Stmt& stmt);

// Of the variables that `part` assigns, those whose values from there the rest of `whole` may read.
VarSet live_after(const Stmt& whole, const Stmt& part);

// The variables in `stmt` that are set just once, in the block that declares them, and what they are set to.
// The expressions stay those of the tree.
VarMap<const Expr*> sole_definitions(const Stmt& stmt);

// The number of statements and expressions.
size_t size_of(const Stmt& stmt);

}  // namespace futhark_rt::ir
