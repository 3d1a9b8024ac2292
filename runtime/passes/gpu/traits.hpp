// What a kernel's tree shows about it. Wherever the tree is not as expected, the answer is the safe one.
#pragma once

#include "ir/tree.hpp"

namespace futhark_rt::passes::gpu {

struct Parameter {
  enum class Kind { integer, real, pointer };

  std::string name;
  Kind kind;
  size_t bytes;
  bool is_written = false;  // a pointer that is used in any way but to load from it
  // The blocks of a scan tell each other their sums here, and nothing reads it afterwards.
  bool is_scan_scratch = false;
};

struct Traits {
  std::string refusal;  // why the kernel cannot be rebuilt; if it is not empty, the rest may be incomplete

  // The arguments of a launch. On OpenCL the kernel has one more parameter before them, for shared memory.
  std::vector<Parameter> parameters{};
  bool has_shared_parameter = false;
  std::optional<size_t> failure_flag{};  // the argument that says whether an earlier kernel has failed

  // No thread depends on another: the kernel is a map, and any barriers that it has order nothing.
  bool has_independent_threads = false;
  bool has_volatile_memory = false;
  bool has_loops = false;
  bool has_reals = false;
  // Their rounding depends on the order of a block's warps, which in a small launch may always be the same.
  bool updates_reals_atomically = false;
  bool has_calls = false;  // of the program's own functions
  size_t size = 0;         // in nodes

  // Of the argument for this parameter, or past the last if it is none of the plain kernel's.
  size_t number_of(const ir::Var& parameter) const;
};

Traits traits_of(const ir::Function& kernel);

// Whether the name is one that Futhark makes from `stem`, by adding a number.
bool is_named(std::string_view name, std::string_view stem);

}  // namespace futhark_rt::passes::gpu
