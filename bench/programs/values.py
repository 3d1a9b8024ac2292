"""Values in Futhark's binary format."""

import math
import re
import struct
from collections.abc import Iterator
from typing import Any

import numpy as np
import numpy.typing as npt

Array = npt.NDArray[Any]

HEADER = struct.Struct("<2sB4s")  # the mark and version, the rank, and the type
MARK = b"b\x02"
WORD = re.compile(rb"\s*(\S+)")


def dtype_of(name: str) -> np.dtype[Any]:
    return np.dtype("?" if name == "bool" else f"<{name[0]}{int(name[1:]) // 8}")


def encode(array: Array) -> bytes:
    name = "bool" if array.dtype == bool else f"{array.dtype.kind}{array.itemsize * 8}"
    header = HEADER.pack(MARK, array.ndim, name.rjust(4).encode())
    return header + struct.pack(f"<{array.ndim}q", *array.shape) + array.tobytes()


def decode(data: bytes) -> Iterator[Array]:
    """Whole numbers may stand between the values as text."""
    at = 0
    while word := WORD.match(data, at):
        if not word[1].startswith(MARK):
            yield np.array(int(word[1]))
            at = word.end()
            continue
        _, rank, name = HEADER.unpack_from(data, word.start(1))
        at = word.start(1) + HEADER.size
        shape = struct.unpack_from(f"<{rank}q", data, at)
        array = np.frombuffer(data, dtype_of(name.decode().strip()), math.prod(shape), at + 8 * rank)
        yield array.reshape(shape)
        at += 8 * rank + array.nbytes


def are_close(ours: bytes, theirs: bytes) -> bool:
    """To the tolerance of `futhark test`."""
    left, right = list(decode(ours)), list(decode(theirs))
    return [a.shape for a in left] == [b.shape for b in right] and all(
        np.allclose(a, b, rtol=2e-3, atol=1e-5, equal_nan=True) if a.dtype.kind == "f" else np.array_equal(a, b)
        for a, b in zip(left, right, strict=True)
    )
