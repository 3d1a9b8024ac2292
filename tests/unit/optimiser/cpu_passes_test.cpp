// Each pass alone, on functions in the forms that Futhark writes. The drop-in tests compare results.
#include <fmt/format.h>

#include "ir/verify.hpp"
#include "passes/cpu/passes.hpp"
#include "support/support.hpp"

namespace cpu_passes_test {
using namespace futhark_rt::passes::cpu;

constexpr std::string_view kCallee = R"(
FUTHARK_FUN_ATTR int futrts_twice_1(struct futhark_context *ctx, float *out_1, float x_1)
{ (void) ctx; int err = 0; float y_1 = x_1 * 2.0F; *out_1 = y_1; cleanup: { } return err; })";

struct Outcome {
  std::string code;
  std::string remark;  // on the outermost loop

  bool has(std::string_view text) const { return code.find(text) != std::string::npos; }
  bool says(std::string_view text) const { return remark.find(text) != std::string::npos; }
};

// In `body`, A, B and T stand for the floats of two arrays and of scratch memory that has room for m.
Outcome after(void (*pass)(Program&), std::string body) {
  for (const auto& [name, floats] :
       {std::pair("A[", "((float *) a.mem)["), {"B[", "((float *) b.mem)["}, {"T[", "((float *) t)["}})
    for (size_t at = 0; (at = body.find(name)) != std::string::npos;) body.replace(at, 2, floats);
  const std::string source = fmt::format(R"({}
FUTHARK_FUN_ATTR int futrts_entry_f(struct futhark_context *ctx, float *out, struct memblock a, struct memblock b, int64_t n, int64_t m)
{{
  int err = 0; float s = 0.0F; int64_t k = 0; int64_t room = 0; unsigned char *t = NULL;
  if (room < (int64_t) 4 * m) {{ err = lexical_realloc(ctx, &t, &room, (int64_t) 4 * m); }}
  {}
  *out = s + k;
  cleanup: {{ free(t); }}
  return err;
}})",
                                         kCallee, body);
  Program program = read_program(source, {});
  REQUIRE(program.functions.size() == 2);
  pass(program);
  CHECK(futhark_rt::ir::fault_in(program.functions[1]).empty());
  return {dump(program), program.remarks.empty() ? "" : program.remarks.back().text};
}

Outcome in_lanes(std::string_view body) {
  return after(build_variants, fmt::format("for (int64_t i = 0; i < n; i++) {{\n{}\n}}", body));
}

TEST_CASE("a map runs in vectors, and keeps its plain loop", "[ir]") {
  const Outcome map = in_lanes("float x = A[i]; float y = x * x; B[i] = y;");
  CHECK(map.remark.starts_with("in vectors"));
  CHECK((map.has("FUTHARK_RT_GLUE_PIN") && map.has("if (!(b != a))") && map.has("float y = x * x;")));
}

TEST_CASE("branches, loops and calls in a map run under masks", "[ir]") {
  const Outcome masked = in_lanes(R"(float x = A[i]; bool more = x > 1.0F;
      while (more) { if (futrts_twice_1(ctx, &x, x) != 0) { goto cleanup; } more = x < 9.0F; }
      if (x > 2.0F) { B[i] = x; })");
  CHECK((masked.has("select_i32") && masked.has("masked_store_i32") && masked.has("computes_aside = true")));
}

TEST_CASE("a stencil's clamped index becomes a dense load between the borders", "[ir]") {
  const Outcome stencil =
      in_lanes("int64_t j = smax64((int64_t) 0, i - 1); float x = A[j] + A[i]; B[i] = x;");
  CHECK((stencil.remark.starts_with("in vectors") && !stencil.has("gather") && !stencil.has("strided")));
}

