"""Follow people from window to window, and give each a stable id."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment

from footfall.events.arrays import Events
from footfall.events.cursor import EventCursor
from footfall.spec.view import View
from footfall.vision.results import Detection, Result
from footfall.vision.tracking.kalman.activity import Counts, cell_pixels, count_events
from footfall.vision.tracking.kalman.association import Scene, compare, update
from footfall.vision.tracking.kalman.filter import Floats
from footfall.vision.tracking.kalman.track import TRACK, Setup
from footfall.vision.tracking.kalman.tuning import STEER

Motion = Literal["velocity", "turn", "strong"]

_NO_COUNTS = np.zeros((0, 0, 2), np.uint8)


class KalmanTracker:
    """Takes one recording's windows in order. It never looks ahead, so it adds no latency.

    `sure_score` is the detector's default score. `min_score` only chooses what is reported.
    Inside, boxes are centred and upright: their axes are swapped if the view swaps them.
    """

    def __init__(
        self,
        view: View,
        *,
        motion: Motion,
        keep_us: int,
        sure_score: float,
        min_score: float,
        last_id: NDArray[np.int64],
    ) -> None:
        steer = STEER * (motion != "velocity")
        self._setup = Setup(max(sure_score, 0.01), keep_us / 1e6, steer, motion == "strong")
        self._turned, self._cell, self._min_score = view.transpose, cell_pixels(view), min_score
        x, y, width, height = view.roi
        edges = x, y, x + width, y + height
        self._edges = (y, x, edges[3], edges[2]) if view.transpose else edges
        self._tracks = np.zeros(0, TRACK)
        self._earlier: deque[tuple[int, Counts]] = deque()
        self._t_us: int | None = None
        self._ids = last_id

    def feed(
        self, span: tuple[int, int], found: Sequence[Sequence[float]], counts: Counts | None
    ) -> Floats:
        """From a window's rows of x, y, w, h and score, those of its tracks, with their ids."""
        start_us, t_us = span
        if self._t_us is None or t_us < self._t_us:
            self._tracks, self._t_us = self._tracks[:0], start_us
        step_us = min(t_us - self._t_us, t_us - start_us)
        dt, silence, self._t_us = step_us / 1e6, (t_us - self._t_us - step_us) / 1e6, t_us
        boxes, scene = np.array(found, np.float64).reshape(-1, 5), self._scene(span, counts)
        sightings, log_odds = compare(
            self._tracks, boxes, self._turned, scene, self._edges, dt, silence, self._setup
        )
        rows, columns = linear_sum_assignment(log_odds, True)
        self._tracks, shown = update(
            *(self._tracks, sightings, log_odds, rows, columns, scene, self._edges, dt),
            *(self._setup, self._turned, self._min_score, self._ids),
        )
        return shown

    def _scene(self, span: tuple[int, int], counts: Counts | None) -> Scene:
        """Flow is measured from the window that ends where this one starts, or the next."""
        earlier, (start_us, end_us) = self._earlier, span
        while earlier and not start_us <= earlier[0][0] < end_us:
            earlier.popleft()
        if counts is None:
            return _NO_COUNTS, _NO_COUNTS, self._cell, 0.0
        earlier.append((end_us, counts))
        return earlier[0][1], counts, self._cell, (end_us - earlier[0][0]) / 1e6


def track(
    results: Iterable[Result],
    chunks: Iterable[Events] | None,
    view: View,
    new_tracker: Callable[..., KalmanTracker],
) -> Iterator[Result]:
    """One recording's results with tracks in place of boxes. `chunks` are its events, if known.

    Each class has a tracker of its own, and they share the ids.
    """
    cursor = None if chunks is None else EventCursor(chunks)
    last_id = np.zeros(1, np.int64)
    trackers: dict[str | None, KalmanTracker] = {}
    for result in results:
        span = result.t_start_us, result.t_end_us
        counts = count_events(cursor.between(*span), view) if cursor else None
        for name in (box.class_name for box in result.boxes or ()):
            trackers[name] = trackers.get(name) or new_tracker(last_id=last_id)
        tracks = [
            Detection(x, y, w, h, score, int(track_id), name)
            for name, tracker in trackers.items()
            for x, y, w, h, score, track_id in tracker.feed(
                span, [box[:5] for box in result.boxes or () if box.class_name == name], counts
            ).tolist()
        ]
        yield replace(result, boxes=tuple(sorted(tracks, key=lambda box: -box.score)))
