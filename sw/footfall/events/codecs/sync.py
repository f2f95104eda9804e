"""Finding the boundaries of sensor words again after bytes are lost.

No encoding has a sync word. But read at the wrong byte, most words are of no type, lie outside the
sensor or leap in time. So at each such word the next few are read at every alignment, and if
another is clearly better, the stream goes on there.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from footfall.events.arrays import MAX_SIDE, Size
from footfall.events.codecs.simd import Scalar

ANY_SENSOR = Size(MAX_SIDE, MAX_SIDE)

_LOOKAHEAD = 16
"""Words to compare for each possible alignment."""

_JUNK_WORDS = 32
_CONFIRMING_WORDS = 8
_STRETCH = 1024
_GOOD, _OTHER, _INVALID, _OUTSIDE, _TIME, _LEAP, _VECTOR = range(7)
_TIME_AT, _SKIPPED_TIME_AT, _SINCE_INVALID_AT, _BAD_AT, _RESYNCS_AT = range(5)
_NO_TIME = -1

Pattern = tuple[int, int, int]
"""A mask, and the least and the greatest value of the words that match under that mask."""


class Grammar(NamedTuple):
    """The words of an encoding, by their first 16 or 32 bits, their head, which is at `head_at`."""

    word_bytes: int
    head_at: int
    time_type: int
    near: int
    """A time word that is further than this from the last one leaps."""
    good: tuple[Pattern, ...]
    """Words that show the alignment to be right."""
    others: tuple[Pattern, ...]
    """Triggers and the like, whose content cannot be checked."""
    vector: Pattern = (0, 1, 1)
    """A word that is followed by a mask of any value."""


def grammar(word_format: str, size: Size) -> Grammar:
    """Of EVT2 and its kin only the row is checked, which is enough to tell a wrong alignment."""
    row, column = min(size.height, MAX_SIDE) - 1, min(size.width, MAX_SIDE) - 1
    if word_format == "evt3":
        good = (0xF7FF, 0, row), (0xE7FF, 0x2000, 0x2000 + column), (0xFFFF, 0x4000, 0x50FF)
        others = (0xF000, 0x7000, 0x7000), (0xF000, 0xA000, 0xA000), (0xF000, 0xE000, 0xF000)
        return Grammar(2, 0, 0x8, 32, (*good, (0xF000, 0x6000, 0x6000)), others)

    def pixels(kind: int) -> Pattern:
        return 0xE00007FF, kind << 28, kind << 28 | row

    def types(low: int, high: int) -> Pattern:
        return 0xF0000000, low << 28, high << 28

    if word_format == "evt4":
        skipped = types(0x6, 0x7), types(0x9, 0x9), (0xFFFFFFFF, 0xFFFFFFFF, 0xFFFFFFFF)
        return Grammar(4, 0, 0xE, 1 << 14, (pixels(0xA),), skipped, pixels(0xC))
    word_bytes, head_at = {"evt2": (4, 0), "evt21": (8, 4), "evt21-legacy": (8, 0)}[word_format]
    return Grammar(
        word_bytes, head_at, 0x8, 1 << 14, (pixels(0),), (types(0xA, 0xA), types(0xD, 0xF))
    )


class WordAligner:
    """Bytes to whole words, in pieces of any length.

    `resyncs` counts the places where it skipped bytes, and `bad` those of the `words` that it
    passed on which are invalid or outside the sensor.
    """

    def __init__(self, word_format: str, size: Size) -> None:
        self.rules = rules = grammar(word_format, size)
        self.words = 0
        self._word = np.dtype(f"<u{rules.word_bytes}")
        self._head = np.dtype(f"<u{min(rules.word_bytes, 4)}")
        patterns = [*rules.good, *rules.others]
        anywhere = grammar(word_format, ANY_SENSOR)
        kinds = {
            _GOOD: rules.good,
            _OTHER: rules.others,
            _VECTOR: [anywhere.vector],
            _OUTSIDE: anywhere.good,
        }
        self._table = np.array([(*each, kind) for kind in kinds for each in kinds[kind]], np.int64)
        self._shape = rules.word_bytes, rules.head_at, rules.time_type, rules.near
        spans = np.array([(mask, low, high - low) for mask, low, high in patterns], self._head)
        self._patterns = tuple(map(tuple, spans.T))
        self._state = np.array([_NO_TIME, _NO_TIME, _JUNK_WORDS, 0, 0], np.int64)
        self._held = np.empty(0, np.uint8)

    @property
    def held_bytes(self) -> int:
        return len(self._held)

    @property
    def bad(self) -> int:
        return int(self._state[_BAD_AT])

    @property
    def resyncs(self) -> int:
        return int(self._state[_RESYNCS_AT])

    def feed(self, data: NDArray[np.uint8], *, decide: bool = False) -> NDArray[Any]:
        """The words so far. A doubtful one waits for those after it, unless told to `decide`."""
        if len(self._held):
            data = np.concatenate([self._held, data])
        size = self._word.itemsize
        parts: list[NDArray[np.uint8]] = []
        while True:
            whole = data[: len(data) - len(data) % size]
            clean = _clean_words(whole.view(self._head), self._shape, self._patterns, self._state)
            if clean * size == len(data) and not (parts or len(self._held)):
                self.words += clean
                return data.view(self._word)
            parts.append(data[: clean * size])
            data = data[clean * size :]
            if len(data) < size:
                break
            out = np.empty((_STRETCH + 1) * size, np.uint8)
            used, count = _realign(data, out, self._shape, self._table, self._state, decide)
            parts.append(out[:count])
            data = data[used:]
            if not used:
                break
        self._held = data.copy()
        words = (parts[0] if len(parts) == 1 else np.concatenate(parts)).view(self._word)
        self.words += len(words)
        return words


_Shape = tuple[int, int, int, int]
_Column = tuple[Scalar, ...]


@njit(cache=True, nogil=True)
def _clean_words(
    heads: NDArray[Any], shape: _Shape, patterns: tuple[_Column, ...], state: NDArray[np.int64]
) -> int:
    """How many words, in whole stretches, need no closer look."""
    word_bytes, head_at, time_type, near = shape
    narrow, step, shift = heads.dtype.type, word_bytes // heads.itemsize, 8 * heads.itemsize - 4
    spare = np.empty(_STRETCH if step > 1 else 0, heads.dtype)
    done, total = 0, len(heads) // step
    while done < total and state[_TIME_AT] != _NO_TIME:
        count = min(_STRETCH, total - done)
        stretch = heads[done : done + count]
        if step > 1:
            pairs, stretch = heads[2 * done + head_at // 4 :], spare[:count]
            for i in range(count):
                stretch[i] = pairs[2 * i]
        reach = min(near, (1 << shift) - 1 - state[_TIME_AT])
        masks = (narrow(-1), *patterns[0])
        lows = (narrow(time_type << shift | state[_TIME_AT]), *patterns[1])
        spans = (narrow(reach), *patterns[2])
        # Time words and events are all that most stretches of the wider words hold.
        later = (
            _time_if_all_match(stretch, masks[:2], lows[:2], spans[:2]) if word_bytes > 2 else -1
        )
        later = later if later >= 0 else _time_if_all_match(stretch, masks, lows, spans)
        if later < 0:
            break
        state[_TIME_AT] += later
        done += count
        state[_SINCE_INVALID_AT] += count
    return done


@njit(cache=True, nogil=True)
def _time_if_all_match(heads: NDArray[Any], masks: _Column, lows: _Column, spans: _Column) -> int:
    """How far the first pattern, that of time words, gets; or -1 if a word matches no pattern.

    This vectorises, and the casts keep the lanes narrow.
    """
    narrow = heads.dtype.type
    fails = later = narrow(0)
    for i in range(len(heads)):
        misfit, step = True, narrow(heads[i] - lows[0])
        for n in range(len(masks)):
            misfit &= narrow((heads[i] & masks[n]) - lows[n]) > spans[n]
        fails, later = narrow(fails | misfit), max(later, step if step <= spans[0] else narrow(0))
    return -1 if fails else int(np.int64(later))


@njit(cache=True, nogil=True)
def _judge(
    data: NDArray[np.uint8], at: int, shape: _Shape, table: NDArray[np.int64], time: int
) -> tuple[int, int]:
    """The kind of the word at byte `at`, and the time after it."""
    word_bytes, head_at, time_type, near = shape
    head, shift = 0, 8 * min(word_bytes, 4) - 4
    for i in range(min(word_bytes, 4)):
        head |= int(np.int64(data[at + head_at + i])) << 8 * i
    if head >> shift == time_type:
        mask = (1 << shift) - 1
        is_near = time != _NO_TIME and (head - time + near) & mask <= 2 * near
        return _TIME if is_near else _LEAP, head & mask
    for i in range(len(table)):
        if table[i, 1] <= head & table[i, 0] <= table[i, 2]:
            return table[i, 3], time
    return _INVALID, time


@njit(cache=True, nogil=True)
def _tally(
    data: NDArray[np.uint8], at: int, shape: _Shape, table: NDArray[np.int64], time: int
) -> tuple[int, int, int, int]:
    """Of the next few words: how well they fit, how many do not, how many of those are invalid,
    and how many good ones come before the first misfit."""
    words = score = misfits = invalid = confirming = 0
    while words < _LOOKAHEAD * shape[0] and at + shape[0] <= len(data):
        before = time
        kind, time = _judge(data, at, shape, table, time)
        # A sensor reads out row by row, so misread events can pass for a series of time words.
        kind = _LEAP if kind == _TIME and time < before else kind
        misfits += kind in (_INVALID, _OUTSIDE, _LEAP)
        invalid += kind == _INVALID
        fits = kind in (_GOOD, _TIME, _VECTOR)
        score, confirming = score + fits + (kind == _TIME), confirming + (fits and not misfits)
        words, at = words + 1, at + shape[0] * (2 if kind == _VECTOR else 1)
    return score, misfits, invalid, confirming


@njit(cache=True, nogil=True)
def _realign(
    data: NDArray[np.uint8],
    out: NDArray[np.uint8],
    shape: _Shape,
    table: NDArray[np.int64],
    state: NDArray[np.int64],
    decide: bool,
) -> tuple[int, int]:
    """Copy up to a stretch of words, one by one. Return the bytes used and the bytes copied."""
    size, at, count = shape[0], 0, 0
    while at + size <= len(data) and count < _STRETCH * size:
        kind, time = _judge(data, at, shape, table, state[_TIME_AT])
        length = 2 * size if kind == _VECTOR else size
        if at + length > len(data):
            break
        if kind in (_INVALID, _OUTSIDE, _LEAP):
            score, misfits, invalid, confirming = _tally(data, at + size, shape, table, time)
            skip = 0
            doubted = confirming < _CONFIRMING_WORDS or (kind == _LEAP and state[_TIME_AT] >= 0)
            if doubted:
                # However the stream is cut, the same words must be at hand for the decision.
                if not decide and at + 2 * size * (_LOOKAHEAD * size + 2) > len(data):
                    break
                for shift in range(1, size if misfits >= 2 else 0):
                    other, errors, _, _ = _tally(data, at + shift, shape, table, state[_TIME_AT])
                    if other > score and 3 * errors <= misfits:
                        skip, score = shift, other
            recent = state[_SINCE_INVALID_AT] < _JUNK_WORDS
            among_junk = recent or (doubted and invalid >= 4)
            # A leap among invalid words counts only once the next time word repeats it.
            repeated = _judge(data, at, shape, table, state[_SKIPPED_TIME_AT])[0] == _TIME
            if kind == _LEAP and among_junk and not (skip or repeated):
                skip, state[_SKIPPED_TIME_AT] = size, time
            if skip:
                state[_RESYNCS_AT] += 1
                state[_SINCE_INVALID_AT], at = 0, at + skip
                continue
        state[_TIME_AT] = time
        state[_BAD_AT] += kind in (_INVALID, _OUTSIDE)
        state[_SINCE_INVALID_AT] = 0 if kind == _INVALID else state[_SINCE_INVALID_AT] + 1
        for i in range(length):
            out[count + i] = data[at + i]
        at, count = at + length, count + length
    return at, count
