"""Follow people from window to window, and give each a stable id."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Literal

import numpy as np
from scipy.optimize import linear_sum_assignment

from footfall.events.arrays import Events
from footfall.events.cursor import EventCursor
from footfall.spec.view import View
from footfall.vision.results import Detection, Result
from footfall.vision.tracking.activity import Counts, cell_pixels, count_events
from footfall.vision.tracking.association import Scene, compare, update
from footfall.vision.tracking.track import TRACK, Setup
from footfall.vision.tracking.tuning import STEER

Motion = Literal["velocity", "turn"]

_NO_COUNTS = np.zeros((0, 0, 2), np.uint8)


class Tracker:
    """Takes one recording's windows in order. It never looks ahead, so it adds no latency.

    `sure_score` is the detector's default score. `min_score` only chooses what is reported.
    Inside, boxes are centred and upright: their axes are swapped if the view swaps them.
    """

    def __init__(
        self, view: View, *, motion: Motion, keep_us: int, sure_score: float, min_score: float
    ) -> None:
        self._setup = Setup(max(sure_score, 0.01), keep_us / 1e6, STEER * (motion == "turn"))
        self._turned, self._cell, self._min_score = view.transpose, cell_pixels(view), min_score
        x, y, width, height = view.roi
        edges = x, y, x + width, y + height
        self._edges = (y, x, edges[3], edges[2]) if view.transpose else edges
        self._tracks = np.zeros(0, TRACK)
        self._earlier: deque[tuple[int, Counts]] = deque()
        self._t_us: int | None = None
        self._ids = np.zeros(1, np.int64)

    def feed(self, result: Result, counts: Counts | None = None) -> tuple[Detection, ...]:
        """The tracks whose confidence reaches the least score, by falling confidence."""
        t_us = result.t_end_us
        if self._t_us is None or t_us < self._t_us:
            self._tracks, self._t_us = self._tracks[:0], result.t_start_us
        step_us = min(t_us - self._t_us, t_us - result.t_start_us)
        dt, silence, self._t_us = step_us / 1e6, (t_us - self._t_us - step_us) / 1e6, t_us
        boxes = np.array([box[:5] for box in result.boxes or ()], np.float64).reshape(-1, 5)
        scene = self._scene(result, counts)
        sightings, log_odds = compare(
            self._tracks, boxes, self._turned, scene, self._edges, dt, silence, self._setup
        )
        rows, columns = linear_sum_assignment(log_odds, True)
        self._tracks, shown = update(
            *(self._tracks, sightings, log_odds, rows, columns, scene, self._edges, dt),
            *(self._setup, self._turned, self._min_score, self._ids),
        )
        return tuple(
            Detection(x, y, w, h, score, int(n)) for x, y, w, h, score, n in shown.tolist()
        )

    def _scene(self, result: Result, counts: Counts | None) -> Scene:
        """Flow is measured from the window that ends where this one starts, or the next."""
        earlier = self._earlier
        while earlier and not result.t_start_us <= earlier[0][0] < result.t_end_us:
            earlier.popleft()
        if counts is None:
            return _NO_COUNTS, _NO_COUNTS, self._cell, 0.0
        earlier.append((result.t_end_us, counts))
        return earlier[0][1], counts, self._cell, (result.t_end_us - earlier[0][0]) / 1e6


def track(
    results: Iterable[Result], chunks: Iterable[Events] | None, view: View, tracker: Tracker
) -> Iterator[Result]:
    """One recording's results with tracks in place of boxes. `chunks` are its events, if known."""
    cursor = None if chunks is None else EventCursor(chunks)
    for result in results:
        span = result.t_start_us, result.t_end_us
        counts = count_events(cursor.between(*span), view) if cursor else None
        yield replace(result, boxes=tracker.feed(result, counts))
