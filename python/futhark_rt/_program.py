"""Loads a Futhark program, and gives it a callable for each entry point."""

from __future__ import annotations

import dataclasses
import errno
import operator
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from . import _native, _notebook, _pickles, _toolchain
from ._context import Context, Origin, Recipe
from ._entry import Entry
from ._sources import Sources
from ._values import Types


class Program:
    """A loaded program. Its entry points are its attributes, and also its items: `program["main'"]`."""

    __slots__ = ("_context", "__dict__", "__weakref__")

    def __init__(self, context: Context | Origin) -> None:
        self._context = context = context.start() if isinstance(context, Origin) else context
        types = Types(context)
        vars(self).update({name: _entry_point(context, name, types) for name in context.manifest["entry_points"]})

    def __getitem__(self, name: str) -> Callable[..., Any]:
        entry: Callable[..., Any] = vars(self)[name]
        return entry

    def profile(self) -> _notebook.Profile:
        """Records the calls inside a `with` block: `with prog.profile() as p: ...`, and then `print(p)`."""
        return _notebook.Profile(self._context)

    def explain(self) -> str:
        """What the optimiser does with each loop or kernel, or why not, as from `futhark-rt explain`."""
        return _notebook.explain(self._context)

    def __reduce__(self) -> tuple[object, ...]:
        return _pickles.reduce("program", self._context.origin())

    def __repr__(self) -> str:
        context = self._context
        return f"<futhark_rt.Program {context.recipe.path} on {context.library.backend}: {', '.join(vars(self))}>"

    if TYPE_CHECKING:  # at run time it would slow every lookup

        def __getattr__(self, name: str) -> Callable[..., Any]: ...


def clear_caches(program: Program | None = None) -> None:
    """Returns idle memory to the system and the driver: a program's, or else that of copies and operations."""
    if program is None:
        _native.clear_caches()
    else:
        program._context.library.clear_caches()


def _entry_point(context: Context | Origin, name: str, types: Types | None = None) -> _native.Function:
    context = context.start() if isinstance(context, Origin) else context
    types = types or Types(context)
    entry = Entry(context, name)
    parameters = [
        (f"argument {number} ({parameter['name']})", types[parameter["type"]], parameter["unique"])
        for number, parameter in enumerate(entry.inputs, 1)
    ]
    results = [types[output["type"]] for output in entry.outputs]
    return context.library.function(name, entry.symbol, results, parameters, entry)


_pickles.readers |= {"program": Program, "entry point": _entry_point}


def load(
    path: str | os.PathLike[str],
    backend: str | None = None,
    *,
    compiler: str | os.PathLike[str] | None = None,
    params: Mapping[str, int] | None = None,
    **settings: str | int | os.PathLike[str],
) -> Program:
    """Loads a .fut file, which is compiled unless the cache has it, or a shared library built with futhark-rt-cc.

    `backend` is "c", "multicore" (the default for a .fut file), "opencl" or "cuda". `compiler` names the Futhark
    compiler, ahead of the variable FUTHARK and of PATH. `params` sets tuning parameters, and `settings` are the keys
    of docs/configuration.md, such as `threads=4` or `device="#1"`. Each call gives a program a context of its own.
    """
    file = Path(path).absolute()
    if not file.is_file():
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), os.fspath(path))
    is_source = file.suffix == ".fut"
    if not is_source and ".so" not in file.suffixes:
        raise ValueError(f"{path} is neither a .fut file nor a .so file")
    found = _toolchain.find_compiler(compiler) if is_source else None
    return Program(Context(_recipe(file, backend, found, params, settings)))


def compile(
    source: str,
    backend: str | None = None,
    *,
    compiler: str | os.PathLike[str] | None = None,
    params: Mapping[str, int] | None = None,
    **settings: str | int | os.PathLike[str],
) -> Program:
    """As load(), for a program in a string. What it imports is looked for from the current folder."""
    if not isinstance(source, str):
        raise TypeError(f"source must be the text of a program, not {type(source).__name__}: load() takes a path")
    found = _toolchain.find_compiler(compiler)
    text = Sources.of_text(source.removeprefix("\ufeff").encode(), found)
    return Program(Context(dataclasses.replace(_recipe(Path(text.main), backend, found, params, settings), text=text)))


def start(text: Sources, backend: str, like: Recipe) -> Program:
    """A helper of a program's, by the same compiler."""
    settings = {} if like.cache_dir is None else {"cache_dir": like.cache_dir}
    return Program(Context(dataclasses.replace(_recipe(like.path, backend, like.compiler, None, settings), text=text)))


def _recipe(
    path: Path,
    backend: str | None,
    compiler: Path | None,
    params: Mapping[str, int] | None,
    settings: Mapping[str, object],
) -> Recipe:
    if backend is not None and backend not in _native.backends:
        raise ValueError(f"backend is {backend!r}, not one of {', '.join(_native.backends)}")
    return Recipe(
        path,
        backend,
        compiler,
        tuple((key, str(int(value) if isinstance(value, bool) else value)) for key, value in settings.items()),
        tuple((name, operator.index(value)) for name, value in (params or {}).items()),
    )
