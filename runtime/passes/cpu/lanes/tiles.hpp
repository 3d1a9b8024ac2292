// Tiles for a map of maps whose innermost loop reads something that all rows share, as a matrix product does.
//
//   for (i < n) for (j < m) {              for each block of columns j, in lanes {
//     s = 0;                                 for (k) panel[k] = b[k][j];
//     for (k) s += a[i][k] * b[k][j];        for (i, 4 at a time) {
//     c[i][j] = s;                             for (k) { x = panel[k]; s0 += a[i][k] * x; ... s3 += a[i +
//     3][k] * x; }
//   }                                          c[i][j] = s0; ... c[i + 3][j] = s3;
//                                          } }
//
// Each sum keeps its order. The shared values are read once for four rows, and from a panel that stays in the
// cache however they lay in memory.
#pragma once

#include "passes/cpu/lanes/plan.hpp"

namespace futhark_rt::passes::cpu {

// Whether the plan's iterations can go in any order, and any number of times.
bool is_plain_map(const Plan& plan);

// From the plan of the outer loop. Its only inner loop must be a plain map too, with no separation to check.
std::optional<Plan> plan_tiles(const Plan& rows);

}  // namespace futhark_rt::passes::cpu
