"""The two encodings of events that come from iniVation's libcaer."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from footfall.events.arrays import Events

POLARITY_EVENT = np.dtype("<u8")
_TIME_HIGH, _TIME_LOW, _COLUMN, _EVENT, _BASE, _VECTOR = range(6)


def polarity_events(records: NDArray[np.uint64], base_us: int, *, only_valid: bool) -> Events:
    """From 8-byte records: a valid bit, polarity, y and x, then 31 bits of time."""
    out = Events.empty(len(records))
    _polarity_events(records, base_us, out.t, out.x, out.y, out.p)
    if only_valid and not np.bitwise_and.reduce(records) & 1:
        return out[records & 1 == 1]
    return out


def compressed_events(words: NDArray[np.uint16], base_us: int) -> Events:
    """From one packet of the ROS driver's `libcaer_cmp` words, which run column by column."""
    out = Events.empty(len(words) + 7 * int(np.count_nonzero(words >> 12 == _VECTOR)))
    return out[: _compressed_events(words, base_us, out.t, out.x, out.y, out.p)]


@njit(cache=True, nogil=True)
def _polarity_events(
    records: NDArray[np.uint64],
    base_us: int,
    t: NDArray[np.int64],
    x: NDArray[np.uint16],
    y: NDArray[np.uint16],
    p: NDArray[np.uint8],
) -> None:
    for i in range(len(records)):
        record = np.int64(records[i])
        t[i] = base_us + (record >> 32 & 0x7FFFFFFF)
        x[i], y[i], p[i] = record >> 17 & 0x7FFF, record >> 2 & 0x7FFF, record >> 1 & 1


@njit(cache=True, nogil=True)
def _compressed_events(
    words: NDArray[np.uint16],
    base_us: int,
    t: NDArray[np.int64],
    x: NDArray[np.uint16],
    y: NDArray[np.uint16],
    p: NDArray[np.uint8],
) -> int:
    n = time = column = base = polarity = 0
    for word in words:
        kind, value = word >> 12, word & 0xFFF
        if kind == _TIME_HIGH:
            time = value << 12 | time & 0xFFF
        elif kind == _TIME_LOW:
            time = time & ~0xFFF | value
        elif kind == _COLUMN:
            column = value & 0x7FF
        elif kind == _EVENT:
            t[n], x[n], y[n], p[n] = base_us + time, column, value & 0x7FF, value >> 11
            n += 1
        elif kind == _BASE:
            base, polarity = value & 0x7FF, value >> 11
        elif kind == _VECTOR:
            for bit in range(8):
                t[n], x[n], y[n], p[n] = base_us + time, column, base + bit, polarity
                n += value >> bit & 1
            base = min(base + 8, 0x8000)
    return n
