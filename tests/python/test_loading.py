"""Compiling, caching and built libraries."""

import json
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import futhark_rt as rt
import numpy as np
import pytest
from conftest import BIN, SUBJECT, run_python, subject_on
from futhark_rt._toolchain import describe

FUTHARK = os.environ["FUTHARK"]


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("FUTHARK_RT_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def counted(tmp_path):
    """A compiler, and a function that says how often it has compiled."""
    compiler, log = tmp_path / "counting futhark", tmp_path / "log"
    compiler.write_text(f'#!/bin/sh\necho "$1" >>{shlex.quote(str(log))}\nexec {shlex.quote(FUTHARK)} "$@"\n')
    compiler.chmod(0o755)
    return compiler, lambda: log.read_text().split().count("c")


def test_a_program_is_compiled_again_only_if_a_source_or_the_cache_changes(tmp_path, cache, counted):
    compiler, builds = counted
    folder = tmp_path / "it's a $folder"
    (folder / "lib").mkdir(parents=True)
    main, deep = folder / "main.fut", folder / "deep.fut"
    main.write_bytes(b'import "lib/middle"\r\n\r\ndef main (x: i32) = x + middle\r\n')
    (folder / "lib" / "middle.fut").write_text('import "../deep"\ndef middle = deep')
    deep.write_text("def deep = 1i32")
    first = rt.load(main, "c", compiler=compiler)
    assert (first.main(1), rt.load(str(main), "c", compiler=compiler).main(1), builds()) == (2, 2, 1)
    assert sorted(path.name for path in folder.iterdir()) == ["deep.fut", "lib", "main.fut"]

    before = deep.stat()
    deep.write_text("def deep = 5i32")
    os.utime(deep, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert (rt.load(main, "c", compiler=compiler).main(1), first.main(1), builds()) == (6, 2, 2)

    (library,) = cache.glob("programs-1/*/*.so")
    library.unlink()
    library.write_bytes(b"cut short")
    assert (rt.load(main, "c", compiler=compiler).main(1), builds()) == (6, 3)

    deep.write_text("def deep : i32 = true")
    with pytest.raises(rt.CompileError, match=r"deep.fut:1:"):
        rt.load(main, "c", compiler=compiler)


def test_a_cache_that_others_can_write_is_not_used(tmp_path):
    cache = tmp_path / "shared"
    cache.mkdir()
    cache.chmod(0o777)
    (tmp_path / "p.fut").write_text("def main (x: i32) = x")
    assert rt.load(tmp_path / "p.fut", "c", cache_dir=cache).main(3) == 3
    assert list(cache.iterdir()) == []


def test_a_cache_that_the_users_own_group_can_write_is_used(cache):
    cache.mkdir()
    cache.chmod(0o770)
    assert rt.compile("def main (x: i32) = x", "c").main(3) == 3
    assert len(list(cache.glob("programs-1/*/*.so"))) == 1


def test_all_that_can_change_a_build_changes_its_key(tmp_path, monkeypatch):
    script, header = tmp_path / "cc", tmp_path / "math.h"
    script.write_text('#!/bin/sh\nexec cc $EXTRA "$@"')
    script.chmod(0o755)
    changes = [
        lambda: None,
        lambda: monkeypatch.setenv("FUTHARK_RT_CC", "cc -ffast-math"),
        lambda: monkeypatch.setenv("FUTHARK_RT_CC", "cc -g"),
        lambda: monkeypatch.setenv("FUTHARK_RT_CC", f"env {script}"),
        lambda: monkeypatch.setenv("EXTRA", "-ffast-math"),
        lambda: script.write_text('#!/bin/sh\nexec cc -O1 "$@"'),
        lambda: monkeypatch.setenv("FUTHARK_RT_ADAPT", "0"),
        lambda: monkeypatch.setenv("FUTHARK_RT_ADAPT_FORCE", "copies"),
        lambda: monkeypatch.setenv("CFLAGS", "-O2 -march=native -fno-math-errno -DN=1"),
        lambda: monkeypatch.setenv("CPATH", str(tmp_path)),
        lambda: header.write_text(""),
    ]
    keys = []
    for change in changes:
        change()
        keys.append(describe("c", Path(FUTHARK)))
    assert len(set(keys) - {None}) == len(changes)
    monkeypatch.setenv("FUTHARK_RT_THREADS", "1")
    assert describe("c", Path(FUTHARK)) == keys[-1]
    for flags in (f"-include {header}", "@options", "-I.", "-fprofile-use", "-Wl,-T,script", "extra.c"):
        monkeypatch.setenv("CFLAGS", flags)
        assert describe("c", Path(FUTHARK)) is None


def test_a_library_built_with_other_options_is_not_used(cache, monkeypatch):
    for compiler, expected in (("cc -ffinite-math-only", False), ("cc -g", True)):
        monkeypatch.setenv("FUTHARK_RT_CC", compiler)
        assert rt.compile("def main = f64.isnan", "c").main(float("nan")) == expected


@pytest.mark.parametrize("options", ["size=64k", "noexec"])
def test_a_cache_that_is_full_or_cannot_hold_code_is_no_failure(cache, options):
    cache.mkdir()
    mounted = ["unshare", "-rm", "sh", "-c", f'mount -t tmpfs -o mode=700,{options} none "$0" && exec "$@"', cache]
    if not shutil.which("unshare") or subprocess.run([*mounted, "true"], capture_output=True).returncode != 0:
        pytest.skip("this user cannot mount a file system of its own")
    code = "import futhark_rt as rt\nfor _ in 1, 2: assert rt.compile('def main (x: i32) = x + 1', 'c').main(1) == 2"
    subprocess.run([*mounted, sys.executable, "-c", code], check=True)


def build_library(folder, text, compiler=BIN / "futhark-rt-cc"):
    (folder / "p.fut").write_text(text)
    subprocess.run([FUTHARK, "c", "--library", "p.fut"], cwd=folder, check=True, capture_output=True)
    subprocess.run([compiler, "-std=c99", "-fPIC", "-shared", "p.c", "-o", "libp.so"], cwd=folder, check=True)
    return folder / "libp.so"


def test_a_built_library_also_after_a_rebuild_and_with_a_newer_manifest(tmp_path):
    library = build_library(tmp_path, "def main (x: i32) = x + 1")
    assert rt.load(library).main(1) == 2
    with pytest.raises(ValueError, match="built for c, and backend= says cuda"):
        rt.load(library, "cuda")

    build_library(tmp_path, "type pair = (i32, f32)\nentry main (x: i32) : pair = (x, 0.5)")
    manifest = json.loads((tmp_path / "p.json").read_text())
    entry = manifest["entry_points"]["main"]
    if "outputs" in entry:  # as from Futhark 0.26.1
        (entry["output"],) = entry.pop("outputs")
    (tmp_path / "p.json").write_text(json.dumps(manifest))
    assert rt.load(library).main(1) == (1, 0.5)

    (tmp_path / "p.json").write_text("[]")
    with pytest.raises(ValueError, match="p.json is not a Futhark manifest"):
        rt.load(library)
    (tmp_path / "p.json").unlink()
    with pytest.raises(FileNotFoundError, match="needs its manifest, p.json"):
        rt.load(library)


def test_a_library_on_the_stock_runtime_is_refused(tmp_path):
    with pytest.raises(rt.Error, match="not a Futhark library built with .*futhark-rt-cc"):
        rt.load(build_library(tmp_path, "def main (x: i32) = x", "cc"))


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"path": "nowhere.fut"}, FileNotFoundError, "nowhere.fut"),
        ({"path": __file__}, ValueError, "neither a .fut file nor a .so file"),
        ({"backend": "hip"}, ValueError, "'hip', not one of c, multicore"),
        ({"compiler": "no-such-futhark"}, rt.CompileError, "'no-such-futhark' was not found"),
        ({"treads": 2}, rt.Error, "'treads' is not a config key"),
        ({"threads": "many"}, rt.Error, "threads"),
        ({"params": {"nothing": 1}}, ValueError, "no tuning parameter 'nothing'"),
    ],
)
def test_a_mistake_is_named(arguments, error, message):
    with pytest.raises(error, match=message):
        rt.load(**{"path": SUBJECT} | arguments)


