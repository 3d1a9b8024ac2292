"""Variants of a program's kernels and replayed launches give the plain path's bits."""

import itertools
import json
import os
import re
import time
from random import Random

import pytest
import random_sums
from conftest import FUTHARK, require, run

# Each run forces one recipe for maps, one for reductions and one for scans. PoCL takes seconds for each build, and
# Futhark gives OpenCL another kind of scan.
RECIPES = {
    "opencl": ["constants,spread", "merge4,join2"],
    "cuda": [
        "constants",
        "merge2,join2,scan2",
        "merge8,join8,scan3",
        "registers",
        "full",
        "unrolled",
        "spread",
        "ahead_spread",
        "early",
        "early_merge2,early_join4",
    ],
}
INPUT = "70001 300 0"


@pytest.fixture(params=RECIPES)
def gpu(request):
    require(request.param)
    return request.param


def plain(program, text=INPUT, *arguments, **options):
    result = run(program, *arguments, input=text, env={"FUTHARK_RT_ADAPT": "0", "FUTHARK_RT_LOG": "1"}, **options)
    assert not re.search("variant|replayed", result.stderr)
    return result


def forced(program, names, text=INPUT, *arguments, env=None, **options):
    variables = {"FUTHARK_RT_ADAPT_FORCE": names, "FUTHARK_RT_LOG": "1", **(env or {})}
    return run(program, *arguments, input=text, env=variables, **options)


def test_each_recipe_gives_the_plain_bits(gpu, built):
    program = built("steps", gpu)
    sizes = ["--default-thread-block-size=256"]
    expected = plain(program, INPUT, *sizes).stdout
    for recipes in RECIPES[gpu]:
        result = forced(program, f"{recipes},replay", INPUT, *sizes)
        assert result.stdout == expected, recipes
        assert set(re.findall(r"runs as the variant (\w+)", result.stderr)) >= set(recipes.split(","))
        assert "is refused" not in result.stderr
        assert ("launches were replayed" in result.stderr) == (gpu == "cuda")


def test_steps_of_stencils_share_launches_and_give_the_plain_bits(gpu, built):
    program = built("stencils", gpu)
    cases = [("steps3", "150 141 14")]
    if gpu == "cuda":
        cases += [(f"steps{steps}", text) for steps in (5, 7, 9) for text in ("8 9 31", "700 513 40")]
        cases += [("early_steps7", "700 513 40")]
    for recipe, text in cases:
        result = forced(program, recipe, text)
        assert result.stdout == plain(program, text).stdout, (recipe, text)
        assert "is refused" not in result.stderr
        joined = re.findall(rf'^futhark-rt: (\S+) at .*"variant":"{recipe}"', result.stderr, re.MULTILINE)
        assert len(set(joined)) == 4, (recipe, text)


def test_unrolled_loops_give_the_plain_bits(gpu, built):
    program, text = built("nests", gpu), "301 12"
    expected = plain(program, text).stdout
    for recipe in ["unrolled", "straight_split4"] + ["straight"] * (gpu == "cuda"):
        result = forced(program, recipe, text, "--default-thread-block-size=128")
        assert result.stdout == expected, recipe
        assert f"runs as the variant {recipe}\n" in result.stderr
        assert "is refused" not in result.stderr


@pytest.mark.parametrize("divisor", ["3", "-0.7", "1.9999999", "1e-15", "-7e17", "1e-30", "0"])
def test_shorter_divisions_and_roots_give_the_plain_bits_of_every_kind_of_number(divisor, built):
    require("cuda")
    program, text = built("quotients", "cuda"), f"1500 {divisor}"
    expected = plain(program, text).stdout
    for recipe in "constants", "steps7", "deferred":
        result = forced(program, f"{recipe},dump_divide_by_constants", text)
        assert result.stdout == expected, recipe
        assert "futhark_rt_divide_f32" in result.stderr
        assert "futhark_rt_divide_f64" in result.stderr
        assert ("_unchecked_f32" in result.stderr) == (recipe != "constants")
        assert ("futhark_rt_root_unchecked_f32" in result.stderr) == (recipe == "deferred")
        assert "is refused" not in result.stderr


def test_loads_ahead_give_the_plain_bits_and_errors(gpu, built):
    program = built("searches", gpu)
    # An array of 64 keys fills its block, so the last searches would read past that.
    for text in ["64 0"] + ["1 0", "5003 0"] * (gpu == "cuda"):
        result = forced(program, "ahead", text)
        assert result.stdout == plain(program, text).stdout, text
        assert "is refused" not in result.stderr
        assert result.stderr.count("runs as the variant ahead") >= 2
    assert "Index [64] out of bounds for array of shape [64]" in forced(program, "ahead", "64 1", status=1).stderr


