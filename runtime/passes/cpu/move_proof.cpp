#include "passes/cpu/move_proof.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>

#include "ir/build.hpp"
#include "ir/forms.hpp"
#include "ir/parse.hpp"
#include "ir/polynomial.hpp"
#include "ir/walk.hpp"

namespace futhark_rt::passes::cpu {
namespace {

using namespace ir;

struct NotAMove {};

void require(bool condition) {
  if (!condition) throw NotAMove();
}

struct Dimension {
  Var counter;  // runs from 0
  Polynomial extent;
};

struct Element {
  Expr pointer;
  Polynomial index;
};

// What is known at one point in the nest.
struct Knowledge {
  std::vector<Dimension> dimensions;
  VarMap<Polynomial> integers;
  VarMap<Element> loaded;

  bool is_local(const Var& variable) const {
    return integers.contains(variable) || loaded.contains(variable);
  }
  bool is_invariant(const Polynomial& value) const {
    return std::none_of(dimensions.begin(), dimensions.end(),
                        [&](const Dimension& d) { return value.has(d.counter); });
  }
};

// An f16 is kept in memory as bits, and converted there and back without loss.
const Expr& without_half_conversion(const Expr& value) {
  return value.op() == Op::bits && bytes_of(value.scalar()) == 2 && value.operands.size() == 1
             ? value.operands[0]
             : value;
}

Expr numbers(std::vector<Expr> items) { return list("const int64_t []", std::move(items)); }

class Prover {
 public:
  MoveProof prove(const Stmt& loop) {
    // A counter can be divided only if it starts at 0, which for a parallel loop is known only when it runs.
    const bool divides = any_expr(loop, [](const Expr& e) { return e.operation.is_division(); });
    if (divides) proof_.conditions.push_back(binary("==", *loop.value, integer(0)));
    run_loop(loop, divides);
    require(!proof_.moves.empty());
    return proof_;
  }

 private:
  void run_loop(const Stmt& loop, bool from_zero) {
    const Polynomial begin = from_zero ? Polynomial() : evaluate(*loop.value);
    const Polynomial extent = evaluate(*loop.target) - begin;
    const Knowledge outside = known_;
    known_.integers[loop.variable] = begin + add_dimension(extent);
    run(loop.body[0]);
    known_ = outside;
  }

  void run(const Stmt& s) {
    if (s.kind == Stmt::Kind::block) {
      const Knowledge outside = known_;
      for (const Stmt& child : s.body) run(child);
      known_ = outside;
    } else if (s.kind == Stmt::Kind::counted) {
      run_loop(s, false);
    } else if (s.kind == Stmt::Kind::declare) {
      define(s);
    } else if (s.kind == Stmt::Kind::store) {
      store(s);
    } else {
      require(s.role == Stmt::Role::copy);
      copy(*copy_in(s));
    }
  }

  void define(const Stmt& s) {
    require(s.value.has_value());
    const Scalar type = s.variable->type.value();
    if (const std::optional<Element> element = read(*s.value)) {
      require(type == element->pointer.type.scalar || (type == Scalar::f16 && s.value->scalar() == type));
      known_.loaded.emplace(s.variable, *element);
    } else {
      require(type == Scalar::i64);
      const Polynomial value = evaluate(*s.value);
      known_.integers.emplace(s.variable, value);
    }
  }

  Element element_at(const Expr& place) {
    const Var memory = memory_of(place);
    require(place.operands.size() == 2 && memory && !place.type.is_volatile &&
            place.scalar() != Scalar::none);
    return {place.operands[0], evaluate(place.operands[1])};
  }

  std::optional<Element> read(const Expr& given) {
    const Expr& value = without_half_conversion(given);
    if (value.variable && known_.loaded.contains(value.variable)) return known_.loaded.at(value.variable);
    return value.kind == Expr::Kind::load ? std::optional(element_at(value)) : std::nullopt;
  }

  void store(const Stmt& s) {
    require(s.text == "=");
    // Twice, as a division in either index would change the counters of the other.
    element_at(*s.target);
    const std::optional<Element> source = read(*s.value);
    const Element target = element_at(*s.target);
    if (source) {
      require(source->pointer.type.scalar == s.target->scalar());
      return add_move(target, side(*source));
    }
    // A fill reads one value, which must be the same throughout and safe to compute even if the loop is
    // empty.
    require(!any_expr(without_half_conversion(*s.value), [&](const Expr& e) {
      const bool is_simple = e.operands.empty() || e.kind == Expr::Kind::cast || e.op() == Op::negate;
      return !is_simple || e.kind == Expr::Kind::call || (e.variable && known_.is_local(e.variable));
    }));
    add_move(target, {unary("&", list(std::string(c_name(s.target->scalar())), {*s.value})),
                      numbers(std::vector(known_.dimensions.size(), integer(0)))});
  }

  void copy(const Copy& call) {
    std::vector<Dimension> added;
    for (const Expr& extent : call.shape) {
      added.push_back({new_variable(fmt::format("copied{}", added.size()), Scalar::i64), evaluate(extent)});
      require(known_.is_invariant(added.back().extent));
    }
    const auto sum = [&](const Copy::Side& side) {
      Polynomial index = evaluate(side.offset);
      for (size_t i = 0; i < added.size(); ++i)
        index = index + evaluate(side.strides[i]) * Polynomial(added[i].counter);
      return Element{side.pointer, index};
    };
    const size_t before = known_.dimensions.size();
    const Element dst = sum(call.dst);
    const Element src = sum(call.src);
    require(known_.dimensions.size() == before);
    known_.dimensions.insert(known_.dimensions.end(), added.begin(), added.end());
    add_move(dst, side(src));
    known_.dimensions.resize(before);
  }

