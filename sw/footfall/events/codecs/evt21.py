"""Prophesee's EVT2.1 words: an EVT2.0 word, and a mask of the 32 pixels from its x on."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from footfall.events.arrays import Events
from footfall.events.codecs.evt2 import HIGH_BITS, Evt2Decoder
from footfall.events.codecs.simd import SLACK, Columns, allocate, count_bits, drop_zeros, lowest_bit


class Evt21Decoder:
    """Words to events, in pieces of any length. With `legacy`, the mask is the second half."""

    def __init__(self, *, legacy: bool = False) -> None:
        self._head_at = 0 if legacy else 32
        self._heads = Evt2Decoder()

    @property
    def untimed(self) -> int:
        return self._heads.untimed

    @property
    def time_us(self) -> int | None:
        return self._heads.time_us

    def feed(self, words: NDArray[np.unsignedinteger]) -> Events:
        words = np.ascontiguousarray(words, np.uint64)
        heads, masks = np.empty((2, len(words) + SLACK), np.uint32)
        count = _split(words, self._head_at, heads, masks)
        vectors = self._heads.feed(heads[: len(words)])
        # Vectors before the first time word are skipped, and they come first.
        masks = masks[count - len(vectors) : count]
        return Events(*_expand(vectors.t, vectors.x, vectors.y, vectors.p, masks))


@njit(cache=True, nogil=True)
def _split(
    words: NDArray[np.uint64], head_at: int, heads: NDArray[np.uint32], masks: NDArray[np.uint32]
) -> int:
    """Keep the masks of events, and count them. An event with an empty mask becomes a filler."""
    for i in range(len(words)):
        word = np.int64(words[i])
        head, mask = word >> head_at & 0xFFFFFFFF, word >> 32 - head_at & 0xFFFFFFFF
        is_event = head >> HIGH_BITS < 2
        heads[i], masks[i] = head | 0xE << HIGH_BITS & -(is_event & (mask == 0)), mask * is_event
    return drop_zeros(masks, len(words))


@njit(cache=True, nogil=True)
def _expand(
    vector_t: NDArray[np.int64],
    vector_x: NDArray[np.uint16],
    vector_y: NDArray[np.uint16],
    vector_p: NDArray[np.uint8],
    masks: NDArray[np.uint32],
) -> Columns:
    count = 0
    for i in range(len(masks)):
        count += count_bits(np.int64(masks[i]))
    t, x, y, p = allocate(count)
    n = np.uint64(0)
    for i in range(len(masks)):
        mask = np.int64(masks[i])
        time, base, row, polarity = vector_t[i], vector_x[i], vector_y[i], vector_p[i]
        while mask:
            t[n], x[n], y[n], p[n] = time, base + lowest_bit(mask), row, polarity
            n += np.uint64(1)
            mask &= mask - 1
    return t, x, y, p
