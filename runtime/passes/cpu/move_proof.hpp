// Proves that a nest of loops only moves elements, by running its body on symbols.
//
//   for (i < n * m) { q = i / m; r = i - q * m; x = a[q + r * n]; b[q * m + r] = x; }
//
// Each index is a polynomial in the loops' counters and in the variables from outside. A division of a
// counter splits its dimension in two: here i becomes q * m + r. If every index is linear in the counters,
// its coefficients are strides. This nest is the move of shape {n, m} from strides {1, n} to {m, 1}.
#pragma once

#include "ir/tree.hpp"

namespace futhark_rt::passes::cpu {

struct MoveProof {
  std::vector<ir::Expr> conditions;     // that must hold, in this order
  std::vector<ir::Expr> moves;          // initialisers of futhark_rt_move
  std::optional<int64_t> elements = 0;  // in all the moves, if that is a constant
};

std::optional<MoveProof> prove_moves(const ir::Stmt& loop);

}  // namespace futhark_rt::passes::cpu
