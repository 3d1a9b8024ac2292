// Each pass for kernels, alone: that it does its work, and that it declines where it must.
#include <fmt/format.h>

#include "ir/print.hpp"
#include "ir/verify.hpp"
#include "passes/gpu/explain.hpp"
#include "passes/gpu/neighbours.hpp"
#include "passes/gpu/pipeline.hpp"
#include "passes/gpu/program.hpp"
#include "support/support.hpp"

namespace kernel_passes_test {
namespace {

using namespace futhark_rt;
using namespace futhark_rt::passes::gpu;
using support::Has;
using Pass = Outcome (*)(ir::Function&, const Request&);

constexpr std::string_view kParameters =
    "__global int *global_failure, int64_t n, float p, __global unsigned char *a, __global unsigned char *b";
constexpr std::string_view kMap = R"(
  if (*global_failure >= 0) return;
  int64_t t = sext_i32_i64(get_tblock_id(0)) * 256 + sext_i32_i64(get_local_id(0));
  if (slt64(t, n)) ((__global float *) b)[t] = ((__global float *) a)[t];)";
constexpr std::string_view kTile = R"(
  __local unsigned char *tile = (__local unsigned char *) &shared_mem[0];
  int32_t t = get_local_id(0);
  int32_t sum = 0;
  ((__local int32_t *) tile)[t] = t;
  barrier(CLK_LOCAL_MEM_FENCE);
  for (int64_t i = 0; i < n; i++) sum += ((__local int32_t *) tile)[i];
  if (t == 0) ((__global int32_t *) b)[0] = sum;)";
constexpr std::string_view kCheck =
    "if (!ok) { if (atomic_cmpxchg_i32_global(global_failure, -1, 0) == -1) { ; } return; }";

std::string source_of(std::string_view body, std::string_view parameters = kParameters) {
  return fmt::format("FUTHARK_KERNEL void k({}) {{{}\n}}", parameters, body);
}

Traits traits_from(std::string_view body, std::string_view parameters = kParameters) {
  return traits_of(kernels_in(source_of(body, parameters)).at(0));
}

// A launch of 4 blocks of 256 threads, with n = 1000, p = 1.5 and distinct arrays.
struct Bench {
  Known known{4, 256, {{{}, true}, {1000}, {0x3fc00000}, {{}, true}, {{}, true}}, true};
  Target target{{{"k_threads", 256}, {"k_chunk", 3}}, 2048, true, true};
  RoundingPlan roundings{};
  std::string_view parameters = kParameters;

  // The kernel after the passes, or why the last did not apply.
  std::string after(const std::vector<Pass>& passes, std::string_view body,
                    std::string_view recipe = "constants") const {
    ir::Function kernel = kernels_in(source_of(body, parameters)).at(0);
    const Traits traits = traits_of(kernel);
    REQUIRE(traits.refusal.empty());
    Outcome outcome{};
    for (const Pass pass : passes)
      outcome = pass(kernel, {traits, known, target, roundings, *find_recipe(recipe)});
    CHECK(ir::fault_in(kernel).empty());
    return outcome.is_applied ? ir::print(kernel, ir::Lines::fresh) : "skipped: " + outcome.text;
  }
};

size_t count_of(std::string_view text, std::string_view part) {
  size_t count = 0;
  for (size_t at = 0; (at = text.find(part, at)) != std::string_view::npos; ++at) ++count;
  return count;
}

