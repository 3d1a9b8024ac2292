"""Futhark entry points as operations of PyTorch. The manual is docs/frameworks.md.

All go through one custom operator, torch.ops.futhark_rt.run. Such an operator cannot have a forward derivative, or be
differentiated by torch.func, so it is called from an autograd.Function that has the same rules and those too.
"""

import numbers
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from . import _libraries, _native
from ._ops.operator import Call, Operation, Operator, Pullback, Shapes
from ._ops.routines import Routine

__all__ = ["op"]

_routines: dict[str, Routine] = {}


def op(
    entry: Callable[..., Any], *, vjp: Callable[..., Any] | None = None, shapes: Shapes = None
) -> Callable[..., Any]:
    """An entry point as a function of tensors, for autograd, torch.compile, torch.vmap and torch.func.

    `vjp` replaces Futhark's own derivative. It takes the arguments and a cotangent of the result, and returns a
    cotangent for each float argument. `shapes` gives the result's shapes, or is a function of the arguments that does.
    The function's attribute `operands` turns its arguments into those of torch.ops.futhark_rt.run, as for opcheck.
    """
    operator = Operator(entry, shapes)
    operator.check_shapes_are_known()
    pullback = None if vjp is None else Pullback(vjp, operator)
    home = "cuda" if operator.entry.context.library.backend == "cuda" else "cpu"

    # Dynamo leaves this to the tracer after it, which runs any Python.
    @torch.compiler.allow_in_graph
    def flat(*values: Any) -> Sequence[Tensor]:
        framework = _Torch(values, home)
        if pullback is None:
            return framework.run(operator.prepare(values, framework))
        converted, _ = operator.convert(values, framework)
        results: Sequence[Tensor] = _RunWith.apply(_Custom(operator, pullback, framework), *converted)
        return results

    def function(*arguments: Any, **keywords: Any) -> Any:
        return operator.unflatten(flat(*operator.flatten(arguments, keywords)))

    def operands(*arguments: Any, **keywords: Any) -> tuple[Any, ...]:
        values = operator.flatten(arguments, keywords)
        framework = _Torch(values, home)
        routine, sizes, tensors = operator.prepare(values, framework)
        return _key_of(routine), list(sizes), tensors, framework.device

    operation = Operation(function, operator, ("torch", entry, vjp, shapes))
    vars(operation)["operands"] = operands
    return operation


class _Torch:
    is_narrow = False

    def __init__(self, values: Sequence[Any], home: str) -> None:
        """The call runs where its tensors are. Scalars on the host may join those on a GPU, as they may in PyTorch."""
        tensors = [value for value in values if isinstance(value, Tensor)]
        devices = {tensor.device for tensor in tensors if tensor.ndim > 0 or tensor.device.type != "cpu"}
        if len(devices) > 1:
            raise ValueError(f"the tensors are on different devices: {', '.join(sorted(map(str, devices)))}")
        self.device = devices.pop() if devices else torch.device("cpu" if tensors else home)

    def is_integer(self, value: object) -> bool:
        return isinstance(value, numbers.Integral | np.bool_ | torch.SymInt)

    def to_array(self, value: Any, dtype: str, is_scalar: bool) -> Tensor:
        wanted = getattr(torch, dtype)
        if isinstance(value, numbers.Real | torch.SymFloat | torch.SymInt) and wanted.is_floating_point:
            number: Any = value.item() if isinstance(value, np.generic) else value
            return torch.scalar_tensor(number, dtype=wanted, device=self.device)
        if isinstance(value, list | tuple) and any(isinstance(part, Tensor) for part in value):
            value = torch.stack([self.to_array(part, dtype, False) for part in value])
        elif isinstance(value, list | tuple | range):
            value = _libraries.from_sequence(value, dtype, 1)
        if not isinstance(value, Tensor):
            _libraries.refuse_lossy(value)
            if not hasattr(value, "__array__"):
                raise TypeError(f"expected {dtype}, got {type(value).__name__}")
            value = torch.from_numpy(np.array(_libraries.in_native_order(value), order="C"))
        tensor: Tensor = value if value.device == self.device else value.to(self.device)
        converts = is_scalar and wanted.is_floating_point and not tensor.is_complex()
        return tensor.to(wanted) if converts and tensor.dtype != wanted else tensor

    def dtype_of(self, array: Tensor) -> str:
        return str(array.dtype).removeprefix("torch.")

    def run(self, call: Call) -> Sequence[Tensor]:
        return _apply(call.routine, call.sizes, call.arrays, self.device)


