"""People cut from quiet frames and pasted into others, which costs far less than rendering them.

A frame then has more people to learn from, before every kind of clutter and beside each other.
"""

from typing import NamedTuple

import numba
import numpy as np
from numpy.typing import NDArray

from footfall.models.data.clips import HIDDEN
from footfall.scenes.rng import Rng

Frame = NDArray[np.uint8]
Rows = NDArray[np.floating]
Box = list[float]
"""Left, top, right and bottom. A frame has so few boxes that NumPy would be slower."""

_KEPT = 4000
_MARGIN = 2
_QUIET = 0.04
"""The share of the cells around a cut-out that may hold events."""
_LEAST_EVIDENCE = 1.3
_UPRIGHT = 0.7
"""A wider person is seen from above, and would pass for any round thing among clutter."""


class _CutOut(NamedTuple):
    """`box` is a person's, within `cells`."""

    cells: Frame
    box: Box


class Paster:
    """Keeps the latest cut-outs. Some hold no person, so that being pasted tells nothing."""

    def __init__(self, rng: Rng) -> None:
        self._rng = rng
        self._people: list[_CutOut] = []
        self._things: list[_CutOut] = []

    def collect(self, frame: Frame, rows: Rows) -> None:
        """Cut out whoever stands alone on a quiet ground, or a thing from a frame of nobody."""
        rng, used = self._rng, [row[:5] for row in rows.tolist() if row[2] > row[0]]
        for *box, evidence in used:
            upright = box[2] - box[0] < _UPRIGHT * (box[3] - box[1])
            plain = upright and evidence >= _LEAST_EVIDENCE
            if plain and sum(_overlap(row, box) > 0 for row in used) == 1:
                self._keep(self._people, frame, box, _QUIET)
        if self._people and not used:
            box = rng.choice(self._people).box
            across, down = frame.shape[1] - box[2], frame.shape[0] - box[3]
            self._keep(self._things, frame, _moved(box, across * rng.random(), down * rng.random()))

    def _keep(self, kept: list[_CutOut], frame: Frame, box: Box, quiet: float = 1) -> None:
        left, top = (int(edge - _MARGIN) for edge in box[:2])
        right, bottom = (int(edge + _MARGIN + 1) for edge in box[2:])
        if min(left, top) <= 0 or right >= frame.shape[1] or bottom >= frame.shape[0]:
            return
        cells = frame[top:bottom, left:right]
        around = frame[max(top - 4, 0) : bottom + 4, max(left - 4, 0) : right + 4]
        inside = np.count_nonzero(cells)
        outside = np.count_nonzero(around) - inside
        if outside <= quiet * (around.size - cells.size) and inside > len(cells):
            kept.append(_CutOut(cells.copy(), _moved(box, -left, -top)))
            del kept[:-_KEPT]

    def paste(self, frame: Frame, rows: Rows) -> None:
        """Add up to three cut-outs to a frame, and their rows to its `rows`."""
        rng, (height, width, _) = self._rng, frame.shape
        for _ in range(rng.randint(1, 3) if self._things else 0):
            listed = rows[:, :5].tolist()
            free = [number for number, row in enumerate(listed) if row[2] <= row[0]]
            used = [row for row in listed if row[2] > row[0]]
            plain = [row for row in used if row[4] >= 1]
            person = rng.bernoulli(0.75)
            cut_out = rng.choice(self._people if person else self._things)
            corner = [
                rng.uniform(-0.1 * own, side - 0.9 * own)
                for own, side in zip(cut_out.box[2:], (width, height), strict=True)
            ]
            if person and plain and rng.bernoulli(0.35):
                cut_out, corner = self._beside(rng.choice(plain))
            left, top = map(round, corner)
            box = _moved(cut_out.box, left, top)
            shown = [max(box[0], 0), max(box[1], 0), min(box[2], width), min(box[3], height)]
            covers = any(_overlap(row, box) > 0.4 * _area(row) for row in used)
            if not free or covers or _area(shown) < 0.7 * _area(box):
                continue
            oval = np.inf if person else rng.uniform(0.6, 1.4)
            own, clutter = _put(frame, cut_out.cells, left, top, oval, rng.bernoulli(0.8))
            if person:
                # A tall person can be made out as a gap in the clutter, and a small one cannot.
                made_out = own * len(cut_out.cells) >= 20 * clutter
                rows[free[0], :5] = *shown, 1 if made_out else HIDDEN

    def _beside(self, other: Box) -> tuple[_CutOut, list[float]]:
        """Someone of about the other's height, and the corner that puts the two abreast."""
        rng, width, height = self._rng, other[2] - other[0], other[3] - other[1]
        picks = rng.choices(self._people, k=12)
        cut_out = min(picks, key=lambda each: abs(each.box[3] - each.box[1] - height))
        left, _, right, bottom = cut_out.box
        gap = rng.sign() * rng.uniform(0.6, 1.1) * (width + right - left) / 2
        return cut_out, [
            (other[0] + other[2] - left - right) / 2 + gap,
            other[3] - bottom + rng.gauss(0, 0.1 * height),
        ]


@numba.njit(cache=True)
def _put(
    frame: Frame, cells: Frame, left: int, top: int, oval: float, opaque: bool
) -> tuple[int, int]:
    """Lay `cells` over the frame, within an ellipse whose squared radius is `oval`.

    Gives how many of them fire there, and how many of the frame's did.
    """
    height, width, channels = cells.shape
    # The silhouette is what lies between the outermost events of a row and its two neighbours.
    first, last = np.full(height + 2, width), np.full(height + 2, -1)
    for y in range(height):
        for x in range(width):
            for channel in range(channels):
                if cells[y, x, channel]:
                    first[y + 1], last[y + 1] = min(first[y + 1], x), x
    own = clutter = 0
    for y in range(max(-top, 0), min(height, len(frame) - top)):
        low, high = first[y : y + 3].min(), last[y : y + 3].max()
        for x in range(max(-left, 0), min(width, frame.shape[1] - left)):
            radius = (2 * y / (height - 1) - 1) ** 2 + (2 * x / (width - 1) - 1) ** 2
            for channel in range(channels):
                behind, cell = frame[top + y, left + x, channel], cells[y, x, channel]
                clutter += behind > 0
                if low <= x <= high and radius < oval:
                    own += cell > 0
                    frame[top + y, left + x, channel] = cell if opaque else max(behind, cell)
    return own, clutter


def _moved(box: Box, across: float, down: float) -> Box:
    return [box[0] + across, box[1] + down, box[2] + across, box[3] + down]


def _area(box: Box) -> float:
    return max(box[2] - box[0], 0) * max(box[3] - box[1], 0)


def _overlap(one: Box, other: Box) -> float:
    return _area([*map(max, one[:2], other[:2]), *map(min, one[2:4], other[2:4])])