TEST_CASE("a kernel is trusted only where it is as Futhark writes it", "[ir]") {
  const auto writes_a = [](std::string_view body) { return traits_from(body).parameters.at(3).is_written; };
  CHECK_FALSE(writes_a("int x = ((__global int *) a)[0]; // ((__global int *) a)[0] = 1"));
  CHECK(writes_a("int x = atomic_add_i32_global(&((__global int *) a)[0], 1);"));
  CHECK(writes_a("__global unsigned char *c = a;"));
  CHECK(writes_a("futrts_f_1(a);"));
  CHECK(traits_from(fmt::format("bool ok = n > 0; {}", kCheck)).parameters.at(0).is_written);
  for (const char* body : {"n = get_global_id(0);", "n = get_tblock_id(1);", "n = threadIdx.x;", "f();",
                           "asm(\"\");", "f16 h; h = h * h;"})
    CHECK_FALSE(traits_from(body).refusal.empty());
  CHECK_FALSE(traits_from("", "struct pair p").refusal.empty());

  CHECK(traits_from(kMap).has_independent_threads);
  CHECK_FALSE(traits_from(kTile).has_independent_threads);
  const auto loop = [](std::string_view count) {
    return traits_from(
        fmt::format("int32_t own = get_tblock_id(0); int32_t count = {};"
                    "for (int32_t i = 0; i < count; i++) {{ b[i] = a[i]; barrier(1); }}",
                    count));
  };
  CHECK(loop("sdiv_up32(n - own, 4)").has_independent_threads);
  CHECK_FALSE(loop("n").has_independent_threads);
}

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

TEST_CASE("inline_calls writes out functions of integers, and leaves those that round", "[ir]") {
  Bench bench;
  bench.target.functions = functions_in(
      "FUTHARK_FUN_ATTR void futrts_edge_1(bool *out, int64_t i) { bool is = i == 0; *out = is; }\n"
      "FUTHARK_FUN_ATTR void futrts_half_2(float *out, float x) { *out = x * 0.5F; }");
  const std::string text = bench.after(
      {inline_calls}, "bool e; futrts_edge_1(&e, n); futrts_edge_1(&e, 1); futrts_half_2(&p, p);");
  CHECK(text == Has{"int64_t i_call0 = n;"});
  CHECK(text == Has{"e = is_call1;"});
  CHECK(count_of(text, "futrts_") == 1);
}

TEST_CASE("drop_unused_arguments keeps the pointers that are still used", "[ir]") {
  const std::string text = Bench().after({drop_idle_checks, drop_unused_arguments}, kMap);
  CHECK_FALSE(text == Has{"global_failure"});
  CHECK(text == Has{"* a"});
}

TEST_CASE("tile_steps finds how far a stencil reads, and declines what it cannot bound", "[ir]") {
  Bench bench;
  bench.parameters =
      "__global int *global_failure, int64_t n, int64_t i, __global unsigned char *mem_param_1, __global "
      "unsigned char *b";
  bench.known.arguments[2].bits.reset();
  // The rim after three steps over 1000 by 1000 cells, or the reason for none.
  const auto rim = [&](std::string_view index, std::string_view before = "",
                       std::string_view own = "y * n + x") {
    const std::string body = fmt::format(R"(
      int64_t gtid_1; int64_t gtid_2;
      if (slt64(gtid_1, n) && slt64(gtid_2, n)) {{
        int64_t y = gtid_1; int64_t x = gtid_2; {}
        ((__global int32_t *) b)[{}] = ((__global int32_t *) mem_param_1)[{}] + i;
      }})",
                                         before, own, index);
    const ir::Function kernel = kernels_in(source_of(body, bench.parameters)).at(0);
    const Rebuilt rebuilt =
        rebuild(kernel, {traits_of(kernel), bench.known, bench.target, {}, *find_recipe("steps3")},
                [](std::string_view, const ir::Function& after) { CHECK(ir::fault_in(after) == ""); });
    const std::optional<Stencil>& stencil = rebuilt.signature.stencil;
    if (!stencil) return rebuilt.remarks.back().text;
    CHECK(stencil->counters == std::vector<size_t>{2});
    return fmt::format("{} by {}", stencil->rim_rows, stencil->rim_columns);
  };
  CHECK(rim("smod64(y + 1, n) * n + smod64(x - 2, n)") == "3 by 6");
  CHECK(rim("smax64(y - 1, 0) * n + x") == "3 by 0");
  CHECK(rim("y * n + j", "int64_t j = 2; if (x > 0) j = smin64(x + 1, n - 1);") == "0 by 4");
  const std::string checked = fmt::format("bool ok = x + 1 < n; {}", kCheck);
  CHECK(rim("y * n + x + 1", checked) == "it may fail a check");
  for (const char* index :
       {"x * n + y", "y * n + smod64(x + 4, n)", "y * n + x + 1", "y * n + x + i", "y * n"})
    CHECK(rim(index) == Has{"no step of a loop"});
  CHECK(rim("y * n + x", "", "x * n + y") == Has{"other cells than its own"});
  CHECK(rim("y * n + x",
            "int32_t v = ((__global int32_t *) mem_param_1)[y * n + x];"
            "for (int32_t k = 0; k < v; k++) {}") == Has{"how long it runs"});
  bench.known.arguments[4].is_distinct = false;
  CHECK(rim("y * n + x") == Has{"also reads"});
}

