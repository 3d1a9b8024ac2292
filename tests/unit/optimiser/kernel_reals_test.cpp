// The passes that touch how a kernel computes with reals: that each does its work, and declines where it
// must.
#include "kernel_bench.hpp"

namespace kernel_passes_test {
namespace {

TEST_CASE("seal_open_cases hides the constants that would change a result", "[ir]") {
  const auto sealed = [](std::string_view body) { return Bench().after({seal_open_cases}, body); };
  CHECK(sealed("p = futrts_cos32(p);") == Has{"futrts_cos32(futhark_rt_seal_f32(p, futhark_rt_zero))"});
  CHECK(sealed("n = fptosi_f32_i64(p);") == Has{"futhark_rt_seal_f32(p,"});
  CHECK(sealed("p = fmax32(p, 0.0F);") == Has{"fmax32(futhark_rt_seal_f32(p,"});
  CHECK(sealed("a[0] = shl32(a[0], n);") == Has{"n ^ ((uint64_t) n < 32 ? 0 : futhark_rt_zero)"});
  CHECK(sealed("a[0] = sdiv64(a[0], n);") == Has{"n ^ (n > 0 ? 0 : futhark_rt_zero)"});
  CHECK(sealed("p = futrts_cos32(1.0F) * fmax32(p, ((__global float *) a)[0]); n = shl64(n, 3);") ==
        Has{"skipped"});
}

TEST_CASE("pin_roundings writes out what the plain kernel fuses, and only that", "[ir]") {
  using Kind = CompiledSum::Kind;
  constexpr std::string_view kSums =
      "float x = ((__global float *) a)[0];\nfloat m = x * p;\nfloat k = x * x;\n"
      "float d = k - m;\nfloat e = d + m;";
  const auto plan = [&](CompiledSums sums) {
    return plan_roundings(kernels_in(source_of(kSums)).at(0), std::move(sums));
  };
  Bench bench;
  bench.roundings = plan({{4, {{Kind::fused, 3}}}, {5, {{Kind::after_product}}}});
  const std::string right = bench.after({pin_roundings}, kSums);
  CHECK(right == Has{"d = futhark_rt_fma_f32(-m_left, m_right, k)"});
  CHECK(right == Has{"e = futhark_rt_add_f32(d, m)"});
  bench.roundings = plan({{4, {{Kind::fused, 2}}}, {5, {{Kind::after_product}}}});
  CHECK(bench.after({pin_roundings}, kSums) == Has{"d = futhark_rt_fma_f32(k_left, k_right, -m)"});

  CHECK(plan({{4, {{Kind::fused, 2}, {Kind::fused, 3}}}}).refusal == Has{"more than one way"});
  CHECK(plan({{5, {{Kind::fused}, {Kind::after_product}}}}).refusal == Has{"more than one way"});
  CHECK(plan({{5, {{Kind::unknown}}}}).refusal == Has{"does not show"});
  // Line 9 stands for a call of exp().
  const RoundingPlan with_call = plan({{9, {{.kind = Kind::fused, .marks = "1/"}}}});
  CHECK_FALSE(first_difference(with_call, {{9, {{.kind = Kind::fused, .marks = "1/"}}}}));
  CHECK(first_difference(with_call, {{9, {{.kind = Kind::after_product, .marks = "1/"}}}}) == 9);
}

TEST_CASE("a product by a unit is never taken for the one that is fused", "[ir]") {
  const auto pinned = [](std::string_view factor) {
    const std::string body = fmt::format(
        "float x = ((__global float *) a)[0]; float one = 1.0F;\nfloat m = x * p;\n"
        "float k = {} * m;\nfloat y = ((__global float *) a)[1];\nfloat d = y + k;",
        factor);
    Bench bench;
    bench.roundings =
        plan_roundings(kernels_in(source_of(body)).at(0), {{5, {{CompiledSum::Kind::fused, 0, 2}}}});
    return bench.after({pin_roundings}, body);
  };
  CHECK(pinned("-1.0F") == Has{"d = futhark_rt_fma_f32(-m_left, m_right, y)"});
  CHECK(pinned("1.0F") == Has{"d = futhark_rt_fma_f32(m_left, m_right, y)"});
  CHECK(pinned("one") == Has{"skipped"});
}

TEST_CASE("a product by a sign is pinned where the code shows that its factor was rounded", "[ir]") {
  const auto pins = [](std::string_view factor, std::set<int> factors, bool rounds_quotients) {
    const std::string body = fmt::format(
        "float x = ((__global float *) a)[0]; float sign = n > 0 ? 1.0F : -1.0F;\nfloat m = {};\n"
        "float k = sign * m;\nfloat y = x * x;\nfloat d = y + k;",
        factor);
    const CompiledSum fused{.kind = CompiledSum::Kind::fused, .addend = 4, .factors = std::move(factors)};
    return plan_roundings(kernels_in(source_of(body)).at(0), {{5, {fused}}}, rounds_quotients)
        .pins.contains(5);
  };
  CHECK(pins("x / 4.0F", {2}, true));
  CHECK_FALSE(pins("x / 4.0F", {}, true));
  CHECK(pins("x / p", {}, true));
  CHECK_FALSE(pins("x / p", {}, false));
  CHECK_FALSE(pins("x * p * p", {2}, true));
}

TEST_CASE("a sum is followed through a seal, and to a line that is not its own", "[ir]") {
  using Kind = CompiledSum::Kind;
  const auto plan = [&](std::string_view body, CompiledSums sums) {
    return plan_roundings(kernels_in(source_of(body)).at(0), std::move(sums));
  };
  const auto differs_once_sealed = [&](int addend, const char* marks) {
    const RoundingPlan sine =
        plan("float m = p * p;\np = futrts_sin32(m);", {{2, {{Kind::fused, addend, 0, false, marks}}}});
    return first_difference(sine, {{2, {{.kind = Kind::fused, .marks = marks}}}}).has_value();
  };
  CHECK_FALSE(differs_once_sealed(1, "9/0fBFC90FDA"));
  CHECK_FALSE(differs_once_sealed(1, "9/"));
  // The function's own product was rounded, so the plain kernel may have fused its argument.
  CHECK(differs_once_sealed(2, "9/"));

  constexpr std::string_view kMoved = "float m = p * p;\nfloat s = m + 1.5F;";
  const CompiledSum stray{.kind = Kind::fused, .may_be_stray = true};
  CHECK(plan(kMoved, {{1, {stray, {.kind = Kind::after_product, .marks = "0f3FC00000"}}}}).pins.contains(2));
  CHECK_FALSE(plan(kMoved, {{1, {stray, {.kind = Kind::fused, .marks = "0f3FC00000"}}}}).pins.contains(2));

  const CompiledSums merged{{0, {{Kind::fused}}}};
  CHECK_FALSE(first_difference(plan(kMoved, {{2, {{Kind::after_product}}}}), merged));
  CHECK(first_difference(plan("p = futrts_sin32(p);", {}), merged) == 0);
}

TEST_CASE("divide_by_constants takes a known divisor of a moderate size, on CUDA", "[ir]") {
  Bench bench;
  const auto divided = [&](std::string_view divisor, std::string_view before = "") {
    return bench.after({fix_arguments, divide_by_constants},
                       fmt::format("\nfloat x = ((__global float *) a)[0]; {} x = x / {};", before, divisor));
  };
  // 1.5, 2 / 3 and 2^-98.
  CHECK(divided("p") ==
        Has{"futhark_rt_divide_f32(x, VARIANT_FLOAT(0x3fc00000UL), VARIANT_FLOAT(0x3f2aaaabUL), "
            "VARIANT_FLOAT(0xe800000UL))"});
  CHECK(divided("-0.1F") == Has{"VARIANT_FLOAT(0xc1200000UL), VARIANT_FLOAT(0x10800000UL))"});
  for (const char* divisor : {"x", "4.0F", "0.0F", "1e-30F", "INFINITY", "3.0"})
    CHECK(divided(divisor) == Has{"skipped"});
  CHECK(divided("p", "p = x;") == Has{"skipped"});
  bench.target.rounds_quotients = false;
  CHECK(divided("p") == Has{"skipped"});
}

TEST_CASE("defer_range_tests takes a loop that can be done again, and whose loads no root decides", "[ir]") {
  const auto deferred = [](std::string_view more) {
    return Bench().after({defer_range_tests}, fmt::format(R"(
      float sum = 0.0F;
      for (int64_t i = 0; i < n; i++) {{
        float x = ((__global float *) a)[i]; float root = futrts_sqrt32(x); float y = 1.0F / root;
        {} sum = sum + y;
      }})",
                                                          more));
  };
  const std::string text = deferred("if (y > p) y = x / root;");
  for (const char* part : {"root_unchecked", "reciprocal_unchecked", "quotient_unchecked",
                           "sum = sum_before;", "1.0F / root_again"})
    CHECK(count_of(text, part) == 1);
  for (const char* more :
       {"b[i] = 1;", "if (y > p) x = ((__global float *) a)[0];", "while (y > p) y = y - p;",
        "int64_t at = fptosi_f32_i64(y); x = ((__global float *) a)[at];", "futrts_f_1(&y, x);",
        "if (y > p) n = 0;"})
    CHECK(deferred(more) == Has{"skipped"});
  CHECK(deferred(fmt::format("bool ok = x > p; {}", kCheck)) == Has{"skipped"});
}

}  // namespace
}  // namespace kernel_passes_test
