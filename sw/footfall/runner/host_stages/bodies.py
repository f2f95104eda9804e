"""Tracks with the bodies of their boxes, and with their kinematics."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import replace

from footfall.spec.view import View
from footfall.vision.bodies.kinematics import Kinematics, carried_over
from footfall.vision.results import Result


def tracked_bodies(
    tracks: Iterable[Result], detected: Iterable[Result], view: View, *, kinematics: bool
) -> Iterator[Result]:
    """`detected` holds the same windows before the tracker. A track without a box has no body."""
    motion = Kinematics(view)
    for result, found in zip(tracks, detected, strict=True):
        boxes = carried_over(result.boxes or (), found.boxes or ())
        boxes = motion.feed(result.t_end_us, boxes) if kinematics else boxes
        for box in boxes:
            if box.body and box.body.fall:
                logging.getLogger(__name__).warning(
                    "%s: person %s fell at %.2f s",
                    result.source,
                    box.track_id,
                    result.t_end_us / 1e6,
                )
        yield replace(result, boxes=boxes)
