import array
import ctypes
import math

import futhark_rt as rt
import ml_dtypes
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

NUMBERS = [np.dtype(t) for t in ("?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8")]
NUMBERS.append(np.dtype(ml_dtypes.bfloat16))
OTHERS = [np.dtype(t) for t in ("c8", "c16", ">i4", "S3", "U3", "M8[s]", "u1,f4", "f4,f4", "g")]

shapes = st.lists(st.integers(0, 40), max_size=5).filter(lambda s: math.prod(n + 1 for n in s) < 20000).map(tuple)
seeds = st.integers(0, 2**32 - 1)


@st.composite
def layouts(draw, shape, dtype):
    """Gives bytes, and a function that views them as an array: permuted, stepped, reversed and misaligned."""
    order = draw(st.permutations(range(len(shape))))
    steps = [draw(st.sampled_from([1, 1, -1, 2, -3])) for _ in shape]
    padding = draw(st.sampled_from([0, 0, 0, 1]))  # as in a field of a packed struct
    strides, offset, size = [0] * len(shape), draw(st.integers(0, 9)), dtype.itemsize + padding
    for dim in order:
        strides[dim] = steps[dim] * size
        offset += max(0, -strides[dim] * max(shape[dim] - 1, 0))
        size *= abs(steps[dim]) * max(shape[dim], 1)
    memory = np.random.default_rng(draw(seeds)).integers(0, 256, size + 32, np.uint8)
    return memory, lambda bytes_: np.ndarray(shape, dtype, bytes_, offset, strides)


def expected_conversion(values, dtype):
    """NumPy's, and where that is undefined the documented one: saturate, with 0 for NaN."""
    values = values.view(np.uint8) != 0 if values.dtype.kind == "b" else values  # ml_dtypes takes the byte's value
    with np.errstate(all="ignore"):
        if values.dtype.kind in "biu" or dtype.kind not in "iu":
            return values.astype(dtype)
        limits = np.iinfo(dtype)
        exact = [
            0 if math.isnan(v) else int(max(limits.min, min(limits.max, v)))
            for v in values.astype("f8").ravel().tolist()
        ]
        return np.array(exact, dtype).reshape(values.shape)


def assert_same_values(actual, expected):
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    with np.errstate(all="ignore"):
        numbers = ~np.isnan(expected)
        assert np.array_equal(~np.isnan(actual), numbers)
    assert actual[numbers].tobytes() == expected[numbers].tobytes()


@given(st.data(), shapes, st.sampled_from(NUMBERS + OTHERS))
def test_a_copy_moves_the_bytes_of_its_elements_and_no_others(data, shape, dtype):
    (src_bytes, src_of), (dst_bytes, dst_of) = data.draw(layouts(shape, dtype)), data.draw(layouts(shape, dtype))
    expected = dst_bytes.copy()
    raw = f"V{dtype.itemsize}"
    dst_of(expected).view(raw)[...] = src_of(src_bytes).view(raw)
    rt.copy(dst_of(dst_bytes), src_of(src_bytes))
    assert dst_bytes.tobytes() == expected.tobytes()


@given(st.data(), shapes, st.sampled_from(NUMBERS), st.sampled_from(NUMBERS))
def test_a_converting_copy_equals_astype(data, shape, from_type, to_type):
    (src_bytes, src_of), (dst_bytes, dst_of) = data.draw(layouts(shape, from_type)), data.draw(layouts(shape, to_type))
    if from_type.kind == to_type.kind == "b":
        src_bytes &= 1
    src, dst, untouched = src_of(src_bytes), dst_of(dst_bytes), dst_bytes.copy()
    rt.copy(dst, src)
    assert_same_values(dst, expected_conversion(src, to_type))
    dst_of(untouched).view(f"V{to_type.itemsize}")[...] = dst.view(f"V{to_type.itemsize}")
    assert dst_bytes.tobytes() == untouched.tobytes()


