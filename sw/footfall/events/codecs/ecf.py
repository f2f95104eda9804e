"""Metavision's ECF, the codec of events in its HDF5 files.

A block is a 32-bit count with two flags, a 64-bit time, runs of times, and then the places in one
of three forms: y, x and polarity packed in 24 bits; runs of y, with x and polarity packed in 12
bits; or runs of y, masks of x and runs of polarity.
"""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from footfall.events.arrays import Events
from footfall.events.errors import InputError

_MAX_EVENTS = 0xFFFF
_SLACK = 16
"""Zeros after the block, so that a step may read its few bytes before it checks the end."""


def decode_ecf(block: bytes) -> Events:
    head = int.from_bytes(block[:4], "little")
    count = head >> 2
    if len(block) >= 12 and count <= _MAX_EVENTS:
        data = np.frombuffer(block + bytes(_SLACK), np.uint8)
        out = Events.empty(count + 8)
        start_us = int.from_bytes(block[4:12], "little", signed=True)
        at = _times(data, 12, start_us, out.t[:count])
        if head & 2:
            at = _packed(data, at, 24, count, out.x, out.y, out.p)
        elif head & 1:
            at = _packed(data, _rows(data, at, out.y[:count]), 12, count, out.x, out.y, out.p)
        else:
            at = _masked(data, _rows(data, at, out.y[:count]), count, out.x, out.p)
        if at <= len(block):
            return out[:count]
    raise InputError("a block of its ECF-compressed events is damaged. Copy the file again.")


@njit(cache=True, nogil=True)
def _u8(data: NDArray[np.uint8], at: int) -> int:
    return int(np.int64(data[at]))


@njit(cache=True, nogil=True)
def _u16(data: NDArray[np.uint8], at: int) -> int:
    return _u8(data, at) | _u8(data, at + 1) << 8


@njit(cache=True, nogil=True)
def _times(data: NDArray[np.uint8], at: int, time: int, t: NDArray[np.int64]) -> int:
    """Like each step, return where it stopped: past the block's end, if that came too soon."""
    n = shift = 0
    while n < len(t) and at <= len(data) - _SLACK:
        step, run = _u8(data, at) >> 4, _u8(data, at) & 15
        at += 1
        if step == 15:
            time += run << (shift & 63)
            shift += 4
            continue
        if run == 15:
            run = _u16(data, at)
            at += 2
        time += step
        t[n : n + run] = time
        n, shift = n + run, 0
    return at


@njit(cache=True, nogil=True)
def _rows(data: NDArray[np.uint8], at: int, y: NDArray[np.uint16]) -> int:
    n = 0
    while n < len(y) and at <= len(data) - _SLACK:
        word = _u16(data, at)
        run = word & 31
        at += 2
        if run == 31:
            run = _u16(data, at)
            at += 2
        y[n : n + run] = word >> 5
        n += run
    return at


@njit(cache=True, nogil=True)
def _packed(
    data: NDArray[np.uint8],
    at: int,
    bits: int,
    count: int,
    x: NDArray[np.uint16],
    y: NDArray[np.uint16],
    p: NDArray[np.uint8],
) -> int:
    """Four values of `bits` bits lie in three words; a split value has its low part first."""
    third, word_bytes = bits // 3, bits // 6
    for n in range(0, count, 4):
        if at > len(data) - _SLACK:
            break
        a, b, c = _u16(data, at), _u16(data, at + word_bytes), _u16(data, at + 2 * word_bytes)
        if bits == 24:
            a |= _u16(data, at + 2) << 16
            b |= _u16(data, at + 6) << 16
            c |= _u16(data, at + 10) << 16
        values = (
            a >> third,
            a & (1 << third) - 1 | b >> 2 * third << third,
            b & (1 << 2 * third) - 1 | c >> bits << 2 * third,
            c & (1 << bits) - 1,
        )
        for i in range(4):
            x[n + i], p[n + i] = values[i] >> 1 & 0x7FF, values[i] & 1
            if bits == 24:
                y[n + i] = values[i] >> 12 & 0x7FF
        at += 3 * word_bytes
    return at


@njit(cache=True, nogil=True)
def _masked(
    data: NDArray[np.uint8], at: int, count: int, x: NDArray[np.uint16], p: NDArray[np.uint8]
) -> int:
    n = 0
    while n < count and at <= len(data) - _SLACK:
        word = _u16(data, at)
        at += 2
        for offset in range(6):
            x[n] = (word >> 5) + offset
            n += (word | 32) >> 5 - offset & 1
    n = 0
    while n < count and at <= len(data) - _SLACK:
        polarity, run = data[at] >> 7, _u8(data, at) & 127
        at += 1
        if run == 127:
            run = _u16(data, at)
            at += 2
        p[n : n + run] = polarity
        n += run
    return at
