"""Counting lines: where they lie, and the constants of their rule."""

import math
from collections.abc import Sequence
from typing import NamedTuple, Self

from footfall.events.arrays import MAX_SIDE
from footfall.events.errors import InputError
from footfall.spec.view import View

CHIP_LINES = 4
"""The host counts on any number."""

CLEARANCE = 10
"""A person is on one side of a line once their centre is their size divided by this from it."""

FORGET_AFTER = 1023
"""A track that has been missing from this many results in a row starts afresh."""

TOTAL_BITS = 32
"""Totals wrap at this width."""

TEXT_BAUD = 9600
PULSE_MS = 10
WAITING_PULSES = 255
"""A pulse pin drops the crossings of a direction that come while so many wait."""

_BORDER = 1 / 32
"""No box has its centre this near to the region's edge, in the region's sides."""


class Line(NamedTuple):
    """A segment in sensor pixels. Drawn from top to bottom, its forward is from left to right."""

    x1: int
    y1: int
    x2: int
    y2: int

    @classmethod
    def of(cls, ends: Sequence[float], view: View | None = None) -> Self:
        """The line as the chip holds it: in whole pixels, and within the largest sensor.

        Raises `InputError` if it is no line, or if nobody in `view` could cross it.
        """
        if len(ends) != 4 or not all(map(math.isfinite, ends)):
            raise InputError("--count-line takes X1,Y1,X2,Y2, two different points.")
        if view:
            x, y, width, height = view.roi
            across, down = _BORDER * width, _BORDER * height
            if not _clip(ends, x + across, y + down, x + width - across, y + height - down):
                where = f"the {view.sensor} sensor"
                where = (
                    where if view.roi[2:] == view.sensor else f"the region {x},{y},{width},{height}"
                )
                raise InputError(
                    f"--count-line {','.join(f'{value:g}' for value in ends)} lies outside {where} "
                    "or along its edge, where nobody can cross it. Give X1,Y1,X2,Y2 in sensor "
                    "pixels, before any --rotate or --flip."
                )
        line = cls(*map(round, _clip(ends, 0, 0, MAX_SIDE - 1, MAX_SIDE - 1) or NO_LINE))
        if line[:2] == line[2:]:
            raise InputError("--count-line takes X1,Y1,X2,Y2, two different points on the sensor.")
        return line

    def __str__(self) -> str:
        return ",".join(map(str, self))


NO_LINE = Line(0, 0, 0, 0)
"""What a chip holds for a line that is not in use."""


def _clip(
    ends: Sequence[float], left: float, top: float, right: float, bottom: float
) -> tuple[float, float, float, float] | None:
    """The part of a segment inside a rectangle, by Liang and Barsky's method."""
    x1, y1, x2, y2 = ends
    dx, dy, enters, leaves = x2 - x1, y2 - y1, 0.0, 1.0
    for start, step, low, high in ((x1, dx, left, right), (y1, dy, top, bottom)):
        if step:
            near, far = sorted(((low - start) / step, (high - start) / step))
            enters, leaves = max(enters, near), min(leaves, far)
        elif not low <= start <= high:
            return None
    if enters > leaves:
        return None
    return x1 + enters * dx, y1 + enters * dy, x1 + leaves * dx, y1 + leaves * dy
