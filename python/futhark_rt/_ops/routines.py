"""Futhark functions around an entry point, each of which can be derived from another.

A routine takes sizes s0, s1, ... as i64, then inputs x0, x1, ... that are scalars or arrays of those sizes, and returns
more such. Its derivatives and its map are routines again, so a framework can stack its transformations in any order.
Nothing is compiled until a routine is to run.
"""

from __future__ import annotations

import dataclasses
import functools
import os
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from .. import _build, _native, _toolchain
from .._context import Recipe
from .._sources import Sources, checksum
from . import failures
from .signature import DTYPES, Array, Record, Type, import_line, leaves


@dataclasses.dataclass(frozen=True)
class Operand:
    element: str
    sizes: tuple[int, ...]  # as indices

    @property
    def dtype(self) -> str:
        return DTYPES[self.element]

    def shape(self, sizes: Sequence[Any]) -> tuple[Any, ...]:
        return tuple(sizes[index] for index in self.sizes)

    def __str__(self) -> str:
        return "".join(f"[s{index}]" for index in self.sizes) + self.element


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Routine:
    entry: str
    sources: Sources
    recipe: Recipe
    size_count: int
    inputs: tuple[Operand, ...]
    outputs: tuple[Operand, ...]
    body: str
    parent: Routine | None = None
    step: str = ""  # how it comes from its parent: "jvp", "vjp" or "map"
    chosen: tuple[int, ...] = ()  # the parent's inputs that the step is about

    @property
    def float_outputs(self) -> list[int]:
        return [index for index, output in enumerate(self.outputs) if output.element[0] == "f"]

    def jvp(self, chosen: tuple[int, ...]) -> Routine:
        """Also takes a tangent for each chosen input, and returns one for each float output."""
        return _derived(self, "jvp", chosen)

    def vjp(self, chosen: tuple[int, ...]) -> Routine:
        """Also takes a cotangent for each float output, and returns one for each chosen input."""
        return _derived(self, "vjp", chosen)

    def map(self, chosen: tuple[int, ...]) -> Routine:
        """Takes one more size, which the chosen inputs and all outputs have in front."""
        return _derived(self, "map", chosen)

    @functools.cached_property
    def key(self) -> str:
        """The same in every process, since frameworks keep compiled code that holds it."""
        facts = (self.sources.checksum(), self._program(), self.recipe.backend, self._settings(), self.recipe.compiler)
        return checksum(repr(facts).encode())

    def load(self, on_cuda: bool) -> str:
        """Compiles it, and gives the key by which the native module runs it."""
        key = f"{self.key}-{'cuda' if on_cuda else 'host'}"
        if key not in _loaded:
            self._load(key, "cuda" if on_cuda else "c" if self.recipe.backend == "c" else "multicore")
            _loaded.add(key)
        return key

    def __repr__(self) -> str:
        return self.entry if self.parent is None else f"{self.step}({self.parent!r})"

    def _lineage(self) -> list[Routine]:
        return [*(self.parent._lineage() if self.parent else []), self]

    def _settings(self) -> list[tuple[str, str]]:
        return [(key, value) for key, value in self.recipe.settings if key not in ("device", "platform")]

    def _name(self) -> str:
        return f"f{len(self._lineage())}"

    def _call(self) -> str:
        return " ".join([self._name(), *_names("s", range(self.size_count)), *_names("x", range(len(self.inputs)))])

    def _header(self, inputs: Iterable[object]) -> str:
        sizes = [f"(s{index}: i64)" for index in range(self.size_count)]
        return " ".join([*sizes, *(f"(x{index}: {operand})" for index, operand in enumerate(inputs))])

    def _program(self) -> str:
        """In the entry point a scalar is an array of one, so that it can stay on a device, and a bool is any byte."""
        lines = [import_line(self.sources)]
        for routine in self._lineage():
            result = _tuple(map(str, routine.outputs))
            lines.append(f"def {routine._name()} {routine._header(routine.inputs)} : {result} =\n  {routine.body}")
        carriers = [("" if x.sizes else "[1]") + str(x).replace("bool", "u8") for x in self.inputs]
        lines.append(f"entry {_ENTRY} {self._header(carriers)} =")
        for index, operand in enumerate(self.inputs):
            value = f"x{index}" if operand.sizes else f"x{index}[0]"
            value = each("bool.u8", value, len(operand.sizes)) if operand.element == "bool" else value
            lines.append(f"  let x{index} = {value}")
        results = []
        for index, operand in enumerate(self.outputs):
            value = each("u8.bool", f"y{index}", len(operand.sizes)) if operand.element == "bool" else f"y{index}"
            results.append(value if operand.sizes else f"[{value}]")
        lines.append(f"  let {_tuple(_names('y', range(len(results))))} = {self._call()}\n  in {_tuple(results)}\n")
        return "\n".join(lines)

    def _load(self, key: str, backend: str) -> None:
        assert self.recipe.compiler is not None
        program = self.sources.with_main("(operation).fut", self._program().encode())
        try:
            built = _build.build(program, backend, self.recipe.compiler, self.recipe.cache_dir)
        except _toolchain.CompileError as error:
            steps = [routine.step for routine in self._lineage()[1:]]
            raise failures.explained(error, self.entry, steps, self.sources) from None
        types, entry = built.manifest["types"], built.manifest["entry_points"][_ENTRY]
        results = entry["outputs"] if "outputs" in entry else [entry["output"]]
        record = types[results[0]["type"]]
        if "record" in record:
            results = sorted(record["record"]["fields"], key=lambda field: int(field["name"]))

        def described(operands: Sequence[Operand], found: Sequence[dict[str, str]]) -> list[Any]:
            return [
                (types[f["type"]]["elemtype"], x.sizes or (-1,), types[f["type"]]["ops"], f.get("project", ""))
                for x, f in zip(operands, found, strict=True)
            ]

        _native.add_operation(
            key,
            self.entry,
            os.fsencode(built.library),
            self._settings(),
            entry["cfun"],
            self.size_count,
            described(self.inputs, entry["inputs"][self.size_count :]),
            described(self.outputs, results),
            record["ops"]["free"] if "record" in record else "",
        )


