"""Accumulate the events of each open window into a frame."""

from collections import deque

import numba
import numpy as np
from numpy.typing import NDArray

from footfall.events.arrays import Events
from footfall.golden.front_end.encodings import (
    Contents,
    EncodingModel,
    Piece,
    cell_indices,
    is_timed,
)
from footfall.golden.front_end.windower import WindowEnd
from footfall.spec.front_end import FrontEnd
from footfall.spec.settings import Settings


class AccumulatorModel:
    """Counts each open window's events, or holds them if an encoding needs their times."""

    def __init__(self, front_end: FrontEnd, settings: Settings) -> None:
        parts, grid = front_end.encoding.parts, front_end.grid
        self._encodings = [EncodingModel(part, grid, settings.count_shift) for part in parts]
        self._holds, self._counts = any(map(is_timed, parts)), not all(map(is_timed, parts))
        self._shape = 2 * self._counts, grid.height, grid.width
        self._open = deque(self._opened() for _ in range(settings.overlap))

    def add(self, events: Events, keep: NDArray[np.bool_]) -> None:
        for counts, pieces in self._open:
            if self._counts:
                _count(events.x, events.y, events.p, keep, counts)
            if self._holds:
                pieces.append((events.t, events.x, events.y, events.p, keep))

    def close(self, end: WindowEnd) -> NDArray[np.uint8] | None:
        """The frame of the oldest open window, if its end emits one. A new one opens."""
        counts, pieces = self._open.popleft()
        self._open.append(self._opened())
        if not end.emits_frame:
            return None
        window = Contents(counts, pieces, end.first_tick, end.next_tick - end.first_tick)
        planes = [encoding.planes(window) for encoding in self._encodings]
        return np.concatenate(planes) if len(planes) > 1 else planes[0]

    def _opened(self) -> tuple[NDArray[np.uint16], list[Piece]]:
        return np.zeros(self._shape, np.uint16), []


_MOST_AT_ONCE = 0xFFFF - 255


@numba.njit(cache=True, nogil=True)
def _count(
    x: NDArray[np.uint16],
    y: NDArray[np.uint16],
    p: NDArray[np.uint8],
    keep: NDArray[np.bool_],
    counts: NDArray[np.uint16],
) -> None:
    """Add the kept events to their polarity and cell, up to 255.

    Wide counters that are cut back now and then cost half as much as a test at each event.
    """
    cells = counts.ravel()
    for first in range(0, len(x), _MOST_AT_ONCE):
        part = slice(first, first + _MOST_AT_ONCE)
        kept = keep[part]
        for i, cell in enumerate(cell_indices(x[part], y[part], p[part], 1, counts.shape)):
            cells[cell] += kept[i]
        for i in range(len(cells)):
            cells[i] = min(cells[i], np.uint16(255))
