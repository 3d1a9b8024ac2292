"""Tests of the Python package. tools/test puts it on PYTHONPATH, and sets FUTHARK to the compiler."""

import functools
import os
import subprocess
import sys
from pathlib import Path

import futhark_rt as rt
import hypothesis
import pytest

SUBJECT = Path(__file__).parent / "programs" / "subject.fut"
MODEL = SUBJECT.with_name("model.fut")
BIN = Path(rt.__file__).parent / "bin"

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
os.environ.setdefault("JAX_NUM_CPU_DEVICES", "2")

hypothesis.settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=int(os.environ.get("EXAMPLES", "150")),
    suppress_health_check=[hypothesis.HealthCheck.too_slow],
)
hypothesis.settings.load_profile("seeded")
hypothesis.configuration.set_hypothesis_home_dir(Path(__file__).parents[2] / "build" / "hypothesis")


@pytest.fixture(scope="session", autouse=True)
def _quick_private_builds(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", os.environ.get("XDG_CACHE_HOME") or str(tmp_path_factory.mktemp("cache")))
        patch.setenv("CFLAGS", "-O0 -std=c99")
        yield


@functools.cache
def why_unavailable(backend):
    devices = subprocess.run([BIN / "futhark-rt", "devices"], capture_output=True, text=True, check=True).stdout
    return next((line for line in devices.splitlines() if line.split()[:2] == [backend, "unavailable:"]), None)


def needs_cuda():
    if reason := why_unavailable("cuda"):
        pytest.skip(reason)


@functools.cache
def model():
    return rt.load(MODEL, "c")


@functools.cache
def subject_on(backend):
    if reason := why_unavailable(backend):
        pytest.skip(reason)
    return rt.load(SUBJECT, backend)


@pytest.fixture(params=["c", "multicore", "opencl", "cuda"])
def prog(request):
    return subject_on(request.param)


@pytest.fixture
def cpu():
    return subject_on("multicore")


def run_python(code, **environment):
    result = subprocess.run(
        [sys.executable, "-c", code], env=os.environ | environment, capture_output=True, text=True, timeout=120
    )
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout
