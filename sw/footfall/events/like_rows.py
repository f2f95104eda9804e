"""Rows of a text table that differ only in their digits, as a program writes them.

Such rows need no parser. Every byte that is no digit or minus sign is a mark, each row has the
marks of the first, and a number is the run of bytes before a mark, read eight at a time.
"""

import re
from collections.abc import Callable, Sequence
from itertools import count
from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

from footfall.events.lanes import SLACK, STRETCH, drop_zeros, scratch

_MOST_DIGITS = 16
_PADDING = b"0" * _MOST_DIGITS
_POWERS = 10 ** np.arange(_MOST_DIGITS + 1)
_U = np.uint64
_DIGITS = re.compile(r"[0-9-]+")


def read_like_rows(
    data: bytes, wanted: Callable[[str], Sequence[str]], decimal: str | None
) -> list[NDArray[Any]] | None:
    """The numbers of the cells that `wanted` picks from a line. `data` is whole lines.

    Gives None unless all are like the first, and each number is exactly what `float` would give.
    """
    first = data[: data.find(b"\n") + 1].decode("latin-1")
    if not (first and first.isascii() and len(data) < 1 << 23) or "\r" in first[:-2]:
        return None
    # With each run replaced by its number, the cells say which runs they are made of.
    numbers = count()
    cells = wanted(_DIGITS.sub(lambda _: str(next(numbers)), first))
    parts = [cell.split(decimal or "\0") for cell in cells]
    if not parts or not all(len(part) <= 2 and all(map(str.isdigit, part)) for part in parts):
        return None

    padded = np.frombuffer(_PADDING + data, np.uint8)
    ends, marks = _marks(padded), len(_DIGITS.sub("", first))
    if not _are_alike(ends, marks):
        return None
    words = np.ndarray(len(padded) - 7, "<u8", padded, strides=(1,))
    runs, columns = np.flatnonzero(np.diff(ends[: marks + 1] >> 8) > 1), []
    for whole, *fraction in parts:
        values: NDArray[Any]
        values, digits, sound = _numbers(words, ends[runs[int(whole)] :], marks, not fraction)
        if sound and fraction:
            below, places, sound = _numbers(words, ends[runs[int(fraction[0])] :], marks, False)
            if sound:
                values, sound = _joined(values, digits, below, places, _POWERS)
        if not sound:
            return None
        columns.append(values)
    return columns


@njit(cache=True, nogil=True)
def _marks(data: NDArray[np.uint8]) -> NDArray[np.uint32]:
    """The padding's last place, then each mark's: 24 bits of place above the mark itself."""
    ends, found = np.empty(len(data), np.uint32), scratch(STRETCH + SLACK, np.uint32)
    ends[0], total = _MOST_DIGITS - 1 << 8, 1
    for start in range(_MOST_DIGITS, len(data), STRETCH):
        stretch = data[start : start + STRETCH]
        for i in range(len(stretch)):
            is_mark = (np.uint8(stretch[i] - 48) > 9) & (stretch[i] != 45)
            found[i] = np.uint32(start + i << 8 | stretch[i]) * is_mark
        kept, target = drop_zeros(found, len(stretch)), ends[total:]
        for i in range(kept):
            target[i] = found[i]
        total += kept
    return ends[:total]


@njit(cache=True, nogil=True)
def _are_alike(ends: NDArray[np.uint32], marks: int) -> bool:
    """Whether each mark is the one a row earlier, and like that one has a run before it or none."""
    before, now, later_before, later = ends, ends[1:], ends[marks:], ends[marks + 1 :]
    unlike = np.uint32(len(now) % marks)
    for i in range(len(later)):
        bare = np.uint32((now[i] >> 8) - (before[i] >> 8)) == 1
        later_bare = np.uint32((later[i] >> 8) - (later_before[i] >> 8)) == 1
        unlike = np.uint32(unlike | (later[i] ^ now[i]) & 0xFF | (bare != later_bare))
    return not unlike


@njit(cache=True, nogil=True)
def _numbers(
    words: NDArray[np.uint64], ends: NDArray[np.uint32], marks: int, signed: bool
) -> tuple[NDArray[np.int64], NDArray[np.uint8], bool]:
    """The value and length of every `marks`th run, and whether each is a number that fits."""
    rows = (len(ends) + marks - 2) // marks
    values, lengths, sound = np.zeros(rows, np.int64), np.empty(rows, np.uint8), True
    found, sizes = scratch(STRETCH, np.uint64), scratch(STRETCH, np.int64)
    for first in range(0, rows, STRETCH):
        part, short = values[first : first + STRETCH], lengths[first:]
        befores, afters = ends[first * marks :], ends[first * marks + 1 :]
        for i in range(len(part)):
            end = np.int64(afters[_U(i * marks)]) >> 8
            found[i], sizes[i] = words[_U(end - 8)], end - (befores[_U(i * marks)] >> 8) - 1
        longest = 0
        for i in range(len(part)):
            short[i], longest = sizes[i], max(longest, sizes[i])
        sound &= _add_eight(found, sizes, 0, signed and longest <= 8, part)
        if longest > 8:
            for i in range(len(part)):
                found[i] = words[_U((np.int64(afters[_U(i * marks)]) >> 8) - 16)]
            sound &= _add_eight(found, sizes, 8, False, part) and longest <= _MOST_DIGITS
    return values, lengths, sound


@njit(cache=True, nogil=True)
def _add_eight(
    words: NDArray[np.uint64],
    lengths: NDArray[np.int64],
    place: int,
    signed: bool,
    values: NDArray[np.int64],
) -> bool:
    """Add the digits from `place` up, which end each word. False if a minus sign is misplaced."""
    wrong, scale = _U(0), 10**place
    for i in range(len(values)):
        word, half = words[i], _U(32 - 4 * max(min(lengths[i] - place, 8), 0))
        # A shift by all 64 bits is undefined, so it goes in two halves.
        own = ~_U(0) << half << half
        after_first = own << _U(8)
        # Of digits and the minus sign, only the sign lacks this bit.
        minus = ~word & own & _U(0x1010101010101010)
        wrong |= minus & after_first if signed & (lengths[i] > 1) else minus
        word &= (after_first if minus else own) & _U(0x0F0F0F0F0F0F0F0F)
        word = word * _U(10 << 8 | 1) >> _U(8) & _U(0x00FF00FF00FF00FF)
        word = word * _U(100 << 16 | 1) >> _U(16) & _U(0x0000FFFF0000FFFF)
        value = np.int64(word * _U(10_000 << 32 | 1) >> _U(32)) * scale
        values[i] += -value if minus else value
    return not wrong


@njit(cache=True, nogil=True)
def _joined(
    whole: NDArray[np.int64],
    digits: NDArray[np.uint8],
    fraction: NDArray[np.int64],
    places: NDArray[np.uint8],
    powers: NDArray[np.int64],
) -> tuple[NDArray[np.float64], bool]:
    """One division rounds as `float` does if a double holds both its sides, as the flag says."""
    values, exact = np.empty(len(fraction)), True
    for i in range(len(fraction)):
        scaled = whole[i] * powers[places[i]] + fraction[i]
        exact &= (digits[i] + places[i] <= 18) & (scaled <= 1 << 53)
        values[i] = scaled / powers[places[i]]
    return values, exact
