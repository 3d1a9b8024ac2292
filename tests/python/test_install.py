"""pip's three ways in. Each builds or installs the whole project, which takes minutes."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.full

ROOT = Path(__file__).parents[2]
USE = """
import importlib.metadata, pathlib, numpy as np, futhark_rt as rt
assert rt.__version__ == importlib.metadata.version("futhark-rt")
assert all((pathlib.Path(rt.__file__).parent / name).exists() for name in ("py.typed", "_native.pyi"))
print(np.asarray(rt.load("p.fut").main(rt.ascontiguous(np.arange(4)[::2], "int32"))).tolist())
"""


@pytest.mark.parametrize("way", ["folder", "wheel", "git"])
def test_an_installation_works_outside_the_checkout(way, tmp_path):
    tools = tmp_path / "an environment" / "bin"
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    environment |= {"PATH": f"{tools}:{os.environ['PATH']}", "SKBUILD_CMAKE_BUILD_TYPE": "None"}

    def run(*command, **options):
        result = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, **options)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    run(sys.executable, "-m", "venv", tools.parent)
    source = {"folder": ROOT, "wheel": ROOT, "git": f"git+{ROOT.as_uri()}"}[way]
    if way == "wheel":
        run(tools / "pip", "wheel", "--no-deps", source)
        run(tools / "pip", "install", "auditwheel", "patchelf")
        run(tools / "auditwheel", "repair", *tmp_path.glob("*.whl"))
        (source,) = tmp_path.glob("wheelhouse/*manylinux*.whl")
        assert ("-abi3-" in source.name) == (sys.version_info >= (3, 12))
    run(tools / "pip", "install", source)

    (tmp_path / "p.fut").write_text("def main (xs: []i32) = map (+ 1) xs")
    assert run(tools / "python", "-c", USE) == "[1, 3]\n"
    assert "multicore" in run("futhark-rt", "devices")
    environment["CC"] = "futhark-rt-cc"
    run(os.environ["FUTHARK"], "multicore", "p.fut")
    assert run("./p", input="[1, 2]") == "[2i32, 3i32]\n"
    del environment["CC"]
    run(tools / "pip", "install", run("futhark-rt", "package", "p.fut", "--name", "packaged").strip())
    assert run(tools / "python", "-c", "import packaged; print(packaged.main([1]))") == "[2]\n"
