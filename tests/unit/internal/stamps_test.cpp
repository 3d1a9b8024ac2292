#include <fmt/format.h>

#include "../../../examples/dialect.hpp"
#include "backends/gpu/queue/device_clock.hpp"
#include "backends/gpu/queue/stamped_source.hpp"
#include "support/support.hpp"

TEST_CASE("a stamped kernel computes the same, and notes the time on every way out", "[device]") {
  using futhark_rt::core::kStampColumns;
  using futhark_rt::core::kStampRows;
  // The clock is a parameter that the kernel itself advances.
  const std::string stand_ins = "#define STAMP_NOW ticks\n#define STAMP_UNIT 65\n#define STAMP_TABLE table\n";
  const futhark_rt::core::StampedSource stamped = futhark_rt::core::with_stamps(R"(
FUTHARK_KERNEL_SIZED(1, 1, 1)
void walk(GLOBAL int* table, int ticks, int way)
{
    if (way == 0)
        return;
    else
        ticks += 10;
    if (way == 1) goto out;
    ticks += 100;
    table[0] = 77;
  out:
    if (way == 1) { return; }
}
STAMP_FUNCTION int untouched(void) { return 1; }
)");
  CHECK(stamped.kernels == std::set<std::string>{"walk"});

  for (const std::string& backend : support::available_gpus()) {
    const futhark_rt::Context context(futhark_rt::Config().set("backend", backend));
    const char* kernel = backend == "cuda" ? "extern \"C\" __global__" : "__kernel";
    const futhark_rt::Module module =
        context.build(in_dialect(context, fmt::format("#define FUTHARK_KERNEL_SIZED(x, y, z) {}\n{}{}",
                                                      kernel, stand_ins, stamped.text)));
    constexpr int64_t kCells = int64_t{kStampRows + 1} * kStampColumns;
    std::vector<int> table(kCells);
    const futhark_rt::Buffer device = context.allocate(FUTHARK_RT_DEVICE, kCells * sizeof(int));
    context.copy(device.view<int>({kCells}), context.wrap(table).view<int>({kCells}));
    for (int way = 0; way < 3; ++way) module.launch("walk", {{1, 1, 1}, {1, 1, 1}}, device, 1000, way, way);
    context.copy(context.wrap(table).view<int>({kCells}), device.view<int>({kCells}));

    const auto row = [&](ptrdiff_t index) {
      return std::vector(table.begin() + index * kStampColumns, table.begin() + index * kStampColumns + 4);
    };
    CHECK(row(0) == std::vector{77, 0, 0, 0});
    CHECK(row(65 % kStampRows) == std::vector{1000, 1010, 1110, 0});
    CHECK(row(kStampRows) == std::vector{1000, 1000, 1000, 0});
  }
}

TEST_CASE("a kernel that is not understood gets no stamps", "[device]") {
  const std::string prelude = futhark_rt::core::with_stamps("").text;
  const std::string whole = "\nFUTHARK_KERNEL\nvoid k(int a)\n{\n  f();\n}";
  REQUIRE(futhark_rt::core::with_stamps(whole).kernels.size() == 1);
  std::vector<std::string> others{"\nFUTHARK_KERNEL\nvoid k(int a)\n{\n  do { return; } while (a);\n}\n",
                                  "\n#define FUTHARK_KERNEL\nvoid k(int a)\n{\n}\n"};
  for (size_t length = 0; length < whole.size(); ++length) others.push_back(whole.substr(0, length));
  for (const std::string& source : others) {
    const futhark_rt::core::StampedSource result = futhark_rt::core::with_stamps(source);
    CHECK(result.kernels.empty());
    CHECK(result.text == prelude + source);
  }
}

TEST_CASE("device times are placed between the last two moments that both clocks saw", "[device]") {
  futhark_rt::core::DeviceClock clock;
  constexpr int64_t kEpoch = 1'800'000'000'000'000'000;  // too large for a double to keep the nanoseconds
  clock.observe(kEpoch, 500);
  CHECK(clock.on_host(kEpoch - 7) == 493);
  clock.observe(kEpoch + 1024, 500 + 1024 + 64);
  CHECK(clock.on_host(kEpoch) == 500);
  CHECK(clock.on_host(kEpoch + 512) == 500 + 512 + 32);
  CHECK(clock.on_host(kEpoch + 1024) == 500 + 1024 + 64);
}
