// Compiles in another process, which carries on when this one ends. So a short program gets its variants too,
// and exiting, forking and freeing a context never wait for a compiler, or leave one of its locks held.
#pragma once

#include "backends/gpu/adapt/order.hpp"

namespace futhark_rt::core::adapt {

// Returns as soon as the process has detached itself. Throws if it could not be started.
void compile_in_background(const Order& order);

// The executable of tools/jit, which the build embeds in the library.
std::string_view compiler_executable();

// For a compiler, which has the cache's folder open. While it lives, is_being_compiled() is true of its
// program.
void claim_program(int folder, const Order& order);
bool is_being_compiled(const Order& order);

}  // namespace futhark_rt::core::adapt
