"""futhark-rt tune on a program. A stand-in gives the candidates their times, so no test depends on a clock."""

import json
import sys

import pytest
from conftest import TOOL, require, run

INPUT = "[[1, 2, 3], [4, 5, 6]]"

# The real program tells of its parameters. In timed runs, each rule that names a parameter's value may change the
# time, the first result or the status.
STAND_IN = """
import json, os, struct, sys
program, rules, *options = sys.argv[1:]
if "-t" not in options:
    os.execv(program, [program, *options])
time, first, status = 1000, 12.0, 0
for (name, value), change in json.loads(rules):
    if any(name in option and option.endswith(f"={value}") for option in options):
        time, first = time * change.get("time", 1), change.get("first", first)
        status = change.get("status", status)
with open(options[options.index("-t") + 1], "w") as times:
    print(int(time), file=times)
sys.stdout.buffer.write(struct.pack("<cBB4sq2f", b"b", 2, 1, b" f32", 2, first, 30) + b"\\n")
sys.exit(status)
"""


@pytest.fixture(scope="module", params=["opencl", "cuda"])
def program(request, built):
    require(request.param)
    return built("tunable", request.param)


@pytest.fixture
def store(tmp_path):
    # The default folder, in which PoCL is not made to compile every kernel.
    return {"XDG_CACHE_HOME": str(tmp_path), "POCL_CACHE_DIR": str(tmp_path.parent / "pocl")}


def tune(program, store, rules, *options, own=()):
    command = [sys.executable, "-S", "-c", STAND_IN, program, json.dumps(rules), *own]
    return run(TOOL, "tune", *options, "--", *command, input=INPUT, env=store).stdout


def params_of(program, env, *options):
    """Runs the program, and gives the values that did not come from the defaults."""
    result = run(program, *options, input=INPUT, env=env | {"FUTHARK_RT_PROFILE": "/dev/stderr"})
    assert json.loads(result.stdout.replace("f32", "")) == [12, 30]
    params = json.loads(result.stderr)["tuning"]["params"]
    return {p["name"]: (p["origin"], p["value"]) for p in params if p["origin"] != "default"}


def test_the_fastest_close_candidate_is_stored_and_later_runs_use_it(program, store):
    rules = [
        (("tblock_size", 128), {"time": 0.1, "first": 12.5}),
        (("tblock_size", 512), {"time": 0.1, "status": 3}),
        (("tblock_size", 64), {"time": 0.5, "first": 12.001}),
        # Two rows are compared with it, and the device's default may lie on either side.
        (("suff_outer_par", 2), {"time": 0.5}),
        (("suff_outer_par", 3), {"time": 0.5}),
    ]
    defaults = ["--default-grid-size=4"]
    output = tune(program, store, rules, own=defaults)
    assert "thread_block_size=128 (its results differ)" in output
    assert "thread_block_size=512 (it failed with status 3)" in output
    assert "from 1.000 ms to 0.250 ms" in output

    tuned = params_of(program, store)
    threshold = next(name for name in tuned if "suff_outer_par" in name)
    assert all(name.startswith("main.") and "num_tblocks" not in name for name in tuned)
    assert tuned[threshold] in {("tuned", 2), ("tuned", 3)}
    assert set(tuned.values()) == {("tuned", 64), tuned[threshold]}
    assert threshold in run(TOOL, "tune", "--show", env=store).stdout

    assert params_of(program, store | {"FUTHARK_RT_ADAPT": "0"}) == {}
    assert params_of(program, store, f"--param={threshold}=7") == tuned | {threshold: ("user", 7)}
    chosen = params_of(program, store, "--default-thread-block-size=16")
    assert set(chosen.values()) == {("user", 16), tuned[threshold]}

    assert f"removed {len(tuned)} " in run(TOOL, "tune", "--forget", "--", program, env=store).stdout
    assert params_of(program, store) == {}


def test_a_second_search_replaces_the_first(program, store):
    rules = [(("tblock_size", 64), {"time": 0.5, "first": 12.001})]
    assert "2.00 times as fast" in tune(program, store, rules)
    assert "nothing beat the defaults" in tune(program, store, rules, "--tolerance=0")
    assert params_of(program, store) == {}


def test_a_real_search_accepts_the_programs_own_results(program, store):
    # With the rest set, only the threshold is left, so the search ends long before its time.
    fixed = ["--default-thread-block-size=32", "--default-grid-size=4"]
    output = run(TOOL, "tune", "--seconds=600", "--", program, *fixed, input=INPUT, env=store).stdout
    assert " ms  main.suff_outer_par" in output
    assert "refused" not in output


def test_what_cannot_be_tuned_is_refused_with_the_cause(program, built, store):
    def refusal(*command, text=INPUT, env=store):
        return run(TOOL, "tune", "--", *command, input=text, env=env, status=2).stderr

    assert "cannot run ./missing" in refusal("./missing")
    assert "does not use futhark-rt" in refusal("true")
    assert "build it for cuda or opencl" in refusal(built("profiled", "c"), text="10 2")
    assert "failed with status 1: " in refusal(program, text="[1, 2")
    assert "cannot be checked" in refusal(program, "-n")
    assert "FUTHARK_RT_CACHE_DIR" in refusal(program, env={"FUTHARK_RT_CACHE_DIR": "off"})
