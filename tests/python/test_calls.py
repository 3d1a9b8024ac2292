"""Values into and out of a program, on each backend."""

import ctypes
import gc
import pickle
import weakref

import futhark_rt as rt
import numpy as np
import pytest
from conftest import SUBJECT, subject_on
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as np_st

INTEGERS = [np.iinfo(name) for name in ("i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8")]
SCALARS = (0, 0, 0, 0, 0, 0, 0, 0, 0.0, 0.0, 0.0, False)


def floats(*values):
    return np.array(values, np.float32)


def listed(array):
    return np.asarray(array).tolist()


@given(
    st.tuples(
        *(st.integers(limits.min, limits.max) for limits in INTEGERS),
        *(st.floats(width=width, allow_nan=False) for width in (16, 32, 64)),
        st.booleans(),
    )
)
def test_scalars_come_back_unchanged(values):
    result = subject_on("c").scalars(*values)
    assert repr(result) == repr(values)


def test_scalars_from_numpy_and_at_their_limits(prog):
    lowest = (*(limits.min for limits in INTEGERS), -65504.0, -0.5, -1e300, False)
    assert prog.scalars(*lowest) == lowest
    highest = (*(limits.dtype.type(limits.max) for limits in INTEGERS), np.float16(1.5), 2, np.float32(3), np.True_)
    assert prog.scalars(*highest) == highest
    assert prog.unit((), {}) == ()


@pytest.mark.parametrize("index", range(8))
def test_an_integer_that_does_not_fit_is_refused(cpu, index):
    for value in (INTEGERS[index].min - 1, INTEGERS[index].max + 1):
        with pytest.raises(OverflowError, match=f"argument {index + 1} .*: {value} does not fit"):
            cpu.scalars(*SCALARS[:index], value, *SCALARS[index + 1 :])


@given(
    np_st.arrays(np.float32, np_st.array_shapes(min_dims=2, max_dims=2, min_side=0), elements=st.integers(-99, 99)),
    st.sampled_from([1, -1, 2]),
    st.booleans(),
)
def test_any_layout_is_an_argument(xs, step, transposed):
    view = (xs.T if transposed else xs)[::step]
    result = np.asarray(subject_on("multicore").scale(view, 3))
    assert result.dtype == np.float32
    assert np.array_equal(result, view * 3)


def test_arrays_strided_misaligned_empty_and_listed(prog):
    xs = np.arange(12, dtype=np.float32).reshape(3, 4)
    result = prog.scale(prog.scale(xs.T[::-1], 2), 0.5)
    assert (result.shape, result.dtype, result.ndim, result.size, len(result)) == ((4, 3), np.float32, 2, 12, 4)
    assert listed(result) == xs.T[::-1].tolist()
    assert np.from_dlpack(result, device="cpu").tolist() == xs.T[::-1].tolist()
    misaligned = np.frombuffer(b"x" + floats(1, 2).tobytes(), np.float32, offset=1)
    assert listed(prog.add(misaligned, [10, 20.5])) == [11, 22.5]
    assert np.asarray(prog.scale(xs[:0], 2)).shape == (0, 4)
    assert listed(prog.same([])) == []


def test_a_result_is_either_side_of_a_copy_and_crosses_backends(prog, cpu):
    result = prog.scale([[1, 2], [3, 4]], 1)
    host = np.zeros((2, 2), np.int8)
    rt.copy(host.T, result)
    assert host.tolist() == [[1, 3], [2, 4]]
    rt.copy(result, host)
    assert listed(cpu.scale(result, 2)) == listed(prog.scale(cpu.scale(result, 2), 1)) == [[2, 6], [4, 8]]
    converted = rt.ascontiguous(result, "int16")
    assert (converted.device, converted.dtype, listed(converted)) == (result.device, np.int16, host.tolist())


def test_an_opencl_array_goes_to_another_context():
    array = subject_on("opencl").same([1, 2])
    other = rt.load(SUBJECT, "opencl")
    assert listed(other.add(array, array)) == [2, 4]
    with pytest.raises(BufferError, match="numpy.asarray"):
        np.from_dlpack(array)
    with pytest.raises(ValueError, match="without a copy"):
        np.asarray(array, copy=False)


def test_nothing_is_copied_on_the_way_in_or_out(cpu):
    xs = floats(1, 2, 3)
    same = cpu.same(xs)
    assert np.asarray(same).ctypes.data == np.from_dlpack(same).ctypes.data == xs.ctypes.data
    fresh = cpu.add(xs, xs)
    np.asarray(fresh)[0] = 7
    assert np.from_dlpack(fresh).tolist() == memoryview(fresh).tolist() == [7, 4, 6]
    assert np.shares_memory(np.asarray(cpu.same(fresh)), np.asarray(fresh))
    assert not np.shares_memory(np.from_dlpack(fresh, copy=True), np.asarray(fresh))


