"""`NAME_bodies.npy`: the keypoints, outline and distance of each person in `NAME_bbox.npy`."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from footfall.events.errors import InputError, naming

LIMB_JOINTS = ("shoulder", "elbow", "wrist", "hip", "knee", "ankle")
KEYPOINTS = ("head", *(f"{side}_{joint}" for side in ("left", "right") for joint in LIMB_JOINTS))
"""The thirteen of DHP19. Left and right are the person's own."""
OTHER_SIDE = np.r_[0, 1 + np.roll(np.arange(2 * len(LIMB_JOINTS)), len(LIMB_JOINTS))]
"""Each keypoint's twin."""

LIMBS = {
    f"{side}_{limb}": (f"{side}_{upper}", f"{side}_{lower}")
    for side in ("left", "right")
    for limb, upper, lower in (
        ("upper_arm", "shoulder", "elbow"),
        ("forearm", "elbow", "wrist"),
        ("thigh", "hip", "knee"),
        ("shin", "knee", "ankle"),
    )
}
BONES = [
    *LIMBS.values(),
    *((f"left_{joint}", f"right_{joint}") for joint in ("shoulder", "hip")),
    *((f"{side}_shoulder", to) for side in ("left", "right") for to in ("head", f"{side}_hip")),
]
"""The lines of a stick figure."""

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


def read_bodies(path: Path) -> NDArray[Any]:
    from footfall.events.formats.npy import load_array

    with naming(path):
        bodies = load_array(path)
        if bodies.dtype != BODY or bodies.ndim != 1:
            raise InputError("it does not hold bodies. Make it with `footfall simulate --bodies`.")
    return bodies[np.argsort(bodies["t"], kind="stable")]


def outline_of(body: Any) -> NDArray[np.uint8]:
    """The mask of one record of `BODY`."""
    return np.unpackbits(body["outline"]).reshape(OUTLINE_SHAPE)
