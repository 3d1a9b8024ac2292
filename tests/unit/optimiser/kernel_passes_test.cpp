// The passes for a kernel's arguments, checks and threads: that each does its work, and declines where it
// must.
#include "kernel_bench.hpp"
#include "passes/gpu/explain.hpp"

namespace kernel_passes_test {
namespace {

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
