"""What the word decoders share to work on many words at once.

Word types alternate at random, so a branch on the type would cost more than all the rest. The
decoders instead carry state forward and drop words a vector at a time.
"""

from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

from footfall.events.codecs.vectors import Array, Vector, vector_step

STRETCH = 1024
"""This many words are decoded at a time, so that the steps meet in the L1 cache."""

LANES = 16

SLACK = 32
"""An array that is written a vector at a time needs this many items after the last one wanted."""

Scalar = Any
"""A NumPy integer inside a kernel, whose width matters to the optimiser."""

Columns = tuple[NDArray[np.int64], NDArray[np.uint16], NDArray[np.uint16], NDArray[np.uint8]]


@njit(cache=True, nogil=True)
def allocate(count: int) -> Columns:
    """The columns of `count` events, for a decoder to fill."""
    x, y = np.empty(count, np.uint16), np.empty(count, np.uint16)
    return np.empty(count, np.int64), x, y, np.empty(count, np.uint8)


@njit(cache=True, nogil=True, inline="always")
def scratch(count: int, dtype: Any) -> NDArray[Any]:
    """Room that starts on a cache line, so that no vector straddles two."""
    room = np.empty(count + 64, dtype)
    start = -np.int64(room.ctypes.data) % 64 // room.itemsize
    return room[start : start + count]


@njit(cache=True, nogil=True)
def pad(words: NDArray[Any], filler: int, padded: NDArray[Any]) -> None:
    """Copy `words`, so that a vector can begin at any of them."""
    for i in range(len(words)):
        padded[i] = words[i]
    padded[len(words) : len(words) + LANES] = filler


@njit(cache=True, nogil=True, inline="always")
def drop_zeros(values: NDArray[np.uint32], count: int) -> int:
    """Move those of the first `count` values that are not zero to the front, and count them."""
    values[count : count + SLACK] = 0
    kept = 0
    for at in range(0, count, 8):
        kept += _move_nonzero(values, at, kept)
    return kept


@vector_step(results=1)
def _move_nonzero(values: Array, at: Vector, to: Vector) -> Vector:
    items = values.load(at, 8)
    values.store(to, items.compress(items != 0))
    return (items != 0).bits().count_bits()


@vector_step(results=1)
def count_bits(value: Vector) -> Vector:
    return value.count_bits()


@vector_step(results=1)
def lowest_bit(value: Vector) -> Vector:
    """The place of the lowest set bit."""
    return ((value - 1) & (value ^ -1)).count_bits()
