"""Count the tracked people who cross a line."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from footfall.events.errors import InputError
from footfall.vision.results import Result

MARGIN = 0.1
"""A person is on one side once their centre is this fraction of their size from the line."""


class Line(NamedTuple):
    """A segment in sensor pixels. Drawn from top to bottom, its forward is from left to right."""

    x1: float
    y1: float
    x2: float
    y2: float


class LineCounter:
    """Someone who lingers on the line, or walks around an end of it, is not counted."""

    def __init__(self, line: Line, memory_us: int) -> None:
        self._line = line
        self._length = math.hypot(line.x2 - line.x1, line.y2 - line.y1)
        if not 0 < self._length < math.inf:
            raise InputError("--count-line takes X1,Y1,X2,Y2, two different points.")
        self._memory_us = memory_us
        self._last: dict[int, tuple[int, float, float]] = {}
        self._sides: dict[int, tuple[bool, bool]] = {}
        self.forward = self.backward = 0

    def feed(self, result: Result) -> tuple[int, int]:
        """The people who have crossed forward and backward, up to this window."""
        for box in result.boxes or ():
            if (track := box.track_id) is None:
                continue
            along, across = self._place(box.x + box.w / 2, box.y + box.h / 2)
            side, through = self._sides.get(track, (across > 0, False))
            if track in self._last:
                _, last_along, last_across = self._last[track]
                if (last_across > 0) != (across > 0):
                    met = last_along + (along - last_along) * last_across / (last_across - across)
                    through = 0 <= met <= self._length
            self._last[track] = result.t_end_us, along, across
            if side != (across > 0) and abs(across) >= MARGIN * max(box.w, box.h):
                side = across > 0
                self.forward += through and side
                self.backward += through and not side
            self._sides[track] = side, through
        for track, (t_us, _, _) in list(self._last.items()):
            if result.t_end_us - t_us > self._memory_us:
                del self._last[track], self._sides[track]
        return self.forward, self.backward

    def _place(self, x: float, y: float) -> tuple[float, float]:
        """A point's distance along the line from its start, and from it to the forward side."""
        x1, y1, x2, y2 = self._line
        ux, uy = (x2 - x1) / self._length, (y2 - y1) / self._length
        return (x - x1) * ux + (y - y1) * uy, (x - x1) * uy - (y - y1) * ux


def count_crossings(
    results: Iterable[Result], lines: Sequence[Line], memory_us: int
) -> Iterator[Result]:
    """One recording's tracked results, each with the running counts of every line."""
    counters = [LineCounter(line, memory_us) for line in lines]
    for result in results:
        yield replace(result, crossings=tuple(counter.feed(result) for counter in counters))
