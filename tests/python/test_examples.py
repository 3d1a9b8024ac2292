"""examples/fit."""

import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.full
FIT = Path(__file__).parents[2] / "examples" / "fit"


@pytest.mark.parametrize("framework", ["torch", "jax"])
def test_a_fit_finds_the_parameters(framework, tmp_path):
    for module in (framework, "matplotlib"):
        pytest.importorskip(module)
    fit = subprocess.run([sys.executable, FIT / f"fit_{framework}.py"], cwd=tmp_path, capture_output=True, text=True)
    assert fit.stdout == "gravity 9.81, damping 0.40\n", fit.stderr
    assert (tmp_path / "fit.png").read_bytes().startswith(b"\x89PNG")
