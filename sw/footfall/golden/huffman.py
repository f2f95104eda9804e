"""A frame to its Huffman payload and back.

Symbols go in raster order. Each one that is not zero is a token. Zeros form runs, which end before
another symbol, at `MAX_RUN` and with the frame. A token's context is taken where it starts; "left"
is the symbol before it, across the end of a row too. Bits fill each byte from its lowest, and zeros
pad the last.
"""

from collections.abc import Iterable
from functools import lru_cache

import numba
import numpy as np
from numpy.typing import NDArray

from footfall.spec.front_end import FrameShape
from footfall.spec.wire.code_table import (
    CONTEXTS,
    MAX_CODE_BITS,
    MAX_RUN,
    RUN_CLASSES,
    CodeTable,
    Symbols,
)


def fit_table(frames: Iterable[NDArray[np.uint8]], shape: FrameShape) -> CodeTable:
    """The table that makes these frames' payloads smallest."""
    counts = np.zeros((CONTEXTS, Symbols.of(shape).tokens), np.int64)
    for frame in frames:
        contexts, tokens, _ = _frame_tokens(frame, shape)
        np.add.at(counts, (contexts, tokens), 1)
    return CodeTable.fit(counts)


def compress(frame: NDArray[np.uint8], shape: FrameShape, table: CodeTable) -> bytes:
    return _write(*_frame_tokens(frame, shape), table.codes, table.by_context).tobytes()


def expand(payload: bytes, shape: FrameShape, table: CodeTable) -> NDArray[np.uint8] | None:
    """The frame, or None if the payload is not exactly one frame of this shape and table."""
    layout = Symbols.of(shape)
    if table.by_context.shape[1] != layout.tokens:
        return None
    symbols = np.zeros((shape.height + 1) * layout.per_row, np.uint8)
    if not _read(np.frombuffer(payload, np.uint8), _lookup(table), layout.per_row, symbols):
        return None
    frame = np.empty(shape[:3], np.uint8)
    _unpack(symbols[layout.per_row :], layout.values, shape.bits, frame.reshape(len(frame), -1))
    return frame


_Tokens = tuple[NDArray[np.uint8], NDArray[np.uint16], NDArray[np.uint16]]


def _frame_tokens(frame: NDArray[np.uint8], shape: FrameShape) -> _Tokens:
    layout = Symbols.of(shape)
    # A row of zeros above the frame gives the first row its contexts.
    symbols = np.zeros((shape.height + 1) * layout.per_row, np.uint8)
    _pack(frame.reshape(len(frame), -1), layout.values, shape.bits, symbols[layout.per_row :])
    return _tokens(symbols, layout.per_row)


@lru_cache(maxsize=8)
def _lookup(table: CodeTable) -> NDArray[np.uint16]:
    """For each context and next `MAX_CODE_BITS` bits: token << 4 | length, or 0 for no code."""
    lookup = np.zeros((CONTEXTS, 1 << MAX_CODE_BITS), np.uint16)
    for (context, token), length in np.ndenumerate(table.by_context):
        lookup[context, table.codes[context, token] :: 1 << int(length)] = token << 4 | int(length)
    return lookup


@numba.njit(cache=True, nogil=True)
def _pack(planes: NDArray[np.uint8], values: int, bits: int, symbols: NDArray[np.uint8]) -> None:
    channels = len(planes)
    period = max(values, channels)
    for n in range(period):
        source = planes[n % channels, n // channels :: period // channels]
        target = symbols[n // values :: period // values]
        shift = n % values * bits
        for i in range(len(source)):
            target[i] |= source[i] << shift


@numba.njit(cache=True, nogil=True)
def _unpack(symbols: NDArray[np.uint8], values: int, bits: int, planes: NDArray[np.uint8]) -> None:
    channels = len(planes)
    period = max(values, channels)
    for n in range(period):
        target = planes[n % channels, n // channels :: period // channels]
        source = symbols[n // values :: period // values]
        shift, mask = n % values * bits, (1 << bits) - 1
        for i in range(len(source)):
            target[i] = source[i] >> shift & mask


@numba.njit(cache=True, nogil=True)
def _tokens(symbols: NDArray[np.uint8], per_row: int) -> _Tokens:
    """Each token's context, number and, for a run, the length without its top bit."""
    contexts = np.empty(len(symbols), np.uint8)
    tokens = np.empty(len(symbols), np.uint16)
    extras = np.zeros(len(symbols), np.uint16)
    at, count = per_row, 0
    while at < len(symbols):
        contexts[count] = (symbols[at - 1] != 0) + 2 * (symbols[at - per_row] != 0)
        run = 1
        if symbols[at]:
            tokens[count] = RUN_CLASSES - 1 + symbols[at]
        else:
            longest = min(MAX_RUN, len(symbols) - at)
            while run < longest and not symbols[at + run]:
                run += 1
            run_class = 0
            while run >> (run_class + 1):
                run_class += 1
            tokens[count], extras[count] = run_class, run - (1 << run_class)
        at += run
        count += 1
    return contexts[:count], tokens[:count], extras[:count]


@numba.njit(cache=True, nogil=True)
def _write(
    contexts: NDArray[np.uint8],
    tokens: NDArray[np.uint16],
    extras: NDArray[np.uint16],
    codes: NDArray[np.uint16],
    lengths: NDArray[np.uint8],
) -> NDArray[np.uint8]:
    payload = np.empty(3 * len(tokens) + 4, np.uint8)
    pending = fill = size = np.int64(0)
    for i in range(len(tokens)):
        length = np.int64(lengths[contexts[i], tokens[i]])
        pending |= (np.int64(codes[contexts[i], tokens[i]]) | np.int64(extras[i]) << length) << fill
        fill += length + (np.int64(tokens[i]) if tokens[i] < RUN_CLASSES else 0)
        # Storing every byte that could be due costs less than a branch on how many are.
        for byte in range(4):
            payload[size + byte] = pending >> 8 * byte & 0xFF
        size += fill >> 3
        pending >>= fill & ~7
        fill &= 7
    return payload[: size + (fill > 0)]


@numba.njit(cache=True, nogil=True)
def _read(
    payload: NDArray[np.uint8], lookup: NDArray[np.uint16], per_row: int, symbols: NDArray[np.uint8]
) -> bool:
    at = np.int64(per_row)
    pending = fill = size = np.int64(0)
    while at < len(symbols):
        while fill < MAX_CODE_BITS + RUN_CLASSES:
            pending |= (np.int64(payload[size]) if size < len(payload) else 0) << fill
            size, fill = size + 1, fill + 8
        context = (symbols[at - 1] != 0) + 2 * (symbols[at - per_row] != 0)
        entry = np.int64(lookup[context, pending & ((1 << MAX_CODE_BITS) - 1)])
        token, used = entry >> 4, entry & 0xF
        if not used:
            return False
        if token < RUN_CLASSES:
            at += 1 << token | pending >> used & ((1 << token) - 1)
            used += token
        else:
            symbols[at] = token - (RUN_CLASSES - 1)
            at += 1
        pending, fill = pending >> used, fill - used
    return at == len(symbols) and size - fill // 8 == len(payload)
