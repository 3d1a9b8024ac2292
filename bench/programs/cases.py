"""The programs of programs.tsv, and their inputs."""

import math
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from values import dtype_of, encode

HERE = Path(__file__).resolve().parent
ARRAYS = re.compile(r"(?:(\d+)\*)?((?:\[\d+\])+)([fiu]\d+)(?::(.+):(.+))?")


@dataclass(frozen=True)
class Case:
    name: str
    set: str
    source: str
    entry: str
    input: str

    @property
    def is_ours(self) -> bool:
        return self.source.startswith("./")

    @property
    def executable(self) -> str:
        return "-".join(Path(self.source).with_suffix("").parts)

    def path(self, checkout: Path) -> Path:
        return (HERE if self.is_ours else checkout) / self.source

    def make_input(self, checkout: Path) -> bytes:
        random, parts = np.random.default_rng(1), []
        for word in self.input.split():
            if word.startswith("@"):
                parts.append((self.path(checkout).parent / word[1:]).read_bytes())
            elif arrays := ARRAYS.fullmatch(word):
                count, extents, element, low, high = arrays.groups()
                shape = [int(extent) for extent in re.findall(r"\d+", extents)]
                for _ in range(int(count or 1)):
                    drawn = random.uniform(float(low or 0), float(high or 1), math.prod(shape))
                    parts.append(encode(drawn.astype(dtype_of(element)).reshape(shape)))
            else:
                parts.append(word.encode())
        return b"\n".join(parts) + b"\n"


def load_cases(on_gpu: bool) -> list[Case]:
    cases = []
    for line in (HERE / "programs.tsv").read_text().splitlines():
        if line.strip() and not line.startswith("#"):
            name, group, source, entry, gpu, cpu = (field.strip() for field in line.split("\t"))
            cases.append(Case(name, group, source, entry, gpu if on_gpu or cpu == "=" else cpu))
    return [case for case in cases if case.input != "-"]
