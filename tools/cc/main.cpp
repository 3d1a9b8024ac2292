// futhark-rt-cc: a stand-in for cc that puts Futhark-generated C on futhark-rt.
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <optional>
#include <regex>
#include <set>

#include "backends/cuda/toolkit.hpp"
#include "cc/lines.hpp"
#include "cc/process.hpp"
#include "cc/rewrite.hpp"
#include "files.hpp"

namespace futhark_rt::cc {
namespace {

namespace fs = std::filesystem;
using Words = std::vector<std::string>;

constexpr size_t kMaxSourceBytes = size_t{1} << 30;
constexpr const char* kRunningVariable = "FUTHARK_RT_CC_RUNNING";

constexpr std::string_view kUsage =
    R"(futhark-rt-cc: a stand-in for cc that puts Futhark programs on futhark-rt.

  CC=futhark-rt-cc futhark BACKEND prog.fut
  futhark-rt-cc [COMPILER ARGUMENTS]     compile and link, rewriting any Futhark-generated .c
  futhark-rt-cc --rewrite IN.c -o OUT.c  only rewrite, for another build system

FUTHARK_RT_CC names the compiler underneath (default: cc). Supports {}.
)";

// Relative to this program, so that an installation can be moved. The build tree has the same shape.
fs::path installed(const char* relative) {
  return (fs::read_symlink("/proc/self/exe").parent_path() / relative).lexically_normal();
}

std::optional<fs::path> cuda_toolkit() {
  for (const fs::path root : core::cuda::toolkit_roots())
    if (fs::exists(root / "include/cuda.h")) return root;
  return std::nullopt;
}

bool takes_a_value(const std::string& option) {
  static const std::set<std::string> kOptions{
      "-o",         "-I",  "-L",  "-D",  "-U",       "-x",      "-include", "-imacros", "-isystem", "-iquote",
      "-idirafter", "-MF", "-MT", "-MQ", "-Xlinker", "-Xclang", "-u",       "-z",       "-T"};
  return kOptions.contains(option);
}

// A generated file that reaches the compiler through #include would keep Futhark's runtime, unnoticed.
void refuse_included_programs(const fs::path& path, const std::string& source) {
  static const std::regex kInclude(R"re(#[ \t]*include[ \t]*"([^"]+\.c)")re");
  for (size_t at = 0; (at = source.find(".c\"", at)) != std::string::npos; ++at) {
    const size_t start = std::max(source.rfind('\n', at) + 1, at - std::min<size_t>(at, 1024));
    const std::string line = source.substr(start, at + 3 - start);
    std::smatch match;
    if (!std::regex_search(line, match, kInclude)) continue;
    const fs::path included = path.parent_path() / match[1].str();
    if (fs::is_regular_file(included) && is_generated(tools::read_text(included, kMaxSourceBytes)))
      throw std::runtime_error(fmt::format(
          "{} includes the generated file {}: compile that separately, or include the output of --rewrite",
          path.string(), included.string()));
  }
}

class Invocation {
 public:
  Invocation() {
    const char* compiler = std::getenv("FUTHARK_RT_CC");
    command_.emplace_back(compiler != nullptr && compiler[0] != '\0' ? compiler : "cc");
  }
  Invocation(const Invocation&) = delete;
  ~Invocation() {
    std::error_code ignored;
    if (!scratch_.empty()) fs::remove_all(scratch_, ignored);
  }

  int compile(const Words& arguments) {
    for (size_t i = 0; i < arguments.size(); ++i) {
      const std::string& word = arguments[i];
      if (takes_a_value(word) && i + 1 < arguments.size()) {
        command_.insert(command_.end(), {word, arguments[++i]});
        if (word == "-o") output_ = arguments[i];
        if (word == "-MF") dependency_file_ = arguments[i];
        if (word == "-L") library_folders_.emplace_back(arguments[i]);
      } else if (word == "-" || !word.starts_with('-')) {
        add_input(word);
      } else {
        add_option(word);
      }
    }
    if (has_input_) command_.insert(command_.end(), {"-isystem", installed(FUTHARK_RT_BIN_TO_INCLUDE)});
    if (has_input_ && toolkit_ && *toolkit_ != "/usr")
      command_.insert(command_.end(), {"-idirafter", *toolkit_ / "include"});
    if (has_input_ && links_) add_library();
    const int status = run(command_);
    if (status == 0 && writes_dependencies_) restore_dependencies();
    return status;
  }

 private:
  void add_input(const fs::path& path) {
    has_input_ = true;
    command_.push_back(path);
    if (path.extension() != ".c" || !fs::is_regular_file(path)) return;
    const std::string source = tools::read_text(path, kMaxSourceBytes);
    if (!is_generated(source)) return refuse_included_programs(path, source);

    const std::string rewritten = rewrite(source, path.string());
    if (!toolkit_ && contains(source, "#define FUTHARK_BACKEND_cuda"))
      throw std::runtime_error(
          "a CUDA program needs the CUDA toolkit's headers: install it, or set CUDA_HOME");
    // Under its own name, which is where the compiler takes the names of its outputs from.
    const fs::path folder = scratch() / std::to_string(originals_.size());
    fs::create_directory(folder);
    command_.back() = folder / path.filename();
    tools::write_text(command_.back(), rewritten);
    originals_.emplace_back(folder, path);
    command_.insert(command_.end(), {"-iquote", path.has_parent_path() ? path.parent_path() : "."});
  }

  void add_option(const std::string& option) {
    static const std::set<std::string> kStopsEarly{"-c", "-S", "-E", "-M", "-MM", "-fsyntax-only"};
    static const std::set<std::string> kLoadedAtRunTime{"-lcuda", "-lcudart", "-lnvrtc", "-lOpenCL"};
    if (kLoadedAtRunTime.contains(option)) return add_if_used(option.substr(2));
    if (kStopsEarly.contains(option)) links_ = false;
    if (option == "-MD" || option == "-MMD") writes_dependencies_ = true;
    if (option.starts_with("-L")) library_folders_.emplace_back(option.substr(2));
    command_.push_back(option);
  }

  // We need none of these, but the user's own code may.
  void add_if_used(const std::string& library) {
    const std::string file = fmt::format("lib{}.so", library);
    std::string found;
    run({command_[0], "-print-file-name=" + file}, &found);
    std::vector<fs::path> folders = library_folders_;
    if (found.starts_with('/')) folders.push_back(fs::path(found).parent_path());
    if (toolkit_)
      folders.insert(folders.end(), {*toolkit_ / "lib64", *toolkit_ / "lib", *toolkit_ / "lib64/stubs"});
    const auto folder =
        std::find_if(folders.begin(), folders.end(), [&](const fs::path& f) { return fs::exists(f / file); });
    if (folder != folders.end()) late_libraries_.push_back(*folder / file);
  }

  void add_library() {
    const fs::path archive = installed(FUTHARK_RT_BIN_TO_LIB) / "libfuthark_rt.a";
    // Kept private, so that two libraries in one process each have their own.
    command_.insert(command_.end(), {"-x", "none", archive, "-Wl,--exclude-libs,libfuthark_rt.a",
                                     "-Wl,--push-state,--as-needed"});
    command_.insert(command_.end(), late_libraries_.begin(), late_libraries_.end());
    command_.insert(command_.end(), {"-lstdc++", "-lm", "-ldl", "-Wl,--pop-state", "-pthread"});
  }

  // make would otherwise look for the temporary file.
  void restore_dependencies() const {
    for (const auto& [folder, original] : originals_) {
      fs::path file = dependency_file_;
      if (file.empty())
        file = fs::path(output_.empty() ? original.filename() : output_).replace_extension(".d");
      if (!fs::is_regular_file(file)) continue;
      std::string text = tools::read_text(file, kMaxSourceBytes);
      const auto escaped = [](const fs::path& path) {
        return std::regex_replace(path.string(), std::regex("[ #]"), "\\$&");
      };
      const std::string temporary = escaped(folder / original.filename());
      if (const size_t at = text.find(temporary); at != std::string::npos)
        tools::write_text(file, text.replace(at, temporary.size(), escaped(original)));
    }
  }

  const fs::path& scratch() {
    if (!scratch_.empty()) return scratch_;
    std::string name = fs::temp_directory_path() / "futhark-rt-XXXXXX";
    if (mkdtemp(name.data()) == nullptr)
      throw std::runtime_error(fmt::format("cannot create {}: {}", name, std::strerror(errno)));
    return scratch_ = name;
  }

  Words command_;
  Words late_libraries_;
  std::optional<fs::path> toolkit_ = cuda_toolkit();
  std::vector<fs::path> library_folders_;
  std::vector<std::pair<fs::path, fs::path>> originals_;  // the temporary's folder, and the user's file
  fs::path scratch_;
  fs::path output_;
  fs::path dependency_file_;
  bool has_input_ = false;
  bool links_ = true;
  bool writes_dependencies_ = false;
};

int rewrite_only(const Words& arguments) {
  if (arguments.size() != 4 || arguments[2] != "-o")
    throw std::runtime_error("usage: futhark-rt-cc --rewrite IN.c -o OUT.c");
  const std::string source = tools::read_text(arguments[1], kMaxSourceBytes);
  if (!is_generated(source))
    throw std::runtime_error(
        fmt::format("{}: not the output of {}, or already rewritten", arguments[1], kSupportedReleases));
  tools::write_text(arguments[3], rewrite(source, arguments[1]));
  return 0;
}

}  // namespace
}  // namespace futhark_rt::cc

int main(int argc, char** argv) {
  using namespace futhark_rt::cc;
  try {
    const Words arguments(argv + 1, argv + argc);
    if (arguments.empty() || arguments == Words{"--help"}) {
      fmt::print(arguments.empty() ? stderr : stdout, kUsage, kSupportedReleases);
      return arguments.empty() ? 2 : 0;
    }
    if (arguments[0] == "--rewrite") return rewrite_only(arguments);
    if (std::getenv(kRunningVariable) != nullptr)
      throw std::runtime_error(
          "the C compiler underneath is futhark-rt-cc again: set FUTHARK_RT_CC to a real one");
    setenv(kRunningVariable, "1", 1);
    return Invocation().compile(arguments);
  } catch (const std::exception& error) {
    std::cerr << "futhark-rt-cc: " << error.what() << '\n';
    return 1;
  }
}
