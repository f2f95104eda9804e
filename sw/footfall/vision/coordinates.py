"""Between the upright picture of a view and the sensor's pixels."""

import numpy as np

from footfall.spec.view import View
from footfall.vision.matching import Boxes
from footfall.vision.results import Detection


def to_sensor(boxes: Boxes, view: View) -> list[Detection]:
    """Rows of x, y, w, h in fractions of the picture, and a score, clipped to the view's region."""
    corners = np.clip([boxes[:, :2], boxes[:, :2] + boxes[:, 2:4]], 0, 1)
    corners = corners[..., ::-1] if view.transpose else corners
    corners = np.where([view.mirror_x, view.mirror_y], 1 - corners[::-1], corners)
    low, high = corners * view.roi[2:] + view.roi[:2]
    rows = np.c_[low.round(1), (high - low).round(1), np.minimum(boxes[:, 4], 1)].tolist()
    return [Detection(*row) for row in rows if row[2] > 0 and row[3] > 0]


def to_upright(points: Boxes, view: View) -> Boxes:
    """Rows of x and y on the sensor, as pixels from the top left of the upright picture."""
    inside = points - view.roi[:2]
    inside = np.where([view.mirror_x, view.mirror_y], view.roi[2:] - inside, inside)
    return inside[..., ::-1] if view.transpose else inside


def from_upright(points: Boxes, view: View) -> Boxes:
    inside = points[..., ::-1] if view.transpose else points
    return np.where([view.mirror_x, view.mirror_y], view.roi[2:] - inside, inside) + view.roi[:2]
