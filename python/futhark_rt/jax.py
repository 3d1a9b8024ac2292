"""Futhark entry points as operations of JAX. The manual is docs/frameworks.md."""

from __future__ import annotations

import functools
import numbers
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from . import _libraries, _native
from ._ops.operator import Call, Operation, Operator, Pullback, Shapes
from ._ops.routines import Routine

__all__ = ["op"]

Sizes = tuple[int, ...]


def op(
    entry: Callable[..., Any], *, vjp: Callable[..., Any] | None = None, shapes: Shapes = None
) -> Callable[..., Any]:
    """An entry point as a function of JAX arrays, for jit, grad, jvp, vmap, scan and whatever is made of them.

    `vjp` replaces Futhark's own derivative. It takes the arguments and a cotangent of the result, and returns a
    cotangent for each float argument. `shapes` gives the result's shapes, or is a function of the arguments that does.
    """
    operator = Operator(entry, shapes)
    operator.check_shapes_are_known()
    pullback = None if vjp is None else Pullback(vjp, operator)

    def function(*arguments: Any, **keywords: Any) -> Any:
        values = operator.flatten(arguments, keywords)
        if pullback is None:
            return operator.unflatten(_run(operator.prepare(values, _Jax())))
        return operator.unflatten(_run_with(pullback, operator, values))

    return Operation(function, operator, ("jax", entry, vjp, shapes))


class _Jax:
    def __init__(self) -> None:
        self.is_narrow = jax.dtypes.canonicalize_dtype(np.int64) != np.int64

    def is_integer(self, value: object) -> bool:
        return isinstance(value, numbers.Integral | np.bool_)

    def to_array(self, value: Any, dtype: str, is_scalar: bool) -> Any:
        if isinstance(value, list | tuple | range) and not any(
            isinstance(v, jax.Array) for v in jax.tree.leaves(value)
        ):
            value = _libraries.from_sequence(value, dtype, 1)
        elif not isinstance(value, jax.Array):
            _libraries.refuse_lossy(value)
            value = _libraries.in_native_order(value)
            if isinstance(value, np.ndarray) and value.dtype.kind in "iu" and value.dtype.itemsize == 8:
                _libraries.refuse_overflow(value, jax.dtypes.canonicalize_dtype(value.dtype).name)  # JAX would wrap it
        array = jnp.asarray(value)
        if array.dtype == dtype:
            return array
        # A weak type is that of a Python number, which takes the type that is wanted if it is of that kind.
        is_float = np.dtype(dtype).kind == "f" and array.dtype.kind in "iuf"
        is_wider = array.dtype.kind in "iu" and np.can_cast(array.dtype, dtype) and (array.weak_type or is_scalar)
        is_index = array.weak_type and array.dtype.kind == np.dtype(dtype).kind == "i"
        return array.astype(dtype) if (is_float and (array.weak_type or is_scalar)) or is_wider or is_index else array

    def dtype_of(self, array: Any) -> str:
        return str(array.dtype)


def _run(call: Call) -> Sequence[Any]:
    return _bind(call.routine, call.sizes, *call.arrays)


def _bind(routine: Routine, sizes: Sizes, *arrays: Any) -> list[Any]:
    varying = frozenset().union(*(jax.typeof(array).manual_axis_type.varying for array in arrays))
    return list(_primitive.bind(*(_spread(array, varying) for array in arrays), routine=routine, sizes=sizes))


def _spread(array: Any, varying: frozenset[Any]) -> Any:
    """Whole on each device, and within shard_map varying as the others do. JAX then knows which cotangents to sum."""
    of = jax.typeof(array)
    if any(of.sharding.spec):
        array = jax.sharding.reshard(array, of.sharding.update(spec=jax.P()))
    missing = varying - of.manual_axis_type.varying
    return jax.lax.pcast(array, tuple(missing), to="varying") if missing else array


def _run_with(pullback: Pullback, operator: Operator, given: Sequence[Any]) -> Sequence[Any]:
    values, static = operator.convert(given, _Jax())
    call = operator.prepare(values, _Jax())
    integers = {index: values[index] for index in static}
    dynamic = [index for index in range(len(values)) if index not in static]

    @jax.custom_vjp
    def function(*arrays: Any) -> list[Any]:
        return _bind(call.routine, call.sizes, *arrays)

    def backward(arrays: Sequence[Any], cotangents: Sequence[Any]) -> tuple[Any, ...]:
        merged = integers | dict(zip(dynamic, arrays, strict=True))
        found = pullback([merged[index] for index in range(len(merged))], cotangents, _Jax(), _run)
        return tuple(found[index] for index in dynamic)

    function.defvjp(lambda *arrays: (function(*arrays), arrays), backward)
    return list(function(*call.arrays))


