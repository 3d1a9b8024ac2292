"""The compiler reports what it cannot differentiate as an internal error, with no place in the source."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence

from .._sources import Sources
from .._toolchain import CompileError

_DEFINITION = re.compile(r"^\s*(?:local\s+)?(?:def|entry)\s+([\w']+)")
_MODES = {"vjp": "reverse mode", "jvp": "forward mode"}
_BOILERPLATE = re.compile(r"Internal compiler error|Please report|github\.com|CallStack|called at|^\s*$")
_MOST_PLACES = 4


def explained(error: CompileError, entry: str, steps: Sequence[str], sources: Sources) -> CompileError:
    said = str(error)
    if not steps or not re.search("Internal compiler error|compiler limitation", said, re.IGNORECASE):
        return error
    gist = "\n  ".join([line for line in said.splitlines() if not _BOILERPLATE.search(line)][:8])
    if builtin := re.search(
        r"No partial derivative defined for builtin function: ([a-z_]+?(?:\d+?)??)_?(16|32|64)", said
    ):
        what, culprit = f"it has no derivative for {builtin[1]}", builtin[1]
    elif re.search(r"Flat(Index|Update)", said):
        what, culprit = "it has no derivative for flat indexing", r"flat_(index|update)\w*"
    elif "loop" in said and "vjp" in steps:
        what, culprit = f"it cannot reverse a loop, perhaps one whose arrays change size. It said:\n  {gist}", "loop"
    else:
        what, culprit = f"it said:\n  {gist}", None
    lines = list(_reached(entry, sources))
    places = [line for line in lines if culprit and re.search(rf"\b{culprit}\b", line[2])] or lines[:1]
    modes = " and then ".join(_MODES[step] for step in steps if step in _MODES)
    task = f"differentiate {entry} in {modes}" if modes else f"map {entry} over a batch"
    where = "".join(f"\n{name}:{number}: {text.strip()}" for name, number, text in places[:_MOST_PLACES])
    advice = "\nRewrite that part, or give op() a derivative of your own as vjp=." if modes else ""
    return CompileError(f"Futhark cannot {task}: {what}{where}{advice}")


def _reached(entry: str, sources: Sources) -> Iterator[tuple[str, int, str]]:
    """The lines of the definitions that an entry point may use, going by their names alone. Its own come first."""
    definitions: dict[str, list[tuple[str, int, str]]] = {}
    for path in sorted(sources.files, key=lambda path: path != sources.main):
        lines: list[tuple[str, int, str]] = []
        for number, line in enumerate(sources.files[path].decode(errors="replace").split("\n"), 1):
            if start := _DEFINITION.match(line):
                lines = definitions.setdefault(start[1], [])
            lines.append((os.path.relpath(path, os.path.dirname(sources.main)), number, line.partition("--")[0]))
    names = [entry]
    for name in names:
        for place in definitions.pop(name, []):
            yield place
            names += re.findall(r"[\w']+", place[2])
