"""Variants of a program's kernels and replayed launches give the plain path's bits."""

import json
import os
import re
import time

import pytest
from conftest import require, run

# Each run forces one recipe for maps, one for reductions and one for scans. PoCL takes seconds for each build, and
# Futhark gives OpenCL another kind of scan.
RECIPES = {
    "opencl": ["constants", "merge4,join2", "unrolled"],
    "cuda": [
        "constants",
        "merge2,join2,scan2",
        "merge8,join8,scan3",
        "registers",
        "full",
        "unrolled",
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
    for recipe, text in cases:
        result = forced(program, recipe, text)
        assert result.stdout == plain(program, text).stdout, (recipe, text)
        assert "is refused" not in result.stderr
        joined = re.findall(rf'^futhark-rt: (\S+) at .*"variant":"{recipe}"', result.stderr, re.MULTILINE)
        assert len(set(joined)) == 3, (recipe, text)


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