def test_a_result_keeps_alive_the_argument_that_it_aliases_and_no_other(cpu):
    xs, ys, zs = floats(1, 2), floats(3, 4), np.array([5, 6], np.int32)
    watched = [weakref.ref(array) for array in (xs, ys, zs)]
    same, fresh, counter = np.from_dlpack(cpu.same(xs)), cpu.add(ys, ys), cpu.make(zs)
    del xs, ys, zs
    assert [ref() is not None for ref in watched] == [True, False, True]
    assert (same.tolist(), listed(fresh), cpu.total(counter)) == ([1, 2], [6, 8], 12)
    del same, counter
    assert [ref() for ref in watched] == [None] * 3


def test_feeding_a_result_back_builds_no_chain(cpu):
    xs = floats(1)
    for _ in range(100_000):
        xs = cpu.same(xs)
    assert listed(xs) == [1]
    del xs  # a chain would overflow the stack here


def test_results_outlive_their_program():
    program = rt.load(SUBJECT, "multicore")
    entry, result = program.add, program.add([1], [2])
    del program
    gc.collect()
    assert listed(entry(result, result)) == [6]
    del entry
    assert listed(result) == [3]


def test_an_alias_of_read_only_memory_is_read_only(cpu):
    result = cpu.same(np.frombuffer(floats(1, 2).tobytes(), np.float32))
    assert not np.asarray(result).flags.writeable
    assert not np.from_dlpack(result).flags.writeable
    with pytest.raises(ValueError, match="read-only"):
        rt.copy(result, floats(0, 0))
    with pytest.raises(BufferError, match="without a copy"):
        result.__dlpack__(copy=False)


def test_a_result_is_aligned_for_jax(cpu):
    results = [cpu.scale(np.ones((1, size), np.float32), 2) for size in (1, 5, 16, 1000, 40_000) for _ in range(4)]
    assert {np.asarray(result).ctypes.data % 64 for result in (*results, cpu.constant())} == {0}


def test_an_export_that_copies_says_so(prog):
    pointer_of = ctypes.PYFUNCTYPE(ctypes.POINTER(ctypes.c_uint64), ctypes.py_object, ctypes.c_char_p)(
        ("PyCapsule_GetPointer", ctypes.pythonapi)
    )
    result = prog.add([1], [2])
    for copy in (None, True):
        capsule = result.__dlpack__(max_version=(1, 0), dl_device=(1, 0), copy=copy)
        assert pointer_of(capsule, b"dltensor_versioned")[3] == (2 if copy or result.device != "cpu" else 0)


def test_a_result_prints_indexes_and_compares_as_an_array(prog):
    result = prog.scale([[0, 1], [2, 0]], 1)
    assert repr(result[1]) == repr(floats(2, 0))
    assert repr(prog.same([1, 2])) == f"futhark_rt.Array([1., 2.], dtype=float32, device={result.device})"
    assert (str(result), result[0, 1], [row.sum() for row in result]) == ("[[0. 1.]\n [2. 0.]]", 1, [1, 2])
    assert (result == 0).tolist() == (~(result != 0)).tolist() == (1 > result).tolist() == [[1, 0], [0, 1]]  # noqa: SIM300
    assert (result == result).all()
    assert (2 in result, 5 in result, bool(prog.same([0]))) == (True, False, False)
    assert (1 - result * 2).tolist() == [[1, -1], [-3, 1]]
    with pytest.raises(ValueError, match="ambiguous"):
        bool(result)
    with pytest.raises(TypeError, match="cannot be compared"):
        assert prog.pairs(([1], [2])) == prog.pairs(([1], [2]))


def test_any_byte_but_zero_is_true(prog):
    for size in (3, 8, 21):
        for at in (0, size - 1):
            stored = np.zeros(size, np.uint8)
            stored[[1, at]] = 1, 254
            for mask in (stored.view(bool), stored.view(bool)[::-1]):
                total, inverse = prog.count(mask)
                assert (total, np.asarray(inverse).tobytes()) == (2, (mask.view(np.uint8) == 0).tobytes())
            assert stored[at] == 254


def test_big_endian_arguments(prog):
    xs = np.arange(6, dtype=">f4").reshape(2, 3)
    assert listed(prog.scale(xs, xs[0, 2])) == listed(prog.scale(xs.T, 2)[...].T) == (xs * 2).tolist()


def test_writing_to_a_result_changes_no_constant_and_no_other_result(prog):
    rt.copy(prog.constant(), np.zeros(4))
    assert listed(prog.constant()) == [0, 3, 6, 9]
    first, second = prog.twice([1, 2])
    rt.copy(first, np.zeros(2))
    assert (listed(first), listed(second)) == ([0, 0], [2, 3])


def test_a_consumed_argument_is_never_overwritten(prog):
    for xs in (floats(1, 2), prog.add([1, 2], [0, 0])):
        assert listed(prog.overwrite(xs)) == [99, 2]
        assert listed(prog.overwrite_field((0, xs))[1]) == [99, 2]
        assert listed(xs) == [1, 2]
    counts = np.array([5, 6], np.int32)
    pairs = prog.pairs((counts, [1, 2]))
    assert (list(prog.overwrite_pairs(pairs)), list(pairs)) == ([(99, 99), (6, 2)], [(5, 1), (6, 2)])
    counter = prog.make(counts)
    assert (prog.total(prog.clear(counter)), prog.total(counter), counts.tolist()) == (7, 12, [5, 6])


