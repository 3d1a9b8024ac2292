// The passes for a kernel's loops, and for a stencil's steps: that each does its work, and declines where it
// must.
#include "kernel_bench.hpp"
#include "passes/gpu/neighbours.hpp"

namespace kernel_passes_test {
namespace {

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

}  // namespace
}  // namespace kernel_passes_test
