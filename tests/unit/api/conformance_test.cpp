#include "cli/conformance.hpp"

#include <futhark_rt/backend.h>

#include <cstring>
#include <map>
#include <set>

#include "backends/cuda/nvrtc.hpp"
#include "lmad/device/device_copy.hpp"
#include "lmad/host/host_copy.hpp"
#include "support/support.hpp"

using namespace futhark_rt;
using namespace futhark_rt::tools;

namespace {

using Failures = std::vector<std::string>;

std::vector<Case> all_cases(int random_count) {
  std::vector<Case> cases = systematic_cases();
  for (Case& c : random_cases(random_count, 7, 60'000)) cases.push_back(std::move(c));
  return cases;
}

Config config_for(const std::string& backend, bool lowered) {
  Config config;
  config.set("backend", backend).set("threads", "3");
  if (lowered) lower_thresholds(config);
  return config;
}

lmad::Plan plan_of(const Case& c) {
  return {c.element_bytes, c.shape, {c.dst.offset, c.dst.strides}, {c.src.offset, c.src.strides}};
}

std::set<lmad::DeviceKernel> kernels_for(const std::vector<Case>& cases, const lmad::DeviceOptions& options) {
  std::set<lmad::DeviceKernel> kernels;
  bool within_limits = true;
  for (const Case& c : cases) {
    lmad::for_each_launch(plan_of(c), options, [&](const lmad::DeviceLaunch& launch) {
      within_limits &= launch.kernel.threads <= options.max_threads &&
                       launch.shared_bytes <= options.max_shared_bytes &&
                       launch.arguments.size() + 3 * sizeof(void*) <= 1024;
      kernels.insert(launch.kernel);
    });
  }
  CHECK(within_limits);
  return kernels;
}

// Its handles are small numbers, so that treating one as a pointer would crash.
struct ToyAccelerator {
  std::map<futhark_rt_handle, std::vector<std::byte>> memory;
  futhark_rt_handle next = 1;

  static std::byte* at(void* self, futhark_rt_handle block, size_t offset, size_t bytes) {
    std::vector<std::byte>& whole = static_cast<ToyAccelerator*>(self)->memory.at(block);
    return &whole.at(offset + bytes - 1) + 1 - bytes;
  }

  futhark_rt_backend table() {
    futhark_rt_backend t{};
    t.struct_size = sizeof t;
    t.name = "toy";
    t.user = this;
    t.allocate = [](void* user, size_t bytes, futhark_rt_handle* out) {
      auto& self = *static_cast<ToyAccelerator*>(user);
      self.memory[*out = self.next++].resize(bytes);
      return FUTHARK_RT_OK;
    };
    t.release = [](void* user, futhark_rt_handle block) {
      static_cast<ToyAccelerator*>(user)->memory.erase(block);
    };
    t.write = [](void* user, futhark_rt_handle dst, size_t offset, const void* src, size_t bytes) {
      std::memcpy(at(user, dst, offset, bytes), src, bytes);
      return FUTHARK_RT_OK;
    };
    t.read = [](void* user, void* dst, futhark_rt_handle src, size_t offset, size_t bytes) {
      std::memcpy(dst, at(user, src, offset, bytes), bytes);
      return FUTHARK_RT_OK;
    };
    return t;
  }
};

}  // namespace

TEST_CASE("the reference notices a wrong element and a written gap", "[host]") {
  const Context context(config_for("c", false));
  const Case copy{"gaps", "", 1, {2}, {0, {2}}, {0, {1}}};
  const std::vector src{std::byte{1}, std::byte{2}};
  const auto accepts = [&](std::vector<std::byte> dst) {
    return matches_reference(context, copy, dst, src.data());
  };
  CHECK(accepts({src[0], kPoison, src[1]}));
  CHECK_FALSE(accepts({src[1], kPoison, src[0]}));
  CHECK_FALSE(accepts({src[0], src[0], src[1]}));
}

TEST_CASE("host copies conform, on every instruction set", "[host]") {
  const std::vector<Case> cases = all_cases(400);
  for (const lmad::HostKernels* kernels : lmad::supported_host_kernels()) {
    for (const auto& [backend, lowered] : {std::pair("c", false), {"c", true}, {"multicore", true}}) {
      INFO(kernels->name << " on " << backend << (lowered ? ", streaming" : ""));
      CHECK(run_conformance(Context(config_for(backend, lowered).set("isa", kernels->name)), cases) ==
            Failures{});
    }
  }
}

TEST_CASE("converting host copies conform, on every instruction set", "[host]") {
  const std::vector<Case> cases = all_cases(400);
  std::vector<Conversion> pairs = all_conversions();
  for (const lmad::HostKernels* kernels : lmad::supported_host_kernels()) {
    for (const bool lowered : {false, true}) {
      INFO(kernels->name << (lowered ? ", streaming" : ""));
      std::rotate(pairs.begin(), pairs.begin() + 37, pairs.end());
      const Context context(config_for("multicore", lowered).set("isa", kernels->name));
      CHECK(run_conformance(context, converting_cases(cases, lowered ? 3 : 5, pairs)) == Failures{});
    }
  }
}

TEST_CASE("transpositions conform whether or not their tiles are packed", "[host]") {
  std::vector<Case> cases;
  for (const int64_t element : {1, 3, 4, 12, 100}) {
    cases.push_back({"odd", "", element, {601, 270}, {1, {271, 1}}, {3, {1, 603}}});
    cases.push_back(
        {"mirrored, few rows", "", element, {2, 530, 40}, {0, {21200, 40, 1}}, {529, {530, -1, 1060}}});
  }
  const Case pixels{"pixels", "", 1, {190, 410, 3}, {0, {1230, 3, 1}}, {0, {3, 570, 1}}};
  for (const char* pair : {"f32:f16", "f64:u8", "i16:bool", "u8:f32", "i32:f32"})
    for (const Case& layout : {Case(cases[0]), Case(cases[1]), pixels})
      cases.push_back(layout.converting(parse_conversion(pair)));
  for (const lmad::HostKernels* kernels : lmad::supported_host_kernels()) {
    for (const int64_t packs : {0, 2}) {
      INFO(kernels->name << ", copy.pack_tiles=" << packs);
      Config config = config_for("multicore", true);
      config.set("isa", kernels->name)
          .set_param("copy.pack_tiles", packs)
          .set_param("copy.bytes_per_thread", 65536);
      CHECK(run_conformance(Context(config), cases) == Failures{});
    }
  }
}

TEST_CASE("transpositions tall enough to be swept in bands conform", "[host]") {
  const std::vector<Case> cases{
      {"mirrored", "", 1, {1031, 16411}, {3, {16420, 1}}, {1030, {-1, 1040}}},
      {"rows of two dimensions", "", 1, {1031, 131, 127}, {0, {16637, 127, 1}}, {0, {1, 1040, 136240}}}};
  const Context context(config_for("multicore", false));
  for (const Case& copy : cases) {
    INFO(copy.name);
    CHECK(passes(context, copy, {FUTHARK_RT_HOST, FUTHARK_RT_HOST}, 1));
  }
}

TEST_CASE("many short rows conform at every length", "[host]") {
  const Context context(config_for("c", false));
  for (int64_t bytes = 2; bytes <= 66; ++bytes) {
    CAPTURE(bytes);
    const Case rows{"", "", 1, {3, 45, bytes}, {5, {4000, 71, 1}}, {3000, {3400, -67, 1}}};
    CHECK(passes(context, rows, {FUTHARK_RT_HOST, FUTHARK_RT_HOST}, 1));
  }
}

TEST_CASE("a backend from outside conforms, and gets its memory back", "[host]") {
  ToyAccelerator toy;
  const futhark_rt_backend table = toy.table();
  const Config config;
  REQUIRE(futhark_rt_config_set_backend(config.get(), &table) == FUTHARK_RT_OK);
  CHECK(run_conformance(Context(config), all_cases(100)) == Failures{});
  CHECK(run_conformance(Context(config), converting_cases(all_cases(0), 11, all_conversions())) ==
        Failures{});
  CHECK(toy.next > 1);
  CHECK(toy.memory.empty());
}

TEST_CASE("device copies conform", "[device]") {
  const std::vector<Case> cases = all_cases(200);
  for (const std::string& backend : support::available_gpus()) {
    INFO(backend);
    CHECK(run_conformance(Context(config_for(backend, false)), cases) == Failures{});
    CHECK(run_conformance(Context(config_for(backend, true)), cases) == Failures{});
    // As on a device with little local memory and small work groups.
    Config small = config_for(backend, true);
    small.set("default_shared_memory", "2048").set_param("copy.threads", 32);
    CHECK(run_conformance(Context(small), random_cases(60, 8, 20'000)) == Failures{});
  }
}

TEST_CASE("converting device copies conform", "[device]") {
  const std::vector<Case> cases = converting_cases(all_cases(100), 7, few_conversions());
  for (const std::string& backend : support::available_gpus()) {
    INFO(backend);
    CHECK(run_conformance(Context(config_for(backend, true)), cases) == Failures{});
  }
}

TEST_CASE("transfers larger than the staging ring conform, both ways", "[device]") {
  const std::vector<Case> cases{{"flat", "", 1, {40'000'001}, {3, {1}}, {1, {1}}},
                                {"box", "", 4, {2100, 2500}, {0, {2500, 1}}, {77, {2600, 1}}},
                                {"transposed", "", 2, {3001, 1777}, {5, {1780, 1}}, {0, {1, 3001}}}};
  for (const std::string& backend : support::available_gpus()) {
    const Context context(config_for(backend, false));
    for (const Case& copy : cases) {
      INFO(backend << ' ' << copy.name);
      CHECK(passes(context, copy, {FUTHARK_RT_DEVICE, FUTHARK_RT_HOST}, 0));
      CHECK(passes(context, copy, {FUTHARK_RT_HOST, FUTHARK_RT_DEVICE}, 1));
    }
  }
}

TEST_CASE("launches keep to the device's limits", "[device]") {
  CHECK_FALSE(kernels_for(random_cases(500, 3, 50'000'000), {64, 4096}).empty());

  // The highest rank of a real copy, with every dimension reversed so that none merge.
  Case deep{"deep", "", 1, std::vector<int64_t>(30, 2), {}, {}};
  for (int d = 0; d < 30; ++d) {
    deep.dst.strides.push_back(int64_t{2} << d);
    deep.src.strides.push_back(int64_t{1} << (29 - d));
  }
  CHECK(kernels_for({deep}, {64, 4096}).size() == 1);
  int64_t threads = 0;
  lmad::for_each_launch(plan_of(deep), {64, 4096}, [&](const lmad::DeviceLaunch& launch) {
    threads += launch.blocks * launch.kernel.threads * launch.kernel.items;
  });
  CHECK(threads == deep.count());
}

TEST_CASE("a few dozen kernels serve every layout, and NVRTC compiles each", "[device]") {
  lmad::DeviceOptions options{1024, 48 << 10};
  options.tuning.min_tiled_units = 0;
  std::vector<Case> cases = all_cases(3000);
  const std::set<lmad::DeviceKernel> kernels = kernels_for(cases, options);
  CHECK(kernels.size() <= 27);
  CHECK(std::count_if(kernels.begin(), kernels.end(),
                      [](const auto& k) { return k.family == lmad::DeviceKernel::Family::tile; }) == 15);
#if HAS_CUDA
  for (const lmad::DeviceKernel& kernel : kernels) {
    constexpr int kOldestCapability = 75;
    const std::string source = kernel.source(lmad::Dialect::cuda);
    const auto compiled = core::cuda::compile_with_nvrtc({source, {}}, kOldestCapability, false);
    CHECK(compiled.ptx.find(".entry " + kernel.name()) != std::string::npos);
  }
#else
  WARN("NVRTC is skipped: this build has no CUDA toolkit");
#endif
}

// Hidden from the usual run, as it takes 9 GB on the host and as much on a device.
TEST_CASE("copies of more than 2^32 elements are right", "[.large]") {
  constexpr int64_t kRows = 65'539;
  constexpr int64_t kColumns = 65'601;
  constexpr int64_t kLong = (int64_t{1} << 31) + 6;
  for (const std::string& backend : support::available({"multicore", "opencl", "cuda"})) {
    const Context context(Config().set("backend", backend));
    const futhark_rt_device_info info = context.info();
    if (info.lockstep_width == 1) {
      WARN("skipped on " << info.name << ": a CPU device would need all of it twice in host memory");
      continue;
    }
    const futhark_rt_space space = backend == "multicore" ? FUTHARK_RT_HOST : FUTHARK_RT_DEVICE;
    CHECK(passes(context, {"square", "", 1, {kRows, kColumns}, {0, {kColumns, 1}}, {0, {1, kRows}}},
                 {space, space}, 0));
    CHECK(passes(context, {"planes", "", 1, {2, kLong}, {0, {kLong, 1}}, {0, {1, 2}}}, {space, space}, 0));
  }
}