TEST_CASE("the cells at a stencil's edge are only those that read in another way", "[ir]") {
  const auto margin = [](std::string_view column) {
    const ir::Function kernel =
        kernels_in(
            source_of(fmt::format("((__global int *) b)[y * 100 + x] = ((__global int *) a)[y * 100 + {}];",
                                  column),
                      "int64_t y, int64_t x, __global unsigned char *a, __global unsigned char *b"))
            .at(0);
    const std::vector<ir::Var>& in = kernel.parameters;
    return find_neighbours(kernel.body, {in[0], in[1], 100, 100}, {}, {in[2]}).margin;
  };
  CHECK(margin("x") == 0);
  CHECK(margin("smod64(x + 1, 100)") == 1);
  CHECK(margin("smax64(x - 2, 0)") == 2);
  CHECK(margin("smax64(x - 1, 2)") == 3);
}

TEST_CASE("drop_idle_checks drops the test for a failure only if there is none", "[ir]") {
  Bench bench;
  CHECK(bench.after({drop_idle_checks}, kMap) == Has{"if (false)"});
  bench.known.has_not_failed = false;
  CHECK(bench.after({drop_idle_checks}, kMap) == Has{"skipped"});
  CHECK(bench.after({drop_idle_checks}, kTile) == Has{"skipped"});

  const auto waits = [&](std::string_view wait, std::string_view between) {
    return bench.after({drop_idle_checks}, fmt::format("{0} {1} {2} {1}", kTile, wait, between));
  };
  CHECK(count_of(waits("mem_fence_global();", "((__global int *) b)[1] = t;"), "mem_fence_global") == 1);
  CHECK(waits("mem_fence_global();", "((volatile __global int *) b)[1] = t;") == Has{"skipped"});
  CHECK(count_of(waits("barrier(1);", ""), "barrier(1)") == 1);
  CHECK(waits("barrier(1);", "((__global int *) b)[1] = t;") == Has{"skipped"});
}

TEST_CASE("grow_scan takes a scan of integers, with no memory for each block", "[ir]") {
  Bench bench;
  bench.parameters =
      "int64_t num_virt_blocks_1, int64_t num_virt_threads_2, __global int *global_dynid_mem_3";
  const auto grown = [&](std::string_view type, std::string_view more) {
    return bench.after({grow_scan},
                       fmt::format(R"(
      #define segscan_tblock_sizze_4 (k_threads)
      #define chunk_sizze_5 (k_chunk)
      {0} own[chunk_sizze_5];
      while (segscan_tblock_sizze_4) own[0] += ((volatile __local {0} *) shared_mem)[0]; {1})",
                                   type, more),
                       "scan6");
  };
  const std::string text = grown("int32_t", "");
  CHECK(text == Has{"own[9]"});
  CHECK(text == Has{"while (512)"});
  CHECK(text == Has{"num_virt_blocks_1 = sdiv_up64(num_virt_blocks_1 * 768, 4608)"});
  CHECK(grown("float", "") == Has{"skipped: other sizes would add"});
  CHECK(grown("int32_t", "int i = get_tblock_id(0); global_dynid_mem_3[i] = 0;") ==
        Has{"skipped: more than"});
  CHECK(Bench().after({grow_scan}, kTile, "scan2") == Has{"skipped: it is no scan"});
}

