"""The chip's tracker on the host: any detector's results in, tracks out."""

from collections.abc import Iterable, Sequence

import numpy as np
from numba import njit
from numpy.typing import NDArray

from footfall.golden.tracker import TrackerModel
from footfall.spec.heads import LOGIT_LIMIT
from footfall.spec.tracker import Track, Tracking, keep_ticks, min_confidence
from footfall.spec.view import View
from footfall.vision.results import Detection, Result


class Tracker:
    """Takes one recording's results in order. It never looks ahead, so it adds no latency.

    `classes` are the detector's, in its order. `min_score` only chooses what is reported.
    """

    def __init__(
        self,
        tracking: Tracking,
        view: View,
        *,
        classes: Sequence[str] = (),
        keep_us: int | None = None,
        min_score: float | None = None,
    ) -> None:
        least = min_confidence(tracking.sure_score if min_score is None else min_score)
        self._model = TrackerModel(tracking, view, keep=keep_ticks(keep_us), min_confidence=least)
        self._scale, self._roi, self._classes = tracking.logit_scale, view.roi[:4], classes
        self._numbers = {name: n for n, name in enumerate(classes)} | {None: tracking.counted[0]}

    def feed(self, result: Result) -> tuple[Detection, ...]:
        rows = [
            (*box[:5], self._numbers[box.class_name])
            for box in result.boxes or ()
            if box.class_name in self._numbers
        ]
        boxes = chip_boxes(np.array(rows, np.float64).reshape(-1, 6), self._roi, self._scale)
        tracks = self._model.feed(boxes, result.t_start_us, result.t_end_us)
        return detections_of(tracks, self._classes)


def detections_of(tracks: Iterable[Track], classes: Sequence[str]) -> tuple[Detection, ...]:
    """By falling score. A track has a class only where there are several."""
    names: Sequence[str | None] = classes if len(classes) > 1 else (None,)
    return tuple(
        Detection(
            float(t.x),
            float(t.y),
            float(t.w),
            float(t.h),
            t.score,
            t.track_id,
            names[t.class_index],
        )
        for t in sorted(tracks, key=lambda track: -track.confidence)
    )


@njit(cache=True, nogil=True)
def chip_boxes(
    rows: NDArray[np.float64], roi: tuple[int, int, int, int], logit_scale: float
) -> NDArray[np.int64]:
    """Rows of x, y, w, h, score and class as the chip's boxes, by falling logit.

    A model's own boxes get their integers back. Others are rounded, and cut to the region.
    """
    boxes, count = np.empty((len(rows) + 1, 6), np.int64), 0
    box = boxes[-1]
    for row in rows:
        for axis in range(2):
            first, last = roi[axis], roi[axis] + roi[2 + axis]
            box[axis] = round(min(max(row[axis], first), last))
            box[2 + axis] = round(min(max(row[axis] + row[2 + axis], first), last)) - box[axis]
        odds = np.log(max(row[4], 1e-300) / max(1 - row[4], 1e-300)) / logit_scale
        box[4], box[5] = round(min(max(odds, -LOGIT_LIMIT), LOGIT_LIMIT - 1)), row[5]
        if box[2] > 0 and box[3] > 0:
            place, count = count, count + 1
            while place and boxes[place - 1, 4] < box[4]:
                place -= 1
                for column in range(6):
                    boxes[place + 1, column] = boxes[place, column]
            for column in range(6):
                boxes[place, column] = box[column]
    return boxes[:count]
