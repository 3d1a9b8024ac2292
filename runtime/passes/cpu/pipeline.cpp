#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "ir/parse.hpp"
#include "ir/print.hpp"
#include "ir/verify.hpp"
#include "ir/walk.hpp"
#include "passes/cpu/passes.hpp"

namespace futhark_rt::passes::cpu {
namespace {

struct Pass {
  std::string_view name;
  void (*run)(Program&);
};

// Variants are made from loops as Futhark wrote them, but for the atomics that they could not do. So the
// passes that put calls into loops come after.
constexpr std::array kPasses{Pass{"timing", time_outer_loops}, Pass{"atomics", relax_atomics},
                             Pass{"lanes", build_variants}, Pass{"moves", send_moves_to_the_engine},
                             Pass{"scratch", pool_scratch}};

void note_depths(const ir::Stmt& s, int depth, std::map<int, int>& depths) {
  if (s.is_loop()) depths[s.line] = depth++;
  for (const ir::Stmt& child : s.body) note_depths(child, depth, depths);
}

std::string definitions_before(const Program& program, const ir::Function& function, ir::Lines lines) {
  std::string text;
  if (const auto found = program.definitions.find(function.name); found != program.definitions.end())
    for (const Definition& definition : found->second)
      text += (definition.function ? ir::print(*definition.function, lines) : definition.text) + "\n";
  return text;
}

}  // namespace

Program read_program(std::string_view source, const Options& options) {
  Program program{options, ir::parse(source, [](std::string_view head, std::string_view name) {
                    return head.starts_with("FUTHARK_FUN_ATTR") || name.starts_with("futhark_mc_");
                  })};
  std::erase_if(program.functions, [&](const ir::Function& function) {
    const bool is_understood = context_of(function) && !ir::any_stmt(function.body, [](const ir::Stmt& s) {
                                 return s.kind == ir::Stmt::Kind::opaque;
                               });
    if (!is_understood)
      program.remark(
          function, function.body, "parse", false,
          "left alone, because its C is too large, too deeply nested, or not as Futhark writes it");
    return !is_understood;
  });
  for (const ir::Function& function : program.functions) note_depths(function.body, 0, program.depths);
  return program;
}

void optimise(Program& program, const std::function<void(std::string_view)>& observe) {
  if (observe) observe("parse");
  for (const Pass& pass : kPasses) {
    pass.run(program);
    if (observe) observe(pass.name);
  }
  for (const ir::Function& function : program.functions) {
    std::string fault = ir::fault_in(function);
    for (const Definition& definition : program.definitions[function.name])
      if (fault.empty() && definition.function) fault = ir::fault_in(*definition.function);
    if (!fault.empty()) throw std::logic_error(fmt::format("{}, {}", function.name, fault));
  }
}

std::string written_into(std::string_view source, const Program& program) {
  std::string text;
  size_t at = 0;
  int line = 1;
  const auto skip_to = [&](size_t end) {
    line += static_cast<int>(std::count(source.data() + at, source.data() + end, '\n'));
    at = end;
  };
  for (const ir::Function& function : program.functions) {
    text.append(source.substr(at, function.begin - at));
    skip_to(function.end);
    text +=
        fmt::format("\n{}#line {}\n{}\n#line {}\n", definitions_before(program, function, ir::Lines::fresh),
                    function.line, ir::print(function), line);
  }
  return text.append(source.substr(at));
}

std::string dump(const Program& program) {
  std::string text;
  for (const ir::Function& function : program.functions)
    text += definitions_before(program, function, ir::Lines::fresh) + ir::print(function, ir::Lines::fresh) +
            "\n\n";
  return text;
}

}  // namespace futhark_rt::passes::cpu
