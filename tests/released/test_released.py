"""Programs written for the last release work when they are built again, and what any release stored still opens.

The release's headers and examples come from git, so those tests are skipped in a checkout that lacks the commit.

Each folder here has files that the commit of that name wrote, with PoCL for OpenCL. `futhark-rt tune` and the trmm
example wrote tuning.json, and `futhark-rt report --format json` made each summary from the report beside it.
"""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

HERE = Path(__file__).parent
BIN = Path(os.environ["FUTHARK_RT_BIN"]).absolute()
TOOL = BIN / "futhark-rt"
HEADERS = HERE.parents[1] / "include"
RELEASE = "1594c3f"
STORES = sorted(HERE.glob("*/tuning.json"))
REPORTS = sorted(HERE.glob("*/*-report.json"))


def run(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def require(backend):
    for line in run(TOOL, "devices").splitlines():
        if line.split()[:2] == [backend, "unavailable:"]:
            pytest.skip(line)


def load(path):
    return json.loads(path.read_text())


def name_of(path):
    return str(path.relative_to(HERE))


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    folder = tmp_path_factory.mktemp("release")
    command = ["git", "archive", "-o", folder / "release.tar", RELEASE, "include", "examples"]
    result = subprocess.run(command, cwd=HERE.parents[1], capture_output=True, text=True, check=False)
    if result.returncode != 0:
        pytest.skip(f"this checkout's history lacks the released commit {RELEASE}: {result.stderr.strip()}")
    run("tar", "-xf", "release.tar", cwd=folder)
    return folder


def library(name):
    return next(BIN.parent.glob(f"lib*/**/lib{name}.a"))


def build_example(release, name):
    standard = "-std=c99" if name.endswith(".c") else "-std=c++20"
    program = release / name.replace(".", "_")
    libraries = [library("futhark_rt"), "-lstdc++", "-lm", "-ldl", "-pthread"]
    run("cc", standard, f"-I{HEADERS}", f"examples/{name}", *libraries, "-o", program, cwd=release)
    return program


@pytest.fixture
def store(tmp_path, monkeypatch):
    path = tmp_path / "futhark-rt" / "tuning.json"
    path.parent.mkdir(mode=0o700)
    path.touch(mode=0o600)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.delenv("FUTHARK_RT_CACHE_DIR", raising=False)
    return path


def functions_in(include):
    headers = "".join(path.read_text() for path in include.glob("futhark_rt/*.h"))
    return set(re.findall(r"^(?!typedef)\w[^(\n]*\b((?:futhark_rt|P4A)_\w+)\(", headers, re.MULTILINE))


def test_every_function_is_still_declared(release):
    released = functions_in(release / "include")
    assert len(released) > 60
    assert released - functions_in(HEADERS) == set()


@pytest.mark.parametrize(
    ("name", "backend", "expected"),
    [
        ("transpose.c", "multicore", "transposed: 1 3 5 / 2 4 6"),
        ("transpose.cpp", "multicore", "right"),
        ("stencil.cpp", "opencl", "right"),
    ],
)
def test_an_example_runs(release, name, backend, expected, monkeypatch):
    program = build_example(release, name)
    require(backend)
    monkeypatch.setenv("FUTHARK_RT_BACKEND", backend)
    assert expected in run(program)


def test_the_futhark_library_runs(release):
    folder = release / "examples" / "futhark_library"
    run(os.environ["FUTHARK"], "multicore", "--library", "columns.fut", cwd=folder)
    run(BIN / "futhark-rt-cc", "-std=c99", "main.c", "columns.c", "-o", "columns", "-lm", "-pthread", cwd=folder)
    assert run(folder / "columns") == "column sums: 5 7 9\n"


def test_the_tuning_example_adds_to_the_store_and_loses_nothing(release, store, monkeypatch):
    program = build_example(release, "trmm.cpp")
    require("opencl")
    monkeypatch.setenv("FUTHARK_RT_BACKEND", "opencl")
    old = [entry for path in STORES for entry in load(path)["entries"]]
    store.write_text(json.dumps(load(STORES[0]) | {"entries": old}))
    assert "right" in run(program, "20", "0.1")
    assert [entry for entry in old if entry not in load(store)["entries"]] == []


@pytest.mark.parametrize("path", STORES, ids=name_of)
def test_a_tuning_store_opens_whole(path, store):
    shutil.copyfile(path, store)
    shown = run(TOOL, "tune", "--show")
    (entry,) = load(path)["entries"]
    params = json.dumps(entry["params"], separators=(",", ":"))
    assert f"opencl on {entry['device']}\n  {entry['pattern']}" in shown
    assert f"{entry['seconds'] * 1e6:.1f} us with {params}" in shown


def test_a_tuned_program_finds_its_values_when_it_is_built_again(store, tmp_path):
    require("opencl")
    if not run(os.environ["FUTHARK"], "--version").startswith("Futhark 0.25.32"):
        pytest.skip("the program was tuned under Futhark 0.25.32, and another release generates other kernels")
    shutil.copy(HERE / "1594c3f" / "tunable.fut", tmp_path)
    compiler = {"CC": str(BIN / "futhark-rt-cc"), "CFLAGS": "-O0 -std=c99"}
    run(os.environ["FUTHARK"], "opencl", "tunable.fut", cwd=tmp_path, env=os.environ | compiler)

    def tuning():
        profiled = os.environ | {"FUTHARK_RT_PROFILE": "/dev/stdout"}
        return json.loads(run(tmp_path / "tunable", "-n", input="[[1, 2]]", env=profiled))["tuning"]

    old = load(HERE / "1594c3f" / "tuning.json")
    (entry,) = old["entries"]
    entry["device"] = tuning()["device"]
    store.write_text(json.dumps(old))
    assert {p["name"]: p["value"] for p in tuning()["params"] if p["origin"] == "tuned"} == entry["params"]


def assert_kept(old, new):
    """Only keys may be added."""
    if isinstance(old, dict):
        for key in old:
            assert_kept(old[key], new[key])
    elif isinstance(old, list):
        for pair in zip(old, new, strict=True):
            assert_kept(*pair)
    else:
        assert new == pytest.approx(old)


@pytest.mark.parametrize("path", REPORTS, ids=name_of)
def test_a_report_opens_whole(path):
    old = load(path.with_name(path.name.replace("report", "summary")))
    new = json.loads(run(TOOL, "report", "--format", "json", "-", input=path.read_text()))
    for summary in old, new:
        summary["cost_centres"].sort(key=lambda centre: (centre["name"], centre["category"]))
    del old["findings"], old["notes"]  # advice, which may improve
    assert_kept(old, new)
