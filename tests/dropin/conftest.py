"""Tests of the wrapper and the command, through the real Futhark compiler.

tools/test sets FUTHARK to the compiler and FUTHARK_RT_BIN to the folder of our programs.
"""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

PROGRAMS = Path(__file__).parent / "programs"
BIN = Path(os.environ["FUTHARK_RT_BIN"]).absolute()
FUTHARK = os.environ["FUTHARK"]
WRAPPER = BIN / "futhark-rt-cc"
TOOL = BIN / "futhark-rt"


def run(*command, status=0, env=None, **options):
    environment = {**os.environ, "CC": str(WRAPPER), **(env or {})}
    words = [str(word) for word in command]
    result = subprocess.run(words, env=environment, capture_output=True, text=True, check=False, **options)
    assert result.returncode == status, result.stdout + result.stderr
    return result


def futhark_version():
    words = run(FUTHARK, "--version").stdout.split()
    return tuple(int(part) for part in words[1].rstrip(".").split("."))


def require(backend):
    for line in run(TOOL, "devices").stdout.splitlines():
        if line.split()[:2] == [backend, "unavailable:"]:
            pytest.skip(line)


def copy_program(name, folder):
    return Path(shutil.copy(PROGRAMS / f"{name}.fut", folder))


@pytest.fixture(scope="session", params=["c", "multicore", "opencl", "cuda"])
def backend(request):
    require(request.param)
    return request.param


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    """Compiles a program once for each backend and mode, and returns the executable or the .c."""
    made = {}

    def build(name, backend, mode="--executable"):
        if (name, backend, mode) not in made:
            source = copy_program(name, tmp_path_factory.mktemp(f"{name} {backend}"))
            run(FUTHARK, backend, mode, source.name, cwd=source.parent)
            made[name, backend, mode] = source.with_suffix(".c" if mode == "--library" else "")
        return made[name, backend, mode]

    return build
