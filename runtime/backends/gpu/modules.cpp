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

}  // namespace

std::unique_ptr<Module> build_module(Context& context, Driver& driver, const ModuleSpec& spec) {
  const Settings& settings = context.settings();
  if (spec.is_program && !settings.load_binary.empty())
    return driver.load(read_file(settings.load_binary, kMaxBinaryBytes), spec);

  const KernelCache cache(settings.cache_dir, spec.is_program ? settings.cache_file : "",
                          cache_key(driver, spec, settings));
  const bool dumps = spec.is_program && !settings.dump_binary.empty();
  std::unique_ptr<Driver::Program> program;
  if (const std::optional<std::string> binary = dumps ? std::nullopt : cache.load())
    best_effort([&] {
      context.events().time({Category::compile, "load cached kernels"},
                            [&] { program = driver.load(*binary, spec); });
    });
  if (program) return program;

  context.events().time({Category::compile, spec.is_program ? "compile program" : "compile kernel"}, [&] {
    program = driver.compile(spec);
    if (cache.enabled()) best_effort([&] { cache.store(program->binary()); });
  });
  if (dumps) write_atomically(settings.dump_binary, program->dump(), Visibility::umask);
  return program;
}

}  // namespace futhark_rt::core
