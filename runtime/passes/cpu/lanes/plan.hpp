// Decides how a block of a loop's iterations can run side by side, in lanes, with the results of running them
// in order. The C code no longer says which loops were maps, so this is proved anew.
//
//   for (i < n) {                          for each block of iterations {
//     x = exp(a[i]);                         x[lanes] = exp(a[i + lanes]);      the head: all lanes at once
//     b[i] = x;                              b[i + lanes] = x[lanes];
//     sum = sum + x;                         for (lane) sum = sum + x[lane];    the tail: one lane after
//     another
//   }                                      }
//
// A variant that meets a failed check, or a case that C leaves open, gives the block up, and the plain loop
// does it again. That is right only until something that the block read has been overwritten: see `in_place`.
// The tail may note what it overwrites, and put that back.
#pragma once

#include "ir/indices.hpp"
#include "passes/cpu/lanes/simplify.hpp"

namespace futhark_rt::passes::cpu {

// What planning asks about the function that the loop is in.
struct Surroundings {
  explicit Surroundings(const ir::Function& function);

  const ir::Function& function;
  ir::VarMap<const ir::Expr*> definitions;
  ir::VarSet changing;  // assigned, and not among the definitions
};

struct Plan {
  // A carried variable that only gathers values, by an operation whose order cannot matter.
  struct Fold {
    ir::Var variable;
    ir::Expr step;  // the operation, whose first operand is the variable
  };

  // One that gathers them likewise, but whose value each iteration may use, or replace by one of its own.
  // The head calls kName with its number, whether the old value is kept, and the operand. That gives the
  // variable's value at the start of each iteration.
  struct Scan {
    static constexpr std::string_view kName = "scan";

    ir::Var variable;
    ir::Op op;
    ir::Scalar type;  // of the operation
  };

  // Carried variables whose own steps go one lane after another, inside the head: see relay.hpp. The head
  // calls kName with the number of each, for the same as from a scan. The first call also has all that the
  // steps read.
  struct Relay {
    static constexpr std::string_view kName = "relay";

    std::vector<std::pair<ir::Var, ir::Var>> variables{};  // and what stands for each in the steps
    ir::Stmt steps{};
  };

  // The lanes are columns, and the head does all the rows from `first` to `end`: see tiles.hpp.
  struct Tiling {
    static constexpr int kLeastRows = 16;
    static constexpr int kMostRows = 256;

    ir::Var first;
    ir::Var end;
    ir::Expr columns;
  };

  ir::Var counter;
  std::optional<Tiling> tiling;
  std::vector<ir::Stmt> constants;
  ir::Stmt head;  // a block
  ir::Stmt tail;  // likewise
  std::vector<Fold> folds;
  std::vector<Scan> scans;
  std::optional<Relay> relay;

  // The scalars from outside.
  ir::VarSet inputs;   // only read, or memory
  ir::VarSet locals;   // assigned before they are read, and not read afterwards
  ir::VarSet steady;   // carried, and assumed to stay as they are, as the best so far of a search mostly does
  ir::VarSet carried;  // through the tail

  ir::VarMap<ir::Expr>
      scratch;          // memory that each iteration fills for itself, and its bytes. Each lane gets its own
  ir::VarSet in_place;  // memory that is stored to, and read as it was before the iteration
  bool scatters = false;  // whether two iterations may store to one element

  // All must hold, given `run` and `width`.
  std::vector<ir::Expr> aliasing;    // about which arrays are the same
  std::vector<ir::Expr> separation;  // about where in them the iterations are
};

// The variables of the head that are read after it.
ir::VarSet results_in_lanes(const Plan& plan);

enum class Ordering {
  least,
  relayed,   // carried scalars get a relay, if they can
  in_place,  // all memory that is updated in place goes to the tail
};

// `original` is the loop in the function, and `live` is as for simplify(). Throws Refusal.
Plan plan_lanes(const SimpleLoop& simple, const ir::Stmt& original, const ir::VarSet& live,
                const Surroundings& around, Ordering ordering);

}  // namespace futhark_rt::passes::cpu
