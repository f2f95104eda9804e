"""Prophesee's EVT2.0 words, to and from events."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from footfall.events.arrays import Events
from footfall.events.codecs.simd import SLACK, STRETCH, drop_zeros, fill_forward, scratch
from footfall.events.codecs.wraps import jump_memory, unwrap
from footfall.events.errors import InputError

TIME_HIGH = 0x8
LOW_BITS = 6
HIGH_BITS = 28
HIGH_MASK = (1 << HIGH_BITS) - 1
WRAP_US = 1 << (HIGH_BITS + LOW_BITS)
NEAR_HIGHS = 1 << 14
"""About a second, in time words."""

_BRIDGE = 1 << (HIGH_BITS - 2)
_MAX_GAP_US = 1 << 54


class Evt2Decoder:
    """Words to events, in pieces of any length.

    `untimed` counts the events skipped because no time word had come yet.
    """

    word = np.dtype("<u4")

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
        out = Events.empty(len(words))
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
    times, timed = scratch(STRETCH + SLACK, np.uint32), scratch(STRETCH + SLACK, np.int64)
    done = n = 0
    while done < len(words):
        stretch = words[done : done + STRETCH]
        base, time_word = high & ~HIGH_MASK, TIME_HIGH << HIGH_BITS | high & HIGH_MASK
        used = _until_time_jumps(stretch, time_word)
        if used:
            for i in range(used):
                times[i] = stretch[i] * (stretch[i] >> HIGH_BITS == TIME_HIGH)
            fill_forward(times, used, time_word)
            for i in range(used):
                timed[i] = (np.int64(times[i]) << 32 | stretch[i]) * (stretch[i] >> HIGH_BITS < 2)
            count = drop_zeros(timed, used)
            _unpack(timed[:count], base << LOW_BITS, t[n:], x[n:], y[n:], p[n:])
            done, n, high = done + used, n + count, base | times[used - 1] & HIGH_MASK
        if used < len(stretch):
            high = unwrap(high, stretch[used] & HIGH_MASK, HIGH_BITS, NEAR_HIGHS, jump)
    return n, high


@njit(cache=True, nogil=True)
def _until_time_jumps(words: NDArray[np.uint32], time_word: int) -> int:
    """How many words come before a time word that is not just ahead of `time_word`."""
    # A loop that cannot stop early runs on many words at once.
    rest = np.uint32(0)
    for i in range(len(words)):
        is_time = words[i] >> HIGH_BITS == TIME_HIGH
        jumps = is_time & (np.uint32(words[i] - time_word) > NEAR_HIGHS)
        rest = max(rest, np.uint32(len(words) - i & -np.int32(jumps)))
    return len(words) - int(np.int64(rest))


@njit(cache=True, nogil=True)
def _unpack(
    timed: NDArray[np.int64],
    base_us: int,
    t: NDArray[np.int64],
    x: NDArray[np.uint16],
    y: NDArray[np.uint16],
    p: NDArray[np.uint8],
) -> None:
    """From event words, each under its time word."""
    for i in range(len(timed)):
        word = timed[i]
        t[i] = base_us + ((word >> 32 & HIGH_MASK) << LOW_BITS | word >> 22 & 0x3F)
        x[i], y[i], p[i] = word >> 11 & 0x7FF, word & 0x7FF, word >> HIGH_BITS & 1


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