_ENTRY = "operation"
_loaded: set[str] = set()


@functools.lru_cache(1024)
def _derived(of: Routine, step: str, chosen: tuple[int, ...]) -> Routine:
    picked = _names("x", chosen)
    results = _names("y", range(len(of.outputs)))
    size_count = of.size_count
    if step == "map":
        inputs = tuple(_batched(x, size_count) if index in chosen else x for index, x in enumerate(of.inputs))
        outputs = tuple(_batched(y, size_count) for y in of.outputs)
        columns = ["ys"] if len(outputs) == 1 else [f"map (.{index}) ys" for index in range(len(outputs))]
        body = f"let ys = {_map_over(picked, of._call())}\n  in {_tuple(columns)}"
        size_count += 1
    else:
        floats, arguments = tuple(of.outputs[i] for i in of.float_outputs), tuple(of.inputs[i] for i in chosen)
        seeds, outputs = (arguments, floats) if step == "jvp" else (floats, arguments)
        inputs = of.inputs + seeds
        kept = _tuple(_names("y", of.float_outputs))
        function = f"(\\{_tuple(picked)} -> let {_tuple(results)} = {of._call()} in {kept})"
        body = f"{step} {function} {_tuple(picked)} {_tuple(_names('x', range(len(of.inputs), len(inputs))))}"
    return Routine(of.entry, of.sources, of.recipe, size_count, inputs, outputs, body, of, step, chosen)


def put_together(of: Type, parts: Iterator[str]) -> str:
    """Futhark for a value of a type, given Futhark for its leaves."""
    if isinstance(of, Record):
        fields = [f"{name} = {put_together(t, parts)}" for name, t in zip(of.names, of.types, strict=True)]
        return f"{{{', '.join(fields)}}}"
    columns = [next(parts) for _ in leaves(of, "")]
    element: Type = of
    while isinstance(element, Array):
        element = element.element
    if isinstance(element, str):
        return columns[0]
    assert isinstance(of, Array)
    rows = _names("e", range(len(columns)))
    return f"({_map_over(columns, put_together(of.element, iter(rows)), rows)})"


def take_apart(of: Type, value: str) -> list[str]:
    """Futhark for each leaf of a variable or of its field."""
    if isinstance(of, Record):
        return [part for name, t in zip(of.names, of.types, strict=True) for part in take_apart(t, f"{value}.{name}")]
    if isinstance(of, Array):
        return [value if part == "e" else f"(map (\\e -> {part}) {value})" for part in take_apart(of.element, "e")]
    return [value]


def coercion(name: str, changes: Sequence[bool]) -> str:
    """Defines a function that coerces some dimensions of an array to whatever sizes are expected of them."""
    old = [f"[a{index}]" for index in range(len(changes))]
    new = [f"[b{index}]" if changed else old[index] for index, changed in enumerate(changes)]
    before, after = "".join(old), "".join(new)
    return f"let {name} {''.join(dict.fromkeys(old + new))} 't (x: {before}t) : {after}t = x :> {after}t\n  "


def each(function: str, value: str, rank: int) -> str:
    """Futhark that applies a function to each element."""
    return f"({'(map ' * rank}{function}{')' * rank} {value})"


def _map_over(arrays: Sequence[str], body: str, rows: Sequence[str] | None = None) -> str:
    zipped = functools.reduce(lambda left, right: f"(zip {left} {right})", arrays)
    pattern = functools.reduce(lambda left, right: f"({left}, {right})", rows or arrays)
    return f"map (\\{pattern} -> {body}) {zipped}"


def _batched(operand: Operand, size: int) -> Operand:
    return Operand(operand.element, (size, *operand.sizes))


def _names(letter: str, indices: Iterable[int]) -> list[str]:
    return [f"{letter}{index}" for index in indices]


def _tuple(items: Iterable[str]) -> str:
    return f"({', '.join(items)})"
