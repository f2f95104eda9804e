"""Tracks with the bodies of their boxes, and with their kinematics."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import replace

from footfall.spec.view import View
from footfall.vision.bodies.kinematics import Kinematics, identified
from footfall.vision.results import Result


def tracked_bodies(
    tracks: Iterable[Result], detected: Iterable[Result], view: View, *, kinematics: bool
) -> Iterator[Result]:
    """`detected` holds the same windows before the tracker. A track without a box has no body."""
    motion = Kinematics(view)
    for result, found in zip(tracks, detected, strict=True):
        seen = identified(found.boxes or (), result.boxes or ())
        moving = motion.feed(result.t_end_us, seen) if kinematics else seen
        bodies = {box.track_id: box.body for box in moving}
        boxes = tuple(box._replace(body=bodies.get(box.track_id)) for box in result.boxes or ())
        for box in boxes:
            if box.body and box.body.fall:
                logging.getLogger(__name__).warning(
                    "%s: person %s fell at %.2f s",
                    result.source,
                    box.track_id,
                    result.t_end_us / 1e6,
                )
        yield replace(result, boxes=boxes)
