#include "cc/rewrite.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>

#include "cc/passes.hpp"
#include "ir/build.hpp"
#include "passes/cpu/passes.hpp"

namespace futhark_rt::cc {
namespace {

// Without what an editor or a checkout adds: a byte order mark, and spaces or a CR at the ends of lines.
std::string cleaned(std::string_view source) {
  if (source.starts_with("\xEF\xBB\xBF")) source.remove_prefix(3);
  std::string text;
  while (!source.empty()) {
    const std::string_view line = source.substr(0, source.find('\n'));
    source.remove_prefix(std::min(line.size() + 1, source.size()));
    text.append(line.substr(0, line.find_last_not_of(" \t\r") + 1)).push_back('\n');
  }
  return text;
}

// Gives each loop's trials a place in the program's state, which starts as zeros. Returns whether it could.
bool make_room_for_trials(Program& program) {
  const Tokens state = find(program.code(), "struct program {");
  const Tokens allocation = find(program.code(), "ctx -> program = malloc ( sizeof ( struct program ) )");
  if (state.empty() || allocation.empty()) return false;
  program.insert_after(
      state, " futhark_rt_trial futhark_rt_trials[FUTHARK_RT_GLUE_TRIALS][FUTHARK_RT_TRIALS_PER_LOOP];");
  program.replace(allocation, "ctx->program = calloc(1, sizeof(struct program))");
  return true;
}

}  // namespace

bool is_generated(std::string_view source) {
  if (source.find("FUTHARK_") == std::string::npos) return false;
  bool marked = false;
  for (const Token& token : tokenize(source)) {
    if (token.text.starts_with("#include <futhark_rt/glue/helpers.h>")) return false;
    // Not the banner or the backend's macro, which a generated header has too.
    marked = marked || token.text.starts_with("// Start of context_prototypes.h") ||
             token.text.starts_with("#define FUTHARK_FUN_ATTR");
  }
  return marked;
}

RewriteOptions RewriteOptions::from_environment() {
  const auto variable = [](const char* name) {
    const char* value = std::getenv(name);
    return cleaned(value != nullptr ? value : "");
  };
  const std::string adapt = variable("FUTHARK_RT_ADAPT");
  const std::vector<Token> words = tokenize(adapt);
  if (!words.empty() && !matches(words, "0") && !matches(words, "1"))
    throw std::runtime_error(fmt::format("FUTHARK_RT_ADAPT: '{}' is not 0 or 1", text_of(words)));
  const std::string forced = variable("FUTHARK_RT_ADAPT_FORCE");
  return {.speeds_up = !matches(words, "0"),
          .loops = {.moves_any_size = forced.find("copies") != std::string::npos,
                    .builds_every_variant = !tokenize(forced).empty()}};
}

std::string rewrite(std::string_view source, std::string_view name, const RewriteOptions& options) {
  std::string text = cleaned(source);
  std::string prelude;
  const auto apply = [&](const auto& pass) {
    Program program(std::move(text));
    pass(program);
    text = program.edited();
  };
  try {
    bool speeds_up = false;
    apply([&](Program& program) {
      speeds_up = options.speeds_up && runs_on_cpu(program);
      replace_sections(program, speeds_up);
    });
    apply(patch_functions);
    apply(saturate_sizes);
    if (speeds_up) apply([&](Program& program) { speeds_up = make_room_for_trials(program); });
    if (speeds_up) {
      passes::cpu::Program program = passes::cpu::read_program(text, options.loops);
      passes::cpu::optimise(program);
      text = passes::cpu::written_into(text, program);
      prelude = fmt::format("#define FUTHARK_RT_GLUE_TRIALS {}\n", std::max(program.trials, 1));
#ifdef __x86_64__
      if (__builtin_cpu_supports("avx512vbmi")) prelude += "#define FUTHARK_RT_GLUE_HOST_IS_WIDE\n";
#endif
    }
  } catch (const std::runtime_error& error) {
    throw std::runtime_error(fmt::format("{}: {}\nfuthark-rt supports the unedited output of {}.", name,
                                         error.what(), kSupportedReleases));
  }
  return fmt::format("{}#line 1 {}\n{}", prelude, ir::string_literal(name).text, text);
}

}  // namespace futhark_rt::cc
