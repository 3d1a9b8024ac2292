"""`futhark-rt explain` says where each loop or kernel is and what becomes of it, and a profile says what ran."""

import json
import re
from pathlib import Path

import pytest
from conftest import FUTHARK, TOOL, run

SOURCE = """\
entry scaled (xs: []f32) = map (\\x -> f32.exp x * 2) xs
entry running (xs: []f32) = scan (+) 0 xs
"""


def explained(folder, *options, status=0, name="my prögram.fut"):
    (folder / name).write_text(SOURCE)
    return run(TOOL, "explain", name, *options, cwd=folder, status=status)


@pytest.mark.parametrize("cpu", ["c", "multicore"])
def test_a_loop_gets_its_variants_or_a_reason(cpu, tmp_path):
    said = explained(tmp_path, "--backend", cpu).stdout
    assert re.search(r"^my prögram.fut:1:\d+: in vectors \(.*lanes", said, re.M)
    assert re.search(r"^ *my prögram.fut:2:\d+: scalar, because each iteration needs", said, re.M)
    assert [path.suffix for path in tmp_path.iterdir()] == [".fut"]


@pytest.mark.parametrize("gpu", ["cuda", "opencl"])
def test_a_kernel_is_explained_without_a_device(gpu, tmp_path):
    said = explained(tmp_path, "--backend", gpu, name="p.fut").stdout
    assert "zh" not in said
    assert re.search(r"^p.fut:1:\d+: rebuilt .*several elements for each thread", said, re.M)


def test_the_tree_can_be_seen_after_any_pass(tmp_path):
    assert "futhark_rt_maths_f32" not in explained(tmp_path, "--dump-after", "parse").stdout
    assert "futhark_rt_maths_f32" in explained(tmp_path, "--dump-after", "lanes").stdout
    assert "they are parse, " in explained(tmp_path, "--dump-after", "nothing", status=2).stderr


def test_a_program_that_is_missing_or_wrong_is_named(tmp_path):
    assert "p.fut" in run(TOOL, "explain", "p.fut", cwd=tmp_path, status=2).stderr
    (tmp_path / "p.fut").write_text("entry main = 1 + true")
    assert "could not compile 'p.fut'" in run(TOOL, "explain", "p.fut", cwd=tmp_path, status=2).stderr


@pytest.mark.parametrize("cpu", ["c", "multicore"])
def test_a_profile_names_the_variant_that_ran(cpu, tmp_path):
    if not re.search(r"\b(avx2|asimd)\b", Path("/proc/cpuinfo").read_text()):
        pytest.skip("this CPU runs no variants")
    (tmp_path / "p.fut").write_text(SOURCE)
    run(FUTHARK, cpu, "p.fut", cwd=tmp_path)
    variables = {"FUTHARK_RT_PROFILE": "run.json", "FUTHARK_RT_ADAPT_FORCE": "lanes"}
    run("./p", "-e", "scaled", input=str([0.5] * 500), cwd=tmp_path, env=variables)
    events = json.loads((tmp_path / "run.json").read_text())["events"]
    places = [event["provenance"] for event in events if event["details"].get("variant") == "lanes"]
    assert places
    assert all(place.startswith("p.fut:1:") for place in places)
    assert "lanes" in run(TOOL, "report", "run.json", cwd=tmp_path).stdout
