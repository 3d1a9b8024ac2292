"""Builds each program for each side of the comparison, with Futhark's default flags."""

import hashlib
import json
import os
import shutil
import subprocess
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from cases import HERE, Case


@dataclass(frozen=True)
class Side:
    name: str
    folder: Path
    backend: str
    wrapper: Path | None = None  # futhark-rt-cc, or None for Futhark's own runtime
    options: tuple[str, ...] = ()  # of the executables

    def environment(self) -> dict[str, str]:
        chosen = {name: value for name, value in os.environ.items() if name.startswith(("FUTHARK_RT_", "CFLAGS"))}
        if self.wrapper:
            return chosen | {"CC": str(self.wrapper)}
        stock = {"CC": chosen.get("FUTHARK_RT_CC", "cc").split()[-1]}
        if self.backend == "cuda":
            return stock | {"CFLAGS": chosen.get("CFLAGS", "-O -std=c99") + " -include cuda13.h"}
        return stock | {name: value for name, value in chosen.items() if name == "CFLAGS"}

    def runtime_files(self) -> list[Path]:
        if not self.wrapper:
            return []
        prefix = self.wrapper.resolve().parents[1]
        headers = (prefix / "include" / "futhark_rt").rglob("*.h")
        return [self.wrapper, *prefix.glob("lib*/libfuthark_rt.a"), *prefix.glob("lib/*/libfuthark_rt.a"), *headers]

    def stamp(self, case: Case) -> Path:
        return self.folder / f"{case.executable}.stamp"

    def build_seconds(self, case: Case) -> float | None:
        """The CPU time of the whole build, or None if there is no executable."""
        return float(self.stamp(case).read_text().split()[1]) if self.stamp(case).exists() else None


def digest_of(files: Iterable[Path], *texts: str) -> str:
    digest = hashlib.sha256("\0".join(texts).encode())
    for path in sorted(files):
        digest.update(path.read_bytes())
    return digest.hexdigest()


def build(futhark: str, side: Side, case: Case, source: Path, key: str) -> None:
    stamp = side.stamp(case)
    if stamp.exists() and stamp.read_text().startswith(key):
        return
    stamp.unlink(missing_ok=True)
    log = stamp.with_suffix(".log")
    with log.open("w") as output:
        command = [futhark, side.backend, "-w", str(source), "-o", case.executable]
        environment = os.environ | side.environment()
        compiler = subprocess.Popen(command, cwd=side.folder, env=environment, stdout=output, stderr=output)
        _, compiler.returncode, usage = os.wait4(compiler.pid, 0)
    if compiler.returncode == 0:
        stamp.write_text(f"{key} {usage.ru_utime + usage.ru_stime:.2f}\n")
    print(f"{'built' if compiler.returncode == 0 else f'see {log}: cannot build'} {case.source} for {side.name}")


def build_all(futhark: str, version: str, sides: list[Side], cases: list[Case], checkout: Path, jobs: int) -> None:
    """Skips what was built from the same sources, by the same compilers and runtime."""
    ours = digest_of(HERE.rglob("*.fut"))
    theirs = digest_of(checkout.rglob("*.fut")) if not all(case.is_ours for case in cases) else ""
    with ThreadPoolExecutor(jobs) as pool:
        started = []
        for side in sides:
            side.folder.mkdir(parents=True, exist_ok=True)
            shutil.copy(HERE.parent / "cuda13.h", side.folder)
            tools = digest_of(side.runtime_files(), version, json.dumps(side.environment(), sort_keys=True))
            for case in {case.source: case for case in cases}.values():
                key = digest_of([], tools, ours if case.is_ours else theirs)
                started.append(pool.submit(build, futhark, side, case, case.path(checkout), key))
        for future in started:
            future.result()
