"""Compiles a Futhark program into a shared library, through the cache, and maps that into the process."""

from __future__ import annotations

import contextlib
import ctypes
import dataclasses
import json
import tempfile
from pathlib import Path
from typing import Any

from . import _cache, _native, _toolchain
from ._sources import Sources, checksum

Manifest = dict[str, Any]


@dataclasses.dataclass(frozen=True)
class Built:
    library: Path  # the name that the loader knows it by; the file may be gone
    manifest: Manifest
    sources: Sources


def build(program: Path | Sources, backend: str, compiler: Path, cache_dir: str | None) -> Built:
    tools = _toolchain.describe(backend, compiler)
    name = str(program) if isinstance(program, Path) else (Path(program.main).name, program.checksum())
    with _cache.entry(tools and checksum(repr((name, tools)).encode()), cache_dir) as folder:
        if folder and (found := _cache.read(folder)) and (sources := _unchanged(program, found[0]["sources"])):
            record, library = found
        else:
            library, manifest, sources = compile_library(program, backend, compiler)
            checksums = {path: checksum(text) for path, text in sources.files.items()}
            record = {"sources": checksums, "library": checksum(library), "manifest": manifest}
            if folder and not _cache.write(folder, record, library):
                folder = None
        return Built(map_library(library, folder and _cache.path_of(folder, record)), record["manifest"], sources)


def compile_library(program: Path | Sources, backend: str, compiler: Path) -> tuple[bytes, Manifest, Sources]:
    with tempfile.TemporaryDirectory(prefix="futhark-rt-") as scratch:
        stem = Path(scratch, "program")
        sources = _generate(program, backend, compiler, stem)
        flags = [*_toolchain.c_flags(backend), "-fPIC", "-fno-semantic-interposition", "-shared"]
        _toolchain.run(_toolchain.WRAPPER, *flags, f"{stem}.c", "-o", f"{stem}.so")
        return stem.with_suffix(".so").read_bytes(), json.loads(stem.with_suffix(".json").read_bytes()), sources


def map_library(contents: bytes, path: Path | None) -> Path:
    """Loads a library for good: from its path if it can, as it cannot on a disk that is mounted noexec."""
    # The loader knows a library by its name, and would go on using one that has been rebuilt since.
    if path and _mapped.setdefault(path, checksum(contents)) == checksum(contents):
        with contextlib.suppress(OSError):
            ctypes.CDLL(str(path))
            return path
    with tempfile.TemporaryDirectory(prefix="futhark-rt-") as folder:
        copy = Path(folder, path.name if path else "program.so")
        copy.write_bytes(contents)
        try:
            ctypes.CDLL(str(copy))
        except OSError as error:
            raise _native.Error(str(error).replace(str(copy), str(path or copy))) from None
        return copy


def _unchanged(program: Path | Sources, checksums: dict[str, str]) -> Sources | None:
    if isinstance(program, Sources):
        return program
    with contextlib.suppress(OSError):
        files = {path: Path(path).read_bytes() for path in checksums}
        if all(checksum(text) == checksums[path] for path, text in files.items()):
            return Sources(str(program), files)
    return None


def _generate(program: Path | Sources, backend: str, compiler: Path, stem: Path) -> Sources:
    if isinstance(program, Sources):
        with program.written() as (folder, main):
            _toolchain.run(compiler, backend, "--library", main, "-o", stem, folder=folder)
        return program
    # In place, so that messages and profiles name the real files.
    sources = Sources.of_file(program, compiler)
    _toolchain.run(compiler, backend, "--library", program, "-o", stem)
    return sources if sources.is_current() else _generate(sources, backend, compiler, stem)


_mapped: dict[Path, str] = {}
