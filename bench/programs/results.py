"""What measure.py writes and publish.py reads, and the figures that sum it up."""

import json
import statistics
from dataclasses import asdict, dataclass, field
from pathlib import Path

FORMAT = {"format": "futhark-rt-programs", "version": 1}
HEADLINE = "futhark-benchmarks"
GROUPS = {
    HEADLINE: ("first", "second"),
    "first": ("first",),
    "second": ("second",),
    "everyday": ("everyday",),
    "second and everyday": ("second", "everyday"),
    "pitfalls": ("pitfalls",),
}


@dataclass
class Timing:
    program: str
    set: str
    side: str
    ms: float
    result: str  # against stock's: same (bits), close, differs, or varies if stock's own does
    build_seconds: float | None


@dataclass
class Results:
    backend: str
    machine: str
    futhark: str
    timings: list[Timing] = field(default_factory=list)

    def of(self, side: str, group: str) -> dict[str, Timing]:
        return {t.program: t for t in self.timings if t.side == side and t.set in GROUPS[group]}

    def speedups(self, side: str, group: str) -> dict[str, float]:
        stock = self.of("stock", group)
        return {name: stock[name].ms / timing.ms for name, timing in self.of(side, group).items()}

    def save(self, path: Path) -> None:
        path.write_text(json.dumps(FORMAT | asdict(self), indent=1) + "\n")

    @staticmethod
    def load(path: Path) -> "Results":
        document = json.loads(path.read_text())
        if not isinstance(document, dict) or {key: document.pop(key, None) for key in FORMAT} != FORMAT:
            raise ValueError("not a result of measure.py, of version 1")
        document["timings"] = [Timing(**timing) for timing in document["timings"]]
        return Results(**document)


def summary(speedups: dict[str, float]) -> tuple[float, float, float]:
    """The geometric mean, the median and the least."""
    ratios = list(speedups.values())
    return statistics.geometric_mean(ratios), statistics.median(ratios), min(ratios)
