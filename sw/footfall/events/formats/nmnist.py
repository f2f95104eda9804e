"""The `.bin` files of N-MNIST and N-Caltech101: five bytes an event, and no header."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from footfall.events.arrays import Events
from footfall.events.formats.records import file_records
from footfall.events.options import ReadOptions
from footfall.events.source import Reading, Source

_RECORD = np.dtype([("x", "u1"), ("y", "u1"), ("high", "u1"), ("low", ">u2")])
_OVERFLOW_ROW, _OVERFLOW_US = 240, 1 << 13


def is_nmnist(head: bytes) -> bool:
    """Whether these first bytes, read so, are events whose time rises."""
    events, _ = _decode(np.frombuffer(head, _RECORD, len(head) // _RECORD.itemsize), 0)
    steps = np.diff(events.t)
    return bool(len(steps) >= 16 and steps.min() >= 0 < steps.max() and events.y.max() < 240)


def open_nmnist(path: Path, options: ReadOptions) -> Source:
    def blocks(reading: Reading) -> Iterator[Events]:
        base_us = 0
        for records in file_records(path, 0, _RECORD, reading):
            events, base_us = _decode(records, base_us)
            yield events

    return Source(format="nmnist", blocks=blocks)


def _decode(records: NDArray[np.void], base_us: int) -> tuple[Events, int]:
    overflows, high = records["y"] == _OVERFLOW_ROW, records["high"].astype(np.int64)
    t = base_us + _OVERFLOW_US * np.cumsum(overflows) + ((high & 0x7F) << 16 | records["low"])
    events = Events.of(t, records["x"], records["y"], high >> 7)
    return events[~overflows], base_us + _OVERFLOW_US * int(overflows.sum())
