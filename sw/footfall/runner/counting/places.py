"""The named lines and zones of a count."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from footfall.events.arrays import MAX_SIDE
from footfall.events.errors import InputError
from footfall.runner.stages import check_name
from footfall.spec.lines import Line
from footfall.spec.view import View
from footfall.vision.tracking.zones import Polygon

MAX_PLACES = 64
MAX_CORNERS = 64

Kind = Literal["line", "zone"]
Key = tuple[Kind, str]


@dataclass(frozen=True)
class Place:
    """`points` are x and y by turns, in sensor pixels: a line's two ends, or a zone's corners."""

    kind: Kind
    name: str
    points: tuple[int, ...]

    @classmethod
    def of(cls, kind: Kind, name: str, points: Sequence[float]) -> Self:
        """Raises `InputError` for a bad name or shape. Four numbers give a zone as X,Y,W,H."""
        check_name(name)
        if kind == "line":
            return cls(kind, name, tuple(Line.of(points)))
        if len(points) == 4:
            x, y, width, height = points
            points = x, y, x + width, y, x + width, y + height, x, y + height
        if (
            len(points) % 2
            or not 3 <= len(points) // 2 <= MAX_CORNERS
            or not all(math.isfinite(value) and abs(value) <= 2 * MAX_SIDE for value in points)
        ):
            raise InputError(
                f"The zone {name} takes X,Y,W,H, or X,Y of each of 3 to {MAX_CORNERS} corners."
            )
        return cls(kind, name, tuple(map(round, points)))

    @property
    def key(self) -> Key:
        return self.kind, self.name

    def check(self, view: View) -> None:
        """Raises `InputError` if nobody in this view could be counted here."""
        if self.kind == "line":
            Line.of(self.points, view)
            return
        x, y, width, height = view.roi
        columns, rows = np.ogrid[x : x + width, y : y + height]
        if not Polygon(self.points).holds(columns + 0.5, rows + 0.5).any():
            raise InputError(
                f"The zone {self.name} holds no pixel of the view, which is {width}x{height} at "
                f"{x},{y}. Give it in the sensor's pixels, before any --rotate or --flip."
            )
