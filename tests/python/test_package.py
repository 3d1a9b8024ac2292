"""futhark-rt package."""

import os
import subprocess
import sys
import venv
from pathlib import Path

import pytest
from conftest import BIN

SOURCE = (
    "entry total (xs: []u8) = i64.sum (map i64.u8 xs)\nentry at (xs: []u8) (i: i64) = xs[i]\nentry count n = iota n"
)
USE = """
import pickle, shutil, sys, my_sums
assert not any(map(shutil.which, ["futhark", "cc", "futhark-rt-cc"]))
try:
    my_sums.at(b"", 1)
except my_sums.Error as error:
    assert "out of bounds" in str(error)
total = pickle.loads(pickle.dumps(my_sums.load(threads=1).total))
print(total(b"\\1\\2"), memoryview(my_sums.count(3)).tolist(), "futhark_rt" in sys.modules)
"""


def package(folder, *arguments):
    environment = os.environ | {"PYTHON": sys.executable}
    command = [BIN / "futhark-rt", "package", *arguments]
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)


def test_a_wheel_works_in_an_empty_environment_and_beside_futhark_rt(tmp_path):
    (tmp_path / "my-sums.fut").write_text(SOURCE)
    made = package(tmp_path, "my-sums.fut", "--backend", "multicore", "-o", "dist")
    assert (made.returncode, "glibc 2." in made.stderr) == (0, True), made.stderr
    (tmp_path / "my-sums.fut").unlink()

    venv.create(tmp_path / "empty", symlinks=True)
    (site,) = (tmp_path / "empty").glob("lib/*/site-packages")
    install = [
        sys.executable,
        "-m",
        "pip",
        "install",
        "-q",
        "--no-index",
        "--no-deps",
        "--no-compile",
        "--target",
        site,
    ]
    subprocess.run([*install, tmp_path / made.stdout.strip()], check=True, capture_output=True)
    tools = tmp_path / "empty" / "bin"
    used = subprocess.run([tools / "python", "-c", USE], env={"PATH": str(tools)}, capture_output=True, text=True)
    assert (used.stdout, used.stderr) == ("3 [0, 1, 2] False\n", "")

    both = f"import sys, futhark_rt as rt; sys.path.append({str(site)!r}); import my_sums as m\n"
    both += "assert m.Array is not rt.Array and m.total(rt.ascontiguous(m.count(3), 'uint8')) == 3"
    assert subprocess.run([sys.executable, "-W", "error", "-c", both], capture_output=True).stderr == b""


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["nowhere.fut"], "nowhere.fut is not a .fut file"),
        (["p.fut", "--name", "2d"], "cannot be the name of a package"),
        (["p.fut", "--name", "json"], "is the name of a module"),
        (["p.fut", "--version", "new"], "is not a version"),
        (["p.fut"], "p.fut:1:"),
    ],
)
def test_a_mistake_is_named(tmp_path, arguments, message):
    (tmp_path / "p.fut").write_text("def main : bool = 1i32")
    made = package(tmp_path, *arguments)
    assert (made.returncode, message in made.stderr) == (2, True)
    assert list(Path(tmp_path).glob("*.whl")) == []
