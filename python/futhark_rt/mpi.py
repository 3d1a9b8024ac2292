"""Copies between arrays that are spread over the ranks of an MPI program. The manual is docs/distributed.md."""

import ctypes
import functools
import math
import operator
import os
import sys
from collections.abc import Iterable
from typing import Any, SupportsIndex, cast

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _native

try:
    from mpi4py import MPI
except ModuleNotFoundError as error:
    raise ModuleNotFoundError("futhark_rt.mpi needs mpi4py: pip install mpi4py", name=error.name) from error

__all__ = ["Redistribution", "zeros"]

Indices = Iterable[SupportsIndex]


class Redistribution:
    """Gives each element of every rank's dst the element of any rank's src that has the same global index.

    Every rank of comm makes the plan together, and an error on one is raised on all. An origin is the global index of
    an array's first element. A rank passes None for an array that it does not have. Indices that are a period apart
    are the same, and a period of 0 means none. The plan holds at most memory_limit bytes of its own. With
    messages_only, the rank shares no memory with others, as if they were on other machines.
    """

    def __init__(
        self,
        comm: MPI.Intracomm,
        dst: object,
        dst_origin: Indices | None,
        src: object,
        src_origin: Indices | None,
        periods: Indices | None = None,
        *,
        memory_limit: int = 64 << 20,
        messages_only: bool = False,
    ) -> None:
        def arguments() -> tuple[object, ...]:
            if not 0 < operator.index(memory_limit) < 1 << 63:
                raise ValueError(f"memory_limit is {memory_limit}, outside 1 to 2^63")
            return (
                dst,
                None if dst is None else _integers("dst_origin", dst_origin),
                src,
                None if src is None else _integers("src_origin", src_origin),
                None if periods is None else _integers("periods", periods),
                operator.index(memory_limit),
                bool(messages_only),
            )

        self._open_plan: _native.DistributedPlan | None = _native.DistributedPlan(_Channel.of(comm), arguments)

    def run(self, dst: object = None, src: object = None) -> None:
        """Moves what the arrays hold now. Every rank runs a plan equally often.

        dst and src take the place of the planned arrays for this run, and have their shapes, strides and types.
        """
        self.start(dst, src)
        self.wait()

    def start(self, dst: object = None, src: object = None) -> None:
        """Begins a run. Until it ends, do not write src, or use the elements of dst that it writes."""
        self._plan.start(dst, src)

    def test(self) -> bool:
        """Does all that needs no waiting for other ranks, and says whether the run has ended."""
        return self._plan.test()

    def wait(self) -> None:
        """Finishes the run, if one has started. After an interrupt, it may be called again."""
        self._plan.wait()

    def describe(self) -> str:
        """A line for each rank that this one sends to or receives from, then the extra memory."""
        return self._plan.describe()

    def close(self) -> None:
        """Lets go of the arrays and the plan's memory. It is not collective, and no rank uses the arrays afterwards.

        A started run is finished first. But after an interrupt, while an exception is handled, or if the plan is only
        dropped, a run that stands still for three seconds is given up.
        """
        plan, self._open_plan = self._open_plan, None
        if plan is not None:
            plan.close(sys.exc_info()[1] is not None)

    def __enter__(self) -> "Redistribution":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def _plan(self) -> _native.DistributedPlan:
        if self._open_plan is None:
            raise ValueError("the plan is closed")
        return self._open_plan


def zeros(shape: SupportsIndex | Indices, dtype: DTypeLike = float) -> NDArray[Any]:
    """An array in a shared window, which the machine's other ranks copy from or into without packing."""
    extents = _integers("shape", shape if isinstance(shape, Iterable) else [shape])
    element = np.dtype(dtype)
    if element.hasobject:
        raise TypeError("a shared window cannot hold Python objects")
    if min(extents, default=0) < 0:
        raise ValueError(f"shape {tuple(extents)} has a negative extent")
    size = math.prod(extents) * element.itemsize
    if size >= 1 << 63:
        raise MemoryError(f"cannot allocate a shared window of {size} bytes")
    return np.ndarray(extents, element, _native.window_bytes(size))