def _key_of(routine: Routine) -> str:
    _routines.setdefault(routine.key, routine)
    return routine.key


def _routine_of(key: str) -> Routine:
    if key not in _routines:
        raise _native.Error("this Futhark operation was traced in another process: call it here first")
    return _routines[key]


def _empty_results(key: str, sizes: Sequence[int], tensors: Sequence[Tensor], device: torch.device) -> list[Tensor]:
    outputs = _routine_of(key).outputs
    return [torch.empty(y.shape(sizes), dtype=getattr(torch, y.dtype), device=device) for y in outputs]


@torch.library.custom_op("futhark_rt::run", mutates_args=(), tags=(torch.Tag.cudagraph_unsafe,))
def _operator(key: str, sizes: Sequence[int], tensors: Sequence[Tensor], device: torch.device) -> list[Tensor]:
    routine, results = _routine_of(key), _empty_results(key, sizes, tensors, device)
    device, queue = results[0].device, None
    if device.type == "cuda":
        if torch.cuda.is_current_stream_capturing():
            raise _native.Error(f"{routine.entry}() allocates as it runs, so a CUDA graph cannot capture it")
        queue = device.index, torch.cuda.current_stream(device).cuda_stream
    elif device.type != "cpu":
        raise _native.Error(f"{routine.entry}() runs on the host and on CUDA, and not on {device}")
    for tensor, operand in zip(tensors, routine.inputs, strict=True):
        if tensor.dtype != getattr(torch, operand.dtype) or tensor.device != device:
            raise TypeError(f"{routine.entry}(): expected {operand.dtype} on {device}, got {tensor.type()}")
    dense = [tensor.contiguous() for tensor in tensors]
    _native.run_operation(routine.load(queue is not None), queue, sizes, _buffers(dense), _buffers(results))
    return results


def _buffers(tensors: Sequence[Tensor]) -> list[tuple[int, int]]:
    return [(tensor.data_ptr(), tensor.numel()) for tensor in tensors]


# The rules below are given one of these two, to run what they derive.
Runner = Callable[[Routine, Sequence[int], Sequence[Tensor], torch.device], Sequence[Tensor]]


def _dispatch(routine: Routine, sizes: Sequence[int], tensors: Sequence[Tensor], device: torch.device) -> list[Tensor]:
    results: list[Tensor] = _operator(_key_of(routine), list(sizes), list(tensors), device)
    return results


def _apply(routine: Routine, sizes: Sequence[int], tensors: Sequence[Tensor], device: torch.device) -> Sequence[Tensor]:
    results: Sequence[Tensor] = _Run.apply(_Launch(routine, sizes, device), *tensors)
    return results


class _Launch:
    """All of a call but its tensors. It is no tuple, which PyTorch would take apart."""

    def __init__(self, routine: Routine, sizes: Sequence[int], device: torch.device) -> None:
        self.routine, self.sizes, self.device = routine, sizes, device

    def pull_back(
        self, run: Runner, tensors: Sequence[Tensor], wanted: Sequence[bool], cotangents: Sequence[Tensor | None]
    ) -> list[Tensor | None]:
        chosen = tuple(index for index, is_wanted in enumerate(wanted) if is_wanted)
        seeds = [self._or_zeros(cotangents[index], index) for index in self.routine.float_outputs]
        found = run(self.routine.vjp(chosen), self.sizes, [*tensors, *seeds], self.device)
        by_index = dict(zip(chosen, found, strict=True))
        return [by_index.get(index) for index in range(len(tensors))]

    def push_forward(self, tensors: Sequence[Tensor], tangents: Sequence[Tensor | None]) -> list[Tensor | None]:
        seeds = {i: t for i, t in enumerate(tangents) if t is not None and tensors[i].is_floating_point()}
        by_index: dict[int, Tensor] = {}
        if seeds and self.routine.float_outputs:
            found = _apply(self.routine.jvp(tuple(seeds)), self.sizes, [*tensors, *seeds.values()], self.device)
            by_index = dict(zip(self.routine.float_outputs, found, strict=True))
        return [by_index.get(index) for index in range(len(self.routine.outputs))]

    def map(self, run: Runner, count: int, tensors: Sequence[Tensor], axes: Sequence[int | None]) -> Sequence[Tensor]:
        chosen = tuple(index for index, axis in enumerate(axes) if axis is not None)
        moved = [
            tensor if axis is None else tensor.movedim(axis, 0) for tensor, axis in zip(tensors, axes, strict=True)
        ]
        return run(self.routine.map(chosen), [*self.sizes, count], moved, self.device)

    def _or_zeros(self, cotangent: Tensor | None, index: int) -> Tensor:
        output = self.routine.outputs[index]
        if cotangent is None:
            return torch.zeros(output.shape(self.sizes), dtype=getattr(torch, output.dtype), device=self.device)
        return cotangent


