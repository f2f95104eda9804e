"""Prophesee's EVT3.0 words to events."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from footfall.events.arrays import Events
from footfall.events.codecs.evt2 import first_of
from footfall.events.codecs.simd import (
    LANES,
    SLACK,
    STRETCH,
    Columns,
    allocate,
    count_bits,
    lowest_bit,
    pad,
    scratch,
)
from footfall.events.codecs.vectors import Array, Vector, vector_step
from footfall.events.codecs.wraps import jump_memory, unwrap

ROW, EVENT, BASE, VECTOR_12, VECTOR_8, TIME_LOW, TIME_HIGH = 0, 2, 3, 4, 5, 6, 8

_JITTER_US = 16
"""A camera's low time words can step back by a few microseconds."""

_NEAR_HIGHS = 2
_FILLER = 0xE000
_SET = 0x8000
"""Marks a base that a word set, at which the running sum of the vectors' widths starts again."""

_CLEAR = ~np.arange(1 << 12)[:, None] >> np.arange(16) & 1
_SET_BITS = np.argsort(_CLEAR, kind="stable").astype(np.uint8).ravel()
"""16 bytes for each mask, which begin with the places of its set bits."""


class Evt3Decoder:
    """Words to events, in pieces of any length, whatever the order of the words.

    `untimed` counts the event words skipped because no time word had come yet.
    """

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
    padded = scratch(STRETCH + SLACK, np.uint16)
    total = _count(words, padded)
    t, x, y, p = allocate(total)
    places, times = scratch(STRETCH + SLACK, np.uint32), scratch(STRETCH + SLACK, np.uint32)
    all_places = scratch(12 * STRETCH + SLACK, np.uint32)
    all_times = scratch(12 * STRETCH + SLACK, np.uint32)
    row, low, base = state
    done = n = 0
    while done < len(words):
        stretch = words[done : done + STRETCH]
        pad(stretch, _FILLER, padded)
        used = _until_time_moves(padded, len(stretch), TIME_HIGH << 12 | high & 0xFFF)
        padded[used : used + LANES] = _FILLER
        count = has_vectors = 0
        for at in range(0, used, LANES):
            count, row, low, base, vectors = _gather(
                padded, at, row, low, base, places, times, count
            )
            has_vectors |= vectors
        if has_vectors:
            count = _spread(places, times, count, set_bits, all_places, all_times)
            _unpack(all_places[:count], all_times, high << 12, t[n:], x[n:], y[n:], p[n:])
        else:
            _unpack(places[:count], times, high << 12, t[n:], x[n:], y[n:], p[n:])
        done, n = done + used, n + count
        if used < len(stretch):
            high = unwrap(high, int(np.int64(stretch[used])) & 0xFFF, 12, _NEAR_HIGHS, jump)
            low = 0
    state[0], state[1], state[2] = row, low, base
    return (t, x, y, p), high


def _masks(word: Vector) -> Vector:
    """Which pixels fired, counted from the word's own x or from the base."""
    kind = word >> 12
    vector = (kind == VECTOR_12).select(word & 0xFFF, 0) | (kind == VECTOR_8).select(word & 0xFF, 0)
    return vector | (kind == EVENT).to(16)


def _latest(word: Vector, kind: int, before: Vector) -> Vector:
    """In each lane the value of the last word of this kind, or else `before`."""
    # Under its lane's number, the last value is the greatest.
    is_kind = word >> 12 == kind
    numbered = is_kind.select(word & 0xFFF | word.lane_numbers() << 12, 0).scan(Vector.maximum)
    before = (word[0] >> 12 == kind).select(word[0], before)
    return (numbered == 0).select(word.like(before), numbered) & 0xFFF


