"""Accuracy of boxes and of presence, with intervals by bootstrap over recordings."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numba import njit
from numpy.typing import ArrayLike, NDArray

from footfall.vision.matching import FALSE, HIT, Boxes, match

MIN_IOUS = np.linspace(0.5, 0.95, 10)
RECALLS = np.linspace(0, 1, 101)
FALSE_BOX_RATES = np.logspace(-2, 0, 9)
MAX_BOXES = 100
"""COCO scores a window's best 100 boxes."""

MAX_LIBRARY_BOXES = 30_000
"""The COCO library takes 1.4 kB a box, so beyond this `_areas` gives the same AP in its place."""

Figures = dict[str, float | None]
Floats = NDArray[np.float64]


class Sample(NamedTuple):
    """A window to score. `found` has rows of x, y, w, h, score; the others of x, y, w, h."""

    found: ArrayLike
    truth: ArrayLike
    ignore: ArrayLike = ()
    recording: int = 0


class Curve(NamedTuple):
    """An operating point for each distinct score, from the highest down."""

    score: Floats
    precision: Floats
    recall: Floats
    false_per_window: Floats


@dataclass(frozen=True, kw_only=True)
class Scores:
    """`figures` that the data leave undefined, such as recall without labels, are None.

    `intervals` hold 95% of the figures from recordings drawn again with replacement.
    """

    figures: Figures
    counts: dict[str, int]
    curve: Curve
    intervals: dict[str, tuple[float, float]] = field(default_factory=dict)

    def __getitem__(self, name: str) -> float | None:
        return self.figures[name]

    def to_dict(self) -> dict[str, Any]:
        return {**self.figures, **self.counts, "intervals": self.intervals}


def score_boxes(samples: Iterable[Sample], *, min_score: float = 0.5, resamples: int = 0) -> Scores:
    """AP and the log-average miss rate over all boxes; the rest at IoU 0.5 from `min_score` up."""
    windows: list[tuple[Boxes, Boxes, Boxes]] = []
    counts, all_scores, all_outcomes, boxes = [], bytearray(), bytearray(), 0
    for found, truth, ignore, recording in samples:
        rows = _rows(found, 5)
        ranked = rows[np.argsort(-rows[:, 4], kind="stable")[:MAX_BOXES]]
        window = ranked, _rows(truth, 4), _rows(ignore, 4)
        counts.append((recording, len(ranked), len(window[1])))
        all_scores += ranked[:, 4].tobytes()
        all_outcomes += match(*window, MIN_IOUS).T.tobytes()
        boxes += 1 + sum(map(len, window))
        if boxes <= MAX_LIBRARY_BOXES:
            windows.append(window)
    recordings, found_counts, labels = np.array(counts, np.int64).reshape(-1, 3).T
    names, owner = np.unique(recordings, return_inverse=True)
    order = np.argsort(-np.frombuffer(all_scores), kind="stable")
    scores, box_owner = np.frombuffer(all_scores)[order], np.repeat(owner, found_counts)[order]
    outcomes = (
        np.frombuffer(all_outcomes, np.uint8).reshape(-1, len(MIN_IOUS)).T.take(order, axis=1)
    )

    def ranking(weights: Floats) -> _Ranking:
        window_weights = weights[owner]
        totals = float(window_weights @ labels), float(window_weights.sum())
        return _Ranking(scores, outcomes[0], weights[box_owner], *totals)

    def figures(weights: Floats) -> Figures:
        ranked = ranking(weights)
        hits, false = ranked.above(min_score)
        areas = _areas(outcomes, ranked.weights, ranked.people) if ranked.people else None
        return {
            "ap50": None if areas is None else float(areas[0]),
            "ap": None if areas is None else float(areas.mean()),
            "log_average_miss_rate": ranked.log_average_miss_rate(),
            "precision": _ratio(hits, hits + false),
            "recall": _ratio(hits, ranked.people),
            "f1": _ratio(2 * hits, hits + false + ranked.people),
            "false_boxes_per_window": _ratio(false, ranked.windows),
        }

    once = np.ones(len(names))
    whole = ranking(once)
    hits, false = whole.above(min_score)
    by_library = whole.people and len(scores) and boxes <= MAX_LIBRARY_BOXES
    return Scores(
        figures=figures(once) | (_coco_ap(windows) if by_library else {}),
        counts={
            "recordings": len(names),
            "windows": len(counts),
            "labels": int(whole.people),
            "hits": int(hits),
            "false_boxes": int(false),
        },
        curve=whole.curve(),
        intervals=_intervals(figures, len(names), resamples),
    )


def score_presence(
    scores: ArrayLike,
    truth: ArrayLike,
    recordings: ArrayLike | None = None,
    *,
    min_score: float = 0.5,
    resamples: int = 0,
) -> Scores:
    """Score each window's decision, `score >= min_score`, against whether a person is in view.

    `balanced_f1` is the F1 that equally many windows with and without people would give.
    """
    values = np.asarray(scores, np.float64)
    order = np.argsort(-values, kind="stable")
    values, people = values[order], np.asarray(truth, bool)[order]
    groups = np.zeros(len(order)) if recordings is None else np.asarray(recordings)[order]
    names, owner = np.unique(groups, return_inverse=True)
    outcomes = np.where(people, HIT, FALSE).astype(np.uint8)

    def ranking(weights: Floats) -> _Ranking:
        each = weights[owner]
        return _Ranking(values, outcomes, each, each[people].sum(), each[~people].sum())

    def figures(weights: Floats) -> Figures:
        ranked = ranking(weights)
        hits, false = ranked.above(min_score)
        recall, alarms = _ratio(hits, ranked.people), _ratio(false, ranked.windows)
        balanced = None if recall is None or alarms is None else 2 * recall / (1 + recall + alarms)
        return {
            "balanced_f1": balanced,
            "precision": _ratio(hits, hits + false),
            "recall": recall,
            "f1": _ratio(2 * hits, hits + false + ranked.people),
            "false_alarm_rate": alarms,
        }

    once = np.ones(len(names))
    whole = ranking(once)
    hits, false = whole.above(min_score)
    return Scores(
        figures=figures(once),
        counts={
            "recordings": len(names),
            "windows": len(values),
            "windows_with_people": int(whole.people),
            "hits": int(hits),
            "false_alarms": int(false),
        },
        curve=whole.curve(),
        intervals=_intervals(figures, len(names), resamples),
    )


