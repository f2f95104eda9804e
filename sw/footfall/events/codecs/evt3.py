"""Prophesee's EVT3.0 words to events."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from footfall.events.arrays import Events
from footfall.events.codecs.evt2 import first_of
from footfall.events.codecs.simd import (
    SLACK,
    SPREAD,
    STRETCH,
    Columns,
    Scalar,
    accumulate,
    allocate,
    count_bits,
    drop_zeros,
    fill_forward,
    scratch,
    spread,
)
from footfall.events.codecs.wraps import jump_memory, unwrap

ROW, EVENT, BASE, VECTOR_12, VECTOR_8, TIME_LOW, TIME_HIGH = 0, 2, 3, 4, 5, 6, 8

_JITTER_US = 16
"""A camera's low time words can step back by a few microseconds."""

_NEAR_HIGHS = 2
_SET = 0x8000
"""Marks a value that a word set, so that even a 0 is carried forward."""

_CLEAR = ~np.arange(1 << 12)[:, None] >> np.arange(16) & 1
_SET_BITS = np.argsort(_CLEAR, kind="stable").astype(np.uint8).ravel()
"""16 bytes for each mask, which begin with the places of its set bits."""


class Evt3Decoder:
    """Words to events, in pieces of any length, whatever the order of the words.

    `untimed` counts the event words skipped because no time word had come yet.
    """

    word = np.dtype("<u2")

    def __init__(self) -> None:
        self.untimed = 0
        self._high: int | None = None
        self._state = np.zeros(3, np.int64)
        self._jump = jump_memory()

    @property
    def time_us(self) -> int | None:
        """How far the time words have got: no event to come is earlier."""
        if self._high is None:
            return None
        return (self._high << 12 | int(self._state[1]) & 0xFFF) - _JITTER_US

    def feed(self, words: NDArray[np.uint16]) -> Events:
        words = np.ascontiguousarray(words, np.uint16)
        if self._high is None:
            start = first_of(words >> 12 == TIME_HIGH)
            self.untimed += int(np.isin(words[:start] >> 12, (EVENT, VECTOR_12, VECTOR_8)).sum())
            if start == len(words):
                return Events.empty(0)
            words = words[start:]
            self._high = int(words[0]) & 0xFFF
        columns, self._high = _decode(words, self._high, self._state, self._jump, _SET_BITS)
        return Events(*columns)


@njit(cache=True, nogil=True)
def _decode(
    words: NDArray[np.uint16],
    high: int,
    state: NDArray[np.int64],
    jump: NDArray[np.int64],
    set_bits: NDArray[np.uint8],
) -> tuple[Columns, int]:
    """`state` is the row, the low time and the next vector's base that the last piece left."""
    t, x, y, p = allocate(_count(words))
    fields = scratch(4 * (STRETCH + SLACK), np.uint16).reshape(4, STRETCH + SLACK)
    vectors = scratch(STRETCH + SLACK, np.int64)
    events = scratch(12 * STRETCH + SLACK, np.int64)
    done = n = 0
    while done < len(words):
        stretch = words[done : done + STRETCH]
        used = _until_time_moves(stretch, np.uint16(TIME_HIGH << 12 | high & 0xFFF))
        if used:
            count = _spread(
                vectors, _vectors(stretch[:used], state, fields, vectors), set_bits, events
            )
            _unpack(events[:count], high << 12, t[n:], x[n:], y[n:], p[n:])
            done, n = done + used, n + count
        if used < len(stretch):
            high = unwrap(high, int(np.int64(stretch[used])) & 0xFFF, 12, _NEAR_HIGHS, jump)
            state[1] = 0
    return (t, x, y, p), high


@njit(cache=True, nogil=True)
def _where(word: Scalar, kind: int) -> Scalar:
    """All ones if the word is of this kind. Casts to 16 bits keep the vectors' lanes narrow."""
    return np.uint16(0xFFFF) if np.uint16(word & 0xF000) == np.uint16(kind << 12) else np.uint16(0)


@njit(cache=True, nogil=True)
def _mask(word: Scalar) -> Scalar:
    """Which pixels fired, counted from the word's own x or from the base."""
    bits = np.uint16(0xFFF) & _where(word, VECTOR_12) | np.uint16(0xFF) & _where(word, VECTOR_8)
    return np.uint16(word & bits | np.uint16(1) & _where(word, EVENT))


