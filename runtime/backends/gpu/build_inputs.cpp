#include "backends/gpu/build_inputs.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>

#include "core/text.hpp"

namespace futhark_rt::core {
namespace {

// A backslash at the end of a line joins it to the next, even inside a word.
std::string with_lines_joined(std::string_view source) {
  std::string joined;
  for (size_t at = 0; (at = source.find('\\')) != std::string_view::npos;) {
    const size_t end = source.find_first_not_of(" \t\r", at + 1);
    const bool joins = end != std::string_view::npos && source[end] == '\n';
    joined += source.substr(0, joins ? at : at + 1);
    source.remove_prefix((joins ? end : at) + 1);
  }
  return joined.append(source);
}

bool reads_outside(std::string_view text) {
  for (const std::string_view word : {"__has_include", "__has_embed", "__DATE__", "__TIME", "?\?/"})
    if (text.find(word) != std::string_view::npos) return true;
  // These come with the compiler, whose identity is in every key. Futhark's kernels name HIP's too.
  constexpr std::array<std::string_view, 4> kToolkit{"include <cuda_fp16.h>", "include <cuda_bf16.h>",
                                                     "include <cuda_fp8.h>", "include <hip/hip_fp16.h>"};
  for (const std::string_view word : {"include", "import", "embed"})
    for (size_t at = 0; (at = text.find(word, at)) != std::string_view::npos; ++at) {
      // The three spellings of #, and a comment that may stand after it.
      const std::string_view before = text.substr(0, text.substr(0, at).find_last_not_of(" \t\f\v") + 1);
      const bool is_directive = before.ends_with('#') || before.ends_with("%:") || before.ends_with("?\?=") ||
                                before.ends_with("*/");
      if (is_directive && std::none_of(kToolkit.begin(), kToolkit.end(), [&](std::string_view header) {
            return text.substr(at).starts_with(header);
          }))
        return true;
    }
  return false;
}

// Only options that are known to name no file or folder pass.
bool names_no_file(std::string_view option) {
  constexpr std::array<std::string_view, 24> kHarmless{"D",
                                                       "U",
                                                       "define-macro",
                                                       "undefine-macro",
                                                       "cl-",
                                                       "arch",
                                                       "gpu-architecture",
                                                       "std",
                                                       "maxrregcount",
                                                       "use_fast_math",
                                                       "fmad",
                                                       "ftz",
                                                       "prec-",
                                                       "restrict",
                                                       "lineinfo",
                                                       "generate-line-info",
                                                       "G",
                                                       "device-",
                                                       "default-device",
                                                       "extra-device-vectorization",
                                                       "dopt",
                                                       "disable-warnings",
                                                       "w",
                                                       "Werror"};
  // A word without a dash is the value of the option before it.
  if (!option.starts_with('-')) return !option.starts_with('@');
  option.remove_prefix(option.starts_with("--") ? 2 : 1);
  return std::any_of(kHarmless.begin(), kHarmless.end(),
                     [&](std::string_view start) { return option.starts_with(start); });
}

}  // namespace

std::vector<std::string> options_from_environment() {
  std::vector<std::string> options;
  for (const char* variable : {"POCL_EXTRA_BUILD_FLAGS", "OCLGRIND_BUILD_OPTIONS", "AMD_OCL_BUILD_OPTIONS",
                               "AMD_OCL_BUILD_OPTIONS_APPEND", "IGC_ExtraOCLOptions"})
    if (const char* value = std::getenv(variable)) options.emplace_back(value);
  return options;
}

bool is_self_contained(const ModuleSpec& spec) {
  std::vector<std::string> all = options_from_environment();
  all.insert(all.end(), spec.options.begin(), spec.options.end());
  for (const std::string& options : all) {
    const std::vector<std::string_view> words = split(options, " \t\n");
    if (reads_outside(options) || !std::all_of(words.begin(), words.end(), names_no_file)) return false;
  }
  return !reads_outside(with_lines_joined(spec.source));
}

}  // namespace futhark_rt::core