class _Ranking:
    """Detections by falling score, each counted `weights` times, and what there was to find."""

    def __init__(
        self,
        scores: Floats,
        outcomes: NDArray[np.uint8],
        weights: Floats,
        people: float,
        windows: float,
    ) -> None:
        self.weights, self.people, self.windows = weights, people, windows
        # No threshold separates equal scores, so only the last of them is an operating point.
        points = np.flatnonzero(np.diff(scores, append=-np.inf))
        self._scores = scores[points]
        self._hits = np.cumsum(weights * (outcomes == HIT))[points]
        self._false = np.cumsum(weights * (outcomes == FALSE))[points]

    def above(self, min_score: float) -> tuple[float, float]:
        """The hits and the false detections that score at least `min_score`."""
        last = np.count_nonzero(self._scores >= min_score) - 1
        return (float(self._hits[last]), float(self._false[last])) if last >= 0 else (0.0, 0.0)

    def log_average_miss_rate(self) -> float | None:
        if not self.people:
            return None
        reached = np.searchsorted(self._false / self.windows, FALSE_BOX_RATES, side="right")
        missed = 1 - np.append(0, self._hits)[reached] / self.people
        return math.exp(np.log(np.maximum(missed, 1e-10)).mean())

    def curve(self) -> Curve:
        counted = self._hits + self._false > 0
        hits, false = self._hits[counted], self._false[counted]
        recall, rate = hits / max(self.people, 1), false / max(self.windows, 1)
        return Curve(self._scores[counted], hits / (hits + false), recall, rate)


def _coco_ap(windows: list[tuple[Boxes, Boxes, Boxes]]) -> Figures:
    from faster_coco_eval import COCO, COCOeval_faster

    def collection(boxes: list[tuple[int, list[float], dict[str, Any]]]) -> COCO:
        annotations = [
            {"id": n, "image_id": image, "category_id": 1, "bbox": box, "area": 1.0, **more}
            for n, (image, box, more) in enumerate(boxes, 1)
        ]
        images = [{"id": image} for image in range(len(windows))]
        return COCO({"images": images, "annotations": annotations, "categories": [{"id": 1}]})

    labels, detections = [], []
    for image, (found, truth, ignore) in enumerate(windows):
        detections += [(image, box[:4], {"score": box[4]}) for box in found.tolist()]
        labels += [(image, box, {"iscrowd": 0}) for box in truth.tolist()]
        labels += [(image, box, {"iscrowd": 1}) for box in ignore.tolist()]
    coco = COCOeval_faster(
        collection(labels), collection(detections), "bbox", print_function=lambda _: None
    )
    params = coco.params
    params.maxDets, params.areaRng, params.areaRngLbl = [MAX_BOXES], params.areaRng[:1], ["all"]
    coco.evaluate()
    coco.accumulate()
    precision = coco.eval["precision"]
    return {"ap50": float(precision[0].mean()), "ap": float(precision.mean())}


@njit(cache=True, nogil=True)
def _areas(outcomes: NDArray[np.uint8], weights: Floats, people: float) -> Floats:
    """COCO's AP at each IoU for weighted detections. The library would match anew for each draw."""
    areas = np.zeros(len(outcomes))
    for level, row in enumerate(outcomes):
        best = np.zeros(len(RECALLS))
        hits, false, step = 0.0, 0.0, 0
        for i, outcome in enumerate(row):
            if outcome == FALSE:
                false += weights[i]
            elif outcome == HIT and weights[i]:
                hits += weights[i]
                while step + 1 < len(RECALLS) and RECALLS[step + 1] <= hits / people:
                    step += 1
                best[step] = max(best[step], hits / (hits + false))
        envelope = 0.0
        for precision in best[::-1]:
            envelope = max(envelope, precision)
            areas[level] += envelope / len(RECALLS)
    return areas


def _intervals(
    figures: Callable[[Floats], Figures], recordings: int, resamples: int
) -> dict[str, tuple[float, float]]:
    if recordings < 2:
        return {}
    rng = np.random.default_rng(0)
    drawn: dict[str, list[float]] = {}
    for _ in range(resamples):
        weights = np.bincount(rng.integers(recordings, size=recordings), minlength=recordings)
        for name, value in figures(weights.astype(np.float64)).items():
            if value is not None:
                drawn.setdefault(name, []).append(value)
    return {name: tuple(np.quantile(v, [0.025, 0.975]).tolist()) for name, v in drawn.items()}


def _rows(boxes: ArrayLike, columns: int) -> Boxes:
    rows = np.array(boxes, np.float64, ndmin=2)
    return np.ascontiguousarray(rows[:, :columns]) if rows.size else np.empty((0, columns))


def _ratio(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None
