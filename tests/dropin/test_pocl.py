"""PoCL's optimiser miscompiles barriers, so it sees none unless the user asks."""

import os

import pytest
from conftest import PROGRAMS, TOOL, WRAPPER, require, run


@pytest.fixture
def device():
    require("opencl")
    found = next((name for name in ("pthread-", "cpu-") if name in run(TOOL, "devices").stdout), None)
    if found is None or "POCL_EXTRA_BUILD_FLAGS" in os.environ:
        pytest.skip("this needs PoCL on a CPU, with its default flags")
    return found


def test_the_threads_past_the_end_of_a_map_with_checks_write_nothing(device, built, tmp_path):
    """A trial compares whole blocks, with a variant that has no barrier."""
    run("cc", "-shared", "-fPIC", PROGRAMS / "junk.c", "-o", tmp_path / "junk.so")
    settings = {"FUTHARK_RT_DEVICE": device, "FUTHARK_RT_ADAPT_FORCE": "constants", "FUTHARK_RT_LOG": "1"}
    result = run(built("nests", "opencl"), input="301 12", env=settings | {"LD_PRELOAD": str(tmp_path / "junk.so")})
    assert result.stderr.count("runs as the variant") == 3
    assert "is refused" not in result.stderr


def test_a_users_kernel_with_a_barrier_is_optimised_only_on_request(device, tmp_path):
    run(WRAPPER, PROGRAMS / "optimised.c", "-o", tmp_path / "optimised")
    settings = {"FUTHARK_RT_BACKEND": "opencl", "FUTHARK_RT_DEVICE": device, "FUTHARK_RT_CACHE_DIR": str(tmp_path)}
    barrier = "barrier(CLK_LOCAL_MEM_FENCE);"
    # In this order, so that a cache which mixed up the two builds would show.
    for statement, asked, expected in [(barrier, "1", "1"), (barrier, "0", "0"), ("", "0", "1")]:
        result = run(tmp_path / "optimised", statement, env=settings | {"FUTHARK_RT_POCL_OPTIMISE": asked})
        assert result.stdout == expected