def test_small_steps_share_launches_and_give_the_plain_bits_and_errors(built, tmp_path):
    require("cuda")
    program, path = built("small", "cuda"), tmp_path / "p.json"
    for text in "1 5 0", "37 200 0", "1500 40 0":
        result = forced(program, "shared,replay", text)
        assert result.stdout == plain(program, text).stdout, text
        assert "is refused" not in result.stderr
        assert result.stderr.count('"variant":"shared"') >= 2 * int(text.split()[1])
    assert "Index [37] out of bounds" in forced(program, "shared", "37 200 1", status=1).stderr

    forced(program, "shared", "37 200 0", env={"FUTHARK_RT_PROFILE": str(path)})
    steps = [e for e in json.loads(path.read_text())["events"] if e.get("details", {}).get("variant") == "shared"]
    assert len({step["provenance"] for step in steps if "small.fut" in step["provenance"]}) >= 3
    assert len(steps) >= 2 * 200
    assert sum(step["duration"] for step in steps) > 0


def test_a_transposition_that_only_one_kernel_reads_is_folded_into_it(built):
    require("cuda")
    program = built("rows", "cuda")
    for text, recipes in itertools.product(["7001 5 4", "3000 16 9"], ["folded", "folded,early,replay"]):
        expected, result = plain(program, text, "-r", "2"), forced(program, recipes, text, "-r", "2")
        assert result.stdout == expected.stdout, (text, recipes)
        assert "is refused" not in result.stderr
        assert '"variant":"folded_' in result.stderr
        copies = re.compile("transpose_dev|copy_lmad_dev_to_dev")
        assert len(copies.findall(result.stderr)) < len(copies.findall(expected.stderr))


@pytest.mark.parametrize("seed", range(int(os.environ.get("FUTHARK_RT_TEST_SEEDS", "1"))))
def test_random_sums_round_as_in_the_plain_kernels(seed, tmp_path):
    require("cuda")
    random = Random(f"sums {seed}")
    (tmp_path / "p.fut").write_text(random_sums.program(random, 12))
    run(FUTHARK, "cuda", "-w", "p.fut", cwd=tmp_path)
    text = f"{[random.uniform(-1, 1) for _ in range(500)]} 0.7 1 {random.choice(['true', 'false'])}"
    expected = plain(tmp_path / "p", text).stdout
    for recipes in "constants", "merge2,shared":
        result = forced(tmp_path / "p", recipes, text)
        assert "runs as the variant" in result.stderr
        # The trial refuses what differs on these numbers, but would have passed it on zeros.
        assert "is refused" not in result.stderr
        assert result.stdout == expected


def test_a_bounds_failure_is_reported_as_without_variants(gpu, built):
    program = built("steps", gpu)
    results = [plain(program, "70001 300 1", status=1), forced(program, "merge2,replay", "70001 300 1", status=1)]
    for result in results:
        assert "Index [70001] out of bounds for array of shape [70001]" in result.stderr
        assert result.stdout == ""


def test_a_profile_names_the_variant_of_every_launch(gpu, built, tmp_path):
    path = tmp_path / "p.json"
    forced(built("steps", gpu), "constants,replay", env={"FUTHARK_RT_PROFILE": str(path)})
    kernels = [event for event in json.loads(path.read_text())["events"] if event["category"] == "kernel"]
    assert sum(event["details"].get("variant") == "constants" for event in kernels) >= 300
    assert all(event["duration"] > 0 for event in kernels)


def test_later_processes_use_what_was_compiled_after_the_first_had_gone(gpu, built, tmp_path):
    program = built("steps", gpu)
    cache = tmp_path / "cache"
    os.mkdir(cache, 0o700)
    small = "300 20 0"  # only the loop's kernel is hot
    expected = plain(program, small).stdout

    def learn():
        result = forced(program, "learn", small, env={"FUTHARK_RT_CACHE_DIR": str(cache)})
        assert result.stdout == expected
        return result.stderr

    assert "in the background" in learn()
    for _ in range(600):
        if "in ns: plain" in learn():
            break
        time.sleep(0.5)
    else:
        pytest.fail("no variant was ever tried")
    assert not re.search("in ns: plain|in the background", learn())
