// Has a kernel read the source of a transposition in the place of its result. Futhark transposes an array so
// that neighbouring threads read neighbouring words, but the cache does that for short rows at less cost.
//
//   x = copy[i]   becomes   x = i < count ? source[i % rows * columns + i / rows] : copy[i]
#include <fmt/format.h>

#include <sstream>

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

Expr folded_load(const Expr& original, const Fold& fold, const Var& source) {
  const Expr index = cast("int64_t", original.operands[1]);
  Expr place = integer(0, Scalar::i64);
  int64_t count = 1;
  for (const Fold::Axis& axis : fold.axes) {
    const Expr within =
        &axis == &fold.axes.back() ? index : binary("%", index, integer(count * axis.extent, Scalar::i64));
    const Expr digit = count == 1 ? within : binary("/", within, integer(count, Scalar::i64));
    place = quote_expr("$0 + $1 * $2", {place, digit, integer(axis.stride, Scalar::i64)});
    count *= axis.extent;
  }
  return quote_expr("$0 >= 0 && $0 < $1 ? $2 : $3",
                    {index, integer(count, Scalar::i64),
                     load(cast(original.operands[0].text, use(source)), place), original});
}

}  // namespace

std::string suffix_for(const Fold& fold) {
  std::string text = fmt::format("~{},{}", fold.argument, fold.element);
  for (const Fold::Axis& axis : fold.axes) text += fmt::format(",{}x{}", axis.extent, axis.stride);
  return text;
}

std::vector<Fold> folds_in(std::string_view name) {
  std::vector<Fold> folds;
  std::istringstream text{std::string(name.substr(std::min(name.find('~'), name.size())))};
  for (char mark = 0; text >> mark;) {
    if (mark == '~') {
      text >> folds.emplace_back().argument >> mark >> folds.back().element;
    } else {
      text >> folds.back().axes.emplace_back().extent >> mark >> folds.back().axes.back().stride;
    }
  }
  return folds;
}

Outcome fold_copies(Function& kernel, const Request& request) {
  if (request.recipe.steps > 1) return skipped("its steps read what it writes");
  for (const Fold& fold : request.known.folds) {
    const std::string& name = request.traits.parameters.at(fold.argument).name;
    const auto reads_copy = [&](const Expr& e) {
      return e.kind == Expr::Kind::load && memory_of(e) && memory_of(e)->name == name;
    };
    if (any_expr(kernel.body, [&](const Expr& e) {
          return reads_copy(e) && (bytes_of(e.scalar()) != fold.element || e.operands.size() != 2 ||
                                   e.operands[0].kind != Expr::Kind::cast);
        }))
      return skipped("it reads the copy in pieces of another size");
    // A load that is known not to change may be moved ahead of the wait for the kernel before.
    const Var source =
        new_variable("futhark_rt_source_" + name, request.recipe.starts_early
                                                      ? "__global unsigned char *"
                                                      : "__global unsigned char * VARIANT_RESTRICT");
    rewrite_exprs(kernel.body, [&](Expr& e) {
      if (reads_copy(e)) e = folded_load(e, fold, source);
    });
    prepend(kernel, quote("$0 = VARIANT_ALIGNED($0);", {use(source)}));
    kernel.parameters.push_back(source);
  }
  return done("it reads the sources of transpositions");
}

}  // namespace futhark_rt::passes::gpu
