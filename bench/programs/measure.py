#!/usr/bin/env python3
"""Builds the programs of programs.tsv for stock Futhark and for futhark-rt, times them, and compares their results.

The sides take turns. A process gives the median of its calls, and a figure is the median of the rounds. The exit status
is 1 if a program does not build or run, or if futhark-rt's result is not stock's: bit for bit on `c`, and elsewhere,
where sums may be taken in another order, to the tolerance of `futhark test`.
"""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from builds import Side, build_all
from cases import HERE, Case, load_cases
from peer_kernels import LIBRARIES
from results import GROUPS, Results, Timing, summary
from values import are_close

GPU_BACKENDS = ("cuda", "opencl")


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("checkout", type=Path, help="of futhark-benchmarks, at the commit that your Futhark's release names")
    add("backend", choices=["c", "multicore", *GPU_BACKENDS])
    add("--only", nargs="+", metavar="NAME", help="programs or sets")
    add("--futhark", default=os.environ.get("FUTHARK", "futhark"))
    add("--cc", default="futhark-rt-cc", help="the wrapper to measure")
    add("--baseline", metavar="CC", help="the wrapper of another build of futhark-rt, to time beside it")
    add("--ispc", action="store_true", help="also time `futhark ispc`, which needs ispc on PATH")
    add("--peers", action="store_true", help="on `c`, also time the everyday kernels in NumPy, JAX and Numba")
    add("--work", type=Path, default=HERE.parents[1] / "build" / "programs", help="the folder for executables")
    add("--out", type=Path, help="the file for the results; BACKEND.json in the work folder by default")
    add("--machine", help="its name in the tables, such as H100; the number of cores by default")
    add("--step", choices=["build", "time"], help="do only this, as when another machine does the other")
    add("--jobs", "-j", type=int, default=len(os.sched_getaffinity(0)), help="builds at once")
    add("--rounds", type=int, default=3)
    add("--runs", type=int, default=7, help="calls in a process")
    add("--warm-up", type=float, default=4, metavar="SECONDS", help="in which GPU variants are learnt, unmeasured")
    options = parser.parse_args()
    if min(options.jobs, options.rounds, options.runs) < 1:
        parser.error("--jobs, --rounds and --runs must be at least 1")
    if (options.peers and options.backend != "c") or (options.ispc and options.backend in GPU_BACKENDS):
        parser.error("--peers is for c, and --ispc for c or multicore")
    options.checkout, options.work = options.checkout.resolve(), options.work.resolve()
    for name in ("futhark", "cc", "baseline") if options.step != "time" else ():
        if command := getattr(options, name):
            setattr(options, name, os.path.abspath(shutil.which(command) or parser.error(f"cannot run '{command}'")))
    return options


def choose_cases(options: argparse.Namespace) -> list[Case]:
    cases = load_cases(options.backend in GPU_BACKENDS)
    if unknown := set(options.only or ()) - {word for case in cases for word in (case.name, case.set)}:
        sys.exit(f"no such program or set on {options.backend}: {', '.join(sorted(unknown))}")
    cases = [case for case in cases if not options.only or {case.name, case.set} & set(options.only)]
    if options.step != "time" and (missing := [case for case in cases if not case.path(options.checkout).exists()]):
        sys.exit(f"{options.checkout} is not a checkout of futhark-benchmarks: it lacks {missing[0].source}")
    return cases


def choose_sides(options: argparse.Namespace) -> list[Side]:
    backend, folder = options.backend, options.work / options.backend
    # Stock's default of managed memory would make it slower.
    sides = [Side("stock", folder / "stock", backend, options=("--unified-memory=0",) * (backend == "cuda"))]
    wrappers = {"ours": options.cc, "baseline": options.baseline}
    sides += [Side(name, folder / name, backend, Path(cc)) for name, cc in wrappers.items() if cc]
    if options.ispc:
        sides.append(Side("ispc", options.work / "ispc", "ispc", options=("--num-threads=1",) * (backend == "c")))
    return sides


def run(command: list[str], data: Path, runs: int) -> tuple[float, bytes]:
    """The median of a process's calls in milliseconds, and its result."""
    times = data.with_name("times")
    with data.open("rb") as stdin:
        words = [*command, "-r", str(runs), "-t", str(times)]
        output = subprocess.run(words, stdin=stdin, stdout=subprocess.PIPE, check=True).stdout
    return max(statistics.median(map(int, times.read_text().split())), 1) / 1000, output


