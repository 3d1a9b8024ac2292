// The functions of a program for the c or the multicore backend, while the passes work on them.
#pragma once

#include "ir/remark.hpp"
#include "ir/tree.hpp"

namespace futhark_rt::passes::cpu {

struct Options {
  bool builds_variants = true;
  // For tests.
  bool moves_any_size = false;
  bool builds_every_variant = false;
};

// A part of a variant that stands above the function that it came from.
struct Definition {
  std::string text{};  // directives, structures and tables
  std::optional<ir::Function> function{};
};

struct Program {
  Options options{};
  std::vector<ir::Function> functions{};
  std::map<std::string, std::vector<Definition>> definitions{};  // by the function that they go before
  std::vector<ir::Remark> remarks{};
  std::map<int, int> depths{};  // of the loops as they were read, by line
  int trials = 0;  // the loops that need an entry in `futhark_rt_trials`, of the generated `struct program`

  // Null if there is none.
  const ir::Function* find(std::string_view name) const;
  void remark(const ir::Function& function, const ir::Stmt& loop, std::string pass, bool is_applied,
              std::string text);
  // Makes a new entry, and returns it.
  ir::Expr new_trials(const ir::Var& context);
};

// Its `ctx`, or null.
ir::Var context_of(const ir::Function& function);

// Whether it is what the scheduler calls on each range of a parallel loop.
bool is_parallel_body(const ir::Function& function);

// The number of iterations, if that is a constant.
std::optional<int64_t> trip_count(const ir::Stmt& loop);

}  // namespace futhark_rt::passes::cpu
