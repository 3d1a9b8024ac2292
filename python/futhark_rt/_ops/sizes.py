"""Works out a size in a result's type, such as n + 1, from the sizes and the integers among the arguments."""

from __future__ import annotations

import ast
import functools
import operator
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from .._context import Recipe
from .._program import start
from .._sources import Sources
from .._toolchain import CompileError
from .signature import Leaf, import_line

_NAME = re.compile(r"(?<![\w.'])[^\W\d][\w']*(?:\.[\w']+)*")
_OPERATORS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.floordiv,
    ast.Mod: operator.mod,
}


def names_in(size: str) -> list[str]:
    return _NAME.findall(size)


def is_variable(size: str) -> bool:
    """Whether it is a size parameter or an unknown size, whose names the compiler ends with a subscript."""
    return names_in(size) == [size] and size[-1] in "₀₁₂₃₄₅₆₇₈₉"


class Formula:
    """A function of the sizes that a call's arguments give."""

    def __init__(self, text: str, used: Sequence[tuple[int, str]], sources: Sources, recipe: Recipe) -> None:
        self._text = text
        self._used = used
        self._sources = sources
        self._recipe = recipe

    @staticmethod
    def of(
        size: str, known: Mapping[str, int], parameters: Sequence[Leaf], sources: Sources, recipe: Recipe
    ) -> Formula | None:
        """None if the size depends on the data. `known` has the index of each name that a call gives a value."""
        for leaf in parameters:
            if leaf.sizes:
                size = re.sub(rf"\blength {re.escape(leaf.path)}(?![\w.'\[])", f"({leaf.sizes[0]})", size)
        roots = {leaf.path.partition(".")[0] for leaf in parameters}
        if any(n not in known and (n.partition(".")[0] in roots or is_variable(n)) for n in names_in(size)):
            return None
        elements = {leaf.path: leaf.element for leaf in parameters}
        used = sorted({(known[name], elements.get(name, "i64")) for name in names_in(size) if name in known})
        text = _NAME.sub(lambda name: f"size_{known[name[0]]}" if name[0] in known else name[0], size)
        return Formula(text, used, sources, recipe)

    def __call__(self, sizes: Sequence[Any]) -> Any:
        if self._arithmetic is not None:
            return _evaluate(self._arithmetic, sizes)
        return self._compiled(*(int(sizes[index]) for index, _ in self._used))

    @functools.cached_property
    def _arithmetic(self) -> ast.expr | None:
        """If it is no more than that, PyTorch's symbolic sizes can go through it."""
        if not re.fullmatch(r"(size_\d+|\d+\b|[-+*/%](?![-+*/%])|[ ()])+", self._text):
            return None
        return ast.parse(self._text, mode="eval").body

    @functools.cached_property
    def _compiled(self) -> Callable[..., Any]:
        """It is defined at the end of the program's own file, where its constants and functions are in scope."""
        sources = self._sources
        parameters = "".join(f"(size_{index}: {element}) " for index, element in self._used) or "()"
        definition = f"\ndef futhark_rt_size {parameters} : i64 = {self._text}\n"
        extended = Sources(
            sources.main, {**sources.files, sources.main: sources.files[sources.main] + definition.encode()}
        )
        header = " ".join(f"(s{index}: i64)" for index, _ in self._used)
        arguments = " ".join(f"({element}.i64 s{index})" for index, element in self._used) or "()"
        text = f"{import_line(sources)}entry size {header} = user.futhark_rt_size {arguments}\n"
        try:
            return start(extended.with_main("(size).fut", text.encode()), "c", self._recipe)["size"]
        except CompileError as error:
            raise TypeError(f"cannot work out the size {self._text}, so pass shapes= to op(): {error}") from None


def _evaluate(node: ast.expr, sizes: Sequence[Any]) -> Any:
    if isinstance(node, ast.BinOp):
        return _OPERATORS[type(node.op)](_evaluate(node.left, sizes), _evaluate(node.right, sizes))
    if isinstance(node, ast.UnaryOp):
        return -_evaluate(node.operand, sizes)
    return sizes[int(node.id.removeprefix("size_"))] if isinstance(node, ast.Name) else ast.literal_eval(node)
