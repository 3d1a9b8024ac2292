"""PoCL's optimiser miscompiles barriers, so it sees none unless the user asks."""

import os

import pytest
from conftest import PROGRAMS, TOOL, WRAPPER, require, run


def test_a_users_kernel_with_a_barrier_is_optimised_only_on_request(tmp_path):
    require("opencl")
    device = next((name for name in ("pthread-", "cpu-") if name in run(TOOL, "devices").stdout), None)
    if device is None or "POCL_EXTRA_BUILD_FLAGS" in os.environ:
        pytest.skip("this needs PoCL on a CPU, with its default flags")
    run(WRAPPER, PROGRAMS / "optimised.c", "-o", tmp_path / "optimised")
    settings = {"FUTHARK_RT_BACKEND": "opencl", "FUTHARK_RT_DEVICE": device, "FUTHARK_RT_CACHE_DIR": str(tmp_path)}
    barrier = "barrier(CLK_LOCAL_MEM_FENCE);"
    # In this order, so that a cache which mixed up the two builds would show.
    for statement, asked, expected in [(barrier, "1", "1"), (barrier, "0", "0"), ("", "0", "1")]:
        result = run(tmp_path / "optimised", statement, env=settings | {"FUTHARK_RT_POCL_OPTIMISE": asked})
        assert result.stdout == expected
