import json

import pytest
from conftest import TOOL, require, run

CASES = "# a comment\nturn\ttranspose\t4\t300,200\t0\t200,1\t0\t1,300\nrow\tsmall\t4\t4\t0\t1\t8\t1\n"


def test_devices_lists_every_backend():
    lines = run(TOOL, "devices").stdout.splitlines()
    assert {line.split()[0] for line in lines} == {"c", "multicore", "opencl", "cuda"}


def test_check_runs_each_instruction_set():
    assert "portable: ok" in run(TOOL, "check", "--backend", "c", "--random", "20").stdout


@pytest.mark.parametrize("backend", ["c", "opencl"])
def test_bench_takes_a_file_as_people_save_it(backend, tmp_path):
    require(backend)
    saved = "\ufeff\r\n" + CASES.replace("\n", " \r\n\r\n").replace("300,200", "300, 200").replace("\t", "  ")
    (tmp_path / "cases").write_text(saved)
    output = run(TOOL, "bench", "-b", backend, "--cases", "cases", "--json", "out", cwd=tmp_path).stdout
    assert "over 1 cases" in output
    results = json.loads((tmp_path / "out").read_text())["cases"]
    assert [(r["name"], r["plan"].split()[0], r["bytes"], r["correct"]) for r in results] == [
        ("turn", "transpose", 240000, True),
        ("row", "flat", 16, True),
    ]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("x y 4 3,3 0 3,1 0", "7 fields"),
        ("x y 4 3,z 0 3,1 0 1,3", "shape: 'z'"),
        ("x y 4 3,3 0 3 0 1,3", "dst_strides has 1 entries"),
        ("x y 4 3 0 1 0 -1", "src reaches before"),
        ("x y 4 3,3 0 1,1 0 1,3", "may overlap itself"),
        ("x y 8 999999999,999999999 0 1,1 0 1,1", "larger than"),
    ],
)
def test_a_malformed_case_is_refused_with_its_line(line, cause):
    message = run(TOOL, "bench", "--cases", "-", input=CASES + line, status=2).stderr
    assert "line 4: " in message
    assert cause in message


def test_tune_does_not_claim_winners_that_it_did_not_find(tmp_path):
    small = "small transpose 4 3,3 0 3,1 0 1,3"
    store = {"FUTHARK_RT_CACHE_DIR": str(tmp_path)}
    output = run(TOOL, "tune", "-b", "c", "--seconds", "1", "--cases", "-", input=small, env=store).stdout
    assert output.endswith("so nothing was stored\n")
    assert not (tmp_path / "tuning.json").exists()


def test_tune_prints_before_and_after_and_shows_the_store(tmp_path):
    store = {"FUTHARK_RT_CACHE_DIR": str(tmp_path)}
    case = "big transpose 4 600,600 0 600,1 0 1,600"
    output = run(TOOL, "tune", "-b", "c", "--seconds", "1", "--cases", "-", input=case, env=store).stdout
    before, after = map(float, output.split("big 4B")[1].split()[:2])
    assert after >= before > 0
    assert f"entries in {tmp_path}" in run(TOOL, "tune", "--show", env=store).stdout
    (tmp_path / "tuning.json").write_text("{")
    assert "cannot be read" in run(TOOL, "tune", "--show", env=store, status=2).stderr
    assert "0 wrong" in run(TOOL, "bench", "--cases", "-", input=case, env=store).stdout
