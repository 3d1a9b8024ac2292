// Which sums of a kernel skip the rounding of a product. The compiler and then the assembler decide that by
// the code around each, so a variant would decide afresh. We read what they decided for the plain kernel,
// and write it out. A sum that cannot be written out, as one inside exp() cannot, must be compiled alike.
#pragma once

#include "ir/tree.hpp"

namespace futhark_rt::passes::gpu {

// One copy of a floating-point sum or difference in a kernel's machine code.
struct CompiledSum {
  enum class Kind {
    alone,          // neither term can be a product
    after_product,  // one may be, and was rounded
    fused,
    removed,  // by the assembler, which found it constant, unused or repeated
    unknown
  };
  static constexpr int kNoProduct = 0;
  static constexpr int kPerhapsProduct = -1;

  Kind kind = Kind::alone;
  // Of a fused sum: the lines of the product that is its other term, and of the fused one if the code shows
  // it.
  int addend = kNoProduct;
  int product = kNoProduct;
  // It may be a copy of another line's sum, which the compiler put here without saying where it came from.
  bool may_be_stray = false;
  std::string marks{};  // its place in a function, and its literal operands
  // Of a fused sum: the lines of the products and quotients that it takes as factors, where the code shows
  // them.
  std::set<int> factors{};

  auto operator<=>(const CompiledSum&) const = default;
};

// By the kernel's own source line. A line that has any floating-point instruction has an entry.
using CompiledSums = std::map<int, std::set<CompiledSum>>;

struct RoundingPlan {
  enum class Pin { apart, fuses_left, fuses_right };

  std::string refusal;  // why no variant can be known to round alike
  CompiledSums plain;
  std::map<int, Pin> pins;      // by line
  std::set<int> free_sums;      // the lines of the kernel's other sums
  std::set<int> library_calls;  // the lines that only call a function of the maths library
  bool is_all_pinned = false;   // it has no free sum, and calls nothing that may have one
};

// Unless the compiler `rounds_quotients` correctly, it makes any division into a product.
RoundingPlan plan_roundings(const ir::Function& kernel, CompiledSums plain, bool rounds_quotients = false);

// The first line at which a variant that was written by this plan may round in another way.
std::optional<int> first_difference(const RoundingPlan& plan, const CompiledSums& variant);

bool is_real_sum(const ir::Expr& e);

// A product that a term is sure to be, but for its sign.
struct Product {
  ir::Var variable;  // that is set to it, and to nothing else
  const ir::Expr* value;
  bool is_negated;
};
std::optional<Product> product_in(const ir::Expr& term, const ir::VarMap<const ir::Expr*>& definitions);

}  // namespace futhark_rt::passes::gpu
