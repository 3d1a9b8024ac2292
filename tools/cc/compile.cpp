#include "cc/compile.hpp"

#include <algorithm>
#include <optional>
#include <set>

#include "backends/cuda/toolkit.hpp"
#include "cc/process.hpp"
#include "cc/rewrite.hpp"
#include "cc/scratch.hpp"
#include "files.hpp"

namespace futhark_rt::cc {
namespace {

namespace fs = std::filesystem;

// Only the runtime that is cut has this name. However a generated file gets past the wrapper, through an
// #include for example, the compiler stops there.
constexpr const char* kRefuseStock =
    R"(-Dbackend_context_config_teardown=_Pragma("GCC error \"futhark-rt-cc cannot rewrite a generated file that is )"
    R"(included: compile it separately, or include the output of --rewrite\"") backend_context_config_teardown)";

// Relative to this program, so that an installation can be moved. The build tree has the same shape.
fs::path installed(const char* relative) {
  return (fs::read_symlink("/proc/self/exe").parent_path() / relative).lexically_normal();
}

std::optional<fs::path> cuda_toolkit() {
  for (const fs::path root : core::cuda::toolkit_roots())
    if (fs::exists(root / "include/cuda.h")) return root;
  return std::nullopt;
}

// A program and perhaps arguments, as in "ccache gcc".
Words compiler_underneath() {
  const char* variable = std::getenv("FUTHARK_RT_CC");
  const std::string text = variable != nullptr ? variable : "";
  std::error_code error;
  if (fs::is_regular_file(text, error)) return {text};
  const Words words = split_words(text);
  return words.empty() ? Words{"cc"} : words;
}

std::string escaped(std::string_view path, bool for_make) {
  std::string text;
  for (const char c : path) {
    if (for_make ? c == ' ' || c == '#' : c == '"' || c == '\\') text += '\\';
    if (for_make && c == '$') text += '$';
    text += c;
  }
  return text;
}

class Compilation {
 public:
  explicit Compilation(const Words& arguments) : line_(arguments), words_(line_.words) {
    // Whoever asks for less wants a quick build.
    const std::string_view level = line_.last("-O");
    options_.loops.builds_variants = level == "-O2" || level == "-O3" || level == "-Ofast";
  }

  int run() {
    for (const CommandLine::Input& input : line_.inputs)
      if (input.is_c) rewrite_input(words_[input.word]);
    if (!line_.inputs.empty()) add_headers();
    if (!line_.inputs.empty() && !line_.has({"-c", "-S", "-E", "-M", "-MM", "-fsyntax-only"}))
      add_libraries();
    if (line_.used_response_file)
      words_ = {fmt::format("@{}", scratch_.add("arguments", quote_words(words_)).string())};
    words_.insert(words_.begin(), compiler_.begin(), compiler_.end());

    const bool prints_paths = !copies_.empty() && line_.has({"-E", "-M", "-MM"});
    std::string output;
    const int status = run_process(words_, prints_paths ? &output : nullptr, standard_input_);
    std::cout << with_original_paths(output, line_.has({"-M", "-MM"}));
    if (status == 0 && !copies_.empty()) restore_paths_in_files();
    return status;
  }

 private:
  struct Copy {
    fs::path path;
    fs::path original;
  };

  void rewrite_input(std::string& word) {
    const bool piped = word == "-";
    std::error_code error;
    if (!piped && !fs::is_regular_file(word, error)) return;
    std::string source = tools::read_text(word, kMaxSourceBytes);
    const bool generated = is_generated(source);
    if (generated && !toolkit_ && source.find("\n#define FUTHARK_BACKEND_cuda") != std::string::npos)
      throw std::runtime_error(
          "a CUDA program needs the CUDA toolkit's headers: install it, or set CUDA_HOME");
    if (generated) source = rewrite(source, piped ? "<stdin>" : word, options_);
    if (generated && source.find("\n#include <futhark_rt/glue/loops.h>") != std::string::npos) ++sped_up_;
    if (piped) {
      standard_input_ = scratch_.add("input", source);
    } else if (generated) {
      // Under its own name, which is where the compiler takes the names of its outputs from.
      copies_.push_back({scratch_.add(fs::path(word).filename(), source), word});
      word = copies_.back().path;
    }
  }

  // None of ours may change what the program computes. The glue only has to learn those of the user's that
  // leave no macro behind.
  void add_loop_options(Words& first) const {
    for (const char* option : {"-mno-avx", "-mno-sse", "-mno-fma", "-mno-bmi", "-mno-popcnt", "-masm=intel"})
      if (!line_.last(option).empty()) first.emplace_back("-DFUTHARK_RT_GLUE_NO_VECTORS");
    const std::string_view contraction = line_.last("-ffp-contract");
    if (contraction.ends_with("=off")) first.emplace_back("-DFUTHARK_RT_GLUE_CONTRACT_OFF");
    if (contraction.ends_with("=fast")) first.emplace_back("-DFUTHARK_RT_GLUE_CONTRACT_FAST");
    const auto sources =
        std::count_if(line_.inputs.begin(), line_.inputs.end(), [](const auto& in) { return !in.is_linked; });
    // Where a short loop happens to start can cost it a quarter of its speed.
    if (sources == sped_up_) first.insert(first.end(), {"-fno-plt", "-falign-loops=64"});
  }