def _integers(name: str, values: Indices | None) -> list[int]:
    try:
        integers = [operator.index(value) for value in values]  # type: ignore[union-attr]
    except TypeError:
        raise TypeError(f"{name} must be a sequence of integers, not {values!r}") from None
    if any(abs(integer) > 1 << 60 for integer in integers):
        raise ValueError(f"{name} has an entry beyond 2^60")
    return integers


@functools.cache
def _takes_cuda_memory() -> bool:
    # mpi4py does not wrap this query, which Open MPI and MPICH both have if they are recent enough.
    query = getattr(ctypes.CDLL(MPI.__file__), "MPIX_Query_cuda_support", None)
    return query is not None and bool(query() == 1)


def _yield_until_done(request: MPI.Request) -> None:
    # MPICH's own waits keep the core, which is very slow if there are more ranks than cores.
    while not request.Test():
        os.sched_yield()


@functools.cache
def _channel_key() -> int:
    return MPI.Comm.Create_keyval()


def _duplicate(comm: MPI.Intracomm) -> MPI.Intracomm:
    _yield_until_done(comm.Ibarrier())  # where Ctrl-C works
    # A failure goes to the original's handler, which may be one that aborts the job.
    handler = comm.Get_errhandler()
    comm.Set_errhandler(MPI.ERRORS_RETURN)
    try:
        return comm.Dup()
    except MPI.Exception as error:
        raise _native.Error(f"MPI_Comm_dup: {error}") from None
    finally:
        comm.Set_errhandler(handler)
        handler.Free()


class _Channel:
    """The duplicate that the plans over a communicator share. It lasts as long as the original or any of them."""

    WRONG_THREAD = "only the thread that initialised MPI may use a plan; set mpi4py.rc.thread_level to 'serialized'"
    _SPARE_TAGS = 64

    def __init__(self, comm: MPI.Intracomm) -> None:
        self.comm = comm
        self.comm.Set_errhandler(MPI.ERRORS_RETURN)
        self.machine = MPI.Get_processor_name()
        self.takes_cuda_memory = _takes_cuda_memory()
        self.allows_any_thread = MPI.Query_thread() >= MPI.THREAD_SERIALIZED
        self.is_out_of_step = False
        self._next_tag = 0
        self._last_tag = cast(int, MPI.COMM_WORLD.Get_attr(MPI.TAG_UB))

    def __del__(self) -> None:
        if not sys.is_finalizing() and not MPI.Is_finalized() and (self.allows_any_thread or MPI.Is_thread_main()):
            self.comm.Free()

    @classmethod
    def of(cls, comm: MPI.Intracomm) -> "_Channel":
        """One with tags left. None is used twice, as a plan that was given up may have left messages behind."""
        if not MPI.Is_initialized() or MPI.Is_finalized():
            raise ValueError("MPI has not been initialised, or has been finalised")
        if MPI.Query_thread() < MPI.THREAD_SERIALIZED and not MPI.Is_thread_main():
            raise ValueError(cls.WRONG_THREAD)
        if not isinstance(comm, MPI.Comm) or comm == MPI.COMM_NULL or comm.Is_inter():
            raise TypeError(f"comm must be an intracommunicator of mpi4py, not {comm!r}")
        channel = cast("_Channel | None", comm.Get_attr(_channel_key()))
        if channel is not None and channel.is_out_of_step:
            raise _native.Error("the making of a plan over this communicator was interrupted; plan over its Dup()")
        if channel is None or channel._last_tag - channel._next_tag < cls._SPARE_TAGS:
            channel = cls(_duplicate(comm))
            comm.Set_attr(_channel_key(), channel)
        return channel

    def take_tags(self, count: int) -> int:
        self._next_tag += count
        return self._next_tag - count

    def all_gather(self, mine: bytes) -> bytes:
        gathered = bytearray(len(mine) * self.comm.size)
        self._lent = mine, gathered  # MPI goes on using them after an interrupt
        _yield_until_done(self.comm.Iallgather((mine, MPI.BYTE), (gathered, MPI.BYTE)))
        del self._lent
        return bytes(gathered)