TEST_CASE("a sum of reals keeps its order, while one of integers and a search do not", "[ir]") {
  CHECK(in_lanes("float x = futrts_exp32(A[i]); s = s + x;").says("partly in vectors"));
  CHECK(in_lanes("float x = A[i]; s = s + x;").says("needs the result of the one before"));
  CHECK(in_lanes("int64_t x = fptosi_f32_i64(A[i]); k = add64(k, x);").remark.starts_with("in vectors ("));
  CHECK(in_lanes("float x = A[i]; float y = fmax32(s, x); s = y;").remark.starts_with("in vectors ("));
  CHECK(in_lanes("float x = A[i]; float best; int64_t at; if (x < s) { best = x; at = i; } else { best = s; "
                 "at = k; } s = best; k = at;")
            .says("between the iterations that change its result"));
}

TEST_CASE("the widest variant of a search guesses that no lane finds anything", "[ir]") {
  const Outcome search = in_lanes(
      "float x = A[i]; float best; int64_t at; if (x < s) { best = x; at = i; } else { best = s; at = k; } s "
      "= best; k = at;");
  CHECK(search.code.find("FUTHARK_RT_GLUE_SAME") < search.code.find("_avx2("));
  CHECK(search.code.find("select_i") > search.code.find("_avx2("));
}

TEST_CASE("integers are scanned in vectors, unless their own value decides the step", "[ir]") {
  const auto scan = [](std::string_view step) {
    return in_lanes(
        fmt::format("float x = A[i]; bool flag = x < 0.0F; bool full = k > 9; int64_t y; {} B[i] = x * "
                    "sitofp_i32_f32(y); k = y;",
                    step));
  };
  CHECK(scan("y = add64(k, i);").says("as a scan"));
  CHECK(scan("if (flag) { y = i; } else { y = smax64(i, k); }").says("as a scan"));
  CHECK(!scan("if (full) { y = i; } else { y = add64(k, i); }").says("as a scan"));
  CHECK(!scan("if (flag) { y = smin64(k, i); } else { y = add64(k, i); }").says("as a scan"));
  CHECK(!scan("y = sub64(i, k);").says("as a scan"));
  const Outcome count = in_lanes("float x = A[i]; bool f = x < 0.0F; if (f) { k = add64(k, 1); }");
  CHECK((count.remark.starts_with("in vectors (") && !count.has("_before_")));
}

TEST_CASE("what follows from a carried real runs in vectors, if the real does not follow from it", "[ir]") {
  CHECK(in_lanes("float x = A[i]; s = s + x; float y = futrts_tanh32(s); B[i] = y;").has("MATHS_TANH"));
  CHECK(!in_lanes("float x = A[i]; float y = s + x; s = futrts_tanh32(y); B[i] = s;").has("MATHS_TANH"));
}

TEST_CASE("lanes get their own blocks, unless an iteration hands one to the next", "[ir]") {
  const auto steps = [](std::string_view before, std::string_view inside) {
    return after(build_variants, fmt::format(R"(struct memblock old; struct memblock young; {}
        for (int64_t i = 0; i < n; i++) {{ {}
          for (int64_t j = 0; j < m; j++) {{
            if (memblock_alloc(ctx, &young, m, "")) {{ goto cleanup; }}
            float x = ((float *) old.mem)[0]; ((float *) young.mem)[0] = 1.0F / x;
            if (memblock_set(ctx, &old, &young, "") != 0) return 1;
          }}
          float y = ((float *) old.mem)[0]; B[i] = y; }})",
                                             before, inside));
  };
  constexpr std::string_view kStart = R"(if (memblock_set(ctx, &old, &a, "") != 0) return 1;)";
  CHECK(steps("", kStart).has("futhark_rt_glue_lane_bytes"));
  CHECK(steps(kStart, "").says("hands arrays on"));
  CHECK(steps("", "").says("hands arrays on"));
}

TEST_CASE("iterations that may meet in memory stay in order", "[ir]") {
  CHECK(in_lanes("float x = B[i - 1] * 3.0F; B[i] = x;").says("may touch the same elements"));
  CHECK(in_lanes("float x = B[i + m] * 3.0F; B[i] = x;").has("futhark_rt_glue_apart"));
}

