// Replaces the sizes that the compiler is given by their values, so that later passes can read them, and can
// copy code without its #define.
#include "ir/build.hpp"
#include "ir/walk.hpp"
#include "passes/gpu/edits.hpp"
#include "passes/gpu/passes.hpp"

namespace futhark_rt::passes::gpu {

using namespace ir;

Outcome expand_macros(Function& kernel, const Request& request) {
  std::map<std::string, std::string> long_names;
  for (const Stmt& s : kernel.body.body)
    if (std::optional<Macro> macro = macro_in(s)) long_names[macro->name] = macro->value;
  std::erase_if(kernel.body.body, [&](const Stmt& s) {
    constexpr std::string_view kUndefine = "#undef ";
    return macro_in(s) ||
           (s.text.starts_with(kUndefine) && long_names.contains(s.text.substr(kUndefine.size())));
  });

  int expanded = 0;
  rewrite_exprs(kernel.body, [&](Expr& e) {
    // Only now are the types of its operands known.
    if (e.kind == Expr::Kind::binary && e.operation.operands == Scalar::none)
      e = binary(e.text, std::move(e.operands[0]), std::move(e.operands[1]));
    if (e.kind == Expr::Kind::unary && e.op() != Op::address) e = unary(e.text, std::move(e.operands[0]));
    if (e.kind != Expr::Kind::symbol) return;
    if (const auto found = long_names.find(e.text); found != long_names.end()) e.text = found->second;
    const auto found = request.target.macros.find(e.text);
    if (found == request.target.macros.end()) return;
    const int64_t value = found->second;
    e = integer(value, value == static_cast<int32_t>(value) ? Scalar::i32 : Scalar::i64);
    ++expanded;
  });
  return expanded != 0 ? done("its sizes are written out") : skipped("it uses no size of the build");
}

}  // namespace futhark_rt::passes::gpu
