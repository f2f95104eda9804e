"""Detections by falling score, and the figures that follow from their order."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from footfall.vision.matching import HIT, IGNORED

MIN_IOUS = np.linspace(0.5, 0.95, 10)
RECALLS = np.linspace(0, 1, 101)
FALSE_BOX_RATES = np.logspace(-2, 0, 9)

RUN = np.dtype([("score", "f8"), ("hit", "u2"), ("ignored", "u2"), ("count", "u4")])
"""Detections of one score and outcome that came in a row. Bit n stands for `MIN_IOUS[n]`."""

Floats = NDArray[np.float64]


class Curve(NamedTuple):
    """An operating point for each distinct score, from the highest down."""

    score: Floats
    precision: Floats
    recall: Floats
    false_per_window: Floats


def runs_of(scores: Floats, outcomes: NDArray[np.uint8]) -> NDArray[Any]:
    """`outcomes` has a row for each least IoU. Equal scores keep their order, as COCO's AP needs.

    Weak boxes are nearly all false and share few scores, so they take almost no room.
    """
    order = np.argsort(-scores, kind="stable")
    bits = 1 << np.arange(len(outcomes))
    columns = (
        scores[order],
        bits @ (outcomes[:, order] == HIT),
        bits @ (outcomes[:, order] == IGNORED),
    )
    first = np.flatnonzero(np.any([np.diff(column, prepend=np.nan) != 0 for column in columns], 0))
    runs = np.empty(len(first), RUN)
    runs["score"], runs["hit"], runs["ignored"] = (column[first] for column in columns)
    runs["count"] = np.diff(first, append=len(scores))
    return runs


class Ranking:
    """The runs of several recordings in one order. A figure takes a weight for each recording."""

    def __init__(self, recordings: Sequence[NDArray[Any]]) -> None:
        runs = np.concatenate([np.empty(0, RUN), *recordings])
        order = np.argsort(-runs["score"], kind="stable")
        self._runs = runs[order]
        del runs
        self._owners = np.arange(len(recordings), dtype=np.int32).repeat(
            list(map(len, recordings))
        )[order]
        self._points = int(np.count_nonzero(np.diff(self._runs["score"], append=-np.inf)))

    def average_precisions(self, weights: Floats, people: float) -> Floats:
        """COCO's AP at each of `MIN_IOUS`."""
        return _average_precisions(self._runs, self._owners, weights, people)

    def operating_points(self, weights: Floats) -> "OperatingPoints":
        return OperatingPoints(*_operating_points(self._runs, self._owners, weights, self._points))


class OperatingPoints(NamedTuple):
    """At IoU 0.5, the hits and the false detections at or above each distinct score."""

    scores: Floats
    hits: Floats
    false: Floats

    def above(self, min_score: float) -> tuple[float, float]:
        last = np.count_nonzero(self.scores >= min_score) - 1
        return (float(self.hits[last]), float(self.false[last])) if last >= 0 else (0.0, 0.0)

    def log_average_miss_rate(self, people: float, windows: float) -> float:
        reached = np.searchsorted(self.false / windows, FALSE_BOX_RATES, side="right")
        missed = 1 - np.append(0, self.hits)[reached] / people
        return math.exp(np.log(np.maximum(missed, 1e-10)).mean())

    def curve(self, people: float, windows: float) -> Curve:
        counted = self.hits + self.false > 0
        hits, false = self.hits[counted], self.false[counted]
        recall, rate = hits / max(people, 1), false / max(windows, 1)
        return Curve(self.scores[counted], hits / (hits + false), recall, rate)


@njit(cache=True, nogil=True)
def _operating_points(
    runs: NDArray[Any], owners: NDArray[np.int32], weights: Floats, count: int
) -> Floats:
    """No threshold separates equal scores, so only the last of them is an operating point."""
    points, point, hits, false = np.empty((3, count)), -1, 0.0, 0.0
    for i, run in enumerate(runs):
        weight = weights[owners[i]] * run["count"]
        hits += weight * (run["hit"] & 1)
        false += weight * (1 - ((run["hit"] | run["ignored"]) & 1))
        if point < 0 or run["score"] != points[0, point]:
            point += 1
        points[0, point], points[1, point], points[2, point] = run["score"], hits, false
    return points


@njit(cache=True, nogil=True)
def _average_precisions(
    runs: NDArray[Any], owners: NDArray[np.int32], weights: Floats, people: float
) -> Floats:
    areas = np.zeros(len(MIN_IOUS))
    for level in range(len(MIN_IOUS)):
        best = np.zeros(len(RECALLS))
        hits, false, step = 0.0, 0.0, 0
        for i, run in enumerate(runs):
            weight = weights[owners[i]] * run["count"]
            if not (run["hit"] | run["ignored"]) >> level & 1:
                false += weight
            elif run["hit"] >> level & 1 and weight:
                hits += weight
                while step + 1 < len(RECALLS) and RECALLS[step + 1] <= hits / people:
                    step += 1
                best[step] = max(best[step], hits / (hits + false))
        envelope = 0.0
        for precision in best[::-1]:
            envelope = max(envelope, precision)
            areas[level] += envelope
    # Dividing last keeps a perfect score at exactly 1.
    return areas / len(RECALLS)
