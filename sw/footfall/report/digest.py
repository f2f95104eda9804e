"""A bounded digest of a run of any length: its charts, and the windows that the player holds."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np

MAX_POINTS = 200
MAX_FRAMES = 4000
MAX_PICTURE_BYTES = 8_000_000
CLIP_WINDOWS = 25


class Reason(IntEnum):
    """Why the player should hold a window, from the least pressing. Links lead to all from FILE."""

    CLIP = 0
    AROUND = 1
    FILE = 2
    MISTAKE = 3
    CROSSING = 4
    POINT = 5
    PEAK = 6


@dataclass(eq=False)
class Moment:
    """One window: its number in the run, what the page says of it, and how to get its picture."""

    window: int
    facts: dict[str, Any]
    png: Callable[[], str]


class Gallery:
    """The windows with the most pressing reasons. A picture is made only if it has a chance.

    A window that a link leads to keeps its boxes, even when there is no room for its picture.
    """

    def __init__(self) -> None:
        self._frames: dict[int, dict[str, Any]] = {}
        self._reasons: dict[int, dict[Reason, float]] = {}
        self._bytes = 0
        self._floor: tuple[int, float] = (-1, 0)

    def keep(self, moment: Moment, reason: Reason, weight: float = 0) -> None:
        """`weight` ranks the windows that have the same reason."""
        has_chance = (reason, weight) > self._floor
        if not (has_chance or reason >= Reason.FILE):
            return
        frame = self._frames.setdefault(moment.window, moment.facts)
        reasons = self._reasons.setdefault(moment.window, {})
        reasons[reason] = max(weight, reasons.get(reason, weight))
        if has_chance and "png" not in frame:
            frame["png"] = moment.png()
            self._bytes += len(frame["png"])
        if self._bytes > 1.25 * MAX_PICTURE_BYTES or len(self._frames) > 1.25 * MAX_FRAMES:
            self._trim()

    def offer_clip(self, moment: Moment) -> None:
        """The clips that stay are evenly spaced, since every second one weighs more."""
        clip = moment.window // CLIP_WINDOWS
        self.keep(moment, Reason.CLIP, ((clip & -clip).bit_length() or 64) + 1 / (clip + 2))

    def release(self, window: int, reason: Reason) -> None:
        if reason in (reasons := self._reasons.get(window, {})):
            del reasons[reason]
            if not reasons:
                self._drop(window)

    def frames(self) -> list[dict[str, Any]]:
        self._trim()
        return [self._frames[window] | {"window": window} for window in sorted(self._frames)]

    def _trim(self) -> None:
        ranked = sorted(((max(each.items()), n) for n, each in self._reasons.items()), reverse=True)
        size = 0
        for place, (rank, window) in enumerate(ranked):
            size += len(self._frames[window].get("png", ""))
            if size > MAX_PICTURE_BYTES or place >= MAX_FRAMES:
                self._floor = max(self._floor, rank)
                self._bytes -= len(self._frames[window].pop("png", ""))
                if rank[0] < Reason.FILE or place >= MAX_FRAMES:
                    self._drop(window)

    def _drop(self, window: int) -> None:
        self._bytes -= len(self._frames.pop(window).pop("png", ""))
        del self._reasons[window]


class Timeline:
    """The highest of some values over runs of windows, which double in length as the run goes on.

    The gallery gets each run's busiest window, by the values in their order, and each one's peak.
    """

    def __init__(self, gallery: Gallery, *names: str) -> None:
        self._gallery, self._names = gallery, names
        self._highest = np.zeros((MAX_POINTS, len(names)))
        self._t_us: list[int] = []
        self._busiest: list[tuple[tuple[float, ...], int]] = []
        self._open: Moment | None = None
        self._peaks: dict[str, tuple[tuple[float, ...], Moment]] = {}
        self._run = 1
        self.windows = 0

    def add(self, moment: Moment, t_us: int, *values: float) -> None:
        if self.windows % self._run == 0:
            self._close_run()
            if len(self._t_us) == MAX_POINTS:
                self._halve()
            self._t_us.append(t_us)
            self._busiest.append(((), 0))
        if values > self._busiest[-1][0]:
            self._busiest[-1], self._open = (values, moment.window), moment
        row = self._highest[len(self._t_us) - 1]
        np.maximum(row, values, out=row)
        for name, value in zip(self._names, values, strict=True):
            if name not in self._peaks or (value, *values) > self._peaks[name][0]:
                self._peaks[name] = (value, *values), moment
        self.windows += 1

    def finish(self) -> tuple[dict[str, Any], dict[str, int]]:
        """The chart, and the window of each value's peak.

        A point has its `first` window, that window's time, its busiest `window`, and each value.
        """
        self._close_run()
        for _, moment in self._peaks.values():
            self._gallery.keep(moment, Reason.PEAK)
        highest = self._highest[: len(self._t_us)].round(2).T.tolist()
        points = {
            "run": self._run,
            "first": list(range(0, self.windows, self._run)),
            "t_us": self._t_us,
            "window": [window for _, window in self._busiest],
        }
        peaks = {name: moment.window for name, (_, moment) in self._peaks.items()}
        return points | dict(zip(self._names, highest, strict=True)), peaks

    def _close_run(self) -> None:
        if self._open:
            self._gallery.keep(self._open, Reason.POINT, self._busiest[-1][0][0])
        self._open = None

    def _halve(self) -> None:
        halved = np.maximum(self._highest[::2], self._highest[1::2])
        self._highest = np.vstack([halved, np.zeros_like(halved)])
        twos = list(zip(self._busiest[::2], self._busiest[1::2], strict=True))
        for two in twos:
            self._gallery.release(min(two)[1], Reason.POINT)
        self._busiest, self._t_us, self._run = list(map(max, twos)), self._t_us[::2], 2 * self._run
