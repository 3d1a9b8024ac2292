#include "backends/gpu/modules.hpp"

#include "core/files.hpp"
#include "core/kernel_cache.hpp"

namespace futhark_rt::core {
namespace {

constexpr size_t kMaxBinaryBytes = size_t{1} << 30;
// Stands for the options and source that the drivers add by themselves. Change it only when those change, so
// that a cache outlives an upgrade.
constexpr std::string_view kRecipe = "1";

std::string cache_key(const Driver& driver, const ModuleSpec& spec, const Settings& settings) {
  std::vector<std::string_view> parts{kRecipe, driver.info().identity, spec.source,
                                      settings.debug ? "debug" : ""};
  parts.insert(parts.end(), spec.options.begin(), spec.options.end());
  return digest(parts);
}

// `event` names the compile, if there is one.
std::unique_ptr<Driver::Program> load_or_compile(Context& context, Driver& driver, const ModuleSpec& spec,
                                                 const std::string& cache_file, bool afresh,
                                                 const char* event) {
  const KernelCache cache(context.settings().cache_dir, cache_file,
                          cache_key(driver, spec, context.settings()));
  std::unique_ptr<Driver::Program> program;
  if (const std::optional<std::string> binary = afresh ? std::nullopt : cache.load())
    best_effort([&] {
      context.events().time({Category::compile, "load cached kernels"},
                            [&] { program = driver.load(*binary, spec); });
    });
  if (program) return program;

  // PoCL would compile kernels that never run, and aborts on some of Futhark's. It has a cache of its own.
  const bool unasked = cache_file.empty() && context.settings().cache_dir_is_default;
  const bool stores = cache.enabled() && !(unasked && spec.is_program && driver.info().compiles_lazily);
  context.events().time({Category::compile, event}, [&] {
    program = driver.compile(spec);
    if (stores) best_effort([&] { cache.store(program->binary()); });
  });
  return program;
}

}  // namespace

std::unique_ptr<Module> build_module(Context& context, Driver& driver, const ModuleSpec& spec) {
  if (!spec.is_program) return load_or_compile(context, driver, spec, "", false, "compile kernel");
  const Settings& settings = context.settings();
  if (!settings.load_binary.empty())
    return driver.load(read_file(settings.load_binary, kMaxBinaryBytes), spec);
  const bool dumps = !settings.dump_binary.empty();
  auto program = load_or_compile(context, driver, spec, settings.cache_file, dumps, "compile program");
  if (dumps) write_atomically(settings.dump_binary, program->dump(), Visibility::umask);
  return program;
}

std::unique_ptr<Module> build_variant(Context& context, Driver& driver, const ModuleSpec& spec) {
  return load_or_compile(context, driver, spec, "", false, "compile for profiling");
}

}  // namespace futhark_rt::core
