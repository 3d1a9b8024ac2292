"""The edits that the wrapper makes, under each release at hand: $FUTHARK, and $FUTHARK_OLDEST if it is set."""

import os
import re

import pytest
from conftest import FUTHARK, PROGRAMS, WRAPPER, run

BACKENDS = ["c", "multicore", "opencl", "cuda"]
GRID_CLAMP = "if (ctx->cfg->gpu.default_grid_size > max_thread_block_size) {}\n"


@pytest.fixture(scope="module", params=["current", "oldest"])
def generated(request, tmp_path_factory):
    """The C of edited.fut for each backend."""
    compiler = FUTHARK if request.param == "current" else os.environ.get("FUTHARK_OLDEST")
    if not compiler:
        pytest.skip("FUTHARK_OLDEST names no compiler")
    folder = tmp_path_factory.mktemp(request.param)
    for backend in BACKENDS:
        run(compiler, backend, "-w", PROGRAMS / "edited.fut", "-o", folder / backend, env={"CC": "true"})
    return {backend: (folder / f"{backend}.c").read_text() for backend in BACKENDS}


def rewritten(source, folder, status=0, **variables):
    (folder / "in.c").write_text(source)
    result = run(WRAPPER, "--rewrite", "in.c", "-o", "out.c", cwd=folder, status=status, env=variables)
    return result.stderr if status else (folder / "out.c").read_text()


def body_of(function, source):
    return re.search(rf"^\w[^\n;]*\b{function}\([^\n;]*\)\s*{{\n(.*?)^}}", source, re.MULTILINE | re.DOTALL)[1]


@pytest.mark.parametrize("backend", BACKENDS)
def test_the_runtime_is_replaced_and_its_duties_are_patched_in(generated, backend, tmp_path):
    before, after = generated[backend], rewritten(generated[backend], tmp_path, FUTHARK_RT_ADAPT="0")
    assert re.findall(r"#include <futhark_rt/glue/(\w+)\.h>", after) == ["helpers", "backend", "context", "copy"]
    assert "free_list_init" in before
    assert "free_list_init" not in after
    assert after.count("\n") == before.count("\n") + 1  # line for line, after a #line

    assert re.findall(r'futhark_rt_glue_enter\(ctx, "(\w+)"\)', after) == re.findall(
        r"^int futhark_entry_(\w+)\([^\n;]*\)$", before, re.MULTILINE
    )
    assert "futhark_rt_glue_clear_caches(ctx);" in body_of("futhark_context_clear_caches", after)
    assert "futhark_rt_glue_array_bytes(" in body_of("futhark_new_f32_2d", after)
    assert "futhark_panic" not in body_of("memblock_alloc", after)
    assert "atoi(value_str)" not in after

    assert "futhark_rt_glue_product(" in body_of("futrts_entry_grid", after)
    for entry in ("memblock_alloc", "parse_options", "futhark_context_report"):
        assert body_of(f"futrts_entry_{entry}", after).split() == body_of(f"futrts_entry_{entry}", before).split()


@pytest.mark.parametrize("backend", BACKENDS)
def test_loops_are_rewritten_only_on_cpus(generated, backend, tmp_path):
    after = rewritten(generated[backend], tmp_path)
    on_cpu = backend in ("c", "multicore")
    assert ("futhark_rt_glue_moved(" in after) == on_cpu
    assert ("futhark_rt_glue_advance(" in after) == on_cpu


def test_the_users_names_change_no_result(generated, tmp_path):
    (tmp_path / "p.c").write_text(generated["c"])
    run(WRAPPER, "-std=c99", "p.c", "-o", "p", cwd=tmp_path)
    assert float(run(tmp_path / "p", "-e", "memblock_alloc", input="2").stdout[:-4]) == 2 * 7.25**2
    assert run(tmp_path / "p", "-e", "parse_options", input=f"{2**62 + 1} 4").stdout == "4i64\n"
    assert "the size overflows" in run(tmp_path / "p", "-e", "grid", input=f"{2**31} {2**31}", status=1).stderr


@pytest.mark.parametrize(
    ("old", "cause"),
    [
        ("lock_unlock(&ctx->lock);", "lacks the code"),
        ("int value = atoi(value_str);", "parse_options lacks the code"),
        ("(size_t)", "futhark_new_"),
        ("return FUTHARK_OUT_OF_MEMORY;", "memblock_alloc lacks the code"),
    ],
)
def test_a_patch_that_finds_no_place_is_an_error(generated, old, cause, tmp_path):
    assert cause in rewritten(generated["c"].replace(old, f"/* {old} */"), tmp_path, status=1)


def test_an_arrays_size_is_checked_when_it_is_spelt_as_in_futhark_0_27(generated, tmp_path):
    later = generated["c"].replace("&arr->mem, dim0 * dim1 * 4", "&arr->mem, arr->shape[0] * arr->shape[1] * 4")
    assert "(1, arr->shape[0]), arr->shape[1]), 4)" in body_of("futhark_new_f32_2d", rewritten(later, tmp_path))


def test_grids_are_clamped_only_where_the_removed_runtime_did_so(generated, tmp_path):
    plain = generated["opencl"].replace("default_grid_size > max_thread_block_size", "false")
    assert "FUTHARK_RT_CLAMP_GRID" not in rewritten(plain, tmp_path)
    after = rewritten(
        plain.replace("// End of backends/opencl.h", GRID_CLAMP + "// End of backends/opencl.h"), tmp_path
    )
    assert "#define FUTHARK_RT_CLAMP_GRID\n#include <futhark_rt/glue/backend.h>" in after