TEST_CASE("expand_macros writes out the build's sizes", "[ir]") {
  const std::string text =
      Bench().after({expand_macros}, "\n#define size_1 (k_threads)\nn = n * size_1;\n#undef size_1");
  CHECK(text == Has{"n = n * 256;"});
  CHECK_FALSE(text == Has{"size_1"});
}

TEST_CASE("fix_arguments makes constants, and restricts only what no other thread writes", "[ir]") {
  const Bench bench;
  const std::string map = bench.after({fix_arguments}, kMap);
  CHECK(map == Has{"int64_t n = (int64_t) 0x3e8UL;"});
  CHECK(map == Has{"p = VARIANT_FLOAT(0x3fc00000UL);"});
  CHECK(map == Has{"VARIANT_RESTRICT b"});
  CHECK_FALSE(bench.after({fix_arguments}, kTile) == Has{"VARIANT_RESTRICT b"});
  CHECK_FALSE(bench.after({fix_arguments}, kMap, "early") == Has{"VARIANT_RESTRICT"});
}

TEST_CASE("narrow_integers drops the checks that cannot fail, and no others", "[ir]") {
  const auto narrowed = [](std::string_view index, std::string_view before = "") {
    return Bench().after({fix_arguments, narrow_integers}, fmt::format(R"(
      int64_t t = sext_i32_i64(get_tblock_id(0)) * 256 + sext_i32_i64(get_local_id(0));
      int64_t row = squot64(t, 10);
      int64_t column = t - row * 10;
      int64_t other = t - row * 9;
      if (slt64(t, n)) {{ {} int64_t i = {}; bool ok = sle64(0, i) && slt64(i, 10); {} b[i] = 1; }})",
                                                                       before, index, kCheck));
  };
  const auto keeps_check = [&](std::string_view index, std::string_view before = "") {
    return narrowed(index, before) == Has{"atomic_cmpxchg"};
  };
  CHECK(narrowed("column") == Has{"(uint32_t) (int32_t) t % (uint32_t) 10"});
  for (const char* index :
       {"column", "squot64(t, 100)", "smod64(sub64(t, 5), 10)", "and64(a[0], 7)", "smin64(t, 9)"})
    CHECK_FALSE(keeps_check(index));
  for (const char* index : {"other", "row", "add64(column, 1)", "sub64(column, 1)", "srem64(sub64(t, 5), 10)",
                            "sext_i8_i64(add8(column, 120)) - 120", "a[0]", "lshr64(sub64(column, 1), 1)"})
    CHECK(keeps_check(index));
  CHECK_FALSE(keeps_check("column - 1", "bool edge = column == 0; if (edge) return;"));
  CHECK(keeps_check("column - 1", "bool edge = column == 1; if (edge) return;"));
  CHECK(keeps_check("column - 1", "bool edge = column == 0; if (edge) goto on; on: ;"));
  CHECK(keeps_check("j", "int64_t j = 0; while (a[j]) j += 1;"));
  CHECK(keeps_check("j", "int64_t j = 0; if (a[0]) j = 10;"));
  // The square of 2^16 is no int.
  CHECK(narrowed("0", "int64_t w = t * 64; b[w * w] = 0;") == Has{"b[w * w]"});
}