TEST_CASE("lanes get their own scratch memory only if each iteration fills it before reading it", "[ir]") {
  const auto rows = [](std::string_view filled) {
    return in_lanes(fmt::format(R"(float c = A[i];
        for (int64_t j = 0; j < {}; j++) {{ c = 1.0F / (c + 2.0F); T[j] = c; }}
        float x = T[smod64(i, m)]; B[i] = x;)",
                                filled));
  };
  CHECK(rows("m").has("futhark_rt_glue_lane_bytes"));
  CHECK(!rows("m - 1").has("futhark_rt_glue_lane_bytes"));
  // Only a run can tell whether n is enough.
  CHECK(rows("n").has("futhark_rt_glue_lane_bytes"));
  CHECK((rows("n").has(" >= (int64_t) 0))") && !rows("m").has(" >= (int64_t) 0))")));
}

TEST_CASE("a matrix product gets tiles, whose rows share a packed panel", "[ir]") {
  const Outcome product = in_lanes(R"(for (int64_t j = 0; j < m; j++) {
      float sum = 0.0F;
      for (int64_t l = 0; l < n; l++) { float x = A[i * n + l]; float y = A[l * m + j]; float z = x * y; sum = z + sum; }
      B[i * m + j] = sum; })");
  CHECK((product.says("in vectors and tiles") && product.has("_tiles(") &&
         product.has("futhark_rt_glue_lane_bytes")));
}

TEST_CASE("a variant runs only if the compiler would round a known argument's function as the library does",
          "[ir]") {
  const auto tanh_of = [](std::string_view end) {
    return in_lanes(fmt::format(R"(float x = A[i];
        for (int64_t j = 1; j < {}; j++) {{ x = x * futrts_tanh32(sitofp_i64_f32(j)); }} B[i] = x;)",
                                end));
  };
  CHECK(tanh_of("5").has("FUTHARK_RT_GLUE_HIDDEN(sitofp_i64_f32((int64_t) 4))"));
  CHECK(!tanh_of("m").has("FUTHARK_RT_GLUE_HIDDEN(sitofp_i64_f32((int64_t) 4))"));
}

TEST_CASE("a transposition goes to the copy engine, and arithmetic does not", "[ir]") {
  const auto nest = [](std::string_view value) {
    return after(send_moves_to_the_engine, fmt::format(R"(for (int64_t i = 0; i < n * m; i++) {{
        int64_t q = squot64(i, m); int64_t r = i - q * m; float x = A[r * n + q]; B[i] = {}; }})",
                                                       value));
  };
  CHECK(nest("x").has("futhark_rt_glue_moved"));
  CHECK(!nest("x + 1.0F").has("futhark_rt_glue_moved"));
}

TEST_CASE("atomics become plain in scratch memory, and elsewhere when the thread is alone", "[ir]") {
  const auto update = [](std::string_view memory) {
    return after(
        relax_atomics,
        fmt::format(
            "for (int64_t i = 0; i < n; i++) {{ k = __atomic_fetch_add(&((int64_t *) {})[i], n, 0); }}",
            memory));
  };
  CHECK(!update("t").has("__atomic"));
  CHECK((update("b.mem").has("if (futhark_rt_alone)") && update("b.mem").has("__atomic_fetch_add")));
}

TEST_CASE("scratch memory comes from the pool, unless its pointer changes hands", "[ir]") {
  CHECK(after(pool_scratch, "").has("futhark_rt_glue_free_scratch(ctx, t, room)"));
  CHECK(after(pool_scratch, "t = b.mem;").has("lexical_realloc"));
}

TEST_CASE("an outer loop is timed under its place in the source", "[ir]") {
  const Outcome timed =
      after(time_outer_loops,
            "// p.fut:2:1-9\nfor (int64_t i = 0; i < n; i++) { for (int64_t j = 0; j < m; j++) { } }");
  CHECK(timed.has(R"(futhark_rt_record(ctx->rt, "loop", "p.fut:2:1-9")"));
  CHECK(timed.code.find("futhark_rt_record") == timed.code.rfind("futhark_rt_record"));
}

}  // namespace cpu_passes_test
