"""How well keypoints, outlines and distances agree with `NAME_bodies.npy`."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from footfall.events.labels.bodies import OTHER_SIDE, OUTLINE_SHAPE, outline_of
from footfall.vision.matching import overlaps
from footfall.vision.metrics.protocol import MIN_TOLERANCE_US
from footfall.vision.results import Body, Result

LEAST_HEIGHT = 0.25
"""People are scored if they fill this share of the frame's height, and are found at IoU 0.5."""
NEAR = 0.1
"""A keypoint is right within this share of the longer side of the person's box."""


@dataclass
class BodyTally:
    """For each person who was found: the shares of right keypoints, and the other two errors."""

    keypoints: list[float] = field(default_factory=list)
    unsided: list[float] = field(default_factory=list)
    outlines: list[float] = field(default_factory=list)
    distances: list[float] = field(default_factory=list)

    def watch(
        self, results: Iterable[Result], labels: NDArray[Any], min_score: float
    ) -> Iterator[Result]:
        """Pass on `results`, and score them against these `BODY` records, in time order."""
        times = np.ascontiguousarray(labels["t"])
        for result in results:
            span = result.t_end_us - MIN_TOLERANCE_US, result.t_end_us + MIN_TOLERANCE_US
            now = labels[slice(*times.searchsorted(span))]
            if len(now):
                now = now[now["t"] == now["t"][np.abs(now["t"] - result.t_end_us).argmin()]]
            boxes = [box for box in result.boxes or () if box.body and box.score >= min_score]
            iou = overlaps(
                np.array([b[:4] for b in boxes]).reshape(-1, 4), now["box"].astype(float)
            )
            for box, row in zip(boxes, iou, strict=True):
                if box.body and row.max(initial=0) >= 0.5:
                    self.add(box.body, now[best := row.argmax()])
                    iou[:, best] = 0
            yield result

    def add(self, body: Body, label: Any) -> None:
        if np.isfinite(label["keypoints"]).all():
            ways = np.array(list(body.keypoints.values()))[[np.sort(OTHER_SIDE), OTHER_SIDE]]
            errors = np.linalg.norm(ways - label["keypoints"], axis=2)
            named, swapped = np.mean(errors <= NEAR * label["box"][2:].max(), axis=1).tolist()
            self.keypoints.append(named)
            self.unsided.append(max(named, swapped))
        if label["distance_m"] > 0:
            self.distances.append(float(abs(body.distance_m / label["distance_m"] - 1)))
        if label["outline"].any():
            self.outlines.append(_outline_iou(body, label))


def _outline_iou(body: Body, label: Any) -> float:
    """On the label's own raster, with a box's room on every side."""
    from PIL import Image, ImageDraw

    rows, columns = OUTLINE_SHAPE
    truth, page = (
        np.pad(outline_of(label), ((rows,), (columns,))),
        Image.new("1", (3 * columns, 3 * rows)),
    )
    if len(body.outline) > 2:
        places = ((body.outline - label["box"][:2]) / label["box"][2:] + 1) * (columns, rows)
        ImageDraw.Draw(page).polygon(places.ravel().tolist(), fill=1)
    drawn = np.asarray(page)
    return float(np.count_nonzero(drawn & truth) / np.count_nonzero(drawn | truth))


def body_figures(tallies: Sequence[BodyTally]) -> dict[str, float | None]:
    def joined(name: str, average: Any) -> float | None:
        values = [value for tally in tallies for value in getattr(tally, name)]
        return float(average(values)) if values else None

    return {
        "right_keypoints": joined("keypoints", np.mean),
        "unsided_keypoints": joined("unsided", np.mean),
        "outline_iou": joined("outlines", np.mean),
        "distance_error": joined("distances", np.median),
    }