@njit(cache=True, nogil=True)
def _width(word: Scalar) -> Scalar:
    return np.uint16(12 & _where(word, VECTOR_12) | 8 & _where(word, VECTOR_8))


@njit(cache=True, nogil=True)
def _count(words: NDArray[np.uint16]) -> int:
    count = 0
    # Sums of 16 bits keep the lanes narrow, and this many words cannot overflow one.
    for start in range(0, len(words), 4096):
        part, stretch = np.uint16(0), words[start : start + 4096]
        for i in range(len(stretch)):
            part = np.uint16(part + count_bits(_mask(stretch[i])))
        count += int(np.int64(part))
    return count


@njit(cache=True, nogil=True)
def _until_time_moves(words: NDArray[np.uint16], high_word: Scalar) -> int:
    """How many words come before a high time word other than `high_word`."""
    # A loop that cannot stop early runs on many words at once.
    rest = np.uint16(0)
    for i in range(len(words)):
        moves = np.uint16((words[i] ^ high_word) - 1) < 0xFFF
        rest = max(rest, np.uint16(len(words) - i & -np.int16(moves)))
    return len(words) - int(np.int64(rest))


@njit(cache=True, nogil=True)
def _vectors(
    words: NDArray[np.uint16],
    state: NDArray[np.int64],
    fields: NDArray[np.uint16],
    vectors: NDArray[np.int64],
) -> int:
    """For each word with events, 16 bits each of x, polarity and y, low time, and mask."""
    n = len(words)
    rows, lows, bases, masks = fields[0], fields[1], fields[2], fields[3]
    for i in range(n):
        word = words[i]
        rows[i] = (word & 0x7FF | _SET) & _where(word, ROW)
        lows[i] = (word | _SET) & _where(word, TIME_LOW)
        base = np.uint16(word & 0x7FF | word << 3 & 0x4000 | _SET)
        bases[i], masks[i] = base & _where(word, BASE) | _width(word), _mask(word)
    fill_forward(rows, n, state[0])
    fill_forward(lows, n, state[1])
    accumulate(bases, n, state[2])
    state[0], state[1] = rows[n - 1], lows[n - 1]
    # A base that runs off every sensor stops there, so that it never reaches its polarity's bit.
    state[2] = min(bases[n - 1] & 0x3FFF, 0xC00) | bases[n - 1] & 0x4000
    for i in range(n):
        word, base = words[i], bases[i]
        single = _where(word, EVENT)
        bases[i] = word & 0x7FF & single | base - _width(word) & 0x3FFF & ~single
        rows[i] = rows[i] & 0x7FF | (word & single | base >> 3 & ~single) & 0x800
    for i in range(n):
        vector = np.int64(bases[i]) | np.int64(rows[i]) << 16 | np.int64(lows[i]) << 32
        vectors[i] = (vector | np.int64(masks[i]) << 48) * (masks[i] != 0)
    return drop_zeros(vectors, n)


@njit(cache=True, nogil=True)
def _spread(
    vectors: NDArray[np.int64], count: int, set_bits: NDArray[np.uint8], events: NDArray[np.int64]
) -> int:
    """A copy of each vector for each of its pixels, with that pixel's x."""
    n = 0
    for i in range(count):
        vector = vectors[i]
        mask = vector >> 48
        spread(events, n, vector, set_bits, 16 * mask)
        pixels = count_bits(mask)
        if pixels > SPREAD:
            spread(events, n + SPREAD, vector, set_bits, 16 * mask + SPREAD)
        n += pixels
    return n


@njit(cache=True, nogil=True)
def _unpack(
    events: NDArray[np.int64],
    base_us: int,
    t: NDArray[np.int64],
    x: NDArray[np.uint16],
    y: NDArray[np.uint16],
    p: NDArray[np.uint8],
) -> None:
    for i in range(len(events)):
        event = events[i]
        t[i] = base_us + (event >> 32 & 0xFFF)
        x[i], y[i], p[i] = event & 0xFFFF, event >> 16 & 0x7FF, event >> 27 & 1