@functools.lru_cache(256)
def _jitted(routine: Routine, sizes: Sizes) -> Any:
    return jax.jit(functools.partial(_bind, routine, sizes))


def _eagerly(*arrays: Any, routine: Routine, sizes: Sizes) -> Any:
    with jax.disable_jit(False):
        return _jitted(routine, sizes)(*arrays)


def _types(*arrays: Any, routine: Routine, sizes: Sizes) -> list[Any]:
    placed = {}
    for of in arrays:
        if not of.sharding.mesh.empty:
            placed = {"sharding": of.sharding.update(spec=jax.P()), "manual_axis_type": of.manual_axis_type}
    return [jax.core.ShapedArray(y.shape(sizes), np.dtype(y.dtype), **placed) for y in routine.outputs]


def _lower(on_cuda: bool, context: Any, *operands: Any, routine: Routine, sizes: Sizes) -> Any:
    return jax.ffi.ffi_lowering(_TARGET)(context, *operands, key=routine.load(on_cuda), sizes=np.array(sizes, np.int64))


def _jvp(arrays: Sequence[Any], tangents: Sequence[Any], *, routine: Routine, sizes: Sizes) -> tuple[Any, Any]:
    results = _bind(routine, sizes, *arrays)
    chosen = tuple(index for index, tangent in enumerate(tangents) if not isinstance(tangent, ad.Zero))
    found = {}
    if chosen and routine.float_outputs:
        moved = _bind(routine.jvp(chosen), sizes, *arrays, *(tangents[index] for index in chosen))
        found = dict(zip(routine.float_outputs, moved, strict=True))
    zeros = [ad.Zero(jax.typeof(result).to_tangent_aval()) for result in results]
    return results, [found.get(index, zero) for index, zero in enumerate(zeros)]


def _transpose(cotangents: Sequence[Any], *arrays: Any, routine: Routine, sizes: Sizes) -> list[Any]:
    linear = tuple(index for index, array in enumerate(arrays) if ad.is_undefined_primal(array))
    seeds = [ad.instantiate_zeros(cotangents[index]) for index in routine.float_outputs]
    parent = routine.parent
    if routine.step == "jvp" and parent is not None and min(linear) >= len(parent.inputs):
        chosen = tuple(routine.chosen[index - len(parent.inputs)] for index in linear)
        found = _bind(parent.vjp(chosen), sizes, *arrays[: len(parent.inputs)], *seeds)
    else:  # the transpose of any linear function is its vjp, at any point
        point = [jnp.zeros(a.aval.shape, a.aval.dtype) if index in linear else a for index, a in enumerate(arrays)]
        found = _bind(routine.vjp(linear), sizes, *point, *seeds)
    by_index = dict(zip(linear, found, strict=True))
    return [by_index.get(index) for index in range(len(arrays))]


def _batch(arrays: Sequence[Any], axes: Sequence[Any], *, routine: Routine, sizes: Sizes) -> tuple[Any, Any]:
    chosen = tuple(index for index, axis in enumerate(axes) if axis is not None)
    arrays = [array if axis is None else jnp.moveaxis(array, axis, 0) for array, axis in zip(arrays, axes, strict=True)]
    return _bind(routine.map(chosen), (*sizes, arrays[chosen[0]].shape[0]), *arrays), [0] * len(routine.outputs)


_TARGET = __name__.replace(".", "_")
_primitive = Primitive("futhark")
_primitive.multiple_results = True
_primitive.def_impl(_eagerly)
_primitive.def_abstract_eval(_types)
ad.primitive_jvps[_primitive] = _jvp
ad.primitive_transposes[_primitive] = _transpose
batching.primitive_batchers[_primitive] = _batch
for _platform in ("cpu", "CUDA"):
    jax.ffi.register_ffi_target(_TARGET, _native.xla_handler(_platform == "CUDA"), _platform)
    mlir.register_lowering(_primitive, functools.partial(_lower, _platform == "CUDA"), _platform.lower())
