"""The format of pickles. Each is a call of load(), with a version and nothing but plain data and NumPy arrays.

Format 1 had no number, and names these instead, which must stay: _context.Recipe and _find_or_start, _program.Program
and _entry_point, _values.Variant and _restore, and _libraries.from_numpy.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from pathlib import Path
from typing import Any

from . import _native
from ._context import Origin, Recipe
from ._sources import Sources

_VERSION = 2

# By kind. Each module adds its own.
readers: dict[str, Callable[..., object]] = {}


def reduce(kind: str, origin: Origin | None, *parts: object) -> tuple[object, ...]:
    plain = None
    if origin is not None:
        recipe = origin.recipe
        plain = dataclasses.asdict(origin)
        plain["recipe"] |= {"path": str(recipe.path), "compiler": recipe.compiler and str(recipe.compiler)}
    return load, (_VERSION, kind, plain, *parts)


def load(version: int, *contents: Any) -> object:
    if version != _VERSION:
        raise _native.Error(f"this was pickled in format {version}, by a later futhark-rt than {_native.version}")
    kind, plain, *parts = contents
    if plain is None:
        return readers[kind](*parts)
    fields = plain["recipe"]
    compiler, text = fields["compiler"], fields["text"]
    fields = fields | {
        "path": Path(fields["path"]),
        "compiler": compiler and Path(compiler),
        "text": text and Sources(**text),
    }
    return readers[kind](Origin(Recipe(**fields), plain["checksum"], plain["layout"]), *parts)
