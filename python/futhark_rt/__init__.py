"""Fast strided copies and Futhark programs for NumPy, PyTorch, JAX and CuPy arrays. The manual is docs/python.md."""

import atexit
import importlib
import os
import sys
from types import ModuleType

from . import _array, _entry, _native, _pickles
from ._libraries import ascontiguous
from ._native import Array, Error, copy
from ._notebook import Profile, load_ipython_extension
from ._program import Program, clear_caches, compile, load
from ._toolchain import CompileError
from ._values import Opaque, Variant, donate

__all__ = [
    "Array",
    "CompileError",
    "Error",
    "Opaque",
    "Profile",
    "Program",
    "Variant",
    "ascontiguous",
    "clear_caches",
    "compile",
    "copy",
    "donate",
    "load",
]
__version__ = _native.version


def __getattr__(name: str) -> ModuleType:
    if name in ("jax", "mpi", "torch"):  # each imports what it is for, so none is imported unasked
        return importlib.import_module(f".{name}", __name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


_pickles.readers["operation"] = lambda name, entry, vjp, shapes: __getattr__(name).op(entry, vjp=vjp, shapes=shapes)
_array.complete_class()
_entry.complete_class()
if __name__ == "futhark_rt" and (_shell := getattr(sys.modules.get("IPython"), "get_ipython", lambda: None)()):
    load_ipython_extension(_shell)
atexit.register(_native.close)
os.register_at_fork(after_in_child=_native.after_fork)