  void add_headers() {
    Words first;
    for (const Copy& copy : copies_) {
      const fs::path folder = copy.original.parent_path();
      first.insert(first.end(), {"-iquote", folder.empty() ? "." : folder});
      if (folder.string().find('=') == std::string::npos)
        first.push_back(fmt::format("-fdebug-prefix-map={}={}", copy.path.parent_path().string(),
                                    folder.empty() ? "." : folder.string()));
    }
    if (std::any_of(line_.inputs.begin(), line_.inputs.end(), [](const auto& input) { return input.is_c; }))
      first.emplace_back(kRefuseStock);
    if (sped_up_ != 0) add_loop_options(first);
    leading_ = first.size();
    words_.insert(words_.begin(), first.begin(), first.end());
    words_.insert(words_.end(), {"-isystem", installed(FUTHARK_RT_BIN_TO_INCLUDE)});
    if (toolkit_ && *toolkit_ != "/usr") words_.insert(words_.end(), {"-idirafter", *toolkit_ / "include"});
  }

  std::optional<fs::path> find_library(const std::string& name) const {
    const std::string file = fmt::format("lib{}.so", name);
    Words question = compiler_;
    question.push_back("-print-file-name=" + file);
    std::string found;
    run_process(question, &found);
    std::vector<fs::path> folders = line_.library_folders;
    if (found.starts_with('/')) folders.push_back(fs::path(found).parent_path());
    if (toolkit_)
      folders.insert(folders.end(), {*toolkit_ / "lib64", *toolkit_ / "lib", *toolkit_ / "lib64/stubs"});
    for (const fs::path& folder : folders)
      if (fs::exists(folder / file)) return folder / file;
    return std::nullopt;
  }

  void add_libraries() {
    // Kept private, so that two libraries in one process each have their own.
    Words last{"-x", "none", installed(FUTHARK_RT_BIN_TO_LIB) / "libfuthark_rt.a",
               "-Wl,--exclude-libs,libfuthark_rt.a", "-Wl,--push-state,--as-needed"};
    // We load these at run time, but the user's own code may need them.
    static const std::set<std::string> kDrivers{"-lcuda", "-lcudart", "-lnvrtc", "-lOpenCL"};
    for (auto option = line_.options.rbegin(); option != line_.options.rend(); ++option) {
      const std::string& word = line_.words[*option];
      if (!kDrivers.contains(word)) continue;
      words_.erase(words_.begin() + static_cast<ptrdiff_t>(leading_ + *option));
      if (const auto library = find_library(word.substr(2))) last.push_back(*library);
    }
    if (line_.has({"-static-libstdc++"})) {
      last.insert(last.end(), {"-l:libstdc++.a", "-Wl,--exclude-libs,libstdc++.a"});
    } else {
      last.emplace_back("-lstdc++");
    }
    last.insert(last.end(), {"-lm", "-ldl", "-Wl,--pop-state", "-pthread"});
    words_.insert(words_.end(), last.begin(), last.end());
  }

  std::string with_original_paths(std::string text, bool for_make) const {
    for (const Copy& copy : copies_) {
      const std::string temporary = escaped(copy.path.string(), for_make);
      const std::string original = escaped(copy.original.string(), for_make);
      for (size_t at = 0; (at = text.find(temporary, at)) != std::string::npos; at += original.size())
        text.replace(at, temporary.size(), original);
    }
    return text;
  }

  // make and ccache would otherwise look for the temporary file.
  void restore_paths_in_files() const {
    const auto restore = [&](const fs::path& file, bool for_make) {
      if (!fs::is_regular_file(file)) return;
      const std::string text = tools::read_text(file, kMaxSourceBytes);
      if (const std::string restored = with_original_paths(text, for_make); restored != text)
        tools::write_text(file, restored);
    };
    if (line_.has({"-E", "-M", "-MM"})) restore(line_.output, line_.has({"-M", "-MM"}));
    restore(line_.dependency_file, true);
    if (!line_.has({"-MD", "-MMD"})) return;
    if (!line_.output.empty()) restore(fs::path(line_.output).replace_extension(".d"), true);
    for (const Copy& copy : copies_)
      for (const char* prefix : {"", "a-"}) restore(prefix + copy.original.stem().string() + ".d", true);
  }

  CommandLine line_;
  Words words_;
  size_t leading_ = 0;  // words of ours in front of the user's
  Words compiler_ = compiler_underneath();
  std::optional<fs::path> toolkit_ = cuda_toolkit();
  RewriteOptions options_ = RewriteOptions::from_environment();
  int sped_up_ = 0;  // inputs whose loops were rewritten
  Scratch scratch_;
  std::vector<Copy> copies_;
  fs::path standard_input_;
};

}  // namespace

int compile(const Words& arguments) { return Compilation(arguments).run(); }

}  // namespace futhark_rt::cc
