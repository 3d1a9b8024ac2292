// The passes that make programs on the c and multicore backends faster. None changes a result, and each
// leaves out what it cannot prove. glue/loops.h has the code that they call.
#pragma once

#include <functional>

#include "passes/cpu/program.hpp"

namespace futhark_rt::passes::cpu {

// On the c backend, each outer loop becomes an event of the profile.
void time_outer_loops(Program& program);

// Atomics become plain accesses while no other thread runs, and always in a function's own scratch memory.
void relax_atomics(Program& program);

// Loops get variants that do several iterations at once, in vectors. The library keeps the fastest.
void build_variants(Program& program);

// Loops that only move elements may go to the copy engine.
void send_moves_to_the_engine(Program& program);

// Scratch memory comes from the context's pool, so that it is not mapped afresh for each call.
void pool_scratch(Program& program);

// The functions of generated C that do the program's own work.
Program read_program(std::string_view source, const Options& options);

// Runs all the passes, and calls `observe` with the name of each when it is done. Throws std::logic_error if
// they leave a tree that is not sound.
void optimise(Program& program, const std::function<void(std::string_view pass)>& observe = {});

// `source`, with the program's functions as they now are.
std::string written_into(std::string_view source, const Program& program);

// For people.
std::string dump(const Program& program);

}  // namespace futhark_rt::passes::cpu
