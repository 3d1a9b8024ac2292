"""From the arguments of a call to a routine, its sizes and its arrays."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

from .. import _native, _pickles
from .._entry import Entry
from . import routines, signature
from .routines import Operand, Routine
from .signature import DTYPES, Leaf
from .sizes import Formula, is_variable, names_in

Shapes = Any  # a shape for each array of the result, in the result's form; or a function of the arguments that gives it


class Framework(Protocol):
    # Without 64-bit types, as JAX is by default, an i64 crosses as an i32.
    is_narrow: bool

    def is_integer(self, value: object) -> bool:
        """Whether it is Python's own, or passes for that, and so is known when a call is traced."""

    def to_array(self, value: Any, dtype: str, is_scalar: bool) -> Any:
        """An array of the framework's. It need not have the dtype, if getting that would change the user's values."""

    def dtype_of(self, array: Any) -> str: ...


class Call(NamedTuple):
    routine: Routine
    sizes: tuple[Any, ...]
    arrays: list[Any]


class Operator:
    """An entry point as a function from the leaves of its arguments to those of its result."""

    def __init__(self, function: object, shapes: Shapes = None) -> None:
        entry = getattr(function, "_entry", None)
        if not isinstance(entry, Entry):
            raise TypeError(f"op() takes an entry point of a program, such as prog.main, not {type(function).__name__}")
        sources, recipe = entry.context.sources, entry.context.recipe
        if sources is None or recipe.compiler is None:
            raise _native.Error(f"{recipe.path} is a built library, and op() needs the program's source")
        self.entry, self.name, self.names = entry, entry.name, entry.names
        self._sources, self._recipe, self._shapes = sources, recipe, shapes
        self.parameters, self.result = signature.read(entry, sources, recipe.compiler)
        self.inputs = [leaf for name, of in self.parameters for leaf in signature.leaves(of, name)]
        self.outputs = signature.leaves(self.result, "the result")
        if not self.outputs:
            raise TypeError(f"{self.name} returns nothing")
        mentioned = {name for leaf in self.inputs + self.outputs for size in leaf.sizes for name in names_in(size)}
        self._sizing = {i for i, leaf in enumerate(self.inputs) if _is_whole(leaf) and leaf.path in mentioned}
        self._plans: dict[tuple[tuple[int, ...], bool], _Plan] = {}

    def check_shapes_are_known(self) -> None:
        unknown = [size for size, formula in self._plan(self._sizing, False).formulas.items() if formula is None]
        if unknown and self._shapes is None:
            leaf = next(leaf for leaf in self.outputs if unknown[0] in leaf.sizes)
            raise TypeError(f"{self.name}: a size of {leaf.path} depends on the data, so pass shapes= to op()")

    def flatten(self, arguments: Sequence[Any], keywords: Mapping[str, Any]) -> list[Any]:
        rest = self.names[len(arguments) :]
        if len(arguments) > len(self.names) or set(keywords) != set(rest):
            given = ", ".join([f"{len(arguments)} by position", *keywords])
            raise TypeError(f"{self.name}() takes the arguments {', '.join(self.names)}, and got {given}")
        values = []
        for (name, of), value in zip(self.parameters, [*arguments, *[keywords[n] for n in rest]], strict=True):
            values += signature.flatten(of, value, name)
        return values

    def arguments(self, values: Sequence[Any]) -> list[Any]:
        parts = iter(values)
        return [signature.unflatten(of, parts) for _, of in self.parameters]

    def unflatten(self, results: Sequence[Any]) -> Any:
        return signature.unflatten(self.result, iter(results))

    def convert(self, values: Sequence[Any], framework: Framework) -> tuple[list[Any], set[int]]:
        """The values as arrays and integers, and which are the integers."""
        converted, static = [], set()
        for index, (leaf, value) in enumerate(zip(self.inputs, values, strict=True)):
            try:
                if index in self._sizing or (_is_whole(leaf) and framework.is_integer(value)):
                    static.add(index)
                    converted.append(_integer(leaf, value, framework))
                else:
                    converted.append(_array(leaf, value, framework))
            except (TypeError, ValueError, OverflowError) as error:
                kind = next(kind for kind in (TypeError, ValueError, OverflowError) if isinstance(error, kind))
                raise kind(f"{self.name}(): {leaf.path}: {error}") from None
        return converted, static

    def prepare(self, values: Sequence[Any], framework: Framework, shapes: Sequence[Any] | None = None) -> Call:
        """`shapes`, one for each leaf of the result, take the place of the user's."""
        values, static = self.convert(values, framework)
        plan = self._plan(static, framework.is_narrow)
        arrays = [value for index, value in enumerate(values) if index not in static]
        sizes: list[Any] = [None] * plan.routine.size_count
        owners = [""] * len(sizes)

        def fix(indices: Sequence[int], shape: Sequence[Any], leaf: Leaf) -> None:
            if len(shape) != len(indices):
                raise ValueError(f"{self.name}(): {leaf.path}: expected {leaf}, got the shape {tuple(shape)}")
            for index, size in zip(indices, shape, strict=True):
                if sizes[index] is None:
                    sizes[index], owners[index] = size, leaf.path
                elif size is not None and size != sizes[index]:
                    raise ValueError(
                        f"{self.name}(): {leaf.path} has a size of {size} where {owners[index]} has {sizes[index]}"
                    )

        for at, index in enumerate(sorted(static)):
            fix([at], [values[index]], self.inputs[index])
        for leaf, operand, array in zip(plan.leaves, plan.routine.inputs, arrays, strict=True):
            fix(operand.sizes, array.shape, leaf)
        if shapes is None:
            given = self._shapes(*self.arguments(values)) if callable(self._shapes) else self._shapes
            shapes = [None] * len(self.outputs) if given is None else signature.flatten(self.result, given, "shapes=")
        for leaf, operand, shape in zip(self.outputs, plan.routine.outputs, shapes, strict=True):
            if shape is not None:
                fix(operand.sizes, shape if isinstance(shape, Sequence) else [shape], leaf)
        for text, formula in plan.formulas.items():
            if sizes[plan.known[text]] is None:
                if formula is None:
                    raise ValueError(f"{self.name}(): shapes= leaves out a size that depends on the data")
                sizes[plan.known[text]] = formula(sizes)
        for leaf, operand in zip(self.outputs, plan.routine.outputs, strict=True):
            if any(size < 0 for size in operand.shape(sizes)):
                raise ValueError(f"{self.name}(): {leaf.path} would have the shape {operand.shape(sizes)}")
        return Call(plan.routine, tuple(sizes), arrays)

    def _plan(self, static: set[int], is_narrow: bool) -> _Plan:
        key = tuple(sorted(static)), is_narrow
        if key not in self._plans:
            self._plans[key] = self._make_plan(*key)
        return self._plans[key]

    def _make_plan(self, static: tuple[int, ...], is_narrow: bool) -> _Plan:
        known = {self.inputs[index].path: at for at, index in enumerate(static)}

        def operand(leaf: Leaf) -> Operand:
            indices = tuple(known.setdefault(size, len(known)) for size in leaf.sizes)
            return Operand(_carrier(leaf.element, is_narrow), indices)

        dynamic = [leaf for index, leaf in enumerate(self.inputs) if index not in static]
        inputs = tuple(map(operand, dynamic))
        given = {size: index for size, index in known.items() if names_in(size) == [size]}
        formulas = {
            size: Formula.of(size, given, self.inputs, self._sources, self._recipe)
            for leaf in self.outputs
            for size in leaf.sizes
            if size not in known
        }
        outputs = tuple(map(operand, self.outputs))
        body = self._body(static, inputs, outputs)
        routine = Routine(self.name, self._sources, self._recipe, len(known), inputs, outputs, body)
        return _Plan(routine, dynamic, known, formulas)

    def _body(self, static: tuple[int, ...], inputs: Sequence[Operand], outputs: Sequence[Operand]) -> str:
        consumed = [
            described["unique"]
            for described, (name, of) in zip(self.entry.inputs, self.parameters, strict=True)
            for _ in signature.leaves(of, name)
        ]
        parts, helpers, numbers = [], "", iter(range(len(inputs)))
        for index, leaf in enumerate(self.inputs):
            if index in static:
                parts.append(f"({leaf.element}.i64 s{static.index(index)})".replace("i64.i64 ", ""))
                continue
            at, rank = next(numbers), len(leaf.sizes)
            part = f"x{at}"
            if inputs[at].element != leaf.element:
                part = routines.each(f"{leaf.element}.{inputs[at].element}", part, rank)
            if any(changes := [not is_variable(size) for size in leaf.sizes]):
                helpers += routines.coercion(f"fit{at}", changes)
                part = f"(fit{at} {part})"
            parts.append(f"(copy {part})" if rank and consumed[index] else part)
        remaining = iter(parts)
        arguments = " ".join(routines.put_together(of, remaining) for _, of in self.parameters)
        results = []
        for leaf, output, part in zip(self.outputs, outputs, routines.take_apart(self.result, "r"), strict=True):
            if output.element != leaf.element:
                narrowed = f"{output.element}.{leaf.element} y"
                fits = f"(let fits_32_bits = {leaf.element}.{output.element} ({narrowed}) == y in fits_32_bits)"
                part = routines.each(f"(\\y -> assert {fits} ({narrowed}))", part, len(leaf.sizes))
            results.append(f"{part} :> {output}")
        return f"{helpers}let r = user.{self.name} {arguments}\n  in ({', '.join(results)})"


