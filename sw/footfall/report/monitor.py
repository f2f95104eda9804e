"""What the live page shows of a running count. Pictures are drawn on request, and never kept."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any, get_args

from footfall.events.errors import InputError
from footfall.report.page import render_page
from footfall.report.pictures import Painter, painter, to_png
from footfall.runner.counting.places import Kind
from footfall.runner.counting.session import Session
from footfall.runner.run import Run
from footfall.vision.results import Result

_PICTURE_S = 0.07
_PICTURE_SHARE = 0.1
"""Drawing takes at most this share of the time, however many browsers ask."""

_LONGEST_PAUSE_S = 1.0


class Monitor:
    """The counting thread only hands over each result. The rest is for the server's thread.

    With `paced`, a stored recording is held to the speed at which it happened, to be watched.
    """

    def __init__(self, session: Session, title: str, *, paced: bool, **facts: bool) -> None:
        self.page = render_page("live", title, {"model": session.pipeline.name, **facts})
        self._session, self._counter, self._paced = session, session.counter, paced
        self._latest: tuple[Result, Painter] | None = None
        self._drawn: Result | None = None
        self._frame: dict[str, Any] | None = None
        self._draw_at_s = self._due_s = 0.0
        self._events = time.monotonic(), 0
        self._events_per_s: float | None = None
        session.watcher = self._watch

    def _watch(self, run: Run) -> Callable[[Result], None]:
        return partial(self._take, painter(run))

    def _take(self, painter_of: Callable[[Result], Painter], result: Result) -> None:
        if self._paced and self._latest:
            pause_s = (result.t_end_us - self._latest[0].t_end_us) / 1e6
            self._due_s = max(self._due_s + min(pause_s, _LONGEST_PAUSE_S), time.monotonic())
            time.sleep(max(self._due_s - time.monotonic(), 0))
        self._latest = result, painter_of(result)

    def state(self, have: str) -> dict[str, Any]:
        """It has a `frame` unless the page already has the one of that number."""
        session, counter, frame = self._session, self._counter, self._fresh_frame()
        with counter.lock:
            totals, recent = counter.totals(), list(counter.recent)
            places = [vars(place) | totals[key] for key, place in counter.places.items()]
            problems = dict(session.uptime.problems) if session.uptime else {}
        health = session.health()
        return {
            "view": counter.view and vars(counter.view),
            "frame": frame if frame and frame["number"] != have else None,
            "places": places,
            "recent": [each.to_dict() for each in recent],
            "watching": session.watching,
            "problems": problems,
            "health": health | {"events_per_s": self._rate(health["events"])},
        }

    def history(self) -> dict[str, Any]:
        """Each line's crossings in each quarter of an hour of the last day, and the latest gaps."""
        now_s, database = self._session.now_s(), self._counter.database
        with self._counter.lock:
            sums = database.sums(now_s - 24 * 3600, now_s + 3600, by_quarter=True)
            gaps = database.query(
                "SELECT start_s, end_s, cause FROM gaps ORDER BY rowid DESC LIMIT 5"
            )
        quarters = [
            (start_s, name, *both) for start_s, (kind, name), both in sums if kind == "line"
        ]
        return {"now_s": now_s, "quarters": quarters, "gaps": gaps}

    def edit(self, kind: Kind, name: str, points: list[float] | None, *, new: bool) -> None:
        if kind not in get_args(Kind) or not isinstance(name, str):
            raise TypeError(kind)
        if new and (kind, name) in self._counter.places:
            raise InputError(f"There is already a {kind} of this name. Choose another.")
        self._counter.edit((kind, name), points)

    def _fresh_frame(self) -> dict[str, Any] | None:
        latest, now_s = self._latest, time.monotonic()
        if latest and latest[0] is not self._drawn and now_s >= self._draw_at_s:
            (self._drawn, paint), began_s = latest, time.thread_time()
            self._frame = {
                "number": repr(now_s),
                "t_end_us": self._drawn.t_end_us,
                "boxes": [box[:7] for box in self._drawn.boxes or ()],
                "png": to_png(paint()),
            }
            cost_s = time.thread_time() - began_s
            self._draw_at_s = now_s + max(_PICTURE_S, cost_s / _PICTURE_SHARE)
        return self._frame

    def _rate(self, events: int | None) -> float | None:
        (then_s, before), now_s = self._events, time.monotonic()
        if events is None:
            self._events, self._events_per_s = (now_s, 0), None
        elif now_s - then_s >= 1:
            self._events_per_s = max(events - before, 0) / (now_s - then_s) if events else None
            self._events = now_s, events
        return self._events_per_s
