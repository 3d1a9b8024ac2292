"""What is known about NumPy, PyTorch, CuPy and JAX beyond DLPack and the buffer protocol.

No library is imported for the sake of a test: if it has not been loaded, no array can be its.
"""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, TypeVar, cast

from . import _native

if TYPE_CHECKING:
    from numpy.typing import DTypeLike, NDArray

ArrayT = TypeVar("ArrayT")

_CUDA_DEVICES = (2, 13)  # DLPack's plain and managed memory
_DEFAULT_STREAM = 1
_NO_ORDERING = -1


# A buffer or a DLPack capsule; the stream where its owner queues work, if that is known; whether it is read-only, and
# its NumPy dtype, each where the carrier cannot say. A named tuple is slow to make.
Lent = tuple[object, int | None, bool | None, object]


def _class(module: str, name: str) -> Any:
    return getattr(sys.modules.get(module), name, ())


def _is(array: object, module: str, name: str) -> bool:
    return isinstance(array, _class(module, name))


def lend(array: Any) -> Lent | None:
    """Opens an array that gave no buffer, or one of unusual elements."""
    kind: type = type(array)
    return _lender_of(kind)(array)


@functools.lru_cache(64)
def _lender_of(kind: type) -> Callable[[Any], Lent | None]:
    if issubclass(kind, _class("torch", "Tensor")):
        if kind is sys.modules["torch"].Tensor and hasattr(kind, "__dlpack_c_exchange_api__"):  # from 2.10
            _native.add_torch_shortcut(kind, kind.__dlpack_c_exchange_api__, sys.modules["torch"].autograd.forward_ad)
        return _lend_torch
    if issubclass(kind, _class("cupy", "ndarray")):
        cupy = sys.modules["cupy"]
        if kind is cupy.ndarray and not cupy.cuda.runtime.is_hip:
            _native.add_cupy_shortcut(kind, cupy.cuda.get_current_stream)
        return _lend_cupy
    if issubclass(kind, memoryview):
        return _lend_memoryview
    return _lend_numpy if issubclass(kind, _class("numpy", "ndarray")) else _lend_dlpack


def _lend_torch(tensor: Any) -> Lent:
    if tensor.is_conj() or tensor.is_neg():
        raise BufferError("the tensor is conjugated or negated lazily: pass its resolve_conj().resolve_neg()")
    torch = sys.modules["torch"]
    stream = torch.cuda.current_stream(tensor.get_device()).cuda_stream if tensor.is_cuda else None
    return torch.utils.dlpack.to_dlpack(tensor), stream, False, None


def _lend_cupy(array: Any) -> Lent:
    stream = sys.modules["cupy"].cuda.get_current_stream(array.data.device_id).ptr
    return array.__dlpack__(stream=_NO_ORDERING), stream, False, None


def _lend_numpy(array: Any) -> Lent:
    if array.dtype.hasobject:
        raise TypeError("its elements are Python objects")
    return array.view(f"V{array.itemsize}"), None, None, array.dtype


def _lend_memoryview(view: memoryview) -> Lent | None:
    is_of_records = view.format.startswith("T") and hasattr(view.obj, "dtype")
    return (view, None, None, cast(Any, view.obj).dtype) if is_of_records else None


def _lend_dlpack(array: Any) -> Lent | None:
    if not hasattr(array, "__dlpack__"):
        return None
    options = {"stream": _DEFAULT_STREAM} if array.__dlpack_device__()[0] in _CUDA_DEVICES else {}
    try:
        capsule = array.__dlpack__(max_version=(1, 0), **options)
    except TypeError:  # how the standard has a consumer find a producer from before version 1
        capsule = array.__dlpack__(**options)
    return capsule, None, _is(array, "jax", "Array") or None, None


def refuse_lossy(value: Any) -> None:
    """Raises for an array that is more than its values."""
    kind: type = type(value)
    if refuse := _refuser_of(kind):
        refuse(value)


