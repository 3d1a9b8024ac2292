#!/usr/bin/env python3
"""Writes the manual's tables and charts of whole programs, from the results of measure.py.

A table goes between the lines <!--NAME--> and <!--/NAME--> of README.md or docs/performance.md, and is printed too.
Its rows are in the order of the files. A table or a chart for which no file has figures stays as it is.
"""

import argparse
import re
from collections.abc import Iterable
from pathlib import Path

from chart import draw
from results import HEADLINE, Results, summary

Rows = list[list[str]]

EVERYDAY_SIDES = {"stock": "Stock", "ours": "futhark-rt", "numpy": "NumPy", "jax": "JAX", "numba": "Numba"}


def compared(files: list[Results]) -> Iterable[tuple[str, Results, str]]:
    """Each row's label, results and side."""
    yield from ((f"`{results.backend}`, {results.machine}", results, "ours") for results in files)
    for results in files:
        if any(timing.side == "ispc" for timing in results.timings):
            yield f"`futhark ispc`, {results.machine}", results, "ispc"


def headline_table(files: list[Results]) -> Rows:
    rows = [(label, r.speedups(side, HEADLINE)) for label, r, side in compared(files)]
    count = max(len(speedups) for _, speedups in rows)
    table = [[f"Speed over stock Futhark, on {count} programs", "Geometric mean", "Median", "Least"]]
    for label, speedups in rows:
        if speedups:
            note = "" if len(speedups) == count else f" ({len(speedups)} programs)"
            table.append([label + note, *(f"{figure:.2f}" for figure in summary(speedups))])
    return table


def sets_table(files: list[Results]) -> Rows:
    def cell(speedups: dict[str, float]) -> str:
        return "{:.2f} ({:.2f}, {:.2f})".format(*summary(speedups)) if speedups else ""

    groups = {"first": "First set", "second": "Second set", "everyday": "Everyday kernels"}
    rows = [[label, *(cell(r.speedups(side, group)) for group in groups)] for label, r, side in compared(files)]
    return [["Mean (median, least)", *groups.values()], *rows]


def everyday_table(files: list[Results]) -> Rows:
    for results in files:
        if results.of("jax", "everyday"):
            sides = [results.of(side, "everyday") for side in EVERYDAY_SIDES]
            rows = [[name, *(f"{side[name].ms:.1f}" if name in side else "" for side in sides)] for name in sides[0]]
            return [[f"Milliseconds, {results.machine}", *EVERYDAY_SIDES.values()], *rows]
    return []


def markdown(rows: Rows) -> str:
    head, *body = ("| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |" for row in rows)
    return "\n".join([head, "|---" * len(rows[0]) + "|", *body])


def write_table(root: Path, name: str, table: str) -> None:
    place = re.compile(f"(?<=<!--{name}-->\n).*?(?=<!--/{name}-->)", re.DOTALL)
    pages = [page for page in (root / "README.md", root / "docs" / "performance.md") if place.search(page.read_text())]
    for page in pages:
        page.write_text(place.sub(lambda _: f"\n{table}\n\n", page.read_text()))
    print(f"{name}, in {', '.join(page.name for page in pages) or 'no page'}:\n\n{table}\n")


def write_chart(path: Path, where: str, files: list[Results]) -> None:
    series = {f"{r.backend}, {r.machine}": r.speedups("ours", HEADLINE) | r.speedups("ours", "everyday") for r in files}
    if any(series.values()):
        path.write_text(draw(f"Whole programs {where}: speed over stock Futhark", series))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", nargs="+", type=Path)
    parser.add_argument("--root", type=Path, default=Path(__file__).resolve().parents[2], help="the checkout to change")
    options = parser.parse_args()
    files = []
    for path in options.results:
        try:
            files.append(Results.load(path))
        except (OSError, ValueError, TypeError, KeyError) as error:
            parser.error(f"{path}: {error}")
    for name, make in {"headline": headline_table, "sets": sets_table, "everyday": everyday_table}.items():
        if len(rows := make(files)) > 1:
            write_table(options.root, name, markdown(rows))
    on_cpus = [results for results in files if results.backend in ("c", "multicore")]
    write_chart(options.root / "docs" / "programs-cpu.svg", "on CPUs", on_cpus)
    write_chart(options.root / "docs" / "programs-gpu.svg", "on a GPU", [r for r in files if r not in on_cpus])


if __name__ == "__main__":
    main()
