"""Prophesee's EVT4 words: EVT2's fields under other types, and vectors with a mask word."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from footfall.events.arrays import Events
from footfall.events.codecs.evt2 import HIGH_BITS, HIGH_MASK, TIME_HIGH
from footfall.events.codecs.evt21 import Evt21Decoder

_OFF, _VECTOR_OFF, _TIME_HIGH = 0xA, 0xC, 0xE


class Evt4Decoder(Evt21Decoder):
    """Words to events, in pieces of any length, by way of the EVT2.1 words that say the same."""

    def __init__(self) -> None:
        super().__init__()
        self._vector = 0

    def feed(self, words: NDArray[np.unsignedinteger]) -> Events:
        out = np.empty(len(words), np.uint64)
        count, self._vector = _to_evt21(np.ascontiguousarray(words, np.uint32), self._vector, out)
        return super().feed(out[:count])


@njit(cache=True, nogil=True)
def _to_evt21(words: NDArray[np.uint32], vector: int, out: NDArray[np.uint64]) -> tuple[int, int]:
    """`vector` is a vector word whose mask has not come yet, or 0."""
    n = 0
    for i in range(len(words)):
        word = int(np.int64(words[i]))
        head, mask = (vector, word) if vector else (word, 1)
        kind = head >> HIGH_BITS
        vector = word if not vector and kind | 1 == _VECTOR_OFF | 1 else 0
        if kind == _TIME_HIGH:
            out[n] = (TIME_HIGH << HIGH_BITS | head & HIGH_MASK) << 32
            n += 1
        elif _OFF <= kind < _TIME_HIGH and not vector:
            out[n] = ((kind & 1) << HIGH_BITS | head & HIGH_MASK) << 32 | mask
            n += 1
    return n, vector
