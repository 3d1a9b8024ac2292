// Follows 64-bit integers through straight code as polynomials in the variables that come from outside.
#pragma once

#include "ir/polynomial.hpp"

namespace futhark_rt::ir {

class Indices {
 public:
  // `definitions` are as sole_definitions() gives them, and `changing` are the function's other assigned
  // variables. A variable from outside is replaced by its definition where that still holds.
  Indices(const VarMap<const Expr*>& definitions, const VarSet& changing)
      : definitions_(&definitions), changing_(&changing) {}

  // What cannot be followed becomes a new symbol, for which is_unknown() holds.
  Polynomial of(const Expr& e);
  // Likewise, for a number of bytes to allocate: a size below zero need not be told from zero.
  Polynomial of_size(const Expr& e);
  bool is_unknown(const Var& symbol) const { return unknown_.contains(symbol); }
  bool has_unknown(const Polynomial& p) const;

  void set(const Var& variable, Polynomial value) { values_[variable] = std::move(value); }
  void forget(const Var& variable) { set(variable, unknown()); }

 private:
  Polynomial unknown();
  Polynomial of_variable(const Var& variable);
  Polynomial quotient(Op op, const Polynomial& a, const Polynomial& b);

  struct Quotient {
    Op op;
    Polynomial dividend;
    Polynomial divisor;
    Polynomial symbol;
  };

  const VarMap<const Expr*>* definitions_;
  const VarSet* changing_;
  VarMap<Polynomial> values_;
  VarSet unknown_;
  std::vector<Quotient> quotients_;
  int depth_ = 0;
  bool is_size_ = false;
};

}  // namespace futhark_rt::ir
