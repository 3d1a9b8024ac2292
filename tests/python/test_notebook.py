"""What makes a program pleasant at a prompt."""

import collections
import dataclasses
import inspect
import json
import pydoc

import futhark_rt as rt
import numpy as np
import pytest
from conftest import subject_on


def floats(*values):
    return np.array(values, np.float32)


def test_an_entry_point_has_a_signature_and_help(cpu):
    assert str(inspect.signature(cpu.scale)) == "(xs: '[][]f32', k: 'f32', *, out=None) -> '[][]f32'"
    assert list(inspect.signature(cpu.unit).parameters) == ["arg1", "arg2", "out"]
    assert "overwrite : (xs: *[]f32) -> []f32" in pydoc.render_doc(cpu.overwrite, renderer=pydoc.plaintext)
    assert cpu.scale(k=2, xs=[[1]]).tolist() == cpu.scale([[1]], k=2).tolist() == [[2]]
    assert cpu.gather([1, 2], is_=[1]).tolist() == [2]
    for keywords, message in (({"j": 1}, "'[jk]'"), ({"xs": 1, "k": 1}, "multiple values for argument 'xs'")):
        with pytest.raises(TypeError, match=rf"scale\(\): .*{message}"):
            cpu.scale([[1]], **keywords)


def test_records_take_named_tuples_dataclasses_and_structured_arrays(prog):
    for kind in (collections.namedtuple("R", "weights name"), dataclasses.make_dataclass("R", ["weights", "name"])):
        record = prog.rename(kind([0.5], 4))
        assert (record["name"], record["weights"].tolist()) == (5, [0.5])
    scalar = np.array([(4, [0.5, 1])], [("name", "u1"), ("weights", "f4", 2)])[0]
    assert prog.rename(scalar)["weights"].tolist() == [0.5, 1]
    table = np.array([(1, 4), (2, 5)], [("count", ">i4"), ("weight", "f4")])
    assert list(prog.pairs(table)) == [(1, 4), (2, 5)]
    with pytest.raises(TypeError, match=r"expected the fields \['name', 'weights'\]"):
        prog.rename(table)


def test_results_have_numpys_methods_and_records_print(prog):
    table = prog.scale([[1, 2], [3, 4]], 2)
    assert (table.sum(), table.max(axis=0).tolist(), table.T.tolist()) == (20, [6, 8], [[2, 6], [4, 8]])
    assert (table.nbytes, table.astype(int).reshape(-1).tolist(), np.sum(table)) == (16, [2, 4, 6, 8], 20)
    assert not hasattr(table, "fill")
    assert "[4., 5.]" in repr(prog.pairs(([1, 2], [4, 5])))


def test_results_are_written_to_out(prog):
    rows = np.zeros(2, "i4,f4")
    assert prog.pairs(([1, 2], [4, 5]), out=rows).tolist() == rows.tolist() == [(1, 4), (2, 5)]
    table = np.zeros((2, 2), np.float32)
    column = table[:, 1]
    assert prog.add([1, 2], [3, 4], out=column) is column
    assert table.tolist() == [[0, 4], [0, 6]]
    record = prog.rename({"name": 1, "weights": [7, 8]}, out={"name": None, "weights": table[0]})
    assert (record["name"], table.tolist()) == (2, [[7, 8], [0, 6]])
    xs, ys = floats(1), floats(2)
    prog.swap(xs, ys, out=(xs, ys))
    assert (xs[0], ys[0]) == (2, 1)


@pytest.mark.parametrize(
    ("second", "error", "message"),
    [
        (np.zeros(1), TypeError, "expected an array of float32, got float64"),
        (floats(0, 0), ValueError, r"expected the shape \(1,\), got \(2,\)"),
        (np.broadcast_to(floats(0), 1), ValueError, "it is read-only"),
    ],
)
def test_a_wrong_out_is_named_and_nothing_is_written(cpu, second, error, message):
    first = floats(0)
    with pytest.raises(error, match=rf"swap\(\): out: {message}"):
        cpu.swap([1], [2], out=(first, second))
    assert first[0] == 0


def test_a_donated_array_is_overwritten_in_place_where_it_can_be(prog):
    xs = prog.add([1, 2], [0, 0])
    assert (prog.overwrite(rt.donate(xs)).tolist(), xs.tolist()) == ([99, 2], [99, 2])
    xs = prog.add([1, 2], [0, 0])
    assert (prog.overwrite_field(rt.donate((0, xs)))[1].tolist(), xs.tolist()) == ([99, 2], [99, 2])
    assert prog.clear_first(rt.donate(prog.constant())).tolist() == [-1, 3, 6, 9]
    assert prog.constant().tolist() == [0, 3, 6, 9]
    frozen = np.frombuffer(floats(1, 2).tobytes(), np.float32)
    assert (prog.overwrite(rt.donate(frozen)).tolist(), frozen.tolist()) == ([99, 2], [1, 2])


def test_a_donation_shares_the_callers_memory_and_no_other_arguments(cpu):
    xs = floats(1, 2, 3)
    assert np.shares_memory(cpu.overwrite(rt.donate(xs)), xs)
    with pytest.raises(ValueError, match="a donated array shares memory with another argument"):
        cpu.put(rt.donate(xs[:2]), xs[1:])
    assert cpu.put(rt.donate(xs[:1]), xs[1:]).tolist() == cpu.put(xs, xs[1:])[:1].tolist() == [2]


def test_a_profile_has_the_calls_of_its_block_alone(prog):
    def entries(profile):
        return [event["name"] for event in json.loads(profile.json)["events"] if event["category"] == "entry"]

    prog.same([1])
    with prog.profile() as first:
        prog.add([1], [2])
        with pytest.raises(rt.Error, match="profiled already"), prog.profile():
            pass
    prog.same([1])
    with prog.profile() as second:
        prog.scale(np.ones((300, 300), np.float32), 2)
    assert (entries(first), entries(second)) == (["add"], ["scale"])
    assert "scale" in str(second)
    assert second.html.lower().startswith("<!doctype html")
    assert second._repr_html_().startswith("<iframe")


def test_explain_gives_a_line_for_each_loop():
    program = rt.compile("def main (xs: []f32) =\n  map (* 2) xs", "multicore")
    assert "(string).fut:2:" in program.explain()


@pytest.mark.full
def test_a_cell_of_ipython_defines_a_program():
    shell = pytest.importorskip("IPython").InteractiveShell.instance()
    subject_on("c")
    shell.run_line_magic("load_ext", "futhark_rt")
    shell.run_cell("%%futhark prog backend=c\nentry next (x: i32) = x + 1").raise_error()
    shell.run_cell("%%futhark threads=1\nentry previous (x: i32) = x - 1").raise_error()
    assert shell.run_cell("prog.next(1), previous(1)").result == (2, 0)
    with pytest.raises(rt.CompileError, match=r"fut:2:"):
        shell.run_cell_magic("futhark", "", "def main : bool = 1i32")