@functools.lru_cache(64)
def _refuser_of(kind: type) -> Callable[[Any], None] | None:
    # NumPy's own masked arrays, Astropy's and PyTorch's.
    if issubclass(
        kind, _class("numpy", "ndarray") if hasattr(kind, "mask") else _class("torch.masked", "MaskedTensor")
    ):
        return _refuse_masked
    if issubclass(kind, _class("jax.core", "Tracer")):
        return _refuse_tracer
    return _refuse_tracked if issubclass(kind, _class("torch", "Tensor")) else None


def _refuse_masked(_: object) -> None:
    raise TypeError("it is a masked array, and the mask would be lost: fill it first, or pass its data")


def _refuse_tracer(_: object) -> None:
    raise TypeError("JAX is tracing it, so it has no values yet: call futhark_rt.jax.op(entry) in place of the entry")


def _refuse_tracked(tensor: Any) -> None:
    advice = "call futhark_rt.torch.op(entry) in place of the entry"
    if tensor.requires_grad:
        raise BufferError(f"the tensor requires a gradient, which would be lost: {advice}, or pass its detach()")
    torch = sys.modules["torch"]
    is_wrapped = torch._C._functorch.is_functorch_wrapped_tensor(tensor)
    if is_wrapped or type(tensor).__name__ in ("FakeTensor", "FunctionalTensor"):
        raise BufferError(f"PyTorch is tracing or transforming the tensor: {advice}")
    if torch.autograd.forward_ad.unpack_dual(tensor).tangent is not None:
        raise BufferError(f"the tensor has a tangent, which would be lost: {advice}")


def keep(owner: Any) -> Callable[[], None] | None:
    """Holds on to a tensor's storage, and gives a function that raises if its memory has moved even so."""
    if not _is(owner, "torch", "Tensor"):
        return None
    storage = owner.untyped_storage()
    address = storage.data_ptr()
    if owner.is_cpu and storage.resizable():
        torch = sys.modules["torch"]
        torch.empty(0, dtype=torch.uint8, device="cpu").set_(storage).numpy()  # which stops it from being resized

    def check() -> None:
        if storage.data_ptr() != address:
            raise BufferError("this shared a tensor's memory, which PyTorch has moved since: pass a clone() of it")

    return check


@functools.lru_cache(64)
def field_spans(dtype: Any) -> tuple[tuple[int, int], ...] | None:
    """The offset and length of each run of bytes that a record's fields fill, or None if they leave no gaps."""
    if dtype.names is None:
        return None
    spans: list[tuple[int, int]] = []
    for start, length in sorted(_filled(dtype, 0)):
        if spans and start <= sum(spans[-1]):
            spans[-1] = (spans[-1][0], max(spans[-1][1], start + length - spans[-1][0]))
        elif length > 0:
            spans.append((start, length))
    return None if spans == [(0, dtype.itemsize)] else tuple(spans)


def _filled(dtype: Any, offset: int) -> Iterator[tuple[int, int]]:
    if dtype.names is not None:
        for name in dtype.names:
            yield from _filled(dtype.fields[name][0], offset + dtype.fields[name][1])
    elif dtype.base.itemsize > 0 and field_spans(dtype.base) is not None:  # an array of records in a field
        for start in range(offset, offset + dtype.itemsize, dtype.base.itemsize):
            yield from _filled(dtype.base, start)
    else:
        yield offset, dtype.itemsize


def numpy_dtype(dtype: Any) -> Any:
    import numpy

    if isinstance(dtype, str) and dtype == "bfloat16":
        import ml_dtypes

        return numpy.dtype(ml_dtypes.bfloat16)
    return numpy.dtype(dtype)


@functools.lru_cache(64)
def _element_name(dtype: Any) -> str:
    if _is(dtype, "torch", "dtype"):
        return str(dtype).removeprefix("torch.")
    return "bfloat16" if dtype == "bfloat16" else str(numpy_dtype(dtype))