@given(st.data(), shapes, st.sampled_from(NUMBERS[1:]), st.sampled_from([None, *NUMBERS]))
def test_ascontiguous_equals_numpys(data, shape, from_type, to_type):
    memory, view = data.draw(layouts(shape, from_type))
    dense = rt.ascontiguous(view(memory), to_type)
    assert type(dense) is np.ndarray
    assert dense.flags.c_contiguous
    assert_same_values(dense, expected_conversion(view(memory), from_type if to_type is None else to_type))


def test_overlap_broadcast_and_a_copy_large_enough_for_threads():
    square = np.arange(1500 * 1500, dtype=np.int32).reshape(1500, 1500)
    expected = square.T.copy()
    rt.copy(square, square.T)
    assert np.array_equal(square, expected)
    rt.copy(square, np.broadcast_to(np.arange(1500.0), square.shape))
    assert (square == np.arange(1500)).all()


def test_ascontiguous_keeps_the_kind_and_copies_only_if_it_must():
    dense = np.arange(6, dtype=np.uint8).reshape(2, 3)
    assert rt.ascontiguous(dense) is dense
    assert rt.ascontiguous(dense, "uint8") is dense
    for spelling in ("float32", "f4", np.float32, np.dtype("float32")):
        assert rt.ascontiguous(dense, spelling).dtype == np.float32
    assert rt.ascontiguous(dense, "bfloat16").dtype == ml_dtypes.bfloat16
    view = rt.ascontiguous(memoryview(b"abcdef")[::2])
    assert (type(view), view.tobytes()) == (memoryview, b"ace")
    other = rt.ascontiguous(array.array("h", [1, -2]), float)
    assert (type(other), np.asarray(other).tolist()) == (rt.Array, [1.0, -2.0])


def test_the_standard_librarys_buffers():
    dst = (ctypes.c_double * 3)()
    rt.copy(dst, array.array("q", [1, -2, 3]))
    assert list(dst) == [1, -2, 3]
    text = bytearray(3)
    rt.copy(text, b"abc")
    text.append(ord("d"))  # which an unreleased buffer would prevent
    assert text == b"abcd"


INNER = np.dtype([("a", "u1"), ("b", "f4")], align=True)
RECORD = np.dtype([("x", "f8"), ("y", "i2"), ("inner", INNER, 2), ("z", "f4"), ("w", "u1")])


@given(st.data(), shapes, st.sets(st.sampled_from(RECORD.names), min_size=1), st.sampled_from([np.asarray, memoryview]))
def test_a_copy_of_some_fields_leaves_the_others(data, shape, names, lend):
    names = [name for name in RECORD.names if name in names]
    (src_bytes, src_of), (dst_bytes, dst_of) = data.draw(layouts(shape, RECORD)), data.draw(layouts(shape, RECORD))
    expected = dst_bytes.copy()
    for name in names:
        to, of = dst_of(expected)[name], src_of(src_bytes)[name]
        for a, b in [(to[part], of[part]) for part in INNER.names] if name == "inner" else [(to, of)]:
            a.view(f"V{a.itemsize}")[...] = b.view(f"V{a.itemsize}")
    rt.copy(lend(dst_of(dst_bytes)[names]), src_of(src_bytes)[names])
    assert dst_bytes.tobytes() == expected.tobytes()


def test_fields_that_overlap_are_read_first():
    numbers = np.arange(11.0)
    ends = np.dtype({"names": ["x", "z"], "formats": ["f8", "f8"], "offsets": [0, 16]})
    rt.copy(numbers[2:].view(ends), numbers[:-2].view(ends))
    assert numbers.tolist() == [0, 1, 0, 3, 2, 3, 6, 5, 6, 9, 8]


