"""Find the pixels that fire on their own, and mask them."""

from collections.abc import Iterable

import numba
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from footfall.events.arrays import Events, Size
from footfall.golden.front_end.windower import StrideEvents
from footfall.spec.settings import MAX_HOT_PIXELS, Pixels

LEARNING_US = 1_000_000
_LEAST_EVENTS = 20
_TIMES_NEIGHBOURS = 5


def find_hot_pixels(chunks: Iterable[Events], sensor: Size) -> Pixels:
    """The hot pixels of a recording's first second, hottest first, as many as a chip can mask.

    A pixel is hot if it fires 20 times or more, and over five times as often as six of its eight
    neighbours.
    """
    counts, end_us = np.zeros((sensor.height + 2, sensor.width + 2), np.uint32), None
    for events in filter(len, chunks):
        end_us = int(events.t[0]) + LEARNING_US if end_us is None else end_us
        late = events.t >= end_us
        part = events[: late.argmax()] if late.any() else events
        _tally(counts[1:, 1:], part.x, part.y)
        if late.any():
            break
    own = counts[1:-1, 1:-1]
    # Of any three neighbours one is among the six, so few pixels need theirs sorted.
    quiet = np.minimum(np.minimum(counts[1:-1, :-2], counts[1:-1, 2:]), counts[2:, 1:-1])
    y, x = np.nonzero((own >= _LEAST_EVENTS) & (own > _TIMES_NEIGHBOURS * quiet))
    around = np.delete(sliding_window_view(counts, (3, 3))[y, x].reshape(-1, 9), 4, axis=1)
    # The third busiest neighbour is the measure, so that hot pixels side by side stand out too.
    hot = np.flatnonzero(own[y, x] > _TIMES_NEIGHBOURS * np.sort(around, axis=1)[:, -3])
    hottest = hot[np.argsort(~own[y, x][hot], kind="stable")[:MAX_HOT_PIXELS]]
    return tuple(zip(x[hottest].tolist(), y[hottest].tolist(), strict=True))


class HotPixelModel:
    """Drops every event of the given pixels."""

    def __init__(self, pixels: Pixels, sensor: Size) -> None:
        self._unmasked = np.ones((sensor.height, sensor.width), np.bool_)
        for x, y in pixels:
            self._unmasked[y, x] = False

    def keep(self, events: Events | StrideEvents) -> NDArray[np.bool_]:
        return _look_up(self._unmasked, events.x, events.y)


@numba.njit(cache=True, nogil=True)
def _tally(counts: NDArray[np.uint32], x: NDArray[np.uint16], y: NDArray[np.uint16]) -> None:
    for i in range(len(x)):
        counts[y[i], x[i]] += 1


@numba.njit(cache=True, nogil=True)
def _look_up(
    table: NDArray[np.bool_], x: NDArray[np.uint16], y: NDArray[np.uint16]
) -> NDArray[np.bool_]:
    found = np.empty(len(x), np.bool_)
    for i in range(len(x)):
        found[i] = y[i] >= table.shape[0] or x[i] >= table.shape[1] or table[y[i], x[i]]
    return found
