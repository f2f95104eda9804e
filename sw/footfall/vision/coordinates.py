"""From boxes on the upright picture of a view back to the sensor's pixels."""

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
