"""Accumulate the events of each open window into a frame."""

from collections import deque
from typing import NamedTuple

import numba
import numpy as np
from numpy.typing import NDArray

from footfall.events.codecs.simd import STRETCH
from footfall.golden.front_end.encodings import (
    Contents,
    Counts,
    EncodingModel,
    Piece,
    counts_polarities,
    is_timed,
)
from footfall.golden.front_end.windower import StrideEvents, WindowEnd
from footfall.spec.front_end import FrontEnd
from footfall.spec.hot_cells import SUSPECT_SHIFT, Verdict
from footfall.spec.settings import Settings

_MAX_COUNT = 255
_DROPPED, _SUSPECT, _ALONE = map(int, (Verdict.DROPPED, Verdict.SUSPECT, Verdict.ALONE))


class _OpenWindow(NamedTuple):
    counts: Counts
    hot: NDArray[np.bool_]
    """Over the counts, flattened."""
    pieces: list[Piece]


class AccumulatorModel:
    """Counts each open window's events, and holds them too if an encoding needs their times.

    A hot cell is encoded as if it had no event in that window.
    """

    def __init__(self, front_end: FrontEnd, settings: Settings) -> None:
        parts, grid = front_end.encoding.parts, front_end.grid
        self._encodings = [EncodingModel(part, grid, settings.count_shift) for part in parts]
        self._holds_events = any(map(is_timed, parts))
        self._shape = 1 + any(map(counts_polarities, parts)), grid.height, grid.width
        # The counts up to which a suspect event, and one that is alone, leave their cell cool.
        alone = settings.hot_count or _MAX_COUNT + 1
        self._limits = min((alone << SUSPECT_SHIFT) - 1, _MAX_COUNT), alone - 1
        self._open = deque(self._opened() for _ in range(settings.overlap))

    def add(self, events: StrideEvents, verdicts: NDArray[np.uint8]) -> None:
        for counts, hot, pieces in self._open:
            _count(events.x, events.y, events.p, verdicts, *self._limits, counts, hot)
            if self._holds_events:
                pieces.append(Piece(*events, verdicts != _DROPPED))

    def end_window(self, end: WindowEnd) -> NDArray[np.uint8] | None:
        """The frame of the oldest open window, if its end emits one. A new one opens."""
        counts, hot, pieces = self._open.popleft()
        self._open.append(self._opened())
        if not end.emits_frame:
            return None
        if hot.any():
            planes_hot = hot.reshape(self._shape)
            cool = ~(planes_hot[0] | planes_hot[-1])
            counts *= cool
            pieces = [one._replace(kept=one.kept & cool[one.y, one.x]) for one in pieces]
        window = Contents(counts, pieces, end.first_tick, end.next_tick - end.first_tick)
        planes = [encoding.planes(window) for encoding in self._encodings]
        return np.concatenate(planes) if len(planes) > 1 else planes[0]

    def _opened(self) -> _OpenWindow:
        counts = np.zeros(self._shape, np.uint8)
        return _OpenWindow(counts, np.zeros(counts.size, np.bool_), [])


@numba.njit(cache=True, nogil=True)
def _count(
    x: NDArray[np.uint16],
    y: NDArray[np.uint16],
    p: NDArray[np.uint8],
    verdicts: NDArray[np.uint8],
    suspect_limit: int,
    alone_limit: int,
    counts: Counts,
    hot: NDArray[np.bool_],
) -> None:
    """Add the kept events to their counts, up to 255, and mark each that is over the limit.

    The first loops vectorise, and leave the last two comparisons and no choice to make.
    """
    cells, on = counts.ravel(), np.uint8(counts.shape[0] - 1)
    height, width = np.uint16(counts.shape[1]), np.uint32(counts.shape[2])
    rows, places = np.empty(STRETCH, np.uint16), np.empty(STRETCH, np.uint32)
    ceilings, limits = np.empty(STRETCH, np.uint8), np.empty(STRETCH, np.uint8)
    for first in range(0, len(x), STRETCH):
        xs, ys, ps, given = x[first:], y[first:], p[first:], verdicts[first : first + STRETCH]
        for i in range(len(given)):
            rows[i] = ys[i] + (ps[i] & on) * height
        for i in range(len(given)):
            places[i] = np.uint32(rows[i]) * width + np.uint32(xs[i])
        for i in range(len(given)):
            ceilings[i] = np.uint8(0 if given[i] == _DROPPED else _MAX_COUNT)
            limit = np.uint8(suspect_limit) if given[i] == _SUSPECT else np.uint8(_MAX_COUNT)
            limits[i] = np.uint8(alone_limit) if given[i] == _ALONE else limit
        for i in range(len(given)):
            place, ceiling, limit = places[i], ceilings[i], limits[i]
            count = cells[place]
            cells[place] = count + (count < ceiling)
            if count > limit:
                hot[place] = True
