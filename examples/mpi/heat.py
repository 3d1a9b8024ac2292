"""The heat equation on a plate that wraps round, with its rows shared among the ranks and checked against one process.

mpiexec -n 4 python -m mpi4py heat.py [--backend cuda]
"""

import argparse
import importlib
import sys
from pathlib import Path

import futhark_rt as rt
import numpy as np
from futhark_rt.mpi import Redistribution
from mpi4py import MPI
from numpy.typing import NDArray

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--backend", choices=["c", "multicore", "cuda"], default="c", help="cuda needs CuPy")
parser.add_argument("--side", type=int, default=256)
parser.add_argument("--steps", type=int, default=50)
options = parser.parse_args()
program = rt.load(Path(__file__).with_name("heat.fut"), backend=options.backend)
arrays = importlib.import_module("cupy" if options.backend == "cuda" else "numpy")


def simulate(comm: MPI.Intracomm, plate: NDArray[np.float64] | None) -> None:
    """Advances the plate, which only the first rank has."""
    side = options.side
    first, end = side * comm.rank // comm.size, side * (comm.rank + 1) // comm.size
    block = arrays.zeros((end - first + 2, side + 2))  # with a halo of one cell
    Redistribution(comm, block[1:-1, 1:-1], (first, 0), plate, (0, 0)).run()  # scatter

    with Redistribution(comm, block, (first - 1, -1), block[1:-1, 1:-1], (first, 0), periods=(side, side)) as halos:
        for _ in range(options.steps):
            halos.run(block, block[1:-1, 1:-1])
            block = arrays.from_dlpack(program.step(block))  # a new array, of the planned layout

    Redistribution(comm, plate, (0, 0), block[1:-1, 1:-1], (first, 0)).run()  # gather


if MPI.COMM_WORLD.rank == 0:
    together = np.random.default_rng(1).uniform(0, 100, (options.side, options.side))
    alone = together.copy()
    simulate(MPI.COMM_WORLD, together)
    simulate(MPI.COMM_SELF, alone)
    different = np.count_nonzero(together != alone)
    print(f"heat on {MPI.COMM_WORLD.size} ranks: the corner is at {together[0, 0]:.6f},", end=" ")
    print(f"and {different} cells differ from one process's")
    sys.exit(1 if different else 0)
simulate(MPI.COMM_WORLD, None)
