"""The program, the noisy measurements and the plot that the two fits share."""

import sys
from pathlib import Path

import futhark_rt as rt
import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]

GRAVITY, DAMPING = 9.81, 0.4
GUESS = (7.0, 1.0)
STEPS = 200
STARTS = (0.5, 1.2, 2.2)

program = rt.load(Path(__file__).with_name("pendulum.fut"))


def measure(count: int) -> tuple[Floats, Floats, Floats]:
    """For each of many swings: its first angle, a time, and its angle then."""
    random = np.random.default_rng(0)
    starts = random.choice(np.array(STARTS, np.float32), count)
    times = random.uniform(0, 4, count).astype(np.float32)
    angles = program.simulate(GRAVITY, DAMPING, starts, times, STEPS) + random.normal(0, 0.05, count)
    return starts, times, angles.astype(np.float32)


def report(gravity: float, damping: float, times: Floats, angles: Floats) -> None:
    """Prints the fit, and plots it to the file that the command line names."""
    from matplotlib.figure import Figure

    print(f"gravity {gravity:.2f}, damping {damping:.2f}")
    figure = Figure((7, 3.5), layout="constrained")
    axes = figure.subplots()
    axes.plot(times, angles, ".", color="0.65", markersize=3, label="measured")
    grid = np.linspace(0, 4, 200, dtype=np.float32)
    for parameters, style, label in ((GUESS, "C1:", "first guess"), ((gravity, damping), "C0-", "fitted")):
        for start in STARTS:
            curve = program.simulate(*parameters, np.full_like(grid, start), grid, STEPS)
            axes.plot(grid, np.asarray(curve), style, label=label if start == STARTS[0] else None)
    axes.set(xlabel="time (s)", ylabel="angle (rad)", title=f"gravity {gravity:.2f} / s², damping {damping:.2f} / s")
    axes.legend(loc="upper right", ncols=3)
    figure.savefig(sys.argv[1] if len(sys.argv) > 1 else "fit.png")
