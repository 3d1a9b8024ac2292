// What one iteration of a loop reads and writes.
#pragma once

#include "ir/indices.hpp"

namespace futhark_rt::ir {

struct Access {
  // An inner loop, whose symbol runs from 0 to below `extent`.
  struct Counter {
    Var symbol;
    Polynomial extent;
  };

  Var memory;
  int bytes = 0;  // of an element
  bool is_store = false;
  std::optional<Polynomial> index;  // in the loop's counter, the inner counters and variables from outside
  std::vector<Counter> counters;    // outermost first
  bool is_in_loop = false;
  bool is_covered = false;  // a load of what this iteration is sure to have stored
  std::vector<Polynomial>
      margins{};         // of another load: it is covered if there are some, and none is negative
  size_t statement = 0;  // which of the body's own it is in
};

struct Footprint {
  std::vector<Access> accesses;  // in the order of the program
  VarMap<Polynomial> sizes;      // in bytes, of the memory whose size is known and the same in all iterations
};

// For a body without copies, calls or shared blocks. `allocations` give the sizes of memory from outside.
// Throws std::length_error for an index that is too large to follow.
Footprint footprint_of(const Stmt& loop, Indices indices, const VarMap<Expr>& allocations);

// The least or the greatest value of `p` over the counters, if each has a constant slope in it.
std::optional<Polynomial> extreme_of(Polynomial p, const std::vector<Access::Counter>& counters,
                                     bool greatest);

}  // namespace futhark_rt::ir
