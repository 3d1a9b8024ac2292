"""A running program: its library, context and manifest, and how another process starts the same."""

from __future__ import annotations

import dataclasses
import hashlib
import json
import os
import weakref
from pathlib import Path
from typing import Any

from . import _build, _native, _toolchain
from ._sources import Sources, checksum


@dataclasses.dataclass(frozen=True)
class Recipe:
    path: Path
    backend: str | None
    compiler: Path | None  # None for a built library
    settings: tuple[tuple[str, str], ...]
    params: tuple[tuple[str, int], ...]
    token: bytes = dataclasses.field(default_factory=lambda: os.urandom(16))  # one for each call of load()
    text: Sources | None = None  # of a program that is in no file

    @property
    def cache_dir(self) -> str | None:
        return dict(self.settings).get("cache_dir", os.environ.get("FUTHARK_RT_CACHE_DIR"))


class Context:
    def __init__(self, recipe: Recipe) -> None:
        self.recipe = recipe
        self.sources: Sources | None = None
        self.is_profiled = False
        if recipe.compiler is None:
            self.manifest = _read_manifest(recipe.path)
            contents = recipe.path.read_bytes()
            path, self.checksum = _build.map_library(contents, recipe.path), checksum(contents)
        else:
            backend = recipe.backend or "multicore"
            built = _build.build(recipe.text or recipe.path, backend, recipe.compiler, recipe.cache_dir)
            path, self.manifest, self.sources = built.library, built.manifest, built.sources
            self.checksum = built.sources.checksum()
        self.library = _native.Library(os.fsencode(path), recipe.settings, recipe.params)
        for claimed, by in ((self.manifest["backend"], "its manifest"), (recipe.backend, "backend=")):
            if claimed not in (None, self.library.backend):
                raise ValueError(f"{recipe.path} was built for {self.library.backend}, and {by} says {claimed}")
        _running[recipe.token, self.checksum] = self

    def origin(self, type_name: str | None = None) -> Origin:
        return Origin(self.recipe, self.checksum, self.layout(type_name))

    def layout(self, type_name: str | None) -> str:
        """A checksum of how a type is made up, or with None of how all are."""
        types = self.manifest["types"]
        if type_name is None:
            return hashlib.sha256(json.dumps(types, sort_keys=True).encode()).hexdigest()
        return checksum(repr(_spelled_out(type_name, types)).encode())


@dataclasses.dataclass(frozen=True)
class Origin:
    """The program that something was pickled from."""

    recipe: Recipe
    checksum: str | None  # of its sources or its library; format 1 has none
    layout: str  # of the value's type; for a program, and in format 1, of all types

    def start(self) -> Context:
        """The program as it was."""
        context = self.start_any()
        if self.checksum is None and context.layout(None) != self.layout:
            raise _native.Error(f"the types of {self.recipe.path} have changed since this was pickled")
        if self.checksum not in (None, context.checksum):
            raise _native.Error(f"{self.recipe.path} has changed since the program that was pickled was loaded")
        return context

    def start_any(self) -> Context:
        """The program as it was, or else as its file is now."""
        for (token, found), context in list(_running.items()):
            if token == self.recipe.token and self.checksum in (None, found):
                return context
        recipe = self.recipe
        if recipe.compiler is not None and not recipe.compiler.exists():
            recipe = dataclasses.replace(recipe, compiler=_toolchain.find_compiler(None))
        context = Context(recipe)
        _received[:] = [*_received[-7:], context]
        return context

    def suits(self, context: Context, type_name: str) -> bool:
        """Whether a program can read a stored value, which carries no lengths to check."""
        if type_name not in context.manifest["types"]:
            return False
        if self.checksum is None:
            return context.layout(None) == self.layout
        if context.checksum == self.checksum:
            return True
        # An edit elsewhere in the file should not cost the user a checkpoint.
        is_known = None not in _spelled_out(type_name, context.manifest["types"])
        return is_known and context.recipe.path == self.recipe.path and context.layout(type_name) == self.layout


def _spelled_out(name: str, types: dict[str, Any]) -> list[str | None]:
    """The names of a type and its parts, in order, with None for parts that the manifest does not show."""
    entry = types.get(name)
    if entry is None or entry["kind"] == "array" or name in ("()", "{}"):
        return [name]
    if "sum" in entry:
        parts = [(variant["name"], variant["payload"]) for variant in entry["sum"]["variants"]]
    elif shown := entry.get("record") or entry.get("record_array"):
        parts = [(field["name"], [field["type"]]) for field in shown["fields"]]
    elif "opaque_array" in entry:
        parts = [("[]", [entry["opaque_array"]["elemtype"]])]
    else:
        return [name, None]
    spelled: list[str | None] = [name]
    for label, names in parts:
        spelled += [label, *(word for part in names for word in _spelled_out(part, types))]
    return spelled


def _read_manifest(library: Path) -> _build.Manifest:
    stem = library.name.rpartition(".so")[0]
    candidates = [library.with_name(f"{name}.json") for name in (stem, stem.removeprefix("lib"))]
    path = next((candidate for candidate in candidates if candidate.exists()), None)
    if path is None:
        raise FileNotFoundError(f"{library} needs its manifest, {candidates[-1].name}, beside it")
    try:
        manifest = json.loads(path.read_bytes())
    except ValueError as error:
        raise ValueError(f"{path} is not a Futhark manifest: {error}") from None
    if not isinstance(manifest, dict) or not {"backend", "entry_points", "types"} <= manifest.keys():
        raise ValueError(f"{path} is not a Futhark manifest: it lacks backend, entry_points or types")
    return manifest


def _find_or_start(recipe: Recipe, layout: bytes) -> Origin:
    """Pickles of format 1 call this."""
    return Origin(recipe, None, layout.hex())


_running: weakref.WeakValueDictionary[tuple[bytes, str], Context] = weakref.WeakValueDictionary()
_received: list[Context] = []  # the latest, kept so that a pool's worker does not start one for each task
