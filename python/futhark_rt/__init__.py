"""Fast strided copies and Futhark programs for NumPy, PyTorch, JAX and CuPy arrays. The manual is docs/python.md."""

import atexit
import os

from . import _array, _native
from ._libraries import ascontiguous
from ._native import Array, Error, copy
from ._program import Program, clear_caches, compile, load
from ._toolchain import CompileError
from ._values import Opaque, Variant

__all__ = [
    "Array",
    "CompileError",
    "Error",
    "Opaque",
    "Program",
    "Variant",
    "ascontiguous",
    "clear_caches",
    "compile",
    "copy",
    "load",
]
__version__ = _native.version

_array.complete_class()
atexit.register(_native.close)
os.register_at_fork(after_in_child=_native.after_fork)
