"""Times a program whose arrays are on a CUDA card, and then in the host's memory because the card is full.

python spill.py     It needs CuPy, and the card to itself.
"""

import functools
import timeit

import cupy
import futhark_rt as rt
import numpy as np

COUNT = 1 << 26
SOURCE = """
entry start (n: i64) = tabulate n (\\i -> f32.i64 (i % 1000))
entry scale (xs: []f32) = map (* 2) xs
entry scatter_reads [n] (xs: [n]f32) = tabulate n (\\i -> xs[i * 1000003 % n])
"""


def measure(program: rt.Program) -> dict[str, tuple[float, bytes]]:
    xs = program.start(COUNT)
    found = {}
    for name in ("scale", "scatter_reads"):
        values = np.asarray(program[name](xs)).tobytes()
        found[name] = min(timeit.repeat(functools.partial(program[name], xs), number=1)), values
    return found


def main() -> None:
    program = rt.compile(SOURCE, "cuda")
    on_card = measure(program)
    rt.clear_caches(program)
    filler = cupy.cuda.runtime.malloc(cupy.cuda.runtime.memGetInfo()[0] - (96 << 20))
    spilled = measure(program)
    with program.profile() as profile:
        program.start(COUNT)
    cupy.cuda.runtime.free(filler)
    for name, (fast, expected) in on_card.items():
        slow, values = spilled[name]
        assert values == expected, f"{name} gave other values"
        print(f"{name:14} {fast * 1e3:.2f} ms on the card, {slow * 1e3:.1f} spilled: {slow / fast:.0f} times as long")
    print(profile)


if __name__ == "__main__":
    main()
