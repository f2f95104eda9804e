"""Labels for the events of a video, from a detector that looks at its frames."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import count
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment

from footfall.events.arrays import LABEL
from footfall.scenes.filming import Take, events_in
from footfall.scenes.labelling import Recognition, Support
from footfall.spec.view import View
from footfall.vision.fusion.frame_detectors import OnnxDetector
from footfall.vision.matching import overlaps

SURE_SCORE = 0.5
DOUBTFUL_SCORE = 0.15
"""Boxes between these scores become ignore regions."""

_SAME_PERSON_IOU = 0.3


def with_labels(takes: Iterable[Take], frame_model: Path) -> Iterator[Take]:
    """The same takes with the people of their grey frames, by the simulator's rule for targets."""
    detector = OnnxDetector(frame_model, DOUBTFUL_SCORE)
    recognition, new_tracks = Recognition(), count(1)
    before, tracks = np.empty((0, 5)), list[int]()
    for take in takes:
        assert take.grey is not None
        detections = detector(take.grey, View.of(take.size))
        found = np.array([box[:5] for box in detections]).reshape(-1, 5)
        iou = overlaps(found, before)
        pairs = zip(*linear_sum_assignment(iou, maximize=True), strict=True)
        known = {now: tracks[then] for now, then in pairs if iou[now, then] >= _SAME_PERSON_IOU}
        before, tracks = found, [known.get(n) or next(new_tracks) for n in range(len(found))]
        evidence = {track: _evidence(take, box) for track, box in zip(tracks, found, strict=True)}
        made_out = recognition.update(evidence)
        rows = [
            (take.t_end_us, *box[:4], 0, t, box[4]) for t, box in zip(tracks, found, strict=True)
        ]
        labels = np.array(rows, LABEL)
        targets = np.isin(tracks, list(made_out)) & (found[:, 4] >= SURE_SCORE)
        yield replace(take, boxes=labels[targets], ignore=labels[~targets])


def _evidence(take: Take, box: NDArray[np.float64]) -> float:
    own, noise = (events_in(take.events[kind], *box[:4]) for kind in (take.signal, ~take.signal))
    return Support(own, noise, 0).evidence(box[3] / take.size.height, box[2] / max(box[3], 1))
