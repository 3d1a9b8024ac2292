"""What Python knows of an entry point. A call by position alone never comes here."""

from __future__ import annotations

import functools
import inspect
import keyword
from collections.abc import Iterator, Mapping
from typing import Any

from . import _native, _pickles
from ._context import Context
from ._records import fields_of
from ._values import Opaque


class Entry:
    def __init__(self, context: Context, name: str) -> None:
        self.context = context
        self.name = name
        described = context.manifest["entry_points"][name]
        self.symbol: str = described["cfun"]
        self.inputs: list[dict[str, Any]] = described["inputs"]
        # From Futhark 0.26.1 there is one output, and a tuple is a record.
        self.outputs: list[dict[str, Any]] = described["outputs"] if "outputs" in described else [described["output"]]

    @functools.cached_property
    def names(self) -> tuple[str, ...]:
        """Of the parameters, as Python can spell them."""
        names: list[str] = []
        for number, parameter in enumerate(self.inputs, 1):
            name = parameter["name"].replace("'", "_")
            name = name if name.isidentifier() and name != "_" else f"arg{number}"
            while keyword.iskeyword(name) or name in names:
                name += "_"
            names.append(name)
        return tuple(names)

    @functools.cached_property
    def signature(self) -> inspect.Signature:
        kind = inspect.Parameter
        parameters = [
            kind(name, kind.POSITIONAL_OR_KEYWORD, annotation=_type_of(parameter))
            for name, parameter in zip(self.names, self.inputs, strict=True)
        ]
        if "out" not in self.names:
            parameters.append(kind("out", kind.KEYWORD_ONLY, default=None))
        return inspect.Signature(parameters, return_annotation=self._result_type())

    def type(self) -> str:
        parameters = (f"({parameter['name']}: {_type_of(parameter)})" for parameter in self.inputs)
        return " -> ".join([*parameters, self._result_type()])

    def doc(self) -> str:
        comment = self.context.manifest["entry_points"][self.name].get("doc") or ""
        return f"{self.name} : {self.type()}\n\n{comment}".strip()

    def call(self, function: _native.Function, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        out = None if "out" in self.names else keywords.get("out")
        try:
            bound = self.signature.bind(*arguments, **keywords)
        except TypeError as error:
            raise TypeError(f"{self.name}(): {error}") from None
        result = function(*bound.args)
        if out is None:
            return result
        try:
            return _write(out, result)
        except (TypeError, ValueError, BufferError) as error:
            raise type(error)(f"{self.name}(): out: {error}") from None

    def _result_type(self) -> str:
        results = ", ".join(output["type"] for output in self.outputs)
        return results if len(self.outputs) == 1 else f"({results})"


def _type_of(parameter: Mapping[str, Any]) -> str:
    return f"{'*' if parameter['unique'] else ''}{parameter['type']}"


def _write(out: Any, result: Any) -> Any:
    """Copies the arrays of a result to those of `out`, all or none, and gives the result with those in their place."""
    pairs: list[tuple[Any, _native.Array]] = []
    written = _pair(out, result, pairs)
    for dst, src in pairs:
        _native.check_output(dst, src)
    for dst, src in list(_unentangled(pairs)):
        _native.copy(dst, src)
    return written


def _pair(out: Any, result: Any, pairs: list[tuple[Any, _native.Array]]) -> Any:
    if out is None:
        return result
    if isinstance(result, _native.Array):
        pairs.append((out, result))
        return out
    if isinstance(result, Opaque):
        _pair(out, result.unzip(), pairs)
        return out
    if not isinstance(result, tuple | dict):
        raise TypeError(f"a result of type {type(result).__name__} cannot be written to an array: pass None for it")
    names = list(result) if isinstance(result, dict) else [str(number) for number in range(len(result))]
    given = fields_of(out, names, isinstance(result, tuple), "the result")
    if isinstance(result, tuple):
        return tuple(_pair(dst, src, pairs) for dst, src in zip(given, result, strict=True))
    return {name: _pair(dst, result[name], pairs) for name, dst in zip(names, given, strict=True)}


def _unentangled(pairs: list[tuple[Any, _native.Array]]) -> Iterator[tuple[Any, _native.Array]]:
    """A result may be an argument, which may be where an earlier result goes."""
    for at, (dst, src) in enumerate(pairs):
        is_overwritten = any(_native.may_overlap(earlier, src) for earlier, _ in pairs[:at])
        yield dst, _native.dense_array(src, None, False) if is_overwritten else src


def _name_of(function: Any, attribute: str) -> str:
    if attribute != "__name__":
        raise AttributeError(f"an entry point has no attribute {attribute!r}")
    return str(function._entry.name)


def complete_class() -> None:
    members = {
        "__getattr__": _name_of,  # a class's own __name__ cannot be a property
        "__signature__": property(lambda self: self._entry.signature),
        "__doc__": property(lambda self: self._entry.doc()),
        "__get__": lambda self, *_: self,  # which makes it a function to help()
        "__repr__": lambda self: f"<entry point {self._entry.name}: {self._entry.type()}>",
        "__reduce__": lambda self: _pickles.reduce("entry point", self._entry.context.origin(), self._entry.name),
    }
    for name, member in members.items():
        setattr(_native.Function, name, member)
