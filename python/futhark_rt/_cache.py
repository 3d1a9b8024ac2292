"""The cache of compiled programs. Whatever goes wrong in it costs a compile and no more.

Its folder programs-1 holds a folder for each key. That has a library and a record: a checksum line, then JSON with the
manifest and the checksums of the library and the sources.
"""

from __future__ import annotations

import contextlib
import fcntl
import json
import os
import shutil
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ._sources import checksum

Record = dict[str, Any]

_CACHE_BYTES = 256 << 20


@contextlib.contextmanager
def entry(key: str | None, chosen: str | None) -> Iterator[Path | None]:
    """The folder of a key, which no other thread or process is using; or None."""
    with contextlib.ExitStack() as stack:
        folder = None
        with contextlib.suppress(OSError):
            root = _root(chosen)
            if key and root and all(map(_is_private, (root, root / "programs-1", path := root / "programs-1" / key))):
                folder = path if stack.enter_context(_locked(path)) else None
                stack.callback(_trim, path.parent)
                os.utime(path)
        yield folder


def read(folder: Path) -> tuple[Record, bytes] | None:
    with contextlib.suppress(OSError, ValueError):
        expected, _, text = (folder / "record").read_bytes().partition(b"\n")
        if expected.decode() == checksum(text):
            record: Record = json.loads(text)
            library = path_of(folder, record).read_bytes()
            if checksum(library) == record["library"]:
                return record, library
    return None


def write(folder: Path, record: Record, library: bytes) -> bool:
    text = json.dumps(record).encode()
    try:
        _empty(folder)  # nothing is overwritten, since another process may have the old library mapped
        path_of(folder, record).write_bytes(library)
        (folder / "record").write_bytes(checksum(text).encode() + b"\n" + text)
    except OSError:
        with contextlib.suppress(OSError):
            _empty(folder)
        return False
    return True


def path_of(folder: Path, record: Record) -> Path:
    return folder / f"{record['library']}.so"


def _empty(folder: Path) -> None:
    for file in folder.iterdir():
        file.unlink()


def _root(chosen: str | None) -> Path | None:
    if chosen is not None:
        return None if chosen in ("", "off") else Path(chosen).absolute()
    bases = (os.environ.get("XDG_CACHE_HOME", ""), os.path.expanduser("~/.cache"))
    return next((Path(base, "futhark-rt") for base in bases if base.startswith("/")), None)


def _is_private(folder: Path) -> bool:
    """Makes the folder if need be. The rule is the kernel cache's: a user's own group counts as the user."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    status = folder.stat()
    others = stat.S_IWOTH | (0 if status.st_gid == os.getegid() else stat.S_IWGRP)
    return status.st_uid == os.geteuid() and not status.st_mode & others


@contextlib.contextmanager
def _locked(folder: Path, mode: int = fcntl.LOCK_EX) -> Iterator[bool]:
    """Says whether the folder is still there, since its last holder may have removed it."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, mode)
        yield os.fstat(descriptor).st_nlink > 0
    finally:
        fcntl.flock(descriptor, fcntl.LOCK_UN)  # closing is not enough if the process has forked meanwhile
        os.close(descriptor)


def _trim(cache: Path) -> None:
    with contextlib.suppress(OSError):
        total = 0
        for folder in sorted(cache.iterdir(), key=os.path.getmtime, reverse=True):
            total += sum(file.stat().st_size for file in folder.iterdir())
            if total > _CACHE_BYTES:
                with contextlib.suppress(OSError), _locked(folder, fcntl.LOCK_EX | fcntl.LOCK_NB):
                    shutil.rmtree(folder)
