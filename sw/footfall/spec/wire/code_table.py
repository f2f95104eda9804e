"""The Huffman code of frame packets: symbols, tokens, and the code lengths fitted to data."""

import heapq
import zlib
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from footfall.events.errors import InputError
from footfall.spec.front_end import FrameShape, FrontEnd

CONTEXTS = 4
"""A token's code depends on whether the symbols to its left (1) and above it (2) are not zero."""

MAX_CODE_BITS = 12
RUN_CLASSES = 12
MAX_RUN = (1 << RUN_CLASSES) - 1
"""A run of n zero symbols is the token `bit_length(n) - 1`, then n without its top bit."""


class Symbols(NamedTuple):
    """How a frame's values, in row, column, channel order, pack into symbols, low bits first."""

    values: int
    bits: int
    per_row: int

    @classmethod
    def of(cls, frame: FrameShape) -> Self:
        """As many whole cells as fit a byte and divide a row; a wider cell goes value by value."""
        cells = [n for n in range(1, 8 // frame.cell_bits + 1) if frame.width % n == 0]
        values = cells[-1] * frame.channels if cells else 1
        return cls(values, values * frame.bits, frame.width * frame.channels // values)

    @property
    def tokens(self) -> int:
        """The run classes, then the symbols from 1 up."""
        return RUN_CLASSES + (1 << self.bits) - 1


@dataclass(frozen=True)
class CodeTable:
    """A byte for each context and token: the length of its canonical Huffman code."""

    lengths: bytes

    def __post_init__(self) -> None:
        if self.lengths and len(self.lengths) % CONTEXTS == 0:
            lengths = self.by_context.astype(np.int64)
            in_range = lengths.min() >= 1 and lengths.max() <= MAX_CODE_BITS
            if in_range and (0.5**lengths).sum(axis=1).max() <= 1:
                return
        raise InputError("The code table is not a prefix code.")

    @classmethod
    def fit(cls, counts: NDArray[np.int64]) -> Self:
        """The table for these counts of each `(context, token)`. Unseen tokens get codes too."""
        return cls(b"".join(_limited_lengths(row + 1) for row in counts))

    @classmethod
    def plain(cls, frame: FrameShape) -> Self:
        """A table for a front end with no data to fit to: short runs and few set bits are cheap."""
        literals = [4096 >> 2 * n.bit_count() for n in range(1, 1 << Symbols.of(frame).bits)]
        runs = [2048 // (n + 1) ** 2 for n in range(RUN_CLASSES)]
        return cls.fit(np.array([runs + literals] * CONTEXTS))

    @classmethod
    def from_text(cls, text: str) -> Self:
        return cls(bytes(int(digit, 16) for digit in text))

    def to_text(self) -> str:
        """A hexadecimal digit for each length."""
        return self.lengths.hex()[1::2]

    @property
    def by_context(self) -> NDArray[np.uint8]:
        return np.frombuffer(self.lengths, np.uint8).reshape(CONTEXTS, -1)

    @cached_property
    def codes(self) -> NDArray[np.uint16]:
        """Each `(context, token)`'s code, with the bit that is sent first as its lowest."""
        codes = np.zeros(self.by_context.shape, np.uint16)
        for row, lengths in zip(codes, self.by_context.tolist(), strict=True):
            start = 0
            for token in sorted(range(len(lengths)), key=lengths.__getitem__):
                row[token] = int(f"{start:0{MAX_CODE_BITS}b}"[::-1], 2)
                start += 1 << (MAX_CODE_BITS - lengths[token])
        return codes

    def identity(self, front_end: FrontEnd) -> int:
        """32 bits that name this table and what the frames' values mean."""
        return zlib.crc32(self.lengths, zlib.crc32(front_end.frame_kind.encode()))


def _limited_lengths(counts: NDArray[np.int64]) -> bytes:
    """Optimal code lengths of at most `MAX_CODE_BITS`, by package-merge."""
    leaves = sorted((int(count), (token,)) for token, count in enumerate(counts))
    items: list[tuple[int, tuple[int, ...]]] = list(leaves)
    for _ in range(MAX_CODE_BITS - 1):
        pairs = zip(items[::2], items[1::2], strict=False)
        items = list(heapq.merge(leaves, [(a[0] + b[0], a[1] + b[1]) for a, b in pairs]))
    chosen = [token for _, tokens in items[: 2 * len(leaves) - 2] for token in tokens]
    return np.bincount(chosen).astype(np.uint8).tobytes()
