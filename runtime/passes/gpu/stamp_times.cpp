// Has a kernel note the device's clock when it starts and on every way out, for a profile.
#include "passes/gpu/stamp_times.hpp"

#include "ir/build.hpp"
#include "ir/parse.hpp"
#include "ir/walk.hpp"
#include "passes/gpu/edits.hpp"
#include "passes/gpu/passes.hpp"

namespace futhark_rt::passes::gpu {

using namespace ir;

bool stamp_times(Function& kernel) {
  if (any_stmt(kernel.body, [](const Stmt& s) { return s.kind == Stmt::Kind::opaque; })) return false;
  kernel.parameters.push_back(new_variable("futhark_rt_column", "int"));
  before_each_exit(kernel, quote("STAMP_END;"));
  prepend(kernel, quote("STAMP_START;"));
  return true;
}

// One build of a variant serves with and without a profile.
Outcome stamp_variant(Function& kernel, const Request& /*request*/) {
  before_each_exit(kernel, quote("if (futhark_rt_column != 0) futhark_rt_stamp_at(futhark_rt_column, 0);"));
  prepend(
      kernel,
      quote(
          "if (futhark_rt_column != 0 && get_tblock_id(0) == 0) futhark_rt_stamp_at(futhark_rt_column, 1);"));
  return done("it can note its own times");
}

}  // namespace futhark_rt::passes::gpu