class Pullback:
    """The user's own vjp: from the arguments and a cotangent of the result, one for each float argument."""

    def __init__(self, function: Callable[..., Any], of: Operator) -> None:
        self._function, self._of = function, of
        self.floats = [index for index, leaf in enumerate(of.inputs) if leaf.is_float]
        self._operator = Operator(function) if isinstance(function, _native.Function) else None
        if self._operator is not None:
            takes = [*of.inputs, *(leaf for leaf in of.outputs if leaf.is_float)]
            wanted = _spelled(takes, [of.inputs[index] for index in self.floats])
            found = _spelled(self._operator.inputs, self._operator.outputs)
            if found != wanted:
                raise TypeError(f"as the vjp of {of.name}, {self._operator.name} must be {wanted}, and is {found}")

    def __call__(
        self,
        values: Sequence[Any],
        cotangents: Sequence[Any],
        framework: Framework,
        run: Callable[[Call], Sequence[Any]],
    ) -> list[Any]:
        """Takes a cotangent for each leaf of the result, and gives one or None for each of the arguments'."""
        of = self._of
        cotangents = [c if leaf.is_float else None for leaf, c in zip(of.outputs, cotangents, strict=True)]
        shapes = [tuple(values[index].shape) for index in self.floats]
        if self._operator is not None:
            found = run(self._operator.prepare([*values, *(c for c in cotangents if c is not None)], framework, shapes))
        else:
            found = _leaves_of(self._function(*of.arguments(values), of.unflatten(cotangents)))
        if len(found) != len(shapes):
            raise TypeError(f"the vjp of {of.name} gave {len(found)} arrays for {len(shapes)} float arguments")
        by_index = dict(zip(self.floats, found, strict=True))
        return [by_index.get(index) for index in range(len(values))]


