"""Accuracy of boxes, tracks and presence, with intervals by bootstrap over recordings."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from footfall.vision.matching import Boxes
from footfall.vision.metrics.protocol import Pair
from footfall.vision.metrics.ranking import Curve, Floats, Ranking
from footfall.vision.metrics.tally import BoxTally, Tally

Figures = dict[str, float | None]


class Sample(NamedTuple):
    """A window to score. `found` has rows of x, y, w, h, score; the others of x, y, w, h."""

    found: ArrayLike
    truth: ArrayLike
    ignore: ArrayLike = ()
    recording: int = 0


@dataclass(frozen=True, kw_only=True)
class Scores:
    """`figures` that the data leave undefined, such as recall without labels, are None.

    `intervals` hold 95% of the figures from recordings drawn again with replacement. `classes` has
    `ap50`, `ap` and `labels` for each class of a detector that has several.
    """

    figures: Figures
    counts: dict[str, int]
    curve: Curve
    intervals: dict[str, tuple[float, float]] = field(default_factory=dict)
    classes: dict[str, Figures] = field(default_factory=dict)

    def __getitem__(self, name: str) -> float | None:
        return self.counts[name] if name in self.counts else self.figures[name]

    def to_dict(self) -> dict[str, Any]:
        classes = {"classes": self.classes} if self.classes else {}
        return {**self.figures, **self.counts, **classes, "intervals": self.intervals}


def score_boxes(samples: Iterable[Sample], *, min_score: float = 0.5, resamples: int = 0) -> Scores:
    """AP and the log-average miss rate over all boxes; the rest at IoU 0.5 from `min_score` up."""
    recordings: dict[int, BoxTally] = {}
    for found, truth, ignore, recording in samples:
        tally = recordings.setdefault(recording, BoxTally())
        tally.add(_rows(found, 5), _rows(truth, 4), _rows(ignore, 4))
    return _of_boxes([tally.tally() for tally in recordings.values()], min_score, resamples)


def score_presence(
    scores: ArrayLike,
    truth: ArrayLike,
    recordings: ArrayLike = 0,
    *,
    min_score: float = 0.5,
    resamples: int = 0,
) -> Scores:
    """Score each window's decision, `score >= min_score`, against whether a person is in view."""
    tallies: dict[int, BoxTally] = {}
    for score, people, recording in np.broadcast(scores, truth, recordings):
        tallies.setdefault(recording, BoxTally()).add_decision(score, bool(people))
    return _of_presence([tally.tally() for tally in tallies.values()], min_score, resamples)


def score_pairs(
    recordings: Iterable[Iterable[Pair]], presence: bool, min_score: float, resamples: int
) -> Scores:
    tallies = [Tally.of(pairs, presence=presence) for pairs in recordings]
    return score_tallies(tallies, presence, min_score, resamples)


def score_tallies(
    tallies: Sequence[Tally], presence: bool, min_score: float, resamples: int
) -> Scores:
    scored = [tally for tally in tallies if tally.windows]
    if presence:
        return _of_presence(scored, min_score, resamples)
    return _of_boxes(scored, pair_score(min_score), resamples)


def pair_score(score: float) -> float:
    """A threshold for the boxes of a `Pair`, rounded as their scores are."""
    return float(np.float32(score))


def _of_boxes(tallies: Sequence[Tally], min_score: float, resamples: int) -> Scores:
    ranking = Ranking([tally.runs for tally in tallies])
    sizes = np.array([(tally.labels, tally.windows) for tally in tallies]).reshape(-1, 2)
    identities = np.array([tally.identity or (0, 0, 0, 0) for tally in tallies])
    tracked = any(tally.identity for tally in tallies)

    def figures(weights: Floats) -> Figures:
        (people, windows), points = weights @ sizes, ranking.operating_points(weights)
        hits, false = points.above(min_score)
        found = _average_precisions(ranking, weights, people) | {
            "log_average_miss_rate": points.log_average_miss_rate(people, windows)
            if people
            else None,
            "precision": _ratio(hits, hits + false),
            "recall": _ratio(hits, people),
            "f1": _ratio(2 * hits, hits + false + people),
            "false_boxes_per_window": _ratio(false, windows),
        }
        if tracked:
            same, labels, boxes, _ = weights @ identities
            found["idf1"] = _ratio(2 * same, labels + boxes) if labels else None
        return found

    once, (people, windows) = np.ones(len(tallies)), sizes.sum(axis=0).tolist()
    whole = ranking.operating_points(once)
    hits, false = whole.above(min_score)
    counts = {"recordings": len(tallies), "windows": windows, "labels": people}
    counts |= {"hits": hits, "false_boxes": false}
    if tracked:
        counts["id_switches"] = identities[:, 3].sum()
    if lines := [tally.crossings for tally in tallies if tally.crossings is not None]:
        counted, true = np.hsplit(np.vstack(lines), 2)
        counts |= {"crossings": true.sum(), "counted": counted.sum()}
        counts["miscounts"] = np.abs(counted - true).sum()
    return Scores(
        figures=figures(once),
        counts={name: int(count) for name, count in counts.items()},
        curve=whole.curve(people, windows),
        intervals=_intervals(figures, len(tallies), resamples),
        classes={
            name: _of_class(tallies, name) for name in (tallies[0].by_class if tallies else ())
        },
    )


def _of_class(tallies: Sequence[Tally], name: str) -> Figures:
    own = [tally.by_class[name] for tally in tallies]
    labels = sum(tally.labels for tally in own)
    ranking = Ranking([tally.runs for tally in own])
    return _average_precisions(ranking, np.ones(len(own)), labels) | {"labels": labels}


def _average_precisions(ranking: Ranking, weights: Floats, people: float) -> Figures:
    if not people:
        return {"ap50": None, "ap": None}
    areas = ranking.average_precisions(weights, float(people))
    return {"ap50": float(areas[0]), "ap": float(areas.mean())}


def _of_presence(tallies: Sequence[Tally], min_score: float, resamples: int) -> Scores:
    """`balanced_f1` is the F1 that equally many windows with and without people would give."""
    ranking = Ranking([tally.runs for tally in tallies])
    sizes = np.array([(each.labels, each.windows - each.labels) for each in tallies]).reshape(-1, 2)

    def figures(weights: Floats) -> Figures:
        people, empty = weights @ sizes
        hits, false = ranking.operating_points(weights).above(min_score)
        recall, alarms = _ratio(hits, people), _ratio(false, empty)
        balanced = None if recall is None or alarms is None else 2 * recall / (1 + recall + alarms)
        return {
            "balanced_f1": balanced,
            "precision": _ratio(hits, hits + false),
            "recall": recall,
            "f1": _ratio(2 * hits, hits + false + people),
            "false_alarm_rate": alarms,
        }

    once, (people, empty) = np.ones(len(tallies)), sizes.sum(axis=0).tolist()
    whole = ranking.operating_points(once)
    hits, false = whole.above(min_score)
    counts = {"recordings": len(tallies), "windows": people + empty, "windows_with_people": people}
    counts |= {"hits": hits, "false_alarms": false}
    return Scores(
        figures=figures(once),
        counts={name: int(count) for name, count in counts.items()},
        curve=whole.curve(people, empty),
        intervals=_intervals(figures, len(tallies), resamples),
    )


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
