"""The programs that make a library of a Futhark program, and all about them that can change what they make."""

from __future__ import annotations

import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

from . import _native
from ._commands import FOLDER

WRAPPER = FOLDER / "futhark-rt-cc"

# Options that make the compiler read no file of the user's. A build with any other is not cached.
_CLOSED_OPTION = re.compile(
    r"-(O\w*|g[\w-]*|std=\w+|[DU].+|W[\w+=-]*|w|m[\w=,.+-]+|pipe|pthread|pedantic[\w-]*|s|lm"
    r"|f(?!.*(profile|plugin|list|branch-prob|-ld|module))[\w=,+-]+|-param=[\w=-]+)"
)
_READ_AT_RUN_TIME = re.compile(
    r"FUTHARK_RT_(BACKEND|DEVICE|THREADS|SPIN_US|MEMORY_LIMIT|SPILL_PERCENT|CACHE_DIR|PROFILE\w*|LOG|ISA|POCL_OPTIMISE|BIN)"
)
_CUDA_FOLDERS = ("CUDA_HOME", "CUDA_PATH", "CUDA_ROOT", "VIRTUAL_ENV", "CONDA_PREFIX")
_COMPILER_VARIABLES = ("GCC_EXEC_PREFIX", "COMPILER_PATH", "LIBRARY_PATH", "LD_RUN_PATH", "CCC_OVERRIDE_OPTIONS")
_HEADER_VARIABLES = ("CPATH", "C_INCLUDE_PATH")


class CompileError(_native.Error):
    """A program could not be compiled. The message is the compiler's."""


def find_compiler(name: str | os.PathLike[str] | None) -> Path:
    wanted = os.fspath(name or os.environ.get("FUTHARK") or "futhark")
    found = shutil.which(wanted)
    if found is None:
        raise CompileError(f"the Futhark compiler '{wanted}' was not found: set FUTHARK, or pass compiler=")
    return Path(found).absolute()


def run(
    *command: str | Path,
    folder: Path | None = None,
    given: bytes = b"",
    error: type[Exception] = CompileError,
    with_warnings: bool = False,
    **variables: str,
) -> bytes:
    result = subprocess.run(
        command, input=given, cwd=folder, env=os.environ | variables, capture_output=True, check=False
    )
    if result.returncode != 0:
        said = (result.stdout + result.stderr).decode(errors="replace").strip()
        raise error(said or f"{command[0]} failed with status {result.returncode}")
    return result.stdout + result.stderr if with_warnings else result.stdout


def c_flags(backend: str) -> list[str]:
    # Futhark's own: the host code of a GPU program is not worth more.
    return shlex.split(os.environ.get("CFLAGS") or f"-std=c99 {'-O3' if backend in ('c', 'multicore') else '-O'}")


def describe(backend: str, compiler: Path) -> str | None:
    """Text that changes if the same sources could give another library, or None if that cannot be told."""
    named = os.environ.get("FUTHARK_RT_CC", "")
    words = [named] if os.path.isfile(named) else shlex.split(named) or ["cc"]
    programs = [compiler, WRAPPER]
    while words and (found := shutil.which(words[0])):  # as in "ccache gcc"
        programs.append(Path(found))
        del words[0]
    options = words + c_flags(backend)
    if not all(map(_CLOSED_OPTION.fullmatch, options)):
        return None
    names = {name for name in os.environ if name.startswith("FUTHARK_RT_") and not _READ_AT_RUN_TIME.fullmatch(name)}
    names.update(_COMPILER_VARIABLES, _HEADER_VARIABLES, _CUDA_FOLDERS if backend == "cuda" else ())
    names.update(name for program in programs for name in _variables_of_script(program))
    facts = (
        backend,
        options,
        sorted((name, os.environ.get(name)) for name in names),
        [_identity(path) for path in (*programs, *_own_files(), *_headers_in_reach())],
        _processor() if any(option.endswith("=native") for option in options) else os.uname().machine,
    )
    return repr(facts)


def _identity(path: Path) -> object:
    status = path.stat()
    return os.path.realpath(path), status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _own_files() -> list[Path]:
    prefix = WRAPPER.resolve().parent.parent
    archives = [*prefix.glob("lib*/libfuthark_rt.a"), *prefix.glob("lib/*/libfuthark_rt.a")]
    return sorted([*archives, *(prefix / "include" / "futhark_rt").rglob("*.h")])


def _headers_in_reach() -> Iterator[Path]:
    """Those that can take the place of the system's, in the folders of CPATH and its like."""
    for name in _HEADER_VARIABLES:
        for folder in os.environ[name].split(":") if os.environ.get(name) else ():
            yield from sorted(path for path in Path(folder).glob("*.h") if path.exists())


def _variables_of_script(program: Path) -> list[str]:
    if not os.access(program, os.R_OK):
        return []
    with program.open("rb") as file:
        return re.findall(r"\$\{?(\w+)", file.read().decode("latin-1")) if file.read(2) == b"#!" else []


def _processor() -> list[str]:
    first = Path("/proc/cpuinfo").read_text().partition("\n\n")[0]
    return [line for line in first.splitlines() if re.match(r"vendor_id|cpu family|model|flags|Features|CPU ", line)]
