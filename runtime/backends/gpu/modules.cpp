#include "backends/gpu/modules.hpp"

#include "backends/gpu/build_inputs.hpp"
#include "core/files.hpp"
#include "core/tuning/kernel_cache.hpp"

namespace futhark_rt::core {
namespace {

constexpr size_t kMaxBinaryBytes = size_t{1} << 30;
// Stands for the options and source that the drivers add by themselves. Change it only when those change, so
// that a cache outlives an upgrade.
constexpr std::string_view kModuleRecipe = "1 module";
constexpr std::string_view kProgramRecipe = "2 program";
// Under which the first release stored both. Those entries are read, and none is written.
constexpr std::string_view kFirstRecipe = "1";

std::string cache_key(std::string_view recipe, const GpuDevice& device, const ModuleSpec& spec,
                      const Settings& settings) {
  std::vector<std::string_view> parts{recipe, device.info().identity, spec.source,
                                      settings.debug ? "debug" : ""};
  parts.insert(parts.end(), spec.options.begin(), spec.options.end());
  if (device.info().miscompiles_barriers) parts.emplace_back("barriers unoptimised, without lifetimes");
  return digest(parts);
}

std::unique_ptr<GpuDevice::Program> compile_uncached(Services& services, GpuDevice& device, ModuleSpec spec,
                                                     const char* event) {
  services.log().print("these kernels are not cached, as their build may read other files");
  // NVIDIA's OpenCL has a cache of its own, whose key leaves out included files too.
  if (device.dialect() == lmad::Dialect::opencl && device.info().has_ptx_clock)
    spec.options.push_back(fmt::format("-DFUTHARK_RT_BUILT_AT={}", now_ns()));
  std::unique_ptr<GpuDevice::Program> program;
  services.events().time({Category::compile, event}, [&] { program = device.compile(spec); });
  return program;
}

// `event` names the compile, if there is one.
std::unique_ptr<GpuDevice::Program> load_or_compile(Services& services, GpuDevice& device,
                                                    const ModuleSpec& spec, const std::string& cache_file,
                                                    bool afresh, const char* event) {
  const Settings& settings = services.settings();
  if (!is_self_contained(spec)) return compile_uncached(services, device, spec, event);
  const auto cache_for = [&](std::string_view recipe) {
    return KernelCache(settings.cache_dir, cache_file, cache_key(recipe, device, spec, settings));
  };
  const KernelCache cache = cache_for(spec.is_program ? kProgramRecipe : kModuleRecipe);
  std::optional<std::string> binary = afresh ? std::nullopt : cache.load();
  if (!binary && !afresh) binary = cache_for(kFirstRecipe).load();
  std::unique_ptr<GpuDevice::Program> program;
  if (binary)
    best_effort([&] {
      services.events().time({Category::compile, "load cached kernels"},
                             [&] { program = device.load(*binary, spec); });
    });
  if (program) return program;

  // PoCL would compile kernels that never run, and aborts on some of Futhark's. It has a cache of its own.
  const bool unasked = cache_file.empty() && settings.cache_dir_is_default;
  const bool stores = cache.enabled() && !(unasked && spec.is_program && device.info().compiles_lazily);
  services.events().time({Category::compile, event}, [&] {
    program = device.compile(spec);
    if (stores) best_effort([&] { cache.store(program->binary()); });
  });
  return program;
}

}  // namespace

std::unique_ptr<Module> build_module(Services& services, GpuDevice& device, const ModuleSpec& spec) {
  if (!spec.is_program) return load_or_compile(services, device, spec, "", false, "compile kernel");
  const Settings& settings = services.settings();
  if (!settings.load_binary.empty())
    return device.load(read_file(settings.load_binary, kMaxBinaryBytes), spec);
  const bool dumps = !settings.dump_binary.empty();
  auto program = load_or_compile(services, device, spec, settings.cache_file, dumps, "compile program");
  if (dumps) write_atomically(settings.dump_binary, program->dump(), Visibility::umask);
  return program;
}

std::unique_ptr<Module> build_for_profiling(Services& services, GpuDevice& device, const ModuleSpec& spec) {
  return load_or_compile(services, device, spec, "", false, "compile for profiling");
}

}  // namespace futhark_rt::core
