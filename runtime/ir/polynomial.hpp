#pragma once

#include "ir/tree.hpp"

namespace futhark_rt::ir {

// A sum of products of variables, in wrapping 64-bit arithmetic.
class Polynomial {
 public:
  Polynomial() = default;
  Polynomial(int64_t constant);  // NOLINT(google-explicit-constructor): so that `p + 1` reads as it should
  explicit Polynomial(const Var& symbol);

  // These throw std::length_error if the result is larger than any index that is worth following.
  Polynomial operator+(const Polynomial& other) const;
  Polynomial operator-(const Polynomial& other) const { return *this + other * -1; }
  Polynomial operator*(const Polynomial& other) const;
  bool operator==(const Polynomial&) const = default;

  bool has(const Var& symbol) const;
  VarSet symbols() const;
  Polynomial substituted(const Var& symbol, const Polynomial& value) const;
  // What one more of `symbol` adds, if the polynomial is linear in it.
  std::optional<Polynomial> slope(const Var& symbol) const;
  // Each product with its coefficient.
  std::vector<Polynomial> terms() const;
  // The exact quotient by a single term, if every term has it as a factor.
  std::optional<Polynomial> divided_by(const Polynomial& term) const;
  std::optional<int64_t> constant() const;
  // Of a single term.
  int64_t coefficient() const;
  // Of type int64_t.
  Expr expr() const;

 private:
  using Product = std::vector<Var>;  // sorted
  struct ProductOrder {
    bool operator()(const Product& a, const Product& b) const;
  };
  void add(const Product& product, uint64_t coefficient);

  std::map<Product, uint64_t, ProductOrder> terms_;
};

}  // namespace futhark_rt::ir
