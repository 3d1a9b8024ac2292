"""The rewritten loops of the CPU backends must give stock's bits, and stock's errors, in every variant.

FUTHARK_RT_TEST_SEEDS=N tries N random programs of each kind in place of one.
"""

import itertools
import json
import os
import re
import shutil
import subprocess
from random import Random

import pytest
import random_programs
from conftest import FUTHARK, PROGRAMS, WRAPPER, run

VARIANTS = ["", "plain", "avx2", "avx512", "lanes", "wide_lanes", "tiles", "wide_tiles"]
SEEDS = range(int(os.environ.get("FUTHARK_RT_TEST_SEEDS", "1")))
PORTABLE = "-DFUTHARK_RT_GLUE_PORTABLE_VECTORS"  # the code that NEON gets
on_cpus = pytest.mark.parametrize("cpu", ["c", "multicore"])


def build_both(folder, cpu, source, forced, stock_cpu=None, compiler="cc", flags=()):
    (folder / "p.fut").write_text(source)
    plainly = {"CC": compiler, "CFLAGS": "-O1 -std=c99 -pthread"}
    run(FUTHARK, stock_cpu or cpu, "-w", "p.fut", "-o", "stock", cwd=folder, env=plainly)
    if stock_cpu not in (None, cpu):
        run(FUTHARK, cpu, "-w", "p.fut", "-o", "stock", cwd=folder, env={"CC": "true"})
    options = {"cwd": folder, "env": {"FUTHARK_RT_ADAPT_FORCE": forced, "FUTHARK_RT_CC": compiler}}
    run(WRAPPER, "-O3", "-std=c99", *flags, "stock.c", "-o", "ours", **options)
    run(WRAPPER, "--rewrite", "stock.c", "-o", "ours.c", **options)
    return (folder / "ours.c").read_text()


def outcome(program, entry, data, *flags, **variables):
    command = [program, "-b", "-e", entry, *flags]
    result = subprocess.run(command, input=data, env=os.environ | variables, capture_output=True, timeout=120)
    return result.returncode, result.stdout, result.stderr.split(b"\n")[0].partition(b": ")[2]


def check_against_stock(folder, cpu, entries, variants, stock_cpu=None):
    # Of several failures, threads may report any.
    alone = ["--num-threads=1"] if cpu == "multicore" else []
    for entry in entries:
        for data in entry.inputs:
            expected = outcome(folder / "stock", entry.name, data, *([] if stock_cpu == "c" else alone))
            for variant in variants:
                got = outcome(folder / "ours", entry.name, data, *alone, FUTHARK_RT_ADAPT_FORCE=variant)
                assert got == expected, f"variant '{variant}' of {entry.source}"
            if cpu == "multicore":
                got = outcome(folder / "ours", entry.name, data, "--num-threads=3", "-r", "3")
                assert got[:2] == expected[:2], entry.source
        # Stock's own builds may differ on these, but one binary may not.
        for data in entry.extreme_inputs:
            outcomes = {outcome(folder / "ours", entry.name, data, *alone, FUTHARK_RT_ADAPT_FORCE=v) for v in variants}
            assert len(outcomes) == 1, entry.source


@on_cpus
@pytest.mark.parametrize("seed", SEEDS)
def test_random_rearrangements_match_stock(cpu, seed, tmp_path):
    random = Random(f"moves {cpu} {seed}")
    entries = [random_programs.move_entry(random, f"e{i}") for i in range(6)]
    source = random_programs.REARRANGERS + "".join(entry.source for entry in entries)
    # Stock's multicore scheduler hangs on some empty arrays.
    rewritten = build_both(tmp_path, cpu, source, "copies", stock_cpu="c")
    assert "futhark_rt_glue_moved" in rewritten
    check_against_stock(tmp_path, cpu, entries, ["", "copies", "lanes"], stock_cpu="c")


@pytest.mark.parametrize(
    ("cpu", "compiler", "flags"),
    [("c", "gcc", []), ("multicore", "gcc", []), ("c", "clang", []), ("c", "gcc", [PORTABLE])],
)
@pytest.mark.parametrize("seed", SEEDS)
def test_random_arithmetic_matches_stock_in_every_variant(cpu, compiler, flags, seed, tmp_path):
    if not shutil.which(compiler):
        pytest.skip(f"there is no {compiler}")
    random = Random(f"arithmetic {cpu} {compiler} {flags} {seed}")
    entries = [random_programs.arithmetic_entry(random, f"e{i}", in_any_order=cpu == "c") for i in range(5)]
    source = random_programs.BLENDS + "".join(entry.source for entry in entries)
    assert "futhark_rt_glue_advance" in build_both(tmp_path, cpu, source, "lanes", compiler=compiler, flags=flags)
    check_against_stock(tmp_path, cpu, entries, VARIANTS)