def _remember(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
    key, sizes, tensors, device = inputs
    ctx.launch = _Launch(_routine_of(key), sizes, device)
    ctx.save_for_backward(*tensors)


def _backward(ctx: Any, cotangents: Sequence[Tensor | None]) -> tuple[Any, ...]:
    found = ctx.launch.pull_back(_dispatch, ctx.saved_tensors, ctx.needs_input_grad[2], cotangents)
    return None, None if ctx.launch.sizes else [], found, None


def _vmap(info: Any, axes: Any, key: str, sizes: Sequence[int], tensors: Sequence[Tensor], device: Any) -> Any:
    results = _Launch(_routine_of(key), sizes, device).map(_dispatch, info.batch_size, tensors, axes[2])
    return results, [0] * len(results)


_operator.register_fake(_empty_results)
_operator.register_autograd(_backward, setup_context=_remember)
_operator.register_vmap(_vmap)


class _Run(torch.autograd.Function):
    @staticmethod
    def forward(launch: _Launch, *tensors: Tensor) -> tuple[Tensor, ...]:
        return tuple(_dispatch(launch.routine, launch.sizes, tensors, launch.device))

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        ctx.launch, *tensors = inputs
        ctx.set_materialize_grads(False)  # so that only what has a tangent is differentiated
        ctx.save_for_backward(*tensors)
        ctx.save_for_forward(*tensors)

    @staticmethod
    def backward(ctx: Any, *cotangents: Tensor | None) -> tuple[Any, ...]:
        return None, *ctx.launch.pull_back(_apply, ctx.saved_tensors, ctx.needs_input_grad[1:], cotangents)

    @staticmethod
    def jvp(ctx: Any, *tangents: Tensor | None) -> tuple[Any, ...]:
        return tuple(ctx.launch.push_forward(ctx.saved_tensors, tangents[1:]))

    @staticmethod
    def vmap(info: Any, axes: Any, launch: _Launch, *tensors: Tensor) -> Any:
        results = tuple(launch.map(_apply, info.batch_size, tensors, axes[1:]))
        return results, (0,) * len(results)


class _Custom:
    def __init__(self, operator: Operator, pullback: Pullback, framework: _Torch) -> None:
        self.operator, self.pullback, self.framework = operator, pullback, framework


class _RunWith(torch.autograd.Function):
    """With the user's derivative."""

    generate_vmap_rule = True

    @staticmethod
    def forward(custom: _Custom, *values: Any) -> tuple[Tensor, ...]:
        return tuple(custom.framework.run(custom.operator.prepare(values, custom.framework)))

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        ctx.custom, *values = inputs
        ctx.integers = [None if isinstance(value, Tensor) else value for value in values]
        ctx.save_for_backward(*(value for value in values if isinstance(value, Tensor)))

    @staticmethod
    def backward(ctx: Any, *cotangents: Tensor) -> tuple[Any, ...]:
        tensors, framework = iter(ctx.saved_tensors), ctx.custom.framework
        values = [next(tensors) if integer is None else integer for integer in ctx.integers]
        return None, *ctx.custom.pullback(values, cotangents, framework, framework.run)