def verdict(outputs: set[bytes], stock: set[bytes]) -> str:
    if len(stock) > 1:
        return "varies"
    (expected,) = stock
    if outputs == stock:
        return "same"
    return "close" if all(are_close(output, expected) for output in outputs) else "differs"


def measure(case: Case, sides: list[Side], options: argparse.Namespace, data: Path) -> list[Timing]:
    data.write_bytes(case.make_input(options.checkout))
    # `futhark ispc` cannot build every program, which need not cost the others their figures.
    built = {side.name: side.build_seconds(case) for side in sides}
    sides = [side for side in sides if side.name != "ispc" or built[side.name] is not None]
    if unbuilt := [side.name for side in sides if built[side.name] is None]:
        raise FileNotFoundError(f"it is not built for {unbuilt[0]}")
    commands = {s.name: [str(s.folder / case.executable), *s.options, "-b", "-e", case.entry] for s in sides}
    for side in sides if options.backend in GPU_BACKENDS else ():
        until = time.monotonic() + options.warm_up
        while side.wrapper and time.monotonic() < until:
            run(commands[side.name], data, options.runs)

    samples: dict[str, list[tuple[float, bytes]]] = {name: [] for name in commands}
    for _ in range(options.rounds):
        for name, command in commands.items():
            samples[name].append(run(command, data, options.runs))
    for library, kernels in LIBRARIES.items() if options.peers else ():
        if case.set == "everyday" and case.name in kernels:  # in one process, since each compiles anew
            command = [sys.executable, str(HERE / "peer_kernels.py"), library, case.name]
            samples[library] = [run(command, data, options.runs * options.rounds)]

    outputs = {name: {output for _, output in taken} for name, taken in samples.items()}
    medians = {name: statistics.median(ms for ms, _ in taken) for name, taken in samples.items()}
    return [
        Timing(case.name, case.set, name, ms, verdict(outputs[name], outputs["stock"]), built.get(name))
        for name, ms in medians.items()
    ]


def print_summary(results: Results, sides: list[Side]) -> None:
    print(f"\n{'speed over stock':30}{'programs':>9}{'mean':>7}{'median':>7}{'least':>7}{'same bits':>10}{'build':>7}")
    for side in sides[1:]:
        for group in GROUPS:
            if speedups := results.speedups(side.name, group):
                timings, stock = results.of(side.name, group), results.of("stock", group)
                same = sum(timing.result == "same" for timing in timings.values())
                build = max((t.build_seconds or 0) / (stock[name].build_seconds or 1) for name, t in timings.items())
                figures = "".join(f"{figure:7.2f}" for figure in summary(speedups))
                print(f"{f'{side.name}, {group}':30}{len(speedups):9}{figures}{same:10}{build:7.2f}")
    print("build: the largest CPU time of a whole build, over stock's")


def main() -> int:
    options = parse_options()
    cases, sides = choose_cases(options), choose_sides(options)
    version_file = options.work / options.backend / "futhark-version"
    if options.step != "time":
        version = subprocess.check_output([options.futhark, "--version"], text=True)
        build_all(options.futhark, version, sides, cases, options.checkout, options.jobs)
        version_file.write_text(version.split()[1].rstrip("."))
    if options.step == "build":
        return any(side.build_seconds(case) is None for side in sides for case in cases)
    if not version_file.exists():
        sys.exit(f"nothing is built for {options.backend} in {options.work}")

    if options.backend == "c":  # so that the peers have one core too
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    cores = len(os.sched_getaffinity(0))
    results = Results(options.backend, options.machine or f"{cores} core{'s' * (cores > 1)}", version_file.read_text())
    refused = ("differs", "close") if options.backend == "c" else ("differs",)
    failed = []
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["XDG_CACHE_HOME"] = scratch
        for case in cases:
            try:
                stock, *others = measure(case, sides, options, Path(scratch, "input"))
            except (OSError, subprocess.CalledProcessError) as error:
                print(f"{case.name:15}{error}", flush=True)
                failed.append(case.name)
                continue
            figures = (f"{t.side} {stock.ms / t.ms:5.2f} {t.result:7}" for t in others)
            print(f"{case.name:15}{stock.ms:10.3f} ms ", *figures, flush=True)
            failed += [case.name for t in others if t.side == "ours" and t.result in refused]
            results.timings += [stock, *others]
            results.save(options.out or options.work / f"{options.backend}.json")
    print_summary(results, sides)
    if failed:
        print("failed:", *failed)
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
