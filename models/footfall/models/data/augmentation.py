"""Flips and crops, of a frame and of its boxes alike."""

from typing import NamedTuple, Self

import numba
import numpy as np
from numpy.typing import NDArray

from footfall.events.arrays import Size
from footfall.models.data.bodies import WHOLE, mirrored
from footfall.models.data.clips import HIDDEN, LEAST_VISIBLE
from footfall.scenes.rng import Rng
from footfall.system.kernels import follow_imports

follow_imports(__name__)

_SHIFT = 1 / 18


class Augmentation(NamedTuple):
    """The crop of `size` at `corner` of a frame that is flipped along the axes in `flip`."""

    flip: tuple[bool, bool]
    corner: tuple[int, int]
    size: Size

    @classmethod
    def random(cls, boxes: NDArray[np.float32], grid: Size, size: Size, rng: Rng) -> Self:
        """A crop mostly keeps one of the people in view."""
        people = boxes[boxes[:, 4] >= 1, :4].tolist()
        # Upside down, a scene without people is a new scene without people.
        flip = rng.bernoulli(0.5), not (people or boxes.any()) and rng.bernoulli(0.25)
        person = rng.choice(people) if people and rng.bernoulli(0.8) else None
        reach = grid.width * _SHIFT * rng.bernoulli(0.5)
        corner = []
        for axis, (side, length) in enumerate(zip(grid, size, strict=True)):
            first = rng.uniform(0, side - length)
            if person is not None:
                first = rng.uniform(person[axis + 2] - length, person[axis])
            first = min(max(first, 0), side - length)
            first = side - length - first if flip[axis] else first
            corner.append(round(first + rng.symmetric(reach)))
        return cls(flip, (corner[0], corner[1]), size)

    def frame(self, frame: NDArray[np.uint8], order: NDArray[np.intp]) -> NDArray[np.uint8]:
        """The crop, with its channels in this `order`."""
        crop = np.zeros((self.size.height, self.size.width, len(order)), np.uint8)
        _fill(crop, frame, order, *self.flip, *self.corner)
        return crop

    def boxes(self, boxes: NDArray[np.float32], grid: Size) -> NDArray[np.float32]:
        rows, shown = _cropped(boxes, self.flip, self.corner, (*self.size,), (*grid,))
        if boxes.shape[1] == rows.shape[1]:
            return rows
        bodies = mirrored(boxes[:, 5:]) if self.flip[0] else boxes[:, 5:]
        return np.hstack([rows, np.where((shown < WHOLE)[:, None], np.nan, bodies)])


@numba.njit(cache=True)
def _fill(
    crop: NDArray[np.uint8],
    frame: NDArray[np.uint8],
    order: NDArray[np.intp],
    mirror: bool,
    invert: bool,
    left: int,
    top: int,
) -> None:
    height, width, _ = frame.shape
    for y in range(max(top, 0), min(top + crop.shape[0], height)):
        source, target = frame[height - 1 - y if invert else y], crop[y - top]
        for channel, origin in enumerate(order):
            for x in range(max(left, 0), min(left + crop.shape[1], width)):
                column = np.uint64(width - 1 - x if mirror else x)
                target[np.uint64(x - left), channel] = source[column, np.uint64(origin)]


@numba.njit(cache=True)
def _cropped(
    boxes: NDArray[np.float32],
    flip: tuple[bool, bool],
    corner: tuple[int, int],
    size: tuple[int, ...],
    grid: tuple[int, ...],
) -> tuple[NDArray[np.float32], NDArray[np.float64]]:
    """The boxes' rows within the crop, and the share of each box that shows."""
    rows, shown = np.zeros((len(boxes), 5), np.float32), np.ones(len(boxes))
    for number, box in enumerate(boxes):
        row = rows[number]
        for axis in range(2):
            low, high = box[axis], box[axis + 2]
            if flip[axis]:
                low, high = grid[axis] - high, grid[axis] - low
            row[axis] = min(max(low - corner[axis], 0), size[axis])
            row[axis + 2] = min(max(high - corner[axis], 0), size[axis])
            shown[number] *= (row[axis + 2] - row[axis]) / max(high - low, 1e-6)
        row[4] = box[4] if shown[number] >= LEAST_VISIBLE else HIDDEN
        if shown[number] <= 0:
            row[:] = 0
    return rows, shown
