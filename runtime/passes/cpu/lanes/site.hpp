// A loop that gets variants. The plain loop stays where it is, as Futhark wrote it but for its bounds, and
// does whatever they leave:
//
//   while (more) {
//     if (varies) more = futhark_rt_advance(&run);    // the variants, as far as they get
//     for (i = run.next; i < run.stop; i++) BODY
//   }
#pragma once

#include "passes/cpu/lanes/variant.hpp"

namespace futhark_rt::passes::cpu {

struct Site {
  // The machines on which a variant is compiled.
  enum class Host { any, narrow, wide };

  struct Built {
    std::string name;  // as in FUTHARK_RT_ADAPT_FORCE
    Variant variant;
    bool is_wide;
    ir::Expr least;  // the iterations that it does at once
    Host host;
  };

  ir::VarSet members;
  ir::VarSet changing;    // those that the plain loop assigns
  ir::VarSet results;     // those that a variant does
  std::string condition;  // for the preprocessor: that the compiler rounds the plain loop as the variants do
  std::vector<Built> variants{};
};

std::string rounding_condition(const ir::Stmt& simplified);

// Defines the variants above `function`, and has `loop` call them.
void install(const Site& site, ir::Stmt& loop, const ir::Function& function, Program& program);

}  // namespace futhark_rt::passes::cpu