TEST_CASE("narrow_integers keeps the return of a thread that has failed, for as long as one may", "[ir]") {
  const auto narrowed = [](std::string_view test) {
    return Bench().after({narrow_integers}, fmt::format(R"(
      int32_t local_failure; local_failure = 0; int32_t t = get_local_id(0);
      if (!({})) {{ local_failure = 1; goto error_0; }}
      error_0: barrier(1); if (local_failure) return;
      if (t < 256) b[t] = 1;)",
                                                        test));
  };
  CHECK(narrowed("a[t] < 5") == Has{"if (local_failure)"});
  CHECK_FALSE(narrowed("a[t] < 5") == Has{"t < 256"});
  CHECK_FALSE(narrowed("t < 300") == Has{"if (local_failure)"});
}

TEST_CASE("join_threads shares a loop between threads, and keeps one barrier", "[ir]") {
  Bench bench;
  const std::string text = bench.after({join_threads}, kTile, "join2");
  CHECK(text == Has{"int32_t t_1 = get_local_id(0) | 128;"});
  CHECK(count_of(text, "for (") == 1);
  CHECK(count_of(text, "sum_1 +=") == 1);
  CHECK(count_of(text, "barrier(") == 1);
  CHECK(count_of(text, "if (") == 2);
  CHECK(bench.after({join_threads}, fmt::format("{} bool ok = t > 0; {}", kTile, kCheck), "join2") ==
        Has{"may fail"});
  CHECK(bench.after({join_threads}, kMap, "join2") == Has{"skipped: its threads share nothing"});
  bench.known.threads = 96;
  CHECK(bench.after({join_threads}, kTile, "join2") == Has{"whole warps"});
}

TEST_CASE("unroll_loops marks only the innermost loops", "[ir]") {
  const std::string text = Bench().after(
      {unroll_loops}, "for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) b[j] = 0;", "unrolled");
  CHECK(count_of(text, "#pragma unroll") == 1);
  CHECK(text.find("#pragma unroll") > text.find("for (int i"));
  CHECK(Bench().after({unroll_loops}, kMap, "unrolled") == Has{"skipped"});
}

TEST_CASE("write_out_doublings drops a scan's test for a segment's start where no thread can meet one",
          "[ir]") {
  const auto written = [](int segment, std::string_view more = "") {
    return Bench().after({narrow_integers, write_out_doublings}, fmt::format(R"(
      int32_t t = get_local_id(0); int32_t d; d = 1;
      while (slt32(d, 32)) {{
        bool active = sle32(d, t - squot32(t, 32) * 32);
        bool starts = slt64(srem64(sext_i32_i64(t), {}), sext_i32_i64(t) - sext_i32_i64(t - d));
        if (active && starts) b[t] = 7;
        if (active) {{ if (!starts) b[t] = a[t - d]; }}
        {} d *= 2;
      }})",
                                                                             segment, more));
  };
  CHECK(count_of(written(256), "b[t] = a[") == 5);
  CHECK(count_of(written(256), "= 7;") == 0);
  CHECK(count_of(written(100), "= 7;") == 5);
  CHECK(written(256, "d += a[0];") == Has{"skipped"});
  CHECK(written(256, fmt::format("bool ok = a[0]; {}", kCheck)) == Has{"skipped"});
}

