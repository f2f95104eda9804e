"""Prophesee's EVT2.0 words, to and from events."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from footfall.events.arrays import Events
from footfall.events.codecs.simd import LANES, SLACK, STRETCH, lowest_bit, pad, scratch
from footfall.events.codecs.vectors import Array, Vector, vector_step
from footfall.events.codecs.wraps import jump_memory, unwrap
from footfall.events.errors import InputError

TIME_HIGH = 0x8
LOW_BITS = 6
HIGH_BITS = 28
HIGH_MASK = (1 << HIGH_BITS) - 1
WRAP_US = 1 << (HIGH_BITS + LOW_BITS)
NEAR_HIGHS = 1 << 14
"""About a second, in time words."""

_FILLER = 0xE << HIGH_BITS
_BRIDGE = 1 << (HIGH_BITS - 2)
_MAX_GAP_US = 1 << 54


class Evt2Decoder:
    """Words to events, in pieces of any length.

    `untimed` counts the events skipped because no time word had come yet.
    """

    def __init__(self) -> None:
        self.untimed = 0
        self._high: int | None = None
        self._jump = jump_memory()

    @property
    def time_us(self) -> int | None:
        """How far the time words have got: no event to come is earlier."""
        return None if self._high is None else self._high << LOW_BITS

    def feed(self, words: NDArray[np.uint32]) -> Events:
        words = np.ascontiguousarray(words, np.uint32)
        if self._high is None:
            start = first_of(words >> HIGH_BITS == TIME_HIGH)
            self.untimed += int(np.count_nonzero(words[:start] >> HIGH_BITS < 2))
            if start == len(words):
                return Events.empty(0)
            words = words[start:]
            self._high = int(words[0]) & HIGH_MASK
        out = Events.empty(len(words) + SLACK)
        count, self._high = _decode(words, self._high, self._jump, out.t, out.x, out.y, out.p)
        return out[:count]


class Evt2Encoder:
    """Events to words, with a time word only where the time's high part changes.

    Words hold time modulo `WRAP_US`, so a decoder gives it from the last multiple of that before
    the first event. Extra time words bridge a long gap, so that it counts every wrap.
    """

    def __init__(self) -> None:
        self._high: int | None = None

    def feed(self, events: Events) -> NDArray[np.uint32]:
        if not len(events):
            return np.empty(0, np.uint32)
        high = (int(events.t[0]) >> LOW_BITS) - 1 if self._high is None else self._high
        ends = (int(events.t.min()), int(events.t.max()), high << LOW_BITS)
        span_us = max(ends) - min(ends)
        if span_us > _MAX_GAP_US:
            raise InputError("EVT2 cannot hold a gap of over 500 years. Write .npz instead.")
        bridges = 0
        if span_us >> LOW_BITS > _BRIDGE:
            bridges = int((np.diff(events.t >> LOW_BITS, prepend=high).clip(0) // _BRIDGE).sum())
        words = np.empty(2 * len(events) + bridges, np.uint32)
        count, self._high = _encode(events.t, events.x, events.y, events.p, high, words)
        return words[:count]


def first_of(flags: NDArray[np.bool_]) -> int:
    """The index of the first flag that is set, or the number of flags."""
    return int(flags.argmax()) if flags.any() else len(flags)


@njit(cache=True, nogil=True)
def _decode(
    words: NDArray[np.uint32],
    high: int,
    jump: NDArray[np.int64],
    t: NDArray[np.int64],
    x: NDArray[np.uint16],
    y: NDArray[np.uint16],
    p: NDArray[np.uint8],
) -> tuple[int, int]:
    """Each run of event words is unpacked a vector at a time. The next overwrites the excess."""
    padded, n = scratch(STRETCH + SLACK, np.uint32), 0
    for first in range(0, len(words), STRETCH):
        stretch, at = words[first : first + STRETCH], 0
        pad(stretch, _FILLER, padded)
        while at < len(stretch):
            others = _unpack(padded, at, high << LOW_BITS, t, x, y, p, n)
            if not others:
                at, n = at + LANES, n + LANES
                continue
            at, n = at + lowest_bit(others), n + lowest_bit(others)
            while at < len(stretch) and padded[at] >> HIGH_BITS > 1:
                word = int(np.int64(padded[at]))
                if word >> HIGH_BITS == TIME_HIGH:
                    high = unwrap(high, word & HIGH_MASK, HIGH_BITS, NEAR_HIGHS, jump)
                at += 1
    return n, high


@vector_step(results=1)
def _unpack(
    words: Array, at: Vector, base_us: Vector, t: Array, x: Array, y: Array, p: Array, n: Vector
) -> Vector:
    """Write these words as events, and give a bit for each that is none."""
    halves = words.load(at, LANES).view(16)
    low, high = (halves.pick(range(half, 2 * LANES, 2)) for half in (0, 1))
    t.store(n, (high >> 6 & 0x3F).to(64) | base_us)
    x.store(n, (high << 5 | low >> 11) & 0x7FF)
    y.store(n, low & 0x7FF)
    p.store(n, high >> 12)
    return (high >> 13 != 0).bits()


@njit(cache=True, nogil=True)
def _encode(
    t: NDArray[np.int64],
    x: NDArray[np.uint16],
    y: NDArray[np.uint16],
    p: NDArray[np.uint8],
    high: int,
    words: NDArray[np.uint32],
) -> tuple[int, int]:
    n = 0
    for i in range(len(t)):
        wanted = t[i] >> LOW_BITS
        while wanted != high:
            high = min(wanted, high + _BRIDGE)
            words[n] = TIME_HIGH << HIGH_BITS | high & HIGH_MASK
            n += 1
        place = (np.int64(x[i]) & 0x7FF) << 11 | np.int64(y[i]) & 0x7FF
        words[n] = (np.int64(p[i]) & 1) << HIGH_BITS | (t[i] & 0x3F) << 22 | place
        n += 1
    return n, high