@pytest.mark.parametrize(("cpu", "compiler", "flags"), [("c", "clang", [PORTABLE]), ("multicore", "gcc", [])])
@pytest.mark.parametrize("seed", SEEDS)
def test_random_scans_and_loops_over_arrays_match_stock(cpu, compiler, flags, seed, tmp_path):
    if not shutil.which(compiler):
        pytest.skip(f"there is no {compiler}")
    random = Random(f"carried {cpu} {compiler} {seed}")
    entries = [random_programs.scan_entry(random, f"s{i}") for i in range(2)]
    entries += [random_programs.buffers_entry(random, f"b{i}") for i in range(1)]
    source = random_programs.BLENDS + random_programs.HALVES + "".join(entry.source for entry in entries)
    try:
        build_both(tmp_path, cpu, source, "lanes", compiler=compiler, flags=flags)
    except AssertionError as error:
        if "Type error after pass" not in str(error):
            raise
        pytest.skip("Futhark has an internal error on this program")
    check_against_stock(tmp_path, cpu, entries, VARIANTS)


@on_cpus
def test_scans_counts_and_each_lanes_own_arrays_match_stock(cpu, tmp_path):
    source = (PROGRAMS / "carried.fut").read_text()
    rewritten = build_both(tmp_path, cpu, source, "lanes")
    assert all(
        helper in rewritten
        for helper in (
            "_before_i32",
            "_after_i64",
            "MATHS_TANH",
            "GLUE_SAME",
            "futrts_ctzz64((" if cpu == "c" else "glue_undo",
        )
    )
    random = Random(0)
    inputs = [random_programs.array(random, "i32", shape) for shape in ([3, 2], [70, 9], [19, 131])]
    names = re.findall(r"^entry (\w+)", source, re.MULTILINE)
    check_against_stock(tmp_path, cpu, [random_programs.Entry(name, name, inputs) for name in names], VARIANTS)


def test_a_parallel_transpose_is_a_copy_in_the_profile_unless_switched_off(built, tmp_path):
    def copied_bytes(adapt):
        path = tmp_path / f"{adapt}.json"
        variables = {"FUTHARK_RT_PROFILE": str(path), "FUTHARK_RT_ADAPT": adapt}
        data = random_programs.array(Random(0), "i32", [50, 70])
        assert outcome(built("basics", "multicore"), "main", data, **variables)[0] == 0
        events = json.loads(path.read_text())["events"]
        return [event["details"]["bytes"] for event in events if event["category"] == "copy"]

    assert copied_bytes("1") == [50 * 70 * 4]
    assert copied_bytes("0") == []


def test_a_cast_to_an_integer_and_back_gives_no_negative_zero(tmp_path):
    source = "entry main (xs: []f32) = map (\\x -> f32.i32 (i32.f32 x) / 3) xs\n"
    assert "futhark_rt_glue_advance" in build_both(tmp_path, "c", source, "lanes")
    check_against_stock(tmp_path, "c", [random_programs.Entry("main", source, [b"%a" % ([-0.5] * 60)])], VARIANTS)


def test_wide_integers_become_the_nearest_reals(tmp_path):
    source = """entry main (xs: []i64) =
      unzip4 (map (\\x -> (f32.i64 x, f64.i64 x, f32.u64 (u64.i64 x), f64.u64 (u64.i64 x))) xs)"""
    assert "sticky_i64" in build_both(tmp_path, "c", source, "lanes")
    # Next to the ties of both types, at each size.
    sizes = [
        2**n + 2 ** max(n - places, 0) * odd + off
        for n in range(63)
        for places in (24, 53)
        for odd in (1, 3)
        for off in (-1, 0, 1)
    ]
    numbers = [
        *sizes,
        *(-x for x in sizes),
        *(x - 2**63 for x in sizes),
        *(2**39 + off - 2**63 for off in (-1, 0, 1)),
        -(2**63),
        2**63 - 1,
        *[0] * 64,
    ]
    check_against_stock(tmp_path, "c", [random_programs.Entry("main", source, [b"%a" % numbers])], VARIANTS)


