"""The text of a program as it was when it was loaded, which later edits of its files do not change."""

from __future__ import annotations

import contextlib
import dataclasses
import hashlib
import os
import re
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path

from ._toolchain import run

_IMPORT = re.compile(rb'import(?=(?:\s|--.*\n)*"([^"]*)")')


def checksum(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


@dataclasses.dataclass(frozen=True)
class Sources:
    main: str
    files: Mapping[str, bytes]  # by absolute path, the main one included

    @staticmethod
    def of_file(path: Path, compiler: Path) -> Sources:
        own = path.read_bytes()
        imports = [os.fsdecode(line) for line in run(compiler, "imports", path).splitlines()]
        return Sources(str(path), {name: Path(name).read_bytes() for name in imports} | {str(path): own})

    @staticmethod
    def of_text(text: bytes, compiler: Path) -> Sources:
        """Its imports are looked for from the current folder."""
        files: dict[str, bytes] = {}
        for name in _IMPORT.findall(text):  # which may be in a comment; the compiler names any that is missing
            path = Path(os.path.abspath(os.fsdecode(name) + ".fut"))
            if os.path.isfile(path):
                files |= Sources.of_file(path, compiler).files
        main = os.path.abspath("(string).fut")
        return Sources(main, files | {main: text})

    def with_main(self, name: str, text: bytes) -> Sources:
        """With one more file beside the main one, which takes its part."""
        main = os.path.join(os.path.dirname(self.main), name)
        return Sources(main, {**self.files, main: text})

    def checksum(self) -> str:
        """The same wherever the files lie, and whatever the main one is called."""
        folder = os.path.dirname(self.main)
        named = [("" if p == self.main else os.path.relpath(p, folder), text) for p, text in self.files.items()]
        return checksum(repr(sorted((name, checksum(text)) for name, text in named)).encode())

    def is_current(self) -> bool:
        try:
            return all(Path(path).read_bytes() == text for path, text in self.files.items())
        except OSError:
            return False

    @contextlib.contextmanager
    def written(self) -> Iterator[tuple[Path, str]]:
        """Gives a temporary folder with the files, and the main one's path from there."""
        top = os.path.commonpath([os.path.dirname(os.path.normpath(path)) for path in self.files])
        with tempfile.TemporaryDirectory(prefix="futhark-rt-") as folder:
            for path, text in self.files.items():
                copy = Path(folder, os.path.relpath(path, top))
                copy.parent.mkdir(parents=True, exist_ok=True)
                copy.write_bytes(text)
            main = os.path.relpath(self.main, top)
            yield Path(folder), f"./{main}" if main.startswith("-") else main
