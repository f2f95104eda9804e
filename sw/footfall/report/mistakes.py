"""The missed people and false boxes of a labelled window, as `eval` counts them at IoU 0.5."""

from typing import Any

import numpy as np

from footfall.vision.matching import FALSE, HIT, match, overlaps
from footfall.vision.metrics.protocol import SCORE, Pair
from footfall.vision.metrics.ranking import MIN_IOUS
from footfall.vision.metrics.scores import pair_score
from footfall.vision.metrics.tally import MAX_BOXES


def mistakes_in(pair: Pair, boxes: list[Any], min_score: float, presence: bool) -> dict[str, Any]:
    """The labels, the numbers of `misses` and `false_boxes`, and which are `missed` and `wrong`.

    Those are indices into the labels and into `boxes`, which are the window's boxes on the page.
    """
    missed, wrong = list(range(len(pair.truth))), []
    if presence:
        says_yes = pair.score >= min_score
        missed = [] if says_yes else missed
        misses, false_boxes = (
            int(bool(missed)),
            int(says_yes and not len(pair.truth) + len(pair.ignore)),
        )
    else:
        found = pair.found[np.argsort(-pair.found[:, SCORE], kind="stable")[:MAX_BOXES]]
        found = found[found[:, SCORE] >= pair_score(min_score)]
        outcomes = match(found, pair.truth, pair.ignore, MIN_IOUS[:1])[0]
        for ious in overlaps(found[outcomes == HIT], pair.truth):
            missed.remove(max(reversed(missed), key=ious.__getitem__))
        false = {row.tobytes() for row in found[outcomes == FALSE, :4].astype(np.float32)}
        wrong = [n for n, box in enumerate(boxes) if np.array(box[:4], "f4").tobytes() in false]
        misses, false_boxes = len(missed), int(np.count_nonzero(outcomes == FALSE))
    return {
        "truth": pair.truth[:, :4].round(1).tolist(),
        "ignore": pair.ignore[:, :4].round(1).tolist(),
        "missed": missed,
        "wrong": wrong,
        "misses": misses,
        "false_boxes": false_boxes,
    }
