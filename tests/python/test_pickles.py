"""Pickles are stored data.

Each file in released/ holds the same things, made from state.fut with Futhark 0.25.32. 1594c3f wrote format 1.
"""

import os
import pickle
import shutil
import subprocess
from pathlib import Path

import futhark_rt as rt
import numpy as np
import pytest
from conftest import run_python

RELEASED = Path(__file__).parent / "released"
STATE = RELEASED / "state.fut"


class Moved(pickle.Unpickler):
    """Finds the source here, and not where the file was made."""

    def find_class(self, module, name):
        found = super().find_class(module, name)
        if name == "PosixPath":
            return lambda *parts: STATE if parts[-1] == STATE.name else Path("/nowhere", *parts[1:])
        if name == "load":
            return lambda version, kind, origin, *parts: found(
                version, kind, origin and origin | {"recipe": origin["recipe"] | {"path": STATE}}, *parts
            )
        return found


@pytest.mark.parametrize("number", [1, 2])
def test_every_released_format_opens(number):
    version = subprocess.run([os.environ["FUTHARK"], "--version"], capture_output=True, text=True).stdout
    if number == 1 and "0.25.32" not in version:
        pytest.skip("format 1 is tied to the manifest of Futhark 0.25.32")
    with (RELEASED / f"format-{number}.pickle").open("rb") as file:
        stored = Moved(file).load()
    state = stored["state"]
    assert (stored["array"].tolist(), stored["variant"]) == ([0, 1, 2], rt.Variant("rect", 1, 2))
    assert stored["entry"](state) == stored["program"].total(state) == rt.load(STATE, "c").total(state) == 9
    assert list(pickle.loads(pickle.dumps(state))) == [{"pos": 1, "vel": 2}] * 3


def test_a_later_format_is_named():
    function, (version, *contents) = rt.Variant("none").__reduce__()
    with pytest.raises(rt.Error, match="format 3, by a later futhark-rt"):
        function(version + 1, *contents)


def test_a_checkpoint_serves_a_later_process_and_a_moved_file(tmp_path):
    checkpoint = tmp_path / "state.pickle"
    checkpoint.write_bytes(pickle.dumps(rt.load(STATE, "c").init(3)))
    moved = shutil.copy(STATE, tmp_path / "moved.fut")
    said = run_python(f"""
import pickle, futhark_rt as rt
state = pickle.load(open({str(checkpoint)!r}, "rb"))
print(rt.load({str(moved)!r}, "c").total(state), rt.load({str(STATE)!r}, "c").total(state), len(state))
""")
    assert said == "9.0 9.0 3\n"


def test_an_edit_stops_a_pickled_entry_point_and_a_value_only_if_its_type_changes(tmp_path):
    main, part = tmp_path / "main.fut", tmp_path / "part.fut"
    main.write_text('import "part"\nentry make (n: i64) : []t = replicate n one\nentry size (xs: []t) = length xs + k')
    part.write_text("type t = (i32, i32)\ndef one : t = (1, 1)\ndef k = 0i64")
    program = rt.load(main, "c")
    pickles = [pickle.dumps(thing) for thing in (program, program.size, program.make(2))]
    part.write_text("type t = (i32, i32)\ndef one : t = (1, 1)\ndef k = 100i64")
    assert pickle.loads(pickles[1])(pickle.loads(pickles[2])) == 2  # the original is still running
    del program
    for code in pickles[:2]:
        with pytest.raises(rt.Error, match="main.fut has changed"):
            pickle.loads(code)
    assert rt.load(main, "c").size(pickle.loads(pickles[2])) == 102

    part.write_text("type t = (i64, i64)\ndef one : t = (1, 1)\ndef k = 0i64")
    with pytest.raises(TypeError, match="before its type changed"):
        rt.load(main, "c").size(pickle.loads(pickles[2]))


def test_a_program_from_a_string_carries_its_text(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("lib").mkdir()
    Path("lib/part.fut").write_text('import "deep"\ndef part = deep')
    Path("lib/deep.fut").write_text("def deep = 5i32")
    program = rt.compile('\ufeff-- import "gone"\r\nimport "lib/part"\r\ndef main (xs: []i32) = map (+ part) xs', "c")
    stored = pickle.dumps(program.main)
    del program
    shutil.rmtree("lib")
    assert np.array_equal(pickle.loads(stored)([1]), [6])
    with pytest.raises(rt.CompileError, match=r"\(string\).fut:2:"):
        rt.compile("\ndef main (x: i32) : bool = x")