  // With the quotients that it has written out.
  Expr expr_of(const Polynomial& value) const {
    Expr e = value.expr();
    rewrite_exprs(e, [&](Expr& part) {
      if (part.variable && quotients_.contains(part.variable)) part = quotients_.at(part.variable);
    });
    return e;
  }

  // The first element's address, and the strides.
  std::pair<Expr, Expr> side(const Element& element) const {
    Polynomial offset = element.index;
    std::vector<Expr> strides;
    for (const Dimension& d : known_.dimensions) {
      const std::optional<Polynomial> stride = element.index.slope(d.counter);
      require(stride && known_.is_invariant(*stride));
      strides.push_back(expr_of(*stride));
      offset = offset.substituted(d.counter, 0);
    }
    return {binary("+", element.pointer, expr_of(offset)), numbers(std::move(strides))};
  }

  void add_move(const Element& target, const std::pair<Expr, Expr>& source) {
    constexpr size_t kMaxMoves = 32;
    constexpr int64_t kLarge = 1 << 20;
    require(proof_.moves.size() < kMaxMoves);
    std::vector<Expr> shape;
    std::optional<int64_t> count = 1;
    for (const Dimension& d : known_.dimensions) {
      shape.push_back(expr_of(d.extent));
      const std::optional<int64_t> extent = d.extent.constant();
      count = count && extent
                  ? std::optional(std::min(*count * std::clamp<int64_t>(*extent, 0, kLarge), kLarge))
                  : std::nullopt;
    }
    proof_.elements = proof_.elements && count ? std::optional(*proof_.elements + *count) : std::nullopt;
    const auto [address, strides] = side(target);
    proof_.moves.push_back(
        list("", {integer(bytes_of(target.pointer.type.scalar)), integer(std::ssize(shape)), numbers(shape),
                  address, strides, source.first, source.second}));
  }

  Polynomial add_dimension(const Polynomial& extent) {
    constexpr size_t kMaxDimensions = 32;
    require(known_.is_invariant(extent) && known_.dimensions.size() < kMaxDimensions);
    known_.dimensions.push_back({new_variable(fmt::format("counter{}", counters_++), Scalar::i64), extent});
    return Polynomial(known_.dimensions.back().counter);
  }

  // The quotient and the remainder.
  std::pair<Polynomial, Polynomial> divide(const Polynomial& value, const Polynomial& divisor) {
    require(known_.is_invariant(divisor));
    for (const Dimension& q : known_.dimensions) {
      for (const Dimension& r : known_.dimensions) {
        std::pair parts(Polynomial(q.counter), Polynomial(r.counter));
        if (r.extent == divisor && value == parts.first * divisor + parts.second) return parts;
      }
    }
    const auto whole = std::find_if(known_.dimensions.begin(), known_.dimensions.end(),
                                    [&](const Dimension& d) { return value == Polynomial(d.counter); });
    require(whole != known_.dimensions.end());
    const Dimension old = *whole;
    known_.dimensions.erase(whole);
    const std::vector<Expr> operands{expr_of(old.extent), expr_of(divisor)};
    proof_.conditions.push_back(quote_expr("$1 > 0 && $0 % $1 == 0", operands));
    const Var rows = new_variable(fmt::format("rows{}", counters_), Scalar::i64);
    quotients_[rows] = quote_expr("$0 / $1", operands);
    const Polynomial quotient = add_dimension(Polynomial(rows));
    const Polynomial remainder = add_dimension(divisor);
    const Polynomial joined = quotient * divisor + remainder;
    for (auto& [variable, value] : known_.integers) value = value.substituted(old.counter, joined);
    for (auto& [variable, element] : known_.loaded)
      element.index = element.index.substituted(old.counter, joined);
    return {quotient, remainder};
  }

  // A division renames a counter, so operands that were read before it are read again.
  Polynomial evaluate(const Expr& e) {
    for (;;) {
      const size_t before = counters_;
      Polynomial value = evaluate_once(e);
      if (counters_ == before) return value;
    }
  }

  Polynomial evaluate_once(const Expr& e) {
    if (const std::optional<int64_t> constant = constant_of(e)) return *constant;
    require(is_integer(e.scalar()));
    if (e.variable) {
      require(!known_.loaded.contains(e.variable));
      return known_.integers.contains(e.variable) ? known_.integers.at(e.variable) : Polynomial(e.variable);
    }
    // A variable of a narrower type holds its value without wrapping.
    require(bytes_of(e.scalar()) == 8 && !e.operands.empty());
    if (e.op() == Op::convert && e.operation.operands == e.operands[0].scalar())
      return evaluate_once(e.operands[0]);
    require(e.operands.size() == 2);
    const Polynomial a = evaluate_once(e.operands[0]);
    const Polynomial b = evaluate_once(e.operands[1]);
    if (e.op() == Op::add) return a + b;
    if (e.op() == Op::sub) return a - b;
    if (e.op() == Op::mul) return a * b;
    if (e.op() == Op::quot || e.op() == Op::div) return divide(a, b).first;
    require(e.op() == Op::rem || e.op() == Op::mod);
    return divide(a, b).second;
  }

  Knowledge known_;
  VarMap<Expr> quotients_;
  MoveProof proof_;
  size_t counters_ = 0;
};

}  // namespace

std::optional<MoveProof> prove_moves(const Stmt& loop) {
  try {
    return loop.kind == Stmt::Kind::counted ? std::optional(Prover().prove(loop)) : std::nullopt;
  } catch (const NotAMove&) {
    return std::nullopt;
  } catch (const std::length_error&) {
    return std::nullopt;
  }
}

}  // namespace futhark_rt::passes::cpu