def ascontiguous(array: ArrayT, dtype: object = None) -> ArrayT:
    """Returns a row-major array of the same kind, on the same device, with elements of `dtype` if that is given.

    An array that is all of that already is returned itself.
    """
    element = None if dtype is None else _element_name(dtype)
    if _native.is_dense(array, element):
        return array
    return cast(ArrayT, _dense_copy(array, dtype, element))


def _dense_copy(array: Any, dtype: object, element: str | None) -> object:
    if _is(array, "numpy", "ndarray") or _is(array, "numpy", "generic"):
        dense = sys.modules["numpy"].empty(array.shape, array.dtype if dtype is None else numpy_dtype(element))
    elif _is(array, "torch", "Tensor"):
        torch = sys.modules["torch"]
        if element is not None and not isinstance(getattr(torch, element, None), torch.dtype):
            raise TypeError(f"PyTorch has no element type '{element}'")
        dense = array.new_empty(array.shape, dtype=None if element is None else getattr(torch, element))
    elif _is(array, "cupy", "ndarray"):
        with array.device:
            dense = sys.modules["cupy"].empty(array.shape, array.dtype if dtype is None else numpy_dtype(element))
    else:
        return _like(array, _native.dense_array(array, element, False))
    _native.copy(dense, array)
    return dense


def _like(model: Any, array: _native.Array) -> object:
    if isinstance(model, memoryview):
        return memoryview(array)
    if hasattr(model, "__array_namespace__"):
        return model.__array_namespace__().from_dlpack(array)
    return array


def to_numpy(array: _native.Array, dtype: DTypeLike | None, copy: bool | None) -> NDArray[Any]:
    import numpy

    if array.device == "cpu" and array.dtype.name != "bfloat16":
        viewed = numpy.asarray(memoryview(array))
        if not copy and (dtype is None or dtype == viewed.dtype):
            return viewed
    if copy is False:
        raise ValueError(f"{array!r} cannot become this NumPy array without a copy")
    result = numpy.empty(array.shape, array.dtype)
    _native.copy(result, array)
    return result if dtype is None else result.astype(dtype, copy=False)


def in_native_order(value: Any) -> Any:
    is_swapped = _is(value, "numpy", "ndarray") and not value.dtype.isnative
    return value.astype(value.dtype.newbyteorder("=")) if is_swapped else value


def from_numpy(array: NDArray[Any]) -> _native.Array:
    return _native.dense_array(array, None, True)


def _refuse_lossy_parts(values: Any) -> None:
    kinds = set(map(type, values))
    if not kinds <= {int, float, bool}:
        for part in values:
            _refuse_lossy_parts(part) if isinstance(part, list | tuple) else refuse_lossy(part)


def refuse_overflow(integers: NDArray[Any], element: str) -> None:
    limits = sys.modules["numpy"].iinfo(element)
    for value in (integers.min(), integers.max()) if integers.size else ():
        if not limits.min <= int(value) <= limits.max:
            raise OverflowError(f"{value} does not fit {element}")


def from_sequence(values: Any, element: str, rank: int) -> NDArray[Any]:
    """Nested lists as an array. Like scalars, they may lose precision but not change their kind."""
    import numpy

    _refuse_lossy_parts(values)
    found = numpy.asarray(values)
    if found.size == 0:
        return numpy.empty(found.shape + (0,) * (rank - found.ndim), element)
    kind = numpy.dtype(element).kind
    if kind in "iu":
        # Through Python's integers, since NumPy makes floats of a list that fits neither int64 nor uint64 whole.
        exact = numpy.asarray(values, object)
        if all(isinstance(value, int | numpy.integer) for value in exact.flat):
            refuse_overflow(exact, element)
            return exact.astype(element)
    elif found.dtype.kind in ("b" if kind == "b" else "biuf"):
        return found.astype(element)
    raise TypeError(f"expected elements of {element}, got {found.dtype}")
