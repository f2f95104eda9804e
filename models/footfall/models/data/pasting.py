"""People cut from quiet frames and pasted into others, which costs far less than rendering them.

A frame then has more people to learn from, before every kind of clutter and beside each other.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import maximum_filter1d, minimum_filter1d

from footfall.models.data.clips import HIDDEN
from footfall.scenes.rng import Rng

Frame = NDArray[np.uint8]
Rows = NDArray[np.floating]

_KEPT = 4000
_MARGIN = 2
_QUIET = 0.04
"""The share of the cells around a cut-out that may hold events."""
_LEAST_EVIDENCE = 1.3
_UPRIGHT = 0.7
"""A wider person is seen from above, and would pass for any round thing among clutter."""


class _CutOut(NamedTuple):
    """`box` is a person's left, top, right and bottom within `cells`."""

    cells: Frame
    box: NDArray[np.float32]

    def silhouette(self) -> NDArray[np.bool_]:
        """In each row, what lies between the outermost events nearby."""
        fired, columns = self.cells.any(2), np.arange(self.cells.shape[1])
        left = minimum_filter1d(np.where(fired, columns, len(columns)).min(1), 3)
        right = maximum_filter1d(np.where(fired, columns, -1).max(1), 3)
        return (left[:, None] <= columns) & (columns <= right[:, None])


class Paster:
    """Keeps the latest cut-outs. Some hold no person, so that being pasted tells nothing."""

    def __init__(self, rng: Rng) -> None:
        self._rng = rng
        self._people: list[_CutOut] = []
        self._things: list[_CutOut] = []

    def collect(self, frame: Frame, rows: Rows) -> None:
        """Cut out whoever stands alone on a quiet ground, or a thing from a frame of nobody."""
        rng, used = self._rng, rows[rows[:, 2] > rows[:, 0]]
        for row in used:
            width, height = row[2:4] - row[:2]
            alone = np.count_nonzero(_overlaps(used, row)) == 1
            if alone and row[4] >= _LEAST_EVIDENCE and width < _UPRIGHT * height:
                self._keep(self._people, frame, row[:4], _QUIET)
        if self._people and not len(used):
            box = rng.choice(self._people).box
            room = np.array(frame.shape[1::-1]) - box[2:]
            self._keep(self._things, frame, box + np.tile(room * [rng.random(), rng.random()], 2))

    def _keep(self, kept: list[_CutOut], frame: Frame, box: Rows, quiet: float = 1) -> None:
        left, top, right, bottom = (box + np.repeat([-_MARGIN, _MARGIN + 1], 2)).astype(int)
        if min(left, top) <= 0 or right >= frame.shape[1] or bottom >= frame.shape[0]:
            return
        cells = frame[top:bottom, left:right]
        around = frame[max(top - 4, 0) : bottom + 4, max(left - 4, 0) : right + 4]
        outside = np.count_nonzero(around) - np.count_nonzero(cells)
        if outside <= quiet * (around.size - cells.size) and np.count_nonzero(cells) > len(cells):
            kept.append(_CutOut(cells.copy(), box - np.tile([left, top], 2).astype(np.float32)))
            del kept[:-_KEPT]

    def paste(self, frame: Frame, rows: Rows) -> None:
        """Add up to three cut-outs to a frame, and their rows to its `rows`."""
        rng = self._rng
        for _ in range(rng.randint(1, 3) if self._things else 0):
            free, plain = np.flatnonzero(rows[:, 2] <= rows[:, 0]), rows[rows[:, 4] >= 1]
            person = rng.bernoulli(0.75)
            cut_out = rng.choice(self._people if person else self._things)
            corner = [
                rng.uniform(-0.1 * own, side - 0.9 * own)
                for own, side in zip(cut_out.box[2:], frame.shape[1::-1], strict=True)
            ]
            if person and len(plain) and rng.bernoulli(0.35):
                cut_out, corner = self._beside(rng.choice(plain))
            box = cut_out.box + np.tile(np.round(corner), 2)
            shown = box.clip(0, np.tile(frame.shape[1::-1], 2))
            covered = _overlaps(rows, box) > 0.4 * _areas(rows)
            if not len(free) or covered.any() or _areas(shown) < 0.7 * _areas(box):
                continue
            made_out = self._put(frame, cut_out, *map(round, corner), person=person)
            if person:
                rows[free[0]] = *shown, 1 if made_out else HIDDEN

    def _beside(self, other: Rows) -> tuple[_CutOut, list[float]]:
        """Someone of about the other's height, and the corner that puts the two abreast."""
        rng, (width, height) = self._rng, other[2:4] - other[:2]
        picks = rng.choices(self._people, k=12)
        cut_out = min(picks, key=lambda each: abs(each.box[3] - each.box[1] - height))
        left, _, right, bottom = cut_out.box
        gap = rng.sign() * rng.uniform(0.6, 1.1) * (width + right - left) / 2
        return cut_out, [
            (other[0] + other[2] - left - right) / 2 + gap,
            other[3] - bottom + rng.gauss(0, 0.1 * height),
        ]

    def _put(self, frame: Frame, cut_out: _CutOut, left: int, top: int, *, person: bool) -> bool:
        """Says whether the cut-out can be made out there."""
        height, width, _ = cut_out.cells.shape
        behind = frame[max(top, 0) : top + height, max(left, 0) : left + width]
        inside = np.s_[max(-top, 0) :, max(-left, 0) :], np.s_[: len(behind), : behind.shape[1]]
        cells, solid = (
            each[inside[0]][inside[1]] for each in (cut_out.cells, cut_out.silhouette())
        )
        if not person:
            down, across = np.ogrid[-1 : 1 : len(cells) * 1j, -1 : 1 : cells.shape[1] * 1j]
            solid = solid & (down**2 + across**2 < self._rng.uniform(0.6, 1.4))
            cells = cells * solid[..., None]
        clutter = np.count_nonzero(behind)
        if self._rng.bernoulli(0.8):
            behind[solid] = 0
        np.maximum(behind, cells, out=behind)
        # A tall person can be made out as a gap in the clutter, and a small one cannot.
        return bool(np.count_nonzero(cells) * height >= 20 * clutter)


def _areas(boxes: Rows) -> Rows:
    return (boxes[..., 2:4] - boxes[..., :2]).clip(0).prod(-1)


def _overlaps(rows: Rows, box: Rows) -> Rows:
    """The area that each row shares with `box`."""
    return (np.minimum(rows[:, 2:4], box[2:4]) - np.maximum(rows[:, :2], box[:2])).clip(0).prod(1)
