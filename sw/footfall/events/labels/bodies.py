"""`NAME_bodies.npy`: the keypoints, outline and distance of each person in `NAME_bbox.npy`."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

LIMB_JOINTS = ("shoulder", "elbow", "wrist", "hip", "knee", "ankle")
KEYPOINTS = ("head", *(f"{side}_{joint}" for side in ("left", "right") for joint in LIMB_JOINTS))
"""The thirteen of DHP19. Left and right are the person's own."""

OUTLINE_SHAPE = (64, 32)
"""An outline is a mask of so many rows and columns, stretched over its box."""

BODY = np.dtype(
    [
        ("t", "<i8"),
        ("track_id", "<u4"),
        ("box", "<f4", 4),
        ("keypoints", "<f4", (len(KEYPOINTS), 2)),
        ("distance_m", "<f4"),
        ("height_m", "<f4"),
        ("outline", "u1", OUTLINE_SHAPE[0] * OUTLINE_SHAPE[1] // 8),
        ("action", "S4"),
        ("progress", "<f4"),
    ]
)
"""docs/simulator.md describes the fields. What is unknown is NaN, or for an outline all zero."""


def outline_of(body: Any) -> NDArray[np.uint8]:
    """The mask of one record of `BODY`."""
    return np.unpackbits(body["outline"]).reshape(OUTLINE_SHAPE)
