"""futhark_rt.mpi. Every rank runs every test:  tests/mpi/launch 3 python -m pytest -x tests/mpi"""

import contextlib
import gc
import runpy
import signal
import sys
import weakref
from pathlib import Path

import numpy as np
import pytest
from futhark_rt import Error
from futhark_rt.mpi import Redistribution, zeros
from mpi4py import MPI

comm = MPI.COMM_WORLD
LAST = comm.size - 1


def share(extent, rank=comm.rank):
    return slice(extent * rank // comm.size, extent * (rank + 1) // comm.size)


def placed(values, allocate):
    array = allocate(values.shape, values.dtype)
    array[...] = values
    return array


@pytest.mark.parametrize("messages_only", [False, True])
@pytest.mark.parametrize("allocate", [np.zeros, zeros])
@pytest.mark.parametrize(("src_type", "dst_type"), [("f8", "f8"), ("f8", "f4"), ("i2", "f8"), ("c16", "c16")])
def test_transposes_slabs(src_type, dst_type, allocate, messages_only):
    whole = np.arange(23 * 31 * 29).reshape(23, 31, 29).astype(src_type)
    xs, ys = share(23), share(31)
    src = placed(whole[xs], allocate)
    dst = np.zeros((ys.stop - ys.start, 29, 23), dst_type).transpose(2, 0, 1)[::-1]
    options = {"memory_limit": 20_000, "messages_only": messages_only}
    with Redistribution(comm, dst, (0, ys.start, 0), src, np.array([xs.start, 0, 0]), **options) as plan:
        for sign in (1, -1):
            src *= sign
            plan.run()
            assert np.array_equal(dst, sign * whole[:, ys])
        route = "messages" if messages_only else "window" if allocate is zeros else "shared buffer"
        assert plan.describe().count(route) == 2 * LAST
    with pytest.raises(ValueError, match="closed"):
        plan.run()


@pytest.mark.parametrize("allocate", [np.zeros, zeros])
def test_exchanges_halos_in_place(allocate):
    whole = np.arange(1, 1 + 11 * 6).reshape(11, 6)
    rows = share(11)
    block = placed(np.pad(whole[rows], 4), allocate)
    plan = Redistribution(comm, block, (rows.start - 4, -4), block[4:-4, 4:-4], (rows.start, 0), periods=(11, 0))
    plan.start()
    while not plan.test():
        pass
    expected = np.pad(np.pad(whole, [(4, 4), (0, 0)], "wrap"), [(0, 0), (4, 4)])
    assert np.array_equal(block, expected[rows.start : rows.stop + 8])


def test_scatters_and_gathers():
    whole = np.array([b"ab", b"cde"]) if comm.rank == LAST else None
    part = np.zeros(share(2).stop - share(2).start, "S3")
    Redistribution(comm, part, [share(2).start], whole, [0]).run()
    gathered = np.zeros(2, "S3") if comm.rank == 0 else None
    Redistribution(comm, gathered, [0], part, [share(2).start]).run()
    assert comm.rank != 0 or gathered.tolist() == [b"ab", b"cde"]


@pytest.mark.parametrize("messages_only", [False, True])
@pytest.mark.parametrize("allocate", [np.zeros, zeros])
def test_writes_only_the_fields_of_a_view(allocate, messages_only):
    record, count = np.dtype([("x", "f8"), ("y", "i4"), ("z", "f8")]), 20_000
    src, dst = np.zeros(count, record), allocate(count * comm.size, record)
    src["x"], src["y"], src["z"], dst["y"] = comm.rank, 1, np.arange(count), 7
    Redistribution(comm, dst[["x", "z"]], [0], src[["x", "z"]], [count * comm.rank], messages_only=messages_only).run()
    assert dst.tolist() == [(rank, 7, z) for rank in range(comm.size) for z in range(count)]


@pytest.mark.parametrize("messages_only", [False, True])
@pytest.mark.parametrize("dst_type", ["f4", "u1", "i1", "i8", "?"])
def test_any_nonzero_byte_is_true(dst_type, messages_only):
    mask = np.array([0, 255, 2, 1] * 50, np.uint8).view(bool)
    dst = np.zeros(200 * comm.size, dst_type)
    Redistribution(comm, dst, [0], mask, [200 * comm.rank], messages_only=messages_only).run()
    assert dst.tolist() == [0, 1, 1, 1] * 50 * comm.size


@pytest.mark.parametrize("messages_only", [False, True])
@pytest.mark.parametrize("allocate", [np.zeros, zeros])
def test_runs_on_other_arrays(allocate, messages_only):
    planned = allocate(4, int)
    options = {"periods": [2 * comm.size], "messages_only": messages_only}
    plan = Redistribution(comm, planned, [2 * comm.rank - 1], planned[1:-1], [2 * comm.rank], **options)
    for step in range(3):
        block = np.full(4, 10 * step + comm.rank)
        watched = weakref.ref(block)
        plan.run(block, block[1:-1])
        assert block.tolist() == [10 * step + (comm.rank + away) % comm.size for away in (-1, 0, 0, 1)]
        del block
        assert watched() is None
    assert not planned.any()
    plan.start(src=np.full(2, 5))
    plan.wait()
    assert planned.tolist() == [5] * 4


@pytest.mark.parametrize(
    ("dst", "kind", "cause"),
    [
        (np.zeros(comm.size + 1), ValueError, "dst has the shape"),
        (np.zeros(comm.size, np.int64), ValueError, "dst is int64 on cpu, and the plan was made for float64"),
        (np.broadcast_to(0.0, comm.size), ValueError, "read-only"),
        (np.ma.zeros(comm.size), TypeError, "masked"),
        ([0.0], TypeError, "dst: expected an array"),
    ],
)
def test_an_unfit_array_on_one_rank_fails_the_run_on_all(dst, kind, cause):
    planned = np.zeros(comm.size)
    plan = Redistribution(comm, planned, [0], np.full(1, comm.rank + 0.0), [comm.rank])
    with pytest.raises(kind, match=cause) if comm.rank == LAST else pytest.raises(Error, match="it failed"):
        plan.run(dst if comm.rank == LAST else None)
    plan.run()
    assert planned.tolist() == list(range(comm.size))


@contextlib.contextmanager
def raising_soon(exception):
    def handler(*_):
        raise exception

    before = signal.signal(signal.SIGALRM, handler)
    signal.setitimer(signal.ITIMER_REAL, 0.05)
    with pytest.raises(exception):
        yield
    signal.signal(signal.SIGALRM, before)


@pytest.mark.skipif(comm.size == 1, reason="needs other ranks")
@pytest.mark.parametrize("exception", [KeyboardInterrupt, SystemExit, TimeoutError])
def test_a_signal_raises_its_own_exception_and_the_run_can_go_on(exception):
    dst = np.zeros(comm.size, int)
    plan = Redistribution(comm, dst, [0], np.full(1, comm.rank), [comm.rank])
    if comm.rank == 0:
        with raising_soon(exception):
            plan.run()
    comm.Barrier()
    plan.wait() if comm.rank == 0 else plan.run()
    assert dst.tolist() == list(range(comm.size))


@pytest.mark.skipif(comm.size == 1, reason="needs other ranks")
def test_ranks_that_raise_in_a_run_get_their_arrays_back():
    # Rank 0 leaves a `with`, and any rank but the last drops its plan.
    dst = zeros(comm.size, int)
    plan = Redistribution(comm, dst, [0], np.full(1, comm.rank), [comm.rank])
    if comm.rank == 0:
        with raising_soon(KeyboardInterrupt), plan:
            plan.run()
    elif comm.rank != LAST:
        plan.start()
        with pytest.warns(RuntimeWarning, match="dropped before its run ended"):
            plan = None
    dst[:] = -1
    comm.Barrier()
    if comm.rank == LAST:
        with pytest.raises(Error, match="gave the plan up"):
            plan.run()
    comm.Barrier()
    assert comm.rank == LAST or dst.tolist() == [-1] * comm.size


def test_plans_outnumber_the_communicators_of_mpich():
    dst = np.zeros(1)
    plans = [Redistribution(MPI.COMM_SELF, dst, [0], np.full(1, value), [0]) for value in range(2100)]
    plans[-1].run()
    assert dst[0] == 2099


def test_a_plan_outlives_its_communicator():
    parent, dst = comm.Dup(), np.zeros(comm.size, int)
    plan = Redistribution(parent, dst, [0], np.full(1, comm.rank), [comm.rank])
    parent.Free()
    plan.run()
    assert dst.tolist() == list(range(comm.size))


def test_a_plan_keeps_its_arrays_until_it_is_dropped():
    src, dst = np.full(1, comm.rank), np.zeros(comm.size, int)
    plan = Redistribution(comm, dst, [0], src, [comm.rank])
    watched = weakref.ref(src)
    del src
    gc.collect()
    plan.start()
    assert watched() is not None
    del plan
    assert watched() is None
    assert dst.tolist() == list(range(comm.size))


@pytest.mark.parametrize(
    ("spoilt", "cause"),
    [
        ({"src": "text"}, "src: "),
        ({"src_origin": (0.5,)}, "src_origin must be a sequence of integers"),
        ({"src_origin": (0, 0)}, "src_origin has 2 entries"),
        ({"dst_origin": (1 << 70,)}, "beyond 2"),
        ({"dst": np.broadcast_to(0.0, 4)}, "read-only"),
        ({"src": np.zeros(1, complex)}, "complex128"),
        ({"src": np.zeros(2, "f8,i1")["f0"]}, "strides are not multiples"),
        ({"src_origin": (0,)}, "overlaps"),
        ({"src": np.ma.masked_equal([1.0], 1)}, "src: it is a masked array"),
        ({"dst": np.ma.zeros(8)[::2]}, "dst: it is a masked array"),
        ({"periods": (1, 2)}, "periods has 2 entries"),
        ({"memory_limit": -5}, "memory_limit is -5"),
    ],
)
def test_an_error_on_one_rank_is_raised_on_all(spoilt, cause):
    if comm.size == 1:
        pytest.skip("needs other ranks")
    arguments = {"dst": np.zeros(4), "dst_origin": (0,), "src": np.zeros(1), "src_origin": (comm.rank,)}
    with pytest.raises(ValueError, match=cause) as raised:
        Redistribution(comm, **(arguments | spoilt if comm.rank == LAST else arguments))
    assert f"rank {LAST}" in str(raised.value)
    assert len(set(comm.allgather(str(raised.value)))) == 1


@pytest.mark.parametrize("backend", ["c", "cuda"])
def test_the_solver_gives_what_one_process_does(backend, monkeypatch, capsys):
    if backend == "cuda":
        pytest.importorskip("cupy", reason="needs CuPy and a GPU")
    monkeypatch.setattr(sys, "argv", ["heat.py", "--backend", backend, "--side", "50", "--steps", "20"])
    with contextlib.suppress(SystemExit):
        runpy.run_path(str(Path(__file__).parents[2] / "examples/mpi/heat.py"))
    said = capsys.readouterr().out
    assert comm.rank != 0 or " 0 cells differ" in said
    # The corner, which depends on every halo, as NumPy finds it.
    plate = np.random.default_rng(1).uniform(0, 100, (50, 50))
    for _ in range(20):
        sides = sum(np.roll(plate, step, axis) for step in (-1, 1) for axis in (0, 1))
        corners = sum(np.roll(plate, (down, across), (0, 1)) for down in (-1, 1) for across in (-1, 1))
        plate += (4 * sides + corners - 20 * plate) / 32
    assert comm.rank != 0 or f"the corner is at {plate[0, 0]:.6f}," in said


def test_zeros_refuses_what_it_cannot_hold():
    assert zeros(0).shape == (0,)
    assert zeros((), "i4") == 0
    for shape in (1 << 50, (1 << 40, 1 << 40)):
        with pytest.raises(MemoryError, match="shared window"):
            zeros(shape)
    with pytest.raises(ValueError, match="negative"):
        zeros((2, -1))
    with pytest.raises(TypeError, match="objects"):
        zeros(3, object)


def test_transposes_device_arrays():
    cupy = pytest.importorskip("cupy", reason="needs CuPy and a GPU")
    whole = np.arange(700 * 900, dtype="f4").reshape(700, 900)
    rows, columns = share(700), share(900)
    with cupy.cuda.Stream(non_blocking=True):
        src = cupy.asarray(whole[rows])
        dst = cupy.zeros((columns.stop - columns.start, 700), "f8").T
        plan = Redistribution(comm, dst, (0, columns.start), src, (rows.start, 0))
        src += 1
        plan.run()
        assert np.array_equal(dst.get(), whole[:, columns] + 1)


def test_a_run_follows_the_current_stream_and_takes_other_device_arrays():
    cupy = pytest.importorskip("cupy", reason="needs CuPy and a GPU")
    fill_late = cupy.ElementwiseKernel(
        "int64 value", "int64 out", "for (long long start = clock64(); clock64() - start < 100000000;) {} out = value"
    )
    src, dst = cupy.zeros(1, "i8"), cupy.zeros(comm.size, "i8")
    plan = Redistribution(comm, dst, [0], src, [comm.rank])
    with cupy.cuda.Stream(non_blocking=True):
        fill_late(comm.rank + 1, src)
        plan.run()
        assert dst.tolist() == list(range(1, comm.size + 1))
        other_dst, other_src = cupy.empty_like(dst), fill_late(-comm.rank, cupy.empty_like(src))
        plan.run(other_dst, other_src)
        assert other_dst.tolist() == list(range(0, -comm.size, -1))
