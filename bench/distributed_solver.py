"""Times a step of examples/mpi/heat.py, with its halos exchanged by a plan and by hand.

mpiexec -n 2 --bind-to core python bench/distributed_solver.py [SIDE]
"""

import statistics
import sys
import time
from pathlib import Path

import futhark_rt as rt
import numpy as np
from futhark_rt.mpi import Redistribution
from mpi4py import MPI
from numpy.typing import NDArray

STEPS = 101

comm = MPI.COMM_WORLD
side = int(sys.argv[1]) if len(sys.argv) > 1 else 2048
program = rt.load(Path(__file__).parents[1] / "examples/mpi/heat.fut", backend="c")
first, end = side * comm.rank // comm.size, side * (comm.rank + 1) // comm.size
above, below = (comm.rank - 1) % comm.size, (comm.rank + 1) % comm.size
block = np.random.default_rng(comm.rank).random((end - first + 2, side + 2))
plan = Redistribution(comm, block, (first - 1, -1), block[1:-1, 1:-1], (first, 0), periods=(side, side))


def by_plan(cells: NDArray[np.float64]) -> None:
    plan.run(cells, cells[1:-1, 1:-1])


def by_sendrecv(cells: NDArray[np.float64]) -> None:
    cells[1:-1, 0], cells[1:-1, -1] = cells[1:-1, -2], cells[1:-1, 1]
    comm.Sendrecv(cells[1], above, recvbuf=cells[-1], source=below)
    comm.Sendrecv(cells[-2], below, recvbuf=cells[0], source=above)


seconds: dict[str, list[tuple[float, float]]] = {}
for _ in range(STEPS):
    for exchange in (by_plan, by_sendrecv):
        comm.Barrier()
        start = time.perf_counter()
        exchange(block)
        exchanged = time.perf_counter()
        block = np.asarray(program.step(block))
        own = exchanged - start, time.perf_counter() - start
        seconds.setdefault(exchange.__name__, []).append(
            (comm.allreduce(own[0], MPI.MAX), comm.allreduce(own[1], MPI.MAX))
        )
if comm.rank == 0:
    for name, taken in seconds.items():
        halos, step = (1000 * statistics.median(each) for each in zip(*taken, strict=True))
        print(f"{name:12} {step:.3f} ms a step, of which the halos take {halos:.3f}")