class Operation:
    """What op() returns: a function with an entry point's name, signature and help, which can be pickled."""

    def __init__(self, function: Callable[..., Any], of: Operator, made_by: tuple[Any, ...]) -> None:
        """`made_by` is the framework's name, and the arguments of its op()."""
        self._function, self._made_by = function, made_by
        full = of.entry.signature
        self.__name__ = self.__qualname__ = of.name
        self.__doc__ = of.entry.doc()
        self.__signature__ = full.replace(parameters=[full.parameters[name] for name in of.names])

    def __call__(self, /, *arguments: Any, **keywords: Any) -> Any:
        return self._function(*arguments, **keywords)

    def __get__(self, *_: object) -> Operation:  # which makes it a function to help()
        return self

    def __repr__(self) -> str:
        return f"<{self._made_by[0]} operation of {self._made_by[1]!r}>"

    def __reduce__(self) -> tuple[object, ...]:
        return _pickles.reduce("operation", None, *self._made_by)

    def __deepcopy__(self, _: object) -> Operation:
        return self


class _Plan(NamedTuple):
    routine: Routine
    leaves: list[Leaf]  # of its inputs
    known: dict[str, int]  # the index of each size, by its text
    formulas: dict[str, Formula | None]  # for those that only the result has


def _is_whole(leaf: Leaf) -> bool:
    return not leaf.sizes and not leaf.is_float


def _carrier(element: str, is_narrow: bool) -> str:
    if is_narrow and element == "f64":
        raise TypeError('f64 needs JAX\'s 64-bit mode: call jax.config.update("jax_enable_x64", True)')
    return element.replace("64", "32") if is_narrow else element


def _integer(leaf: Leaf, value: Any, framework: Framework) -> Any:
    """As the i64 that has its bits."""
    if not framework.is_integer(value) or hasattr(value, "dtype"):
        try:
            value = bool(value) if str(getattr(value, "dtype", "")).endswith("bool") else operator.index(value)
        except TypeError:
            raise TypeError(f"it sets a size, so it must be an int that is not traced, not {value!r}") from None
    if not isinstance(value, int):
        return value
    low, high = _limits(leaf.element)
    if not low <= value <= high:
        raise OverflowError(f"{value} does not fit {leaf.element}")
    return int(value) if value < 1 << 63 else value - (1 << 64)


@functools.cache
def _limits(element: str) -> tuple[int, int]:
    bits = 1 if element == "bool" else int(element[1:])
    return (-(1 << bits - 1), (1 << bits - 1) - 1) if element[0] == "i" else (0, (1 << bits) - 1)


def _array(leaf: Leaf, value: Any, framework: Framework) -> Any:
    wanted = DTYPES[_carrier(leaf.element, framework.is_narrow)]
    array = framework.to_array(value, wanted, not leaf.sizes)
    if framework.dtype_of(array) != wanted:
        raise TypeError(f"expected {leaf} ({wanted}), got {framework.dtype_of(array)}")
    return array


def _spelled(inputs: Sequence[Leaf], outputs: Sequence[Leaf]) -> str:
    return f"{' -> '.join(map(str, inputs))} -> ({', '.join(map(str, outputs))})"


def _leaves_of(value: Any) -> list[Any]:
    if isinstance(value, Mapping):
        value = [value[name] for name in sorted(value)]  # as Futhark orders fields
    return [leaf for part in value for leaf in _leaves_of(part)] if isinstance(value, tuple | list) else [value]
