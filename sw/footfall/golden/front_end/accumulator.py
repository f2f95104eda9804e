"""Accumulate the events of each open window into a frame."""

from collections import deque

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


class _OpenWindow:
    """`hot` lies over the counts, and `any_hot` saves looking through it."""

    def __init__(self, shape: tuple[int, int, int]) -> None:
        self.counts, self.hot = np.zeros(shape, np.uint8), np.zeros(shape, np.bool_)
        self.any_hot = False
        self.pieces: list[Piece] = []

    def blank_hot_cells(self) -> None:
        cool = ~(self.hot[0] | self.hot[-1])
        self.counts *= cool
        for piece in self.pieces:
            _keep_cool(piece.x, piece.y, piece.kept, cool)
        self.hot.fill(False)
        self.any_hot = False


class AccumulatorModel:
    """Counts each open window's events, and holds them too if an encoding needs their times.

    A hot cell is encoded as if it had no event in that window.
    """

    def __init__(self, front_end: FrontEnd, settings: Settings) -> None:
        parts, grid = front_end.encoding.parts, front_end.grid
        self._encodings = [EncodingModel(part, grid, settings.count_shift) for part in parts]
        self._holds_events = any(map(is_timed, parts))
        shape = 1 + any(map(counts_polarities, parts)), grid.height, grid.width
        # The counts up to which a suspect event, and one that is alone, leave their cell cool.
        alone = settings.hot_count or _MAX_COUNT + 1
        self._limits = min((alone << SUSPECT_SHIFT) - 1, _MAX_COUNT), alone - 1
        self._open = deque(_OpenWindow(shape) for _ in range(settings.overlap))

    def add(self, events: StrideEvents, verdicts: NDArray[np.uint8]) -> None:
        _, _, x, y, p = events
        for window in self._open:
            window.any_hot |= _count(x, y, p, verdicts, *self._limits, window.counts, window.hot)
            if self._holds_events:
                window.pieces.append(Piece(*events, verdicts != _DROPPED))

    def end_window(self, end: WindowEnd) -> NDArray[np.uint8] | None:
        """The frame of the oldest open window, if its end emits one. A new one takes its place."""
        window, frame = self._open[0], None
        if window.any_hot:
            window.blank_hot_cells()
        if end.emits_frame:
            ticks = end.next_tick - end.first_tick
            contents = Contents(window.counts, window.pieces, end.first_tick, ticks)
            planes = [encoding.planes(contents) for encoding in self._encodings]
            frame = np.concatenate(planes) if len(planes) > 1 else planes[0]
        window.counts.fill(0)
        window.pieces.clear()
        self._open.rotate(-1)
        return frame


@numba.njit(cache=True, nogil=True)
def _keep_cool(
    x: NDArray[np.uint16], y: NDArray[np.uint16], kept: NDArray[np.bool_], cool: NDArray[np.bool_]
) -> None:
    for i in range(len(kept)):
        kept[i] &= cool[y[i], x[i]]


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
) -> bool:
    """Add the kept events to their counts, up to 255.

    Each count that an event finds over its limit is marked in `hot`, and the result says whether
    any was. The first loops vectorise, and leave the last no choice to make.
    """
    cells, marks, any_hot = counts.ravel(), hot.ravel(), False
    on = np.uint8(counts.shape[0] - 1)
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
                marks[place] = any_hot = True
    return any_hot