def test_divisions_in_loops_of_uneven_length_match_stock_at_every_size(tmp_path):
    entries = []
    for kind, signs in ("i64", (1, -1)), ("u64", (1,)):
        loop = "loop (x, sum) = (x, 0) while x / k > 1 || x / k + 2 < 1 do (x / 3, sum + x % k)"
        source = f"entry of_{kind} (xs: []{kind}) (k: {kind}) = map (\\x -> ({loop}).1) xs\n"
        sizes = [sign * (2**n + off) for sign in signs for n in range(4, 63) for off in (-1, 0, 1)]
        entries.append(random_programs.Entry(f"of_{kind}", source, [b"%a %d" % (sizes, k) for k in (7, 2**53)]))
    assert "quot_i64" in build_both(tmp_path, "c", "".join(entry.source for entry in entries), "lanes")
    check_against_stock(tmp_path, "c", entries, VARIANTS)


@pytest.mark.parametrize("flags", [[], [PORTABLE]])
def test_channels_of_pixels_and_counts_of_bits_match_stock(flags, tmp_path):
    entries = []
    for kind in "u8", "i8", "i16", "i64":
        value = f"i64.{kind} p[0] * 999 + i64.{kind} (last p / 4 + p[1] % 8) + i64.i32 ({kind}.popc (-p[1]))"
        source = f"entry of_{kind} (a: [][]{kind}) = map (\\p -> {value}) a\n"
        random, least = Random(0), 0 if kind == "u8" else -128
        pixels = [[[least + random.randrange(256) for _ in range(n)] for _ in range(77)] for n in (2, 3, 4, 5)]
        inputs = [b"%a" % array for array in pixels]
        entries.append(random_programs.Entry(f"of_{kind}", source, inputs))
    rewritten = build_both(tmp_path, "c", "".join(entry.source for entry in entries), "lanes", flags=flags)
    assert all(helper in rewritten for helper in ("strided_i8", "strided_i16", "count_ones"))
    check_against_stock(tmp_path, "c", entries, VARIANTS)


def test_the_tape_of_a_reversed_loop_is_each_lanes_own(tmp_path):
    source = """entry main (xs: []f32) (k: i64) =
      vjp (map (\\x -> loop x for _i < k do x * f32.sin x + 1)) xs xs"""
    assert "futhark_rt_glue_lane_bytes" in build_both(tmp_path, "multicore", source, "lanes")
    inputs = [random_programs.array(Random(0), "f32", [99]) + b" %d" % steps for steps in (0, 1, 20)]
    check_against_stock(tmp_path, "multicore", [random_programs.Entry("main", source, inputs)], VARIANTS)


def test_relaxed_atomics_lose_no_update(tmp_path):
    rewritten = build_both(tmp_path, "multicore", (PROGRAMS / "atomics.fut").read_text(), "lanes")
    assert "if (futhark_rt_alone)" in rewritten
    assert "futhark_rt_glue_fetch" in rewritten
    # Whole numbers add up alike in any order, so threads too must give stock's bits.
    random = Random(0)
    for rows, columns in (5, 1), (4000, 19):
        data = b"%a" % [[float(random.randrange(-3, 4)) for _ in range(columns)] for _ in range(rows)]
        for entry in "gradient", "histograms", "counts", "row_sums":
            expected = outcome(tmp_path / "stock", entry, data, "--num-threads=1")
            assert expected[0] == 0
            for threads, variant in itertools.product([1, 3], VARIANTS):
                flags = f"--num-threads={threads}", "-r", "4"
                assert outcome(tmp_path / "ours", entry, data, *flags, FUTHARK_RT_ADAPT_FORCE=variant) == expected


def test_a_function_with_conditional_lines_keeps_its_loops(tmp_path):
    (tmp_path / "p.fut").write_text("entry main (xs: []i32) = map (* 3) xs")
    run(FUTHARK, "c", "p.fut", cwd=tmp_path, env={"CC": "true"})
    generated = (tmp_path / "p.c").read_text()
    edited, count = re.subn(r"(int32_t (\w+) = mul32\(3, \w+\);)", r"\1\n#if 0\n\2 = 0;\n#endif", generated)
    assert count == 1
    for source, is_rewritten in (generated, True), (edited, False):
        (tmp_path / "p.c").write_text(source)
        run(WRAPPER, "--rewrite", "p.c", "-o", "ours.c", cwd=tmp_path)
        assert ("futhark_rt_glue_advance" in (tmp_path / "ours.c").read_text()) == is_rewritten