def test_tuples_records_and_sums(prog):
    xs, rest = prog.nested((7, (True, floats(1, 2))))
    assert (listed(xs), rest) == ([1, 2], (7, False))
    record = prog.rename({"weights": [0.5], "name": 4})
    assert (record["name"], listed(record["weights"])) == (5, [0.5])
    assert prog.grow(rt.Variant("circle", 2)) == rt.Variant("rect", 2.0, 2.0)
    assert prog.grow(prog.grow(rt.Variant("rect", 1, 2))) == rt.Variant("circle", 1.0)
    path = prog.follow(rt.Variant("path", [1, 2, 3]))
    assert (path.name, listed(*path.payload)) == ("path", [1, 2, 3])
    assert prog.follow(rt.Variant("lost")) == rt.Variant("lost")


def test_arrays_of_tuples_and_of_sums(prog):
    pairs = prog.pairs(prog.pairs(([1, 2, 3], floats(4, 5, 6))))
    assert (pairs.shape, pairs[-1], list(pairs)) == ((3,), (3, 6), [(1, 4), (2, 5), (3, 6)])
    assert [listed(column) for column in pairs.unzip()] == [[1, 2, 3], [4, 5, 6]]
    assert list(prog.shapes(rt.Variant("circle", 3))) == [rt.Variant("circle", 3), rt.Variant("none")]


def test_values_and_entry_points_are_pickled(prog):
    total, counter, array, variant = pickle.loads(
        pickle.dumps((prog.total, prog.make([1, 2]), prog.same([3]), rt.Variant("rect", 1, 2)))
    )
    assert (total(counter), listed(array), variant) == (4, [3], rt.Variant("rect", 1, 2))
    assert list(prog.pairs(pickle.loads(pickle.dumps(prog.pairs(([1], [2])))))) == [(1, 2)]


@pytest.mark.parametrize(
    ("entry", "arguments", "error", "message"),
    [
        ("same", [np.zeros(2)], TypeError, r"same\(\): argument 1 \(xs\): expected \[\]f32 .* of float64"),
        ("same", [np.zeros((2, 2), "f4")], ValueError, r"expected \[\]f32, got an array of shape \(2, 2\)"),
        ("same", [np.ma.ones(2, "f4")], TypeError, "masked array"),
        ("same", [[1, np.ma.masked]], TypeError, "masked array"),
        ("scale", [[np.ma.ones(2)], 1], TypeError, "masked array"),
        ("spin", [np.ma.array(1, mask=True)], TypeError, "masked array"),
        ("same", [np.zeros(2, ">f8")], TypeError, "an array of big-endian float64"),
        ("same", [None], TypeError, "got NoneType"),
        ("same", [["a"]], TypeError, "expected elements of float32"),
        ("same", [], TypeError, "takes 1 argument, got 0"),
        ("make", [[1.5]], TypeError, "expected elements of int32, got float64"),
        ("make", [[2**31]], OverflowError, "2147483648 does not fit int32"),
        ("spin", [1.5], TypeError, "expected i64, got float"),
        ("scale", [[[1]], "2"], TypeError, r"argument 2 \(k\): expected f32, got str"),
        ("add", [[1, 2], [1]], ValueError, r"invalid sizes.*\(2,\) for argument 1 \(xs\), \(1,\) for argument 2"),
        ("gather", [[1, 2], [0, 5]], rt.Error, r"(?s)gather\(\): Index \[5\] out of bounds.*subject.fut:"),
        ("nested", [(1, (2, [3]))], TypeError, "field 1: field 0: expected bool, got int"),
        ("nested", [(1,)], TypeError, "got a tuple of 1"),
        ("rename", [{"name": 1}], TypeError, r"expected the fields \['name', 'weights'\]"),
        ("grow", [rt.Variant("square")], ValueError, "not 'square'"),
        ("grow", [rt.Variant("rect", 1)], TypeError, "#rect has a payload of 2, got 1"),
        ("follow", [rt.Variant("path", 1)], TypeError, r"value 0 of #path: expected \[\]i32, got int"),
        ("pairs", [([1, 2], [3])], ValueError, "different shapes"),
        ("pairs", [[(1, 2), (3, 4)]], TypeError, "an array for each field"),
        ("total", [3], TypeError, "expected counter.t"),
    ],
)
def test_a_mistake_is_named_and_the_next_call_works(prog, entry, arguments, error, message):
    with pytest.raises(error, match=message):
        prog[entry](*arguments)
    assert listed(prog.gather([1, 2], [1, 0])) == [2, 1]


def test_an_opaque_value_goes_only_where_it_fits(cpu):
    shapes = cpu.shapes(rt.Variant("none"))
    with pytest.raises(TypeError, match=r"expected counter.t, got \[\]shape"):
        cpu.total(shapes)
    with pytest.raises(TypeError, match="belongs to another program"):
        cpu.pairs(subject_on("c").pairs(([1], [2])))
    with pytest.raises(IndexError, match=r"outside the shape \(2,\)"):
        shapes[2]
