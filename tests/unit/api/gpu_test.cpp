#include <futhark_rt/codegen.h>

#include "../../../examples/dialect.hpp"
#include "support/support.hpp"

using namespace futhark_rt;
using support::Has;

namespace {

constexpr const char* kSource =
    "KERNEL set(GLOBAL int* out, int more) { out[THREAD(0)] = BASE + more + THREAD(0); }";

std::vector<int> run_kernel(const Context& context, int64_t base) {
  std::vector<int> out(2);
  const Buffer device = context.allocate(FUTHARK_RT_DEVICE, 8);
  context.build(in_dialect(context, kSource), {{"BASE", base}})
      .launch("set", {{1, 1, 1}, {2, 1, 1}}, device, 5);
  context.copy(context.wrap(out).view<int>({2}), device.view<int>({2}));
  return out;
}

}  // namespace

TEST_CASE("a user's kernel is compiled once, and again only if it or the cache changes", "[api]") {
  for (const std::string& backend : support::available_gpus()) {
    const support::TempDir dir;
    const auto report_of_run = [&](int base) {
      const Context context(
          Config().set("backend", backend).set("cache_dir", dir.path()).set("profile", "1"));
      CHECK(run_kernel(context, base) == std::vector{base + 5, base + 6});
      return context.report();
    };
    const Has compiled{R"("name":"compile kernel")"};
    CHECK(report_of_run(10) == compiled);
    const std::string cached = report_of_run(10);
    CHECK_FALSE(cached == compiled);
    CHECK(cached == Has{R"("name":"set","category":"kernel")"});
    REQUIRE(dir.files().size() == 1);  // flat copies need no kernel

    std::string entry = support::read(dir / dir.files()[0]);
    entry[entry.size() / 2] ^= 1;
    support::write(dir / dir.files()[0], entry);
    CHECK(report_of_run(10) == compiled);
    CHECK(report_of_run(20) == compiled);
  }
}

TEST_CASE("a kernel follows the header that it includes", "[api]") {
  for (const std::string& backend : support::available_gpus()) {
    const support::TempDir dir;
    for (const int value : {1, 2}) {
      support::write(dir / "k.h", "#define K " + std::to_string(value));
      const Context context(Config().set("backend", backend).set("cache_dir", dir / "cache"));
      std::vector<int> out(1);
      const Buffer device = context.allocate(FUTHARK_RT_DEVICE, 4);
      context
          .build(in_dialect(context,
                            "#include \"" + dir / "k.h" + "\"\nKERNEL k(GLOBAL int* out) { *out = K; }"))
          .launch("k", {{1, 1, 1}, {1, 1, 1}}, device);
      context.copy(context.wrap(out).view<int>({1}), device.view<int>({1}));
      CHECK(out[0] == value);
    }
  }
}

TEST_CASE("mistakes with devices and kernels are errors that say what is wrong", "[api]") {
  for (const std::string& backend : support::available_gpus()) {
    const Context context(Config().set("backend", backend));
    CHECK_FAILS_WITH(Context(Config().set("backend", backend).set("device", "no such card")),
                     context.info().name);
    CHECK_FAILS_WITH(context.build(in_dialect(context, "KERNEL k() { undeclared_name; }")),
                     "undeclared_name");
    CHECK_FAILS_WITH(context.build("", {{"A -DB", 1}}), "not an identifier");
    const Module module = context.build(in_dialect(context, kSource), {{"BASE", 0}});
    CHECK_FAILS_WITH(module.launch("other", {}), "no kernel 'other'");
    CHECK_FAILS_WITH(module.launch("set", {{1, 1, 1}, {1, 1, 1}, 1 << 30}), "bytes of shared memory");
    CHECK_FAILS_WITH(context.allocate(FUTHARK_RT_DEVICE, size_t{1} << 50),
                     backend == "cuda" ? "FUTHARK_RT_SPILL_PERCENT" : "out of memory");
    CHECK(run_kernel(context, 0) == std::vector{5, 6});
  }
}

TEST_CASE("a program that builds only as OpenCL C 1.2 is built so", "[api]") {
  for (const std::string& backend : support::available({"opencl"})) {
    const Context context(Config().set("backend", backend));
    const futhark_rt_module_desc desc{
        sizeof desc, "__kernel void k(__global int* x) { int sizes[__OPENCL_C_VERSION__ == 120 ? 1 : -1]; }",
        nullptr, 0, nullptr};
    futhark_rt_module* module = nullptr;
    CHECK(futhark_rt_program_module_new(context.get(), &desc, &module) == FUTHARK_RT_OK);
    futhark_rt_module_free(module);
  }
}

TEST_CASE("a lent queue or stream is used, and left alive", "[api]") {
  for (const std::string& backend : support::available_gpus()) {
    const Context owner(Config().set("backend", backend));
    const futhark_rt_device_info lent = owner.info();
    Config config;
    config.set("backend", backend).set("profile", "1");
    backend == "cuda" ? futhark_rt_config_lend_cuda(config.get(), lent.native_context, lent.native_queue)
                      : futhark_rt_config_lend_opencl(config.get(), lent.native_queue);
    for (int round = 0; round < 3; ++round) {
      const Context borrower(config);
      CHECK(borrower.info().native_queue == lent.native_queue);
      CHECK(run_kernel(borrower, 1) == std::vector{6, 7});
      CHECK(borrower.report() == Has{R"("name":"set")"});
    }
    CHECK(run_kernel(owner, 2) == std::vector{7, 8});
  }
}

TEST_CASE("a long run of launches gives the same result held back, replayed or neither", "[api]") {
  for (const std::string& backend : support::available_gpus()) {
    for (const auto& [key, value] : {std::pair{"adapt", "0"}, {"adapt", "1"}, {"adapt_force", "replay"}}) {
      const Context context(Config().set("backend", backend).set(key, value));
      const Module module = context.build(
          in_dialect(context, "KERNEL stir(GLOBAL unsigned* x, unsigned y) { *x = *x * 31 + y; }"));
      std::vector<uint32_t> state{1};
      uint32_t expected = 1;
      const Buffer device = context.allocate(FUTHARK_RT_DEVICE, 4);
      context.copy(device.view<uint32_t>({1}), context.wrap(state).view<uint32_t>({1}));
      for (uint32_t step = 1; step <= 2000; ++step) {
        module.launch("stir", {}, device, step);
        expected = expected * 31 + step;
        if (step % 500 != 0) continue;
        CHECK_FAILS_WITH(module.launch("stir", {}, device), "argument");
        context.copy(context.wrap(state).view<uint32_t>({1}), device.view<uint32_t>({1}));
        CHECK(state[0] == expected);
      }
    }
  }
}
