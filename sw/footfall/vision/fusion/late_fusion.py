"""Decision-level fusion of an event detector and a frame detector, through confidence maps."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from footfall.spec.view import View
from footfall.vision.fusion.grey import Aligner, Picture
from footfall.vision.matching import Boxes, overlaps
from footfall.vision.results import Detection, Result

FrameDetector = Callable[[Picture, View], Sequence[Detection]]
"""Takes a grey frame and how to look at it, and gives boxes in the event sensor's pixels."""

SPREAD = 0.4
SCALE_SPREAD = 0.4
SAME_PERSON_IOU = 0.45


def confidence(boxes: Boxes, at: Boxes) -> NDArray[np.float64]:
    """A detector's confidence map, read at the centre and scale of each box of `at`.

    Each of its `boxes` is a Gaussian with the box's score as its peak. The deviations are `SPREAD`
    of the box's sides, and `SCALE_SPREAD` in the logarithm of its longer side. The map is their
    maximum, so that two boxes on one person do not count twice.
    """
    centres, sides = boxes[:, :2] + boxes[:, 2:4] / 2, boxes[:, 2:4]
    offsets = (at[:, None, :2] + at[:, None, 2:4] / 2 - centres) / (SPREAD * sides)
    scales = np.log(at[:, None, 2:4].max(axis=2) / sides.max(axis=1)) / SCALE_SPREAD
    heights = boxes[:, 4] * np.exp(-((offsets**2).sum(axis=2) + scales**2) / 2)
    return heights.max(axis=1, initial=0)


def fuse_boxes(
    from_events: Sequence[Detection], from_frame: Sequence[Detection]
) -> tuple[Detection, ...]:
    """The peaks of `1 - (1 - events' map) * (1 - frame's map)`, by falling score.

    A peak's box is the mean of the two detectors' boxes there, weighted by their squared scores.
    """
    if not from_events or not from_frame:
        return (*from_events, *from_frame)
    boxes = np.array([box[:5] for box in (*from_events, *from_frame)], np.float64)
    of_frame = np.arange(len(boxes)) >= len(from_events)
    others = np.where(
        of_frame, confidence(boxes[~of_frame], boxes), confidence(boxes[of_frame], boxes)
    )
    iou = overlaps(boxes, boxes)
    free = np.ones(len(boxes), bool)
    fused = []
    for peak in np.argsort(-boxes[:, 4], kind="stable"):
        if not free[peak]:
            continue
        partners = iou[peak] * (free & (of_frame != of_frame[peak]))
        same = partners >= SAME_PERSON_IOU
        members = [peak, partners.argmax()] if same.any() else [peak]
        free[peak] = free[same] = False
        weights = boxes[members, 4] ** 2 + 1e-12
        x, y, w, h = (weights @ boxes[members, :4] / weights.sum()).round(1).tolist()
        # A box beside another person's peak must not borrow from that peak's slope.
        support = min(others[peak], boxes[members[-1], 4]) * same.any()
        score = boxes[peak, 4] + (1 - boxes[peak, 4]) * support
        fused.append(Detection(x, y, w, h, float(score)))
    return tuple(sorted(fused, key=lambda box: -box.score))


def fuse(
    results: Iterable[Result], aligner: Aligner, detector: FrameDetector, view: View
) -> Iterator[Result]:
    """One recording's results, each fused with the boxes of the frame nearest to its end."""
    t_us, from_frame = None, []
    for result in results:
        if aligned := aligner.nearest(result.t_end_us):
            if aligned[0] != t_us:
                t_us, from_frame = aligned[0], list(detector(aligned[1], view))
            result = replace(result, boxes=fuse_boxes(result.boxes or (), from_frame))
        yield result
