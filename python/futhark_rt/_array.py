"""Makes futhark_rt.Array print, index, compare and compute as NumPy's does, through a view or a copy on the host."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from . import _libraries, _pickles
from ._native import Array

_COMPARISONS = ["eq", "ne", "lt", "le", "gt", "ge"]
_BINARY = ["add", "sub", "mul", "matmul", "truediv", "floordiv", "mod", "pow", "and", "or", "xor", "lshift", "rshift"]
_BINARY += ["divmod"]
_OTHERS = ["neg", "pos", "abs", "invert", "bool", "int", "float", "getitem", "iter", "contains", "str"]
# None of these writes to the array, which on a device would be lost.
_METHODS = """all any argmax argmin argsort astype clip copy cumprod cumsum diagonal dot flatten item max mean min
    nonzero prod ravel repeat reshape round squeeze std sum swapaxes take tobytes tolist trace transpose var""".split()


def _through_numpy(name: str) -> Callable[..., Any]:
    def method(self: Array, *arguments: object, **keywords: object) -> Any:
        return getattr(self.__array__(), name)(*arguments, **keywords)

    method.__name__ = name
    return method


def _repr(self: Array) -> str:
    import numpy

    start = "futhark_rt.Array("
    values = numpy.array2string(self.__array__(), separator=", ", prefix=start)
    shape = "" if 0 < self.size <= numpy.get_printoptions()["threshold"] else f", shape={self.shape}"
    return f"{start}{values}{shape}, dtype={self.dtype}, device={self.device})"


def _reduce(self: Array) -> tuple[object, ...]:
    return _pickles.reduce("array", None, self.__array__())


def complete_class() -> None:
    names = [f"__{name}__" for name in (*_COMPARISONS, *_BINARY, *(f"r{name}" for name in _BINARY), *_OTHERS)]
    methods: dict[str, object] = {name: _through_numpy(name) for name in (*names, *_METHODS)}
    methods["T"] = property(_through_numpy("transpose"))
    methods["nbytes"] = property(lambda self: self.size * self.dtype.itemsize)
    for name, method in (methods | {"__repr__": _repr, "__reduce__": _reduce, "__hash__": None}).items():
        setattr(Array, name, method)
    _pickles.readers["array"] = _libraries.from_numpy
