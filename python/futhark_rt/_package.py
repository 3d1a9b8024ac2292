"""futhark-rt package: makes a wheel of a program, which needs neither Futhark, a C compiler nor futhark-rt.

The wheel has the program's library and manifest, and its own copy of this package, which no later release can disturb.
"""

from __future__ import annotations

import argparse
import base64
import hashlib
import json
import keyword
import platform
import re
import sys
import sysconfig
import zipfile
from collections.abc import Iterable, Sequence
from pathlib import Path

from . import _build, _native, _toolchain

# What the copy does without, since it would need the source or the tools.
_LEFT_OUT = {"_package.py", "jax.py", "mpi.py", "torch.py"}

# For each GLIBCXX_3.4.N, the first glibc 2.M whose manylinux policy allows it.
_GLIBC_WITH_LIBSTDCXX = {19: 17, 22: 24, 24: 27, 28: 31, 29: 34, 30: 35, 33: 39}

_INIT = '''"""A Futhark program for the {backend} backend. Its entry points are this module's functions."""

from pathlib import Path as _Path

from . import _rt
from ._rt import Array, Error, Opaque, Variant, donate


def load(**settings):
    """A program of its own, with settings such as threads=4."""
    return _rt.load(_Path(__file__).with_name("program.so"), **settings)


globals().update(vars(load()))
'''


def package(source: Path, backend: str, name: str, version: str, folder: Path) -> tuple[Path, int]:
    """Gives the wheel, and the M of the glibc 2.M that it needs."""
    library, manifest, _ = _build.compile_library(source.absolute(), backend, _toolchain.find_compiler(None))
    native = Path(_native.__file__)
    own = [native, *(path for path in Path(__file__).parent.glob("*.py") if path.name not in _LEFT_OUT)]
    files = {f"{name}/_rt/{path.name}": path.read_bytes() for path in sorted(own)}
    files[f"{name}/__init__.py"] = _INIT.format(backend=backend).encode()
    files[f"{name}/program.so"] = library
    files[f"{name}/program.json"] = json.dumps(manifest).encode()

    glibc = _glibc_for([library, native.read_bytes()])
    this_python = f"cp{sysconfig.get_config_var('py_version_nodot')}"
    python = "cp312-abi3" if ".abi3." in native.name else f"{this_python}-{this_python}"
    tag = f"{python}-manylinux_2_{glibc}_{platform.machine()}"
    info = f"{name}-{version}.dist-info"
    files[f"{info}/METADATA"] = _fields(
        "Metadata-Version: 2.1",
        f"Name: {name}",
        f"Version: {version}",
        f"Summary: A Futhark program for the {backend} backend",
        "Requires-Dist: numpy>=1.23",
    )
    files[f"{info}/WHEEL"] = _fields(
        "Wheel-Version: 1.0", f"Generator: futhark-rt {_native.version}", "Root-Is-Purelib: false", f"Tag: {tag}"
    )
    rows = [f"{path},sha256={_digest(contents)},{len(contents)}" for path, contents in files.items()]
    files[f"{info}/RECORD"] = _fields(*rows, f"{info}/RECORD,,")

    folder.mkdir(parents=True, exist_ok=True)
    wheel = folder / f"{name}-{version}-{tag}.whl"
    with zipfile.ZipFile(wheel, "w", zipfile.ZIP_DEFLATED) as archive:
        for path, contents in files.items():
            archive.writestr(path, contents)
    return wheel, glibc


def _glibc_for(libraries: Iterable[bytes]) -> int:
    """From the versions of the symbols that they take from the C and C++ libraries."""
    needs = [17]
    for library in libraries:
        needs += map(int, re.findall(rb"\0GLIBC_2\.(\d+)", library))
        for minor in map(int, re.findall(rb"\0GLIBCXX_3\.4\.(\d+)", library)):
            needs.append(next((glibc for most, glibc in _GLIBC_WITH_LIBSTDCXX.items() if minor <= most), 41))
    return max(needs)


def _fields(*lines: str) -> bytes:
    return "".join(f"{line}\n" for line in lines).encode()


def _digest(contents: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(contents).digest()).rstrip(b"=").decode()


def main(arguments: Sequence[str]) -> None:
    parser = argparse.ArgumentParser("futhark-rt package", description="Make a wheel of a Futhark program.")
    parser.add_argument("source", type=Path, metavar="PROGRAM.fut")
    parser.add_argument("-b", "--backend", choices=_native.backends, default="multicore", help="default: multicore")
    parser.add_argument("--name", help="what it is imported as (default: the file's name)")
    parser.add_argument("--version", default="0.1.0", help="default: 0.1.0")
    parser.add_argument("-o", "--output", type=Path, default=Path(), metavar="FOLDER", help="default: this one")
    options = parser.parse_args(arguments)
    name = options.name or re.sub(r"[-. ]+", "_", options.source.stem)
    if options.source.suffix != ".fut" or not options.source.is_file():
        parser.error(f"{options.source} is not a .fut file")
    if not re.fullmatch(r"[A-Za-z](_?[A-Za-z0-9])*", name) or keyword.iskeyword(name):
        parser.error(f"{name!r} cannot be the name of a package: give another with --name")
    if name in (*sys.stdlib_module_names, "numpy", "futhark_rt"):
        parser.error(f"{name!r} is the name of a module that is needed: give another with --name")
    if not re.fullmatch(r"\d+(\.\d+)*((a|b|rc)\d+)?(\.post\d+)?(\.dev\d+)?", options.version):
        parser.error(f"{options.version!r} is not a version such as 1.2.0")
    try:
        wheel, glibc = package(options.source, options.backend, name, options.version, options.output)
    except (_native.Error, OSError) as error:
        parser.exit(2, f"futhark-rt: {error}\n")
    print(wheel)
    python = "3.12 or later" if "-abi3-" in wheel.name else ".".join(platform.python_version_tuple()[:2])
    driver = {"cuda": ", a CUDA driver and NVRTC", "opencl": ", an OpenCL driver"}.get(options.backend, "")
    print(f"It needs Python {python}, NumPy{driver} and Linux with glibc 2.{glibc} or later.", file=sys.stderr)
