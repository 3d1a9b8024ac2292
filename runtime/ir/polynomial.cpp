#include "ir/polynomial.hpp"

#include <algorithm>
#include <stdexcept>

#include "ir/build.hpp"

namespace futhark_rt::ir {

Polynomial::Polynomial(int64_t constant) { add({}, static_cast<uint64_t>(constant)); }

Polynomial::Polynomial(const Var& symbol) { add({symbol}, 1); }

bool Polynomial::ProductOrder::operator()(const Product& a, const Product& b) const {
  return std::lexicographical_compare(a.begin(), a.end(), b.begin(), b.end(), VarOrder());
}

void Polynomial::add(const Product& product, uint64_t coefficient) {
  constexpr size_t kMaxTerms = 128;
  constexpr size_t kMaxDegree = 40;
  if ((terms_[product] += coefficient) == 0) terms_.erase(product);
  if (terms_.size() > kMaxTerms || product.size() > kMaxDegree) throw std::length_error("polynomial");
}

Polynomial Polynomial::operator+(const Polynomial& other) const {
  Polynomial sum = *this;
  for (const auto& [product, coefficient] : other.terms_) sum.add(product, coefficient);
  return sum;
}

Polynomial Polynomial::operator*(const Polynomial& other) const {
  Polynomial result;
  for (const auto& [left, a] : terms_) {
    for (const auto& [right, b] : other.terms_) {
      Product product;
      std::merge(left.begin(), left.end(), right.begin(), right.end(), std::back_inserter(product),
                 VarOrder());
      result.add(product, a * b);
    }
  }
  return result;
}

bool Polynomial::has(const Var& symbol) const {
  return std::any_of(terms_.begin(), terms_.end(), [&](const auto& term) {
    return std::find(term.first.begin(), term.first.end(), symbol) != term.first.end();
  });
}

VarSet Polynomial::symbols() const {
  VarSet all;
  for (const auto& [product, coefficient] : terms_) all.insert(product.begin(), product.end());
  return all;
}

Polynomial Polynomial::substituted(const Var& symbol, const Polynomial& value) const {
  if (!has(symbol)) return *this;
  Polynomial result;
  for (const auto& [product, coefficient] : terms_) {
    Polynomial term(static_cast<int64_t>(coefficient));
    for (const Var& factor : product) term = term * (factor == symbol ? value : Polynomial(factor));
    result = result + term;
  }
  return result;
}

std::optional<Polynomial> Polynomial::slope(const Var& symbol) const {
  Polynomial result;
  for (const auto& [product, coefficient] : terms_) {
    Product rest = product;
    const size_t degree = std::erase(rest, symbol);
    if (degree > 1) return std::nullopt;
    if (degree == 1) result.add(rest, coefficient);
  }
  return result;
}

std::vector<Polynomial> Polynomial::terms() const {
  std::vector<Polynomial> all;
  for (const auto& [product, coefficient] : terms_) all.emplace_back().add(product, coefficient);
  return all;
}

std::optional<Polynomial> Polynomial::divided_by(const Polynomial& term) const {
  if (term.terms_.size() != 1 || term.coefficient() <= 0) return std::nullopt;
  const Product& divisor = term.terms_.begin()->first;
  Polynomial result;
  for (const auto& [product, coefficient] : terms_) {
    Product rest;
    std::set_difference(product.begin(), product.end(), divisor.begin(), divisor.end(),
                        std::back_inserter(rest), VarOrder());
    const auto factor = static_cast<int64_t>(coefficient);
    if (rest.size() + divisor.size() != product.size() || factor % term.coefficient() != 0)
      return std::nullopt;
    result.add(rest, static_cast<uint64_t>(factor / term.coefficient()));
  }
  return result;
}

std::optional<int64_t> Polynomial::constant() const {
  if (terms_.size() > 1 || (terms_.size() == 1 && !terms_.begin()->first.empty())) return std::nullopt;
  return coefficient();
}

int64_t Polynomial::coefficient() const {
  return terms_.empty() ? 0 : static_cast<int64_t>(terms_.begin()->second);
}

Expr Polynomial::expr() const {
  if (constant()) return integer(coefficient(), Scalar::i64);
  std::optional<Expr> sum;
  for (const auto& [product, coefficient] : terms_) {
    Expr term = integer(static_cast<int64_t>(coefficient), Scalar::u64);
    for (const Var& factor : product) term = binary("*", std::move(term), use(factor));
    sum = sum ? binary("+", std::move(*sum), std::move(term)) : std::move(term);
  }
  return converted(Scalar::i64, std::move(*sum));
}

}  // namespace futhark_rt::ir
