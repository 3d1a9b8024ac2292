// Gives the tiles of a single-pass scan more threads and more elements. Futhark sizes them as if every block
// had 1,024 threads, so a scan of tuples spends its time waiting for the tile before.
//
// Integers add up to the same in any grouping. There are fewer tiles than before, so the scratch arrays that
// the host made are large enough. The last tile may lie wholly past the end, where it does nothing.
#include <fmt/format.h>

#include "ir/build.hpp"
#include "ir/forms.hpp"
#include "ir/parse.hpp"
#include "ir/usage.hpp"
#include "ir/walk.hpp"
#include "passes/gpu/edits.hpp"
#include "passes/gpu/passes.hpp"

namespace futhark_rt::passes::gpu {
namespace {

using namespace ir;

constexpr int64_t kMaxScanThreads = 1024;
// More would not stay in registers.
constexpr int64_t kMaxScanElements = 48;

Var sole_parameter(const Function& kernel, std::string_view stem) {
  std::vector<Var> found;
  for (const Var& parameter : kernel.parameters)
    if (is_named(parameter->name, stem)) found.push_back(parameter);
  return found.size() == 1 ? found[0] : nullptr;
}

// The operator is applied in the loops that go through volatile memory.
bool scans_reals(const Stmt& body) {
  return any_stmt(body, [](const Stmt& s) {
    return s.kind == Stmt::Kind::repeated && Usage(s).has_volatile &&
           any_expr(s, [](const Expr& e) { return is_real(e.scalar()) || e.kind == Expr::Kind::call; });
  });
}

// Such memory was sized for the threads and elements that a block had.
bool has_memory_for_each_block(const Stmt& body) {
  VarSet by_block;
  const auto depends = [&](const Expr& whole) {
    return any_expr(whole, [&](const Expr& e) {
      return e.op() == Op::block_id || (e.variable && by_block.contains(e.variable));
    });
  };
  for (size_t known = SIZE_MAX; known != by_block.size();) {
    known = by_block.size();
    each_stmt(body, [&](const Stmt& s) {
      if (s.defined() && s.value && depends(*s.value)) by_block.insert(s.defined());
    });
  }
  return any_expr(body, [&](const Expr& e) {
    return (e.kind == Expr::Kind::load || e.kind == Expr::Kind::call) && depends(e);
  });
}

}  // namespace

Outcome grow_scan(Function& kernel, const Request& request) {
  const Var tiles = sole_parameter(kernel, "num_virt_blocks");
  const Var all_threads = sole_parameter(kernel, "num_virt_threads");
  if (!tiles || !all_threads || !sole_parameter(kernel, "global_dynid_mem")) return skipped("it is no scan");
  if (scans_reals(kernel.body))
    return skipped("other sizes would add its floating-point numbers in another order");

  std::map<std::string, int64_t> sizes;
  int64_t threads = 0;
  int64_t elements = 0;
  bool has_other_sizes = has_memory_for_each_block(kernel.body);
  const auto grown = [&] { return (elements * request.recipe.scan_elements - 1) | 1; };  // odd, for the banks
  for (const Stmt& s : kernel.body.body) {
    const std::optional<Macro> macro = macro_in(s);
    if (!macro) continue;
    const auto found = request.target.macros.find(macro->value);
    const int64_t value = found != request.target.macros.end() ? found->second : 0;
    if (threads == 0 && is_named(macro->name, "segscan_tblock_sizze")) {
      threads = value;
      sizes[macro->name] = threads * request.recipe.scan_threads;
    } else if (elements == 0 && is_named(macro->name, "chunk_sizze")) {
      elements = value;
      sizes[macro->name] = request.recipe.scan_elements == 1 ? elements : grown();
    } else {
      has_other_sizes |= any_expr(kernel.body, [&](const Expr& e) { return e.text == macro->name; });
    }
  }
  if (has_other_sizes || threads <= 0 || elements <= 0 || request.known.threads != threads)
    return skipped("more than the scan depends on its sizes");
  const int64_t new_threads = threads * request.recipe.scan_threads;
  const int64_t new_elements = request.recipe.scan_elements == 1 ? elements : grown();
  if (new_threads > kMaxScanThreads || new_elements > std::max(elements, kMaxScanElements) ||
      new_threads * new_elements < threads * elements * 3 / 2)
    return skipped("its tiles cannot grow by that much");

  rewrite_exprs(kernel.body, [&](Expr& e) {
    if (e.kind == Expr::Kind::symbol && sizes.contains(e.text)) e = integer(sizes[e.text]);
  });
  prepend(kernel, quote("$0 = sdiv_up64($0 * $2, $3); $1 = $0 * $4;",
                        {use(tiles), use(all_threads), integer(threads * elements),
                         integer(new_threads * new_elements), integer(new_threads)}));
  return done(fmt::format("the scan takes {} elements at a time, for {}", new_threads * new_elements,
                          threads * elements));
}

}  // namespace futhark_rt::passes::gpu