def test_running_out_of_memory_leaves_the_program_usable():
    program = rt.load(SUBJECT, memory_limit="1M")
    large = np.zeros(1 << 20, np.float32)
    for call in (lambda: program.add(large, large), lambda: program.overwrite(large)):
        with pytest.raises(MemoryError, match="out of memory"):
            call()
    assert np.asarray(program.add([1], [2])).tolist() == [3]


def test_clear_caches_returns_idle_memory():
    def resident_bytes():
        return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE")

    program, large = rt.load(SUBJECT), np.ones(8 << 20, np.float32)
    program.overwrite(large)
    rt.copy(large, large[::-1])
    for owner in (program, None):
        before = resident_bytes()
        rt.clear_caches(owner)
        assert before - resident_bytes() > large.nbytes / 2


def test_profiles_are_written_at_exit(tmp_path):
    subject_on("multicore")
    run_python(
        "import futhark_rt as rt\n"
        f"program = rt.load({str(SUBJECT)!r}, profile_file={str(tmp_path / 'p.json')!r})\n"
        "program.spin(1)\n"
        "rt.copy(bytearray(64), bytes(64))",
        FUTHARK_RT_PROFILE=str(tmp_path / "copies.json"),
    )
    categories = [{e["category"] for e in json.loads(p.read_text())["events"]} for p in sorted(tmp_path.iterdir())]
    assert "copy" in categories[0]
    assert "entry" in categories[1]