@vector_step(results=5)
def _gather(
    words: Array,
    at: Vector,
    row: Vector,
    low: Vector,
    base: Vector,
    places: Array,
    times: Array,
    count: Vector,
) -> tuple[Vector, ...]:
    """Add each word with events to `places` (x, then y and polarity) and `times` (low, then mask).

    Gives the new count and state, and a bit for each vector word.
    """
    word = words.load(at, LANES)
    kind, masks = word >> 12, _masks(word)
    rows, lows = _latest(word, ROW, row), _latest(word, TIME_LOW, low)

    def summed(later: Vector, earlier: Vector) -> Vector:
        return later + (later > -1).select(earlier, 0)

    # A base has its polarity in bit 14, and ends after the word's own pixels.
    widths = (kind == VECTOR_12).select(word.like(12), 0) | (kind == VECTOR_8).select(
        word.like(8), 0
    )
    bases = (kind == BASE).select(word & 0x7FF | word << 3 & 0x4000 | _SET, 0) | widths
    bases = summed(bases.scan(summed), word.like(base))
    single = kind == EVENT
    columns = single.select(word & 0x7FF, bases - widths & 0x3FFF)
    rows_and_signs = rows & 0x7FF | single.select(word, bases >> 3) & 0x800

    for first in (0, 8):
        pairs = [lane + second for lane in range(first, first + 8) for second in (0, LANES)]
        place, time = columns.pick(pairs, rows_and_signs).view(32), lows.pick(pairs, masks).view(32)
        fired = time > 0xFFFF
        places.store(count, place.compress(fired))
        times.store(count, time.compress(fired))
        count += fired.bits().count_bits()

    # A base that runs off every sensor stops there, so that it never reaches its polarity's bit.
    column = bases[-1] & 0x3FFF
    base = (column < 0xC00).select(column, 0xC00) | bases[-1] & 0x4000
    return count, rows[-1], lows[-1], base, (widths != 0).bits()


@njit(cache=True, nogil=True)
def _count(words: NDArray[np.uint16], padded: NDArray[np.uint16]) -> int:
    count, masks = 0, padded.view(np.uint64)
    for first in range(0, len(words), STRETCH):
        stretch = words[first : first + STRETCH]
        pad(stretch, _FILLER, padded)
        for at in range(0, len(stretch), LANES):
            _to_masks(padded, at)
        for i in range(-(-len(stretch) // 4)):
            count += count_bits(masks[i])
    return count


@vector_step()
def _to_masks(words: Array, at: Vector) -> None:
    words.store(at, _masks(words.load(at, LANES)))


@njit(cache=True, nogil=True)
def _until_time_moves(padded: NDArray[np.uint16], count: int, high_word: int) -> int:
    """How many words come before a high time word other than `high_word`."""
    for at in range(0, count, LANES):
        moves = _other_highs(padded, at, high_word)
        if moves:
            return at + int(lowest_bit(moves))
    return count


@vector_step(results=1)
def _other_highs(words: Array, at: Vector, high_word: Vector) -> Vector:
    word = words.load(at, LANES)
    return ((word >> 12 == TIME_HIGH) & (word != high_word)).bits()


@njit(cache=True, nogil=True)
def _spread(
    places: NDArray[np.uint32],
    times: NDArray[np.uint32],
    count: int,
    set_bits: NDArray[np.uint8],
    all_places: NDArray[np.uint32],
    all_times: NDArray[np.uint32],
) -> int:
    """A copy of each word's place and time for each of its pixels, with that pixel's x."""
    n = 0
    for i in range(count):
        mask = np.int64(times[i]) >> 16
        pixels = count_bits(mask)
        _copy_eight(places, times, i, set_bits, 16 * mask, all_places, all_times, n)
        if pixels > 8:
            _copy_eight(places, times, i, set_bits, 16 * mask + 8, all_places, all_times, n + 8)
        n += pixels
    return n


@vector_step()
def _copy_eight(
    places: Array,
    times: Array,
    i: Vector,
    set_bits: Array,
    at: Vector,
    all_places: Array,
    all_times: Array,
    n: Vector,
) -> None:
    offsets = set_bits.load(at, 8).to(32)
    all_places.store(n, offsets + places.load(i))
    all_times.store(n, offsets.like(times.load(i)))


@njit(cache=True, nogil=True)
def _unpack(
    places: NDArray[np.uint32],
    times: NDArray[np.uint32],
    base_us: int,
    t: NDArray[np.int64],
    x: NDArray[np.uint16],
    y: NDArray[np.uint16],
    p: NDArray[np.uint8],
) -> None:
    for i in range(len(places)):
        t[i] = base_us + (times[i] & 0xFFF)
    for i in range(len(places)):
        x[i], y[i], p[i] = places[i], places[i] >> 16 & 0x7FF, places[i] >> 27