TEST_CASE("unroll_nests takes a nest whose every count is known, if it is small", "[ir]") {
  const auto pragmas = [](int count, std::string_view inner) {
    return count_of(
        Bench().after({unroll_nests}, fmt::format("for (int32_t i = 0; i < {}; i++) {{ int32_t next = i + 1;"
                                                  "for (int32_t j = 0; j < {}; j++) b[i] += a[j]; }}",
                                                  count, inner)),
        "#pragma unroll");
  };
  CHECK(pragmas(12, "next") == 2);
  CHECK(pragmas(12, "n") == 0);
  CHECK(pragmas(12, "i * 1000") == 0);
  CHECK(pragmas(1000, "next") == 0);
  CHECK(pragmas(1000, "40") == 1);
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

TEST_CASE("load_ahead reads early only what cannot change, and within its block if the loop may end",
          "[ir]") {
  const auto ahead = [](const std::string& body) { return Bench().after({load_ahead}, body, "ahead"); };
  const auto loop = [](std::string_view array, std::string_view rest) {
    return fmt::format(
        "int64_t j = 0; for (int64_t i = 0; i < n; i++) {{ int32_t x = ((__global int32_t *) {})[i + j];"
        "((__global int32_t *) b)[i] = x; {} }}",
        array, rest);
  };
  const std::string sure = ahead(loop("a", "barrier(1);"));
  CHECK(sure == Has{"int32_t x = futhark_rt_loaded0_0[futhark_rt_late_0]"});
  CHECK_FALSE(sure == Has{"extent"});
  CHECK(ahead(loop("a", fmt::format("bool ok = x > 0; {}", kCheck))) == Has{"futhark_rt_extent_a / 4 - 1"});
  CHECK(ahead(loop("a", fmt::format("bool ok = x > 0; {} barrier(1);", kCheck))) == Has{"skipped"});
  CHECK(ahead(loop("b", "")) == Has{"skipped"});
  CHECK(ahead(loop("a", "j = x;")) == Has{"skipped"});

  const std::string search = ahead(
      "int64_t i = 0; bool on = true; while (on) { float x = ((__global float *) a)[i]; on = x < p; i += 1; "
      "}");
  CHECK(search == Has{"futhark_rt_fits_0 &= (bool) on_ahead_0"});
  CHECK(search == Has{"i = i_ahead_0"});
}

TEST_CASE("spread_banks moves every access to shared memory, or none", "[ir]") {
  const auto spread = [](std::string_view body) { return Bench().after({spread_banks}, body, "spread"); };
  CHECK(count_of(spread(kTile), "futhark_rt_in_banks(shared_mem, tile, ") == 2);
  CHECK(spread(fmt::format("{} ((__local double *) tile)[1] = 0;", kTile)) == Has{"(uint32_t) t * 4, 8)"});
  CHECK(spread(kMap) == Has{"skipped"});
  for (const char* other : {"futrts_f_1(tile);", "tile[0] = 1;", "unsigned char *any = tile;",
                            "futrts_f_1(&((__local int *) tile)[0]);"})
    CHECK(spread(fmt::format("{} {}", kTile, other)) == Has{"skipped: it reaches"});
  CHECK(find_recipe("spread")->shared_bytes_for(130) == 256);
}

TEST_CASE("fold_copies reads a transposition's source, without dividing where the index shows how", "[ir]") {
  Bench bench;
  bench.known.folds = folds_in(suffix_for({3, 4, {{1000, 5}, {5, 1}}}).insert(0, 1, 'k'));
  const auto folded = [&](std::string_view type, std::string_view index) {
    return bench.after(
        {fix_arguments, fold_copies, narrow_integers},
        fmt::format("int64_t t = sext_i32_i64(get_tblock_id(0)) * 256 + sext_i32_i64(get_local_id(0));"
                    "if (slt64(t, n)) for (int64_t j = 0; j < 5; j++) b[t] += ((__global {} *) a)[{}];",
                    type, index));
  };
  const std::string direct = folded("float", "t + j * n");
  CHECK(direct == Has{"futhark_rt_source_a)[(int64_t) (0 + (0 + (int32_t) t) * 5 + "});
  CHECK_FALSE(direct == Has{"*) a)["});
  CHECK_FALSE(direct == Has{" % "});
  CHECK(folded("float", "t * 5 + j") == Has{" % "});
  CHECK(folded("float", "t + (j + 1) * n") == Has{"*) a)["});
  CHECK(bench.after({fold_copies}, "b[0] = ((__global double *) a)[0];") == Has{"skipped"});
}

TEST_CASE("merge_blocks repeats a map, and only its last block tests for the end", "[ir]") {
  const Bench bench;
  const std::string text = bench.after({merge_blocks}, kMap, "merge2");
  CHECK(text == Has{"futhark_rt_merged * 2 + futhark_rt_step"});
  CHECK(text == Has{"goto futhark_rt_end_whole;"});
  CHECK_FALSE(text == Has{"return"});
  CHECK(count_of(bench.after({fix_arguments, merge_blocks, narrow_again}, kMap, "merge2"), "< 1000") == 1);
  CHECK(bench.after({merge_blocks}, kTile, "merge2") == Has{"skipped: its threads work together"});
}

TEST_CASE("split_blocks gives each thread of a heavy map its old place", "[ir]") {
  const Bench bench;
  const std::string heavy = fmt::format("{} while (a[t]) t += 1;", kMap);
  const std::string text = bench.after({split_blocks, fix_geometry}, heavy, "split4");
  CHECK(text == Has{"VARIANT_KERNEL(64) void"});
  CHECK(text == Has{"futhark_rt_block % 4 * 64 + (uint32_t) futhark_rt_thread"});
  CHECK(bench.after({split_blocks}, kMap, "split4") == Has{"skipped: its threads do little"});
  CHECK(bench.after({split_blocks}, kTile, "split4") == Has{"skipped: its threads work together"});
}

TEST_CASE("warps keep their blocks and their turns where they add reals atomically", "[ir]") {
  const Bench bench;
  for (const char* update :
       {"p = atomic_fadd_f32_global(&((volatile __global float *) b)[0], p); while (n) n -= 1;",
        "while (n) { p = p + p; n = atomic_cmpxchg_i32_global(&((volatile __global int *) b)[0], 0, 1); }"}) {
    CHECK(bench.after({join_threads}, fmt::format("{} {}", kTile, update), "join2") == Has{"another order"});
    CHECK(bench.after({split_blocks}, fmt::format("{} {}", kMap, update), "split4") == Has{"another order"});
  }
  const char* count = "p = p + p; t = atomic_add_i32_global(&((volatile __global int *) b)[0], 1);";
  CHECK_FALSE(bench.after({join_threads}, fmt::format("{} {}", kTile, count), "join2") == Has{"skipped"});
}

TEST_CASE("the last passes give a variant its geometry, registers, stamps and turn", "[ir]") {
  const Bench bench;
  CHECK(bench.after({fix_geometry}, kTile, "join4") == Has{"VARIANT_KERNEL(64) void"});
  CHECK(bench.after({limit_registers}, kTile, "half") == Has{"VARIANT_KERNEL(256, 4) void"});
  CHECK(bench.after({limit_registers}, kMap, "half") == Has{"skipped"});
  CHECK(count_of(bench.after({stamp_variant}, kMap), "futhark_rt_stamp_at(futhark_rt_column, 0)") == 2);

  const ir::Function kernel = kernels_in(source_of(kMap)).at(0);
  const Traits traits = traits_of(kernel);
  const auto rebuilt = [&](std::string_view recipe) {
    return rebuild(kernel, {traits, bench.known, bench.target, {}, *find_recipe(recipe)},
                   [](std::string_view, const ir::Function& after) { CHECK(ir::fault_in(after).empty()); });
  };
  const ir::Function early = rebuilt("early_merge2").variant.value_or(kernel);
  CHECK(ir::print(early.body.body.at(0)) == "futhark_rt_take_turn();");
  CHECK_FALSE(rebuilt("join2").variant);
  CHECK(rebuilt("join2").remarks.back().pass == "join_threads");
}

TEST_CASE("each kernel is explained in one remark", "[ir]") {
  const std::vector<ir::Remark> remarks =
      explain(source_of(kMap) + source_of(kTile) + source_of("asm(\"\");"));
  REQUIRE(remarks.size() == 3);
  CHECK(remarks[0].text == Has{"with several elements for each thread"});
  CHECK(remarks[1].text == Has{"and with fewer threads"});
  CHECK(remarks[2].text == "plain, because it has code that is not understood");
}

}  // namespace
}  // namespace kernel_passes_test
