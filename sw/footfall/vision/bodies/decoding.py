"""From a network's map of bodies to each box's keypoints, outline and distance."""

import math
from collections.abc import Iterable

import numpy as np
from contourpy import contour_generator
from numpy.typing import NDArray

from footfall.events.arrays import Size
from footfall.events.labels.bodies import KEYPOINTS, OTHER_SIDE
from footfall.spec.body import DEFAULT_FOCAL, GAIN, HEIGHT, MASK, MASK_SHAPE, POINTS, SWAPPED
from footfall.spec.view import SCALE_FRACTION_BITS, View
from footfall.vision.coordinates import from_upright, to_upright
from footfall.vision.results import Body, Detection

Floats = NDArray[np.float64]

_OUTSIDE = -1e6
_DOWN, _ACROSS = (np.r_[0, 1e-6, (np.arange(n) + 0.5) / n, 1 - 1e-6, 1] - 0.5 for n in MASK_SHAPE)
"""The mask's values lie at these places of the box, then again at its edges, and then none."""


def with_bodies(
    boxes: Iterable[Detection], values: Floats, grid: Size, view: View, focal_px: float | None
) -> tuple[Detection, ...]:
    """`values` is the map of `spec.body`, in the network's own units."""
    focal = focal_px or DEFAULT_FOCAL * view.sensor.height
    cells = np.divide(view.scale(grid)[:: -1 if view.transpose else 1], 1 << SCALE_FRACTION_BITS)
    stride, found = round(grid.width / values.shape[2]), []
    for box in boxes:
        corners = to_upright(np.array([box[:2], (box.x + box.w, box.y + box.h)]), view)
        centre, size = corners.mean(axis=0), np.abs(corners[1] - corners[0])
        read = _between(values, centre * cells / stride - 0.5)
        pose = read[POINTS].reshape(-1, 2) / GAIN
        points, outline = (
            from_upright(centre + shares * size, view).round(1).tolist()
            for shares in (pose[OTHER_SIDE] if read[SWAPPED] > 0 else pose, _outline(read[MASK]))
        )
        depth = focal * math.exp(min(read[HEIGHT] / GAIN, 3)) / size[1]
        aside = math.dist((box.x + box.w / 2, box.y + box.h / 2), np.divide(view.sensor, 2))
        body = Body(
            keypoints=dict(zip(KEYPOINTS, map(tuple, points), strict=True)),
            outline=tuple(map(tuple, outline)),
            distance_m=round(float(depth * math.hypot(1, aside / focal)), 2),
        )
        found.append(box._replace(body=body))
    return tuple(found)


def _between(values: Floats, place: Floats) -> Floats:
    """Bilinear, and level beyond the outermost positions."""
    x, y = np.maximum(place, 0).tolist()
    column, row = min(int(x), values.shape[2] - 1), min(int(y), values.shape[1] - 1)
    near = values[:, row : row + 2, column : column + 2]
    line = near[:, 0] + (near[:, -1] - near[:, 0]) * (y - row)
    return line[:, 0] + (line[:, -1] - line[:, 0]) * (x - column)


def _outline(logits: Floats) -> Floats:
    """The longest line on which the logits are 0, as a polygon in shares of the box."""
    field = np.full((len(_DOWN), len(_ACROSS)), _OUTSIDE)
    field[1:-1, 1:-1] = np.pad(logits.reshape(MASK_SHAPE), 1, "edge")
    lines: list = contour_generator(_ACROSS, _DOWN, field).lines(0.0)  # type: ignore[assignment]
    return max(lines, key=len, default=np.empty((0, 2)))[:-1]
