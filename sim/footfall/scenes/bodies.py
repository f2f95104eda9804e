"""What the simulator knows of a person beyond their box: keypoints, outline, distance, action."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from footfall.events.arrays import Size
from footfall.events.labels.bodies import BODY, OUTLINE_SHAPE
from footfall.scenes.materials.actions import action_kind
from footfall.scenes.materials.gaits import ANKLE, HEAD, PELVIS, RIGHT, SHOULDER
from footfall.scenes.rendering.render import Renderer, Shot, action_progress
from footfall.scenes.rendering.stage import NONE

_KEYPOINTS = [HEAD, *(joint + side for side in (RIGHT, 0) for joint in range(SHOULDER, ANKLE + 1))]
"""The world's axes are left-handed, so a gait's right side is seen as the person's left."""
_DOWN, _ACROSS = ((np.arange(side) + 0.5) / side for side in OUTLINE_SHAPE)


def label_bodies(
    renderer: Renderer, shots: Sequence[Shot], boxes: NDArray[Any], size: Size, t: float
) -> NDArray[Any]:
    """A `BODY` for each of `boxes`, from the renderings of a window that ends at `t` seconds.

    Like a box, a keypoint is where it is on average. The outline is that of the middle rendering.
    """
    bodies, owner = np.zeros(len(boxes), BODY), shots[len(shots) // 2].owner
    skeletons = np.mean([shot.skeletons for shot in shots], axis=0)
    focal = renderer.stage.camera.focal * size.height
    for body, label in zip(bodies, boxes, strict=True):
        number = int(np.flatnonzero(renderer.actors["track"] == label["track_id"])[0])
        actor, joints = renderer.actors[number], skeletons[number + 1]
        x, y, w, h = body["box"] = [label[name] for name in "xywh"]
        body["t"], body["track_id"] = label["t"], label["track_id"]
        seen = joints[_KEYPOINTS]
        body["keypoints"] = np.divide(size, 2) + focal * seen[:, :2] / seen[:, 2:]
        body["distance_m"] = np.linalg.norm(joints[PELVIS])
        body["height_m"] = h * joints[PELVIS, 2] / focal
        if renderer.has_outline(number):
            rows = ((y + h * _DOWN) * owner.shape[0] / size.height).astype(int)
            columns = ((x + w * _ACROSS) * owner.shape[1] / size.width).astype(int)
            body["outline"] = np.packbits(owner[np.ix_(rows, columns)] == number + 1)
        if actor["action"] != NONE and (progress := action_progress(actor, t)):
            body["action"], body["progress"] = action_kind(actor["action"]), progress
    return bodies
