// The values that a kernel's integers can have at one place in it, as a walk in the order of the program
// finds them.
#pragma once

#include <unordered_map>

#include "ir/tree.hpp"

namespace futhark_rt::passes::gpu {

// Of a number that is congruent to the value, modulo 2 to the width of its type. So Futhark's add64(), whose
// type is unsigned, may have a negative range.
struct Range {
  __extension__ using Number = __int128;

  Number low;
  Number high;

  static Range of_type(ir::Scalar type);
  bool is_single() const { return low == high; }
  bool is_within(const Range& other) const { return low >= other.low && high <= other.high; }
  // Of the value itself, if it has this type.
  Range as(ir::Scalar type) const;
};

class Ranges {
 public:
  struct Place {
    Range block;
    Range thread;
  };
  // a - q * d, where q is a / d.
  struct Remainder {
    const ir::Expr* dividend;
    const ir::Expr* divisor;
  };
  using Changes = std::vector<std::pair<const ir::Variable*, Range>>;

  // `kernel` must not change while this is in use.
  Ranges(const ir::Function& kernel, Place place);

  // The whole of the type for what is no integer or boolean.
  Range of(const ir::Expr& e) const;
  Range value_of(const ir::Expr& e) const { return of(e).as(e.scalar()); }
  // Of operand `index`, once it is converted to what the operation takes.
  Range of_operand(const ir::Expr& e, size_t index) const;
  std::optional<Remainder> remainder_in(const ir::Expr& e) const;

  void set(const ir::Variable* variable, Range range);
  // Of all the variables that `stmt` assigns, nothing is known any more.
  void forget_assigned(const ir::Stmt& stmt);
  void assume(const ir::Expr& condition, bool holds);

  // undo() goes back to a mark, and returns what was known of the variables that have changed since.
  size_t mark() const { return trail_.size(); }
  Changes undo(size_t mark);
  // Takes on what holds after either of two paths from here.
  void join(const Changes& a, const Changes& b);

 private:
  Range of_variable(const ir::Variable* variable) const;
  Range evaluate(const ir::Expr& e, int depth) const;
  Range operand(const ir::Expr& e, size_t index, int depth) const;
  Range of_test(const ir::Expr& e, int depth) const;
  Range of_arithmetic(const ir::Expr& e, int depth) const;
  const ir::Expr* definition_of(const ir::Expr& e) const;
  const ir::Expr& resolved(const ir::Expr& e) const;
  bool is_same(const ir::Expr& a, const ir::Expr& b) const;
  void assume(const ir::Expr& condition, bool holds, int& fuel);
  void narrow(const ir::Expr& e, Range bounds);

  Place place_;
  // A stable variable has one value for as long as it is in scope. Only those are followed to their
  // definitions.
  std::unordered_map<const ir::Variable*, const ir::Expr*> stable_;
  std::unordered_map<const ir::Variable*, Range> known_;
  Changes trail_;
};

}  // namespace futhark_rt::passes::gpu
