// The check between a loop that only moves elements and the copy engine, which takes them in any order.
#pragma once

#include <futhark_rt/glue/loop_calls.h>

#include <span>

namespace futhark_rt::core {

class BlockPool;

// Whether it is proved that no element is written twice, and that none is both read and written.
bool are_independent(std::span<const futhark_rt_move> moves);

// If the move fills a very large block with zeros, this gives its pages back instead, and returns true. They
// then take no memory until they are touched, as those of calloc() do, which a C compiler makes of stock's
// code.
bool clear_lazily(BlockPool& pool, const futhark_rt_move& move);

// A negative extent is a loop that does not run.
int64_t elements_of(const futhark_rt_move& move);

}  // namespace futhark_rt::core
