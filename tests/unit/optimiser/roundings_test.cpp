// Variants are compiled by NVRTC, which needs no card, and their code is read.
#include <fmt/format.h>

#include <bit>
#include <cmath>

#include "backends/gpu/rebuild/compiled_sums.hpp"
#include "backends/gpu/rebuild/machine_code.hpp"
#include "backends/gpu/rebuild/rebuilder.hpp"
#include "support/support.hpp"

namespace roundings_test {
namespace {

using namespace futhark_rt;
using namespace futhark_rt::core;
using passes::gpu::CompiledSum;
using support::Has;

constexpr const char* kRoundingKernels = R"(
typedef int int32_t; typedef long long int64_t; typedef unsigned uint32_t; typedef unsigned long long uint64_t;
#define FUTHARK_KERNEL extern "C" __global__
#define __global
#define get_tblock_id(d) blockIdx.x
#define get_num_tblocks(d) gridDim.x
#define get_local_id(d) threadIdx.x
#define get_local_size(d) blockDim.x
static inline float futrts_cos32(float x) { return cosf(x); }
FUTHARK_KERNEL void chosen(__global float *a, int n, float p) {
  float x = a[0];
  float y = x;
  if (n > 0) y = x * a[1];
  a[0] = y - a[2];
}
FUTHARK_KERNEL void assembled(__global float *a, int n, float p) {
  float x = a[0] * a[1];
  float y = a[2] * a[3];
  a[0] = x - y;
}
FUTHARK_KERNEL void folded(__global float *a, int n, float p) {
  float x = p;
  for (int i = 0; i < n; i++) {
    float square = x * x;
    x = square + -1.0F;
  }
  a[0] = x;
}
FUTHARK_KERNEL void library(__global float *a, int n, float p) { a[0] = futrts_cos32(p); }
FUTHARK_KERNEL void doubled(__global float *a, int n, float p) {
  float x = a[0] * a[1];
  float y = 2.0F * a[2];
  a[3] = x - y;
  a[4] = x;
}
FUTHARK_KERNEL void divided(__global float *a, int n, float p) {
  float x = a[0] / p;
  a[0] = x + a[1];
}
)";

TEST_CASE("a variant rounds as the plain kernel's machine code does, whatever becomes constant", "[ir]") {
  Compiler nvrtc;
  const std::string absence = support::message_of([&] {
    nvrtc = open_cuda_compiler("90");
    nvrtc({"", {}});
  });
  if (!absence.empty()) {
    WARN("skipped: " << absence);
    return;
  }

  constexpr float kNearOne = 1.0001F;
  Rebuilder rebuilder(kRoundingKernels, {}, {.macros = {}, .rounds_quotients = true}, true);
  const auto variant_of = [&](const std::string& kernel) {
    AnnotatedCode code;
    const passes::gpu::Known known{1, 1, {{}, {1}, {std::bit_cast<uint32_t>(kNearOne)}}};
    const Variants variants = rebuilder.build(kernel, known, {passes::gpu::find_recipe("constants")},
                                              [&](const ModuleSpec& spec) { return code = nvrtc(spec); });
    CHECK(variants.refusal.empty());
    return code;
  };
  const auto fuses = [](const AnnotatedCode& code) {
    // The variant is the last kernel.
    const std::string before = code.ptx.substr(0, code.ptx.find(".entry futhark_rt_constants("));
    const auto first = static_cast<int>(std::count(before.begin(), before.end(), '\n'));
    const auto lines = machine_operations(code.machine_code, "futhark_rt_constants", first, INT32_MAX);
    REQUIRE_FALSE(lines.empty());
    return std::any_of(lines.begin(), lines.end(), [](const auto& line) { return line.second.fuses; });
  };

  CHECK_FALSE(fuses(variant_of("chosen")));
  CHECK(variant_of("library").ptx == Has{"fma.rn.f32"});

  const float once = std::fma(kNearOne, kNearOne, -1.0F);
  REQUIRE(once != static_cast<float>(double{kNearOne} * kNearOne) - 1.0F);
  const std::string ptx = variant_of("folded").ptx;
  const auto bits = std::bit_cast<uint32_t>(once);
  CHECK((ptx == Has{std::to_string(bits)} || ptx == Has{fmt::format("0f{:08X}", bits)} ||
         ptx == Has{"fma.rn.f32"}));

  // Both products have instructions, so only the registers show which is fused.
  CHECK_FALSE(variant_of("doubled").ptx.empty());

  // The fused steps of a shorter division are not taken for the kernel's own.
  CHECK(variant_of("divided").ptx == Has{"// quotient"});

  const SharedCode shared =
      SharedCode::decode(rebuilder.build_shared({"chosen", "assembled"}, nvrtc).encode());
  CHECK(shared.members == std::vector<std::string>{"chosen", "assembled"});
  CHECK(shared.binary == Has{"futhark_rt_shared"});

  // The PTX leaves this difference open, and only the machine code shows that the left product is fused.
  AnnotatedCode plain = rebuilder.compile_plain("assembled", nvrtc);
  const auto difference = [&] {
    return *compiled_sums(plain, "assembled").value_or(passes::gpu::CompiledSums()).at(19).begin();
  };
  CHECK(difference().kind == CompiledSum::Kind::fused);
  CHECK(difference().addend == 18);
  CHECK(variant_of("assembled").ptx == Has{"fma.rn.f32"});
  for (size_t size = plain.machine_code.size(); size > 0; size /= 2) {
    plain.machine_code.resize(size / 2);
    CHECK(difference().kind == CompiledSum::Kind::unknown);
  }
}

}  // namespace
}  // namespace roundings_test
