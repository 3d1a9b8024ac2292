"""Looking into a program from Python: its profile, the optimiser's remarks, and IPython's %%futhark."""

from __future__ import annotations

import contextlib
import functools
import html
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from . import _native, _toolchain
from ._commands import FOLDER
from ._context import Context


class Text(str):
    """A string that a prompt shows as it would be printed."""

    def __repr__(self) -> str:
        return str(self)


class Profile:
    """What a program did inside a `with` block. It prints as a table, and a notebook shows it as a page."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._report: bytes | None = None

    def __enter__(self) -> Profile:
        if self._context.is_profiled:
            raise _native.Error("the program is being profiled already")
        self._kept_before = self._context.library.keep_events(True)
        self._context.library.report()  # which drops what came before
        self._context.is_profiled = True
        return self

    def __exit__(self, *_: object) -> None:
        try:
            self._report = self._context.library.report()
        finally:
            self._context.is_profiled = False
            self._context.library.keep_events(self._kept_before)

    @property
    def json(self) -> str:
        """The report as it would be in a file, for `futhark-rt report`."""
        if self._report is None:
            raise _native.Error("the profile is ready when its `with` block has ended")
        return self._report.decode()

    @property
    def text(self) -> str:
        return Text(self._shown_as("table"))

    @property
    def html(self) -> str:
        """A page that needs no other file."""
        return self._shown_as("html")

    def __repr__(self) -> str:
        return "<futhark_rt.Profile, not finished>" if self._report is None else str(self.text)

    def _repr_html_(self) -> str | None:
        if self._report is None:
            return None
        style = "width: 100%; height: 40em; border: 0"
        return f'<iframe sandbox="allow-scripts" style="{style}" srcdoc="{html.escape(self.html)}"></iframe>'

    def _shown_as(self, form: str) -> str:
        sources = self._context.recipe.text
        with sources.written() if sources else contextlib.nullcontext((Path.cwd(), "")) as (folder, _):
            command = (FOLDER / "futhark-rt", "report", "-", "--format", form, "--source", folder)
            return _toolchain.run(*command, given=self.json.encode(), error=_native.Error).decode()


def explain(context: Context) -> str:
    if context.sources is None:
        raise _native.Error(f"{context.recipe.path} is a built library, and explaining a program takes its source")
    with context.sources.written() as (folder, main):
        command = (FOLDER / "futhark-rt", "explain", main, "--backend", context.library.backend)
        return Text(_toolchain.run(*command, folder=folder, FUTHARK=str(context.recipe.compiler)).decode())


def _settings(words: list[str]) -> Iterator[tuple[str, str]]:
    for word in words:
        key, has_value, value = word.partition("=")
        if not has_value:
            raise ValueError(f"%%futhark takes a name for the program and then KEY=VALUE, not {word!r}")
        yield key, value


def _define(shell: Any, line: str, cell: str) -> None:
    """%%futhark [NAME] [KEY=VALUE...]

    Compiles the cell, with the options of futhark_rt.load(). The program becomes the variable NAME; without a name,
    each of its entry points becomes a variable.
    """
    from ._program import compile

    words = shlex.split(line)
    name = words.pop(0) if words and words[0].isidentifier() else None
    settings: dict[str, Any] = dict(_settings(words))
    program = compile(f"\n{cell}", **settings)  # so that lines have the cell's numbers
    shell.push({name: program} if name else dict(vars(program)))


def load_ipython_extension(shell: Any) -> None:
    magic = functools.wraps(_define)(lambda line, cell: _define(shell, line, cell))
    shell.register_magic_function(magic, "cell", "futhark")
