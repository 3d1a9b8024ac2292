#include "passes/cpu/lanes/site.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "ir/build.hpp"
#include "ir/forms.hpp"
#include "ir/parse.hpp"
#include "ir/print.hpp"
#include "ir/walk.hpp"

namespace futhark_rt::passes::cpu {
namespace {

using namespace ir;

std::string in_capitals(std::string text) {
  for (char& c : text) c = static_cast<char>(std::toupper(c));
  return text;
}

void define_variants(const Site& site, const std::string& name, int line, std::vector<Definition>& out) {
  std::string members;
  for (const Var& variable : site.members)
    members +=
        fmt::format(" {} {};", variable->type.is_memory() ? "unsigned char *" : c_name(variable->type.scalar),
                    variable->name);
  out.push_back(
      {fmt::format("struct {0} {{ futhark_rt_run run; struct futhark_context *ctx;{1} }};\n"
                   "#define futhark_rt_variables_t struct {0}",
                   name, members)});
  std::string table;
  for (const Site::Built& built : site.variants) {
    const std::string_view width = built.is_wide ? "WIDE" : "NARROW";
    const std::string condition =
        fmt::format("#if FUTHARK_RT_GLUE_{} && {}{}\n", width, site.condition,
                    built.host == Site::Host::any    ? ""
                    : built.host == Site::Host::wide ? " && FUTHARK_RT_GLUE_FOR_WIDE"
                                                     : " && !FUTHARK_RT_GLUE_FOR_WIDE");
    const std::string function = fmt::format("{}_{}", name, built.name);
    out.push_back(
        {fmt::format("{}#define FUTHARK_RT_GLUE_WANTS_{}\n#include <futhark_rt/glue/widths.h>\n#line {}",
                     condition, width, line)});
    out.push_back({.function = Function{fmt::format("FUTHARK_RT_GLUE_{}_VARIANT static void", width),
                                        function,
                                        {new_variable("run", "futhark_rt_run *")},
                                        built.variant.body}});
    out.push_back({"#endif"});
    table += fmt::format(
        "{0}.variants[FUTHARK_RT_VARIANT_{1}] = {2}, .least[FUTHARK_RT_VARIANT_{1}] = {3},\n#endif\n",
        condition, in_capitals(built.name), function, print(built.least));
  }
  const bool computes_aside = std::any_of(site.variants.begin(), site.variants.end(),
                                          [](const auto& b) { return b.variant.computes_aside; });
  out.push_back({fmt::format(
      "#undef futhark_rt_variables_t\nstatic const futhark_rt_loop {} = {{\n{}.computes_aside = {}}};", name,
      table, computes_aside)});
}

}  // namespace

std::string rounding_condition(const Stmt& loop) {
  std::set<Op> has;
  bool within_expression = false;
  each_expr(loop, [&](const Expr& e) {
    if (!is_real(e.operation.operands)) return;
    // The compiler multiplies for some powers and quotients.
    const auto multiplies = [](const Expr& x) {
      return x.op() == Op::mul || x.op() == Op::pow || (x.op() == Op::quot && !x.operands[1].variable);
    };
    has.insert(multiplies(e) ? Op::mul : e.op());
    within_expression |= e.op() == Op::mad || e.op() == Op::lerp ||
                         ((e.op() == Op::add || e.op() == Op::sub) &&
                          std::any_of(e.operands.begin(), e.operands.end(), multiplies));
  });
  VarMap<int> stores;
  const bool stores_pairs = any_stmt(
      loop, [&](const Stmt& s) { return s.kind == Stmt::Kind::store && ++stores[memory_of(*s.target)] > 1; });
  const bool may_fuse = has.contains(Op::mul) && (has.contains(Op::add) || has.contains(Op::sub));
  std::string condition = fmt::format("FUTHARK_RT_GLUE_FUSES < {}", within_expression ? 1 : may_fuse ? 2 : 3);
  if (may_fuse && stores_pairs && has.contains(Op::add) && has.contains(Op::sub))
    condition += " && !FUTHARK_RT_GLUE_FUSES_PAIRS";
  return condition;
}

void install(const Site& site, Stmt& loop, const Function& function, Program& program) {
  const std::string name = fmt::format("futhark_rt_loop_{}", program.trials);
  define_variants(site, name, loop.line, program.definitions[function.name]);

  const auto local = [&](std::string_view role, std::string_view type) {
    return new_variable(fmt::format("{}_{}", name, role), type);
  };
  const Var all = local("variables", "struct " + name);
  const Var next = local("next", "int64_t");
  const Var stop = local("stop", "int64_t");
  const Var varies = local("varies", "bool");
  const Var more = local("more", "bool");
  const Var context = context_of(function);
  const auto member_for = [&](const Var& variable) { return member(use(all), "." + variable->name); };
  Stmt give_once = block({assign(member(use(all), ".ctx"), use(context))});
  Stmt give = block({});
  Stmt take = block({});
  for (const Var& variable : site.members) {
    const Expr value = variable->type.is_block ? member(use(variable), ".mem") : use(variable);
    (site.changing.contains(variable) ? give : give_once).body.push_back(assign(member_for(variable), value));
    if (site.results.contains(variable)) take.body.push_back(assign(use(variable), member_for(variable)));
  }
  Expr least = site.variants[0].least;
  for (const Site::Built& built : site.variants)
    if (!built.is_wide) least = select(binary("<", built.least, least), built.least, least);

  const Expr begin = *loop.value;
  const Expr end = *loop.target;
  Stmt plain = loop;
  plain.value = use(next);
  plain.target = converted(end.scalar(), use(stop));
  const Stmt declarations = block(
      {declare(all), declare(next, begin), declare(stop, end),
       declare(varies,
               quote_expr(
                   "FUTHARK_RT_GLUE_NARROW && $0 && futhark_rt_glue_starts($1, &$2.run, &$3, $4, $5, $6, $7)",
                   {quote_expr(site.condition), use(context), use(all), symbol(name),
                    program.new_trials(context), least, use(next), use(stop)})),
       declare(more, literal("true"))});
  // The compiler is told what it knew of the counter before.
  const Stmt rest = quote(R"(if ($0) @0
      while ($1) {
        if ($0) { @1 $0 = futhark_rt_glue_advance(&$2.run); @2 $3 = $2.run.next; $4 = $2.run.stop; }
        $1 = $0;
        if ($3 < $5 || $4 > $6) __builtin_unreachable();
        @3
      })",
                          {use(varies), use(more), use(all), use(next), use(stop), begin, end},
                          {give_once, give, take, plain});
  loop = declarations;
  loop.body.insert(loop.body.end(), rest.body.begin(), rest.body.end());
}

}  // namespace futhark_rt::passes::cpu
