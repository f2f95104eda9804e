"""The refractory and correlation filters, which share one timestamp per cell."""

import numba
import numpy as np
from numpy.typing import NDArray

from footfall.events.arrays import Events, Size
from footfall.events.codecs.simd import STRETCH
from footfall.golden.front_end.windower import WindowEnd
from footfall.spec.front_end import MAX_AGE_TICKS
from footfall.spec.settings import Settings

_MAX_STAMP = 0xFFFF


class FilterModel:
    """Takes events on the grid, with times in ticks that never step back.

    A cell's age is the ticks since its last event, of either polarity, kept or not. An event is
    kept if its own cell's age is at least `refractory_ticks`, and at least `neighbours` of the
    eight cells around it have an age of at most `correlation_ticks`. Cells off the grid never fire.

    One neighbour is enough in a quiet stride: the first, one after a silence, and one after a
    stride in which at most `quiet_events` events had too few. If that is 0, no stride is quiet.
    """

    def __init__(self, settings: Settings, grid: Size) -> None:
        self._periods = settings.refractory_ticks, settings.correlation_ticks
        self._neighbours, self._quiet_events = settings.neighbours, settings.quiet_events
        self._lonely, self._noisy = 0, False
        # 16-bit stamps fit the L1 cache. They count from an origin that moves on, and is always
        # beyond the filters' reach.
        self._stamps = np.zeros((grid.height + 2, grid.width + 2), np.uint16)
        self._origin = -MAX_AGE_TICKS - 1

    def close(self, end: WindowEnd) -> None:
        self._noisy = self._lonely > self._quiet_events and not end.before_silence
        self._lonely = 0

    def keep(self, events: Events) -> NDArray[np.bool_]:
        """Which of these events, all from one stride, pass both filters."""
        ticks = events.t
        if ticks.size and ticks[-1] - self._origin > _MAX_STAMP:
            shift = int(ticks[0]) - MAX_AGE_TICKS - 1 - self._origin
            self._stamps -= np.minimum(self._stamps, min(shift, _MAX_STAMP))
            self._origin += shift
        quiet = self._quiet_events and not self._noisy
        enough = min(self._neighbours, 1) if quiet else self._neighbours
        limits = *self._periods, self._neighbours, enough
        keep, lonely = _keep(ticks, events.x, events.y, self._origin, self._stamps, *limits)
        self._lonely += lonely
        return keep


@numba.njit(cache=True, nogil=True)
def _keep(
    ticks: NDArray[np.int64],
    x: NDArray[np.uint16],
    y: NDArray[np.uint16],
    origin: int,
    stamps: NDArray[np.uint16],
    refractory: int,
    correlation: int,
    neighbours: int,
    enough: int,
) -> tuple[NDArray[np.bool_], int]:
    """Which events to keep, and how many have fewer than `neighbours`.

    Only the middle loop depends on order, so the other two vectorise.
    """
    keep, lonely = np.empty(len(ticks), np.bool_), 0
    above, level, below = stamps.ravel(), stamps[1:].ravel(), stamps[2:].ravel()
    corners, support = np.empty(STRETCH, np.uint32), np.empty(STRETCH, np.uint8)
    now, before = np.empty(STRETCH, np.uint16), np.empty(STRETCH, np.uint16)
    for first in range(0, len(ticks), STRETCH):
        ts, xs, ys, kept = ticks[first:], x[first:], y[first:], keep[first : first + STRETCH]
        for i in range(len(kept)):
            corners[i] = np.uint32(ys[i]) * np.uint32(stamps.shape[1]) + np.uint32(xs[i])
            now[i] = ts[i] - origin
        for i in range(len(kept)):
            # Unsigned indices spare numba's test for negative ones.
            left, stamp = np.uint64(corners[i]), now[i]
            middle, right = left + np.uint64(1), left + np.uint64(2)
            stale = np.uint16(stamp - correlation - 1)
            fresh = (stale < above[left]) + (stale < above[middle]) + (stale < above[right])
            fresh += (stale < level[left]) + (stale < level[right])
            fresh += (stale < below[left]) + (stale < below[middle]) + (stale < below[right])
            support[i], before[i], level[middle] = fresh, level[middle], stamp
        for i in range(len(kept)):
            rested = np.uint16(now[i] - before[i]) >= np.uint16(refractory)
            kept[i] = rested & (support[i] >= np.uint8(enough))
            lonely += support[i] < np.uint8(neighbours)
    return keep, lonely
