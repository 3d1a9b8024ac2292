// Rough cycles of plain code. They decide only which variants are worth the time to compile: the clock
// decides which run.
#pragma once

#include "ir/tree.hpp"

namespace futhark_rt::passes::cpu {

inline constexpr double kAtomicCycles = 20;

// Of the one operation, without its operands.
double scalar_cycles(const ir::Expr& e);
// Of the statement's own expressions.
double own_cycles(const ir::Stmt& s);
double scalar_cycles(const ir::Stmt& s);
// The least that an iteration takes, because it waits for a real from the one before.
double latency_of(const ir::Stmt& loop);
// A guess, unless it is a constant.
double likely_trips(const ir::Stmt& loop);

}  // namespace futhark_rt::passes::cpu