@given(st.data(), shapes, st.sampled_from(NUMBERS[1:-1]), st.sampled_from(NUMBERS[1:-1]), st.booleans(), st.booleans())
def test_big_endian_numbers_are_converted(data, shape, from_type, to_type, from_big, to_big):
    src_bytes, src_of = data.draw(layouts(shape, from_type.newbyteorder(">") if from_big else from_type))
    dst_bytes, dst_of = data.draw(layouts(shape, to_type.newbyteorder(">") if to_big else to_type))
    rt.copy(dst_of(dst_bytes), src_of(src_bytes))
    expected = expected_conversion(src_of(src_bytes).astype(from_type), to_type)
    assert_same_values(dst_of(dst_bytes).astype(to_type), expected)


def test_a_masked_array_is_refused_in_every_layout():
    masked = np.ma.masked_equal([[1.0, 2], [3, 4]], 2)
    for layout in (masked, masked.T, masked[0], np.ma.zeros(2, "f4,f4")):
        with pytest.raises(TypeError, match="masked array"):
            rt.ascontiguous(layout)


class OnlyDlpack:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


class OldDlpack(OnlyDlpack):
    def __init__(self, array):
        super().__init__(array)
        self.__dlpack__ = lambda stream=None: array.__dlpack__(stream=stream)


@pytest.mark.parametrize("producer", [OnlyDlpack, OldDlpack])
def test_arrays_that_offer_only_dlpack(producer):
    src, dst = np.arange(12).reshape(3, 4)[::-1, 1:], np.zeros((3, 3), np.float32)
    rt.copy(OnlyDlpack(dst.T), producer(src))
    assert np.array_equal(dst.T, src)
    assert np.array_equal(np.from_dlpack(rt.ascontiguous(producer(src))), src)


def read_only(array):
    array.flags.writeable = False
    return array


@pytest.mark.parametrize(
    ("dst", "src", "error", "message"),
    [
        (np.zeros((2, 3)), np.ones((3, 2)), ValueError, r"dst has shape \(2, 3\), and src \(3, 2\)"),
        (np.zeros(3), np.ones((1, 3)), ValueError, r"dst has shape \(3,\), and src \(1, 3\)"),
        (read_only(np.zeros(3)), np.ones(3), ValueError, "dst is read-only"),
        (OnlyDlpack(read_only(np.zeros(3))), np.ones(3), ValueError, "dst is read-only"),
        (b"abc", b"def", ValueError, "dst is read-only"),
        (np.lib.stride_tricks.as_strided(np.zeros(1), (3,), (0,)), np.ones(3), ValueError, "dst"),
        (np.zeros(3), np.ones(3, complex), TypeError, "cannot convert complex128 to float64"),
        (np.zeros(3), np.ones(3, ">c8"), TypeError, "cannot convert >c8 to float64"),
        (OldDlpack(np.zeros(3)), np.ones(3), ValueError, "dst is read-only"),
        (np.zeros(3), np.ma.ones(3), TypeError, "src: it is a masked array"),
        (np.ma.zeros(3), np.ones(3), TypeError, "dst: it is a masked array"),
        (np.zeros(3, "M8[s]"), np.ones(3, "M8[D]"), TypeError, r"cannot convert datetime64\[D\]"),
        (np.zeros(3, object), np.ones(3, object), TypeError, "dst: its elements are Python objects"),
        (np.zeros(3, "i4,O"), np.ones(3, "i4,O"), TypeError, "Python objects"),
        (np.zeros(3), [1, 2, 3], TypeError, "src: expected an array .*, got list"),
        (None, np.ones(3), TypeError, "dst: expected an array .*, got NoneType"),
        (np.zeros((1,) * 33), np.ones((1,) * 33), ValueError, "33 dimensions, and the limit is 32"),
    ],
)
def test_a_mistake_is_named_and_writes_nothing(dst, src, error, message):
    before = dst.copy() if isinstance(dst, np.ndarray) else None
    with pytest.raises(error, match=message):
        rt.copy(dst, src)
    assert before is None or np.array_equal(dst, before)
    assert rt.ascontiguous(np.arange(4)[::2]).tolist() == [0, 2]
