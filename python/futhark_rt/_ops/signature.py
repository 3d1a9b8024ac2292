"""The type of an entry point, with its sizes, which the manifest lacks."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NoReturn

from .. import _toolchain
from .._entry import Entry
from .._records import fields_of, is_tuple
from .._sources import Sources

DTYPES = {"bool": "bool"} | {
    f"{name[0]}{bits}": f"{name}{bits}"
    for name, widths in (("int", (8, 16, 32, 64)), ("uint", (8, 16, 32, 64)), ("float", (16, 32, 64)))
    for bits in widths
}


@dataclasses.dataclass(frozen=True)
class Array:
    size: str  # a Futhark expression
    element: Type


@dataclasses.dataclass(frozen=True)
class Record:
    names: tuple[str, ...]
    types: tuple[Type, ...]
    numbered: bool


Type = str | Array | Record


@dataclasses.dataclass(frozen=True)
class Leaf:
    """A scalar or an array of scalars. An array of records has a leaf for each field."""

    path: str
    element: str
    sizes: tuple[str, ...]

    @property
    def is_float(self) -> bool:
        return self.element[0] == "f"

    def __str__(self) -> str:
        return "[]" * len(self.sizes) + self.element


def leaves(of: Type, path: str, sizes: tuple[str, ...] = ()) -> list[Leaf]:
    if isinstance(of, Array):
        return leaves(of.element, path, (*sizes, of.size))
    if isinstance(of, Record):
        return [leaf for name, t in zip(of.names, of.types, strict=True) for leaf in leaves(t, f"{path}.{name}", sizes)]
    return [Leaf(path, of, sizes)]


def flatten(of: Type, value: Any, path: str) -> list[Any]:
    """The part of a value for each leaf."""
    while isinstance(of, Array):
        of = of.element
    if isinstance(of, str):
        return [value]
    parts = []
    for name, part, field in zip(of.names, of.types, fields_of(value, of.names, of.numbered, path), strict=True):
        parts += flatten(part, field, f"{path}.{name}")
    return parts


def unflatten(of: Type, parts: Iterator[Any]) -> Any:
    while isinstance(of, Array):
        of = of.element
    if isinstance(of, str):
        return next(parts)
    fields = [unflatten(part, parts) for part in of.types]
    return tuple(fields) if of.numbered else dict(zip(of.names, fields, strict=True))


def import_line(sources: Sources) -> str:
    """For a file beside the main one, to which that is then the module `user`."""
    name = Path(sources.main).stem.replace("\\", "\\\\").replace('"', '\\"')
    return f'module user = import "{name}"\n'


def read(entry: Entry, sources: Sources, compiler: Path) -> tuple[list[tuple[str, Type]], Type]:
    """The parameters and the result.

    The compiler gives the type of a hole. The REPL's :t would do too, but only after evaluating all the constants.
    """
    probe = f"{import_line(sources)}def same '^a (x: a) (_: a) = x\ndef probe = same user.{entry.name} ???\n"
    with sources.with_main("(type).fut", probe.encode()).written() as (folder, main):
        said = _toolchain.run(compiler, "check", main, folder=folder, with_warnings=True, LC_ALL="C.UTF-8").decode()
    found = re.search(r"\(type\)\.fut:3:.*\n\s*Hole of type:(.*(?:\n +\S.*)*)", said)
    if found is None:
        raise _toolchain.CompileError(f"the compiler did not give the type of {entry.name}: {said}")
    reader = _Reader(" ".join(found[1].split()), entry.name)
    parameters = [reader.parameter(name) for name in entry.names]
    return parameters, reader.type()


class _Reader:
    def __init__(self, text: str, entry: str) -> None:
        self._text = text
        self._entry = entry
        self._at = 0

    def parameter(self, fallback: str) -> tuple[str, Type]:
        self._take(r"\?(\[\w+\])+\.")
        named = self._take(r"\(([\w']+):")
        parameter = (named[1] if named else fallback), self.type()
        if not self._take(r"\) *->" if named else "->"):
            self._refuse()
        return parameter

    def type(self) -> Type:
        self._take(r"(\*|\?(\[\w+\])+\.)*")
        if self._take(r"\["):
            return Array(self._size(), self.type())
        if opened := self._take(r"[({]"):
            fields: dict[str, Type] = {}
            while not self._take(r"[)}]"):
                name = self._take(r"([\w']+):")
                fields[name[1] if name else str(len(fields))] = self.type()
                self._take(",")
            if opened[0] == "(" and len(fields) == 1:
                return fields["0"]
            return Record(tuple(fields), tuple(fields.values()), is_tuple(list(fields)))
        primitive = self._take(rf"({'|'.join(DTYPES)})(?![\w.'])")
        return primitive[1] if primitive else self._refuse()

    def _size(self) -> str:
        start, depth = self._at, 1
        while depth > 0:
            depth += {"[": 1, "]": -1}.get(self._text[self._at], 0)
            self._at += 1
        return self._text[start : self._at - 1]

    def _take(self, pattern: str) -> re.Match[str] | None:
        self._at += self._text.startswith(" ", self._at)
        match = re.compile(pattern).match(self._text, self._at)
        self._at = match.end() if match else self._at
        return match

    def _refuse(self) -> NoReturn:
        culprit = re.split(r"[,)}]| ->", self._text[self._at :])[0].replace("user.", "")
        raise TypeError(
            f"{self._entry} has the type {culprit} in its signature, and an operation can have only numbers, booleans,"
            " and arrays, tuples and records of them"
        )
