"""What the map of `spec.body` is to say of a person. Unknown values are NaN."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from footfall.events.labels.bodies import OTHER_SIDE, outline_of
from footfall.spec.body import GAIN, HEIGHT, MASK, MASK_SHAPE, POINTS

WHOLE = 0.95
"""A body is relative to its box, so it is unknown once a crop leaves less of that than this."""


def body_targets(body: Any) -> NDArray[np.float32]:
    """From a `BODY`. In place of logits, the mask has the share of each part that is covered."""
    targets, corner, size = np.full(MASK.stop, np.nan, np.float32), body["box"][:2], body["box"][2:]
    targets[POINTS] = GAIN * ((body["keypoints"] - corner) / size - 0.5).ravel()
    if body["height_m"] > 0:
        targets[HEIGHT] = GAIN * np.log(body["height_m"])
    if body["outline"].any():
        mask, (rows, columns) = outline_of(body), MASK_SHAPE
        targets[MASK] = mask.reshape(rows, len(mask) // rows, columns, -1).mean((1, 3)).ravel()
    return targets


def mirrored(targets: NDArray[np.float32]) -> NDArray[np.float32]:
    """Rows of targets for the mirror image, in which a person's left side is their right."""
    count, flipped = len(targets), targets.copy()
    points = targets[:, POINTS].reshape(count, -1, 2)[:, OTHER_SIDE] * (-1, 1)
    flipped[:, POINTS] = points.reshape(count, -1)
    flipped[:, MASK] = targets[:, MASK].reshape(count, *MASK_SHAPE)[..., ::-1].reshape(count, -1)
    return flipped
