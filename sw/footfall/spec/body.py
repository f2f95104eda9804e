"""The further output with which a detector gives each person keypoints, an outline and a distance.

It is a map that is read at the centre of a box, between its positions. All that it says is relative
to that box, so it depends neither on a person's size in the picture nor on the lens.
"""

from footfall.events.labels.bodies import KEYPOINTS
from footfall.spec.heads import BoxHead
from footfall.spec.model import Model

MASK_SHAPE = (16, 8)

POINTS = slice(0, 2 * len(KEYPOINTS))
"""Each keypoint's x and y from the box's centre, in its width and its height, times `GAIN`."""
HEIGHT = POINTS.stop
"""The logarithm of the box's height in metres, times `GAIN`."""
MASK = slice(HEIGHT + 1, HEIGHT + 1 + MASK_SHAPE[0] * MASK_SHAPE[1])
"""Row by row, the logit that the person is seen in each part of the box."""
SWAPPED = MASK.stop
"""The logit that the keypoints which `POINTS` gives as left are the right ones, and the reverse."""
CHANNELS = SWAPPED + 1
GAIN = 8

DEFAULT_FOCAL = 1.3
"""In heights of the sensor, which is a view of 42 degrees from top to bottom."""


def body_output(model: Model) -> int | None:
    """The number of that output: the first after the boxes, if it has `CHANNELS`."""
    if not isinstance(model.head, BoxHead):
        return None
    number = len(model.head.strides)
    channels = [shape.channels for shape in model.graph.output_shapes[number : number + 1]]
    return number if channels == [CHANNELS] else None
