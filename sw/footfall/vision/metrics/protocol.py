"""Which windows of a labelled recording are scored, and against which labels."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured
from numpy.typing import NDArray

from footfall.events.arrays import LABEL
from footfall.events.labels.boxes import Labels, Protocol
from footfall.vision.matching import Boxes
from footfall.vision.metrics.scores import Sample, Scores, score_boxes, score_presence
from footfall.vision.results import Result

Windows = Literal["auto", "labelled", "all"]
"""Whether the windows without labels are scored, as having no people. See `is_dense`."""

MIN_TOLERANCE_US = 20_000
_NOBODY = np.empty((0, 5))


class Pair(NamedTuple):
    """A window to score, with the labels of `t_us`. `truth` has track ids as a fifth column.

    `t_end_us` is None if the sensor was silent then. `score` is that of a presence model.
    """

    t_us: int
    t_end_us: int | None
    score: float
    found: Boxes
    truth: Boxes
    ignore: Boxes

    @property
    def answered(self) -> bool:
        return self.t_end_us is not None


class _Answer(NamedTuple):
    """A result in a fifth of the memory, since a whole recording's wait for their labels."""

    t_start_us: int
    t_end_us: int
    score: float
    found: Boxes

    @classmethod
    def of(cls, result: Result) -> "_Answer":
        found = np.array([box[:5] for box in result.boxes], np.float64) if result.boxes else _NOBODY
        score = -1.0 if result.score is None else result.score
        return cls(result.t_start_us, result.t_end_us, score, found)


def pair_windows(
    results: Iterable[Result], labels: Labels, window_us: int, windows: Windows = "auto"
) -> Iterator[Pair]:
    """The windows to score, in time order, from one recording's results."""
    answers = list(map(_Answer.of, results))
    ends = np.array([answer.t_end_us for answer in answers], np.int64)
    times, protocol = labels.times.astype(np.int64), labels.protocol
    if protocol:
        times = times[times > protocol.skip_us]
        index = _windows_at(times, answers, ends, protocol.tolerance_us)
    else:
        index = _windows_at(times, answers, ends, max(window_us // 2, MIN_TOLERANCE_US))
        times, index = _one_time_a_window(times, index, ends, window_us)
    chosen = list(zip(times.tolist(), index.tolist(), strict=True))
    if not protocol and (
        is_dense(labels.times, window_us) if windows == "auto" else windows == "all"
    ):
        clear = np.ones(len(ends), bool)
        if len(labels.times):
            # Such a window has people in it although their labels went to its neighbour.
            distance = np.abs(labels.times[_nearest(labels.times, ends)] - ends)
            clear = distance >= 0.9 * max(window_us, 2 * MIN_TOLERANCE_US)
        clear[index[index >= 0]] = False
        chosen += [(int(ends[i]), int(i)) for i in np.flatnonzero(clear)]
    people, regions = _ByTime(labels.boxes), _ByTime(labels.ignore)
    for t_us, i in sorted(chosen):
        _, t_end_us, score, found = answers[i] if i >= 0 else (None, None, -1.0, _NOBODY)
        truth = people.at(t_us)
        if protocol:
            found, truth = _kept(found, t_us, protocol), _kept(truth, t_us, protocol)
        yield Pair(t_us, t_end_us, score, found, truth, regions.at(t_us))


def score_pairs(
    recordings: Sequence[Sequence[Pair]], presence: bool, min_score: float, resamples: int
) -> Scores:
    """For presence, a window that has only ignore regions may or may not show a person."""
    pairs = [(n, pair) for n, pairs in enumerate(recordings) for pair in pairs]
    if not presence:
        samples = (Sample(pair.found, pair.truth, pair.ignore, n) for n, pair in pairs)
        return score_boxes(samples, min_score=min_score, resamples=resamples)
    clear = [(p.score, len(p.truth), n) for n, p in pairs if len(p.truth) or not len(p.ignore)]
    scores, people, owners = np.array(clear).reshape(-1, 3).T
    return score_presence(scores, people, owners, min_score=min_score, resamples=resamples)


def is_dense(times: NDArray[np.int64], window_us: int) -> bool:
    """Whether a window without labels is one without people.

    So it is if there are no labels at all, or if most labelled times are a window apart or closer.
    """
    if len(times) < 2:
        return not len(times)
    return bool(np.median(np.diff(times)) <= 1.1 * max(window_us, 2 * MIN_TOLERANCE_US))


def _nearest(ascending: NDArray[np.int64], wanted: NDArray[np.int64]) -> NDArray[np.intp]:
    """The index of the value nearest to each of `wanted`; the later one on a tie."""
    later = np.minimum(np.searchsorted(ascending, wanted), len(ascending) - 1)
    earlier = np.maximum(later - 1, 0)
    return np.where(wanted - ascending[earlier] < ascending[later] - wanted, earlier, later)


def _windows_at(
    times: NDArray[np.int64], answers: Sequence[_Answer], ends: NDArray[np.int64], tolerance_us: int
) -> NDArray[np.intp]:
    """For each time, the window that ends nearest, if that is near or holds the time; else -1."""
    if not answers:
        return np.full(len(times), -1)
    index = _nearest(ends, times)
    starts = np.array([answers[i].t_start_us for i in index], np.int64)
    holds = (starts < times) & (times <= ends[index])
    return np.where(holds | (np.abs(ends[index] - times) <= tolerance_us), index, -1)


def _one_time_a_window(
    times: NDArray[np.int64], index: NDArray[np.intp], ends: NDArray[np.int64], window_us: int
) -> tuple[NDArray[np.int64], NDArray[np.intp]]:
    """Of the labelled times that share a window, silent or not, keep the nearest to its end."""
    origin = ends[0] if len(ends) else 0
    end = origin + (times - origin + window_us // 2) // window_us * window_us
    end[index >= 0] = ends[index[index >= 0]]
    by_distance = np.argsort(np.abs(end - times), kind="stable")
    kept = by_distance[np.unique(end[by_distance], return_index=True)[1]]
    return times[kept], index[kept]


def _kept(boxes: Boxes, t_us: int, protocol: Protocol) -> Boxes:
    labels = np.zeros(len(boxes), LABEL)
    labels["t"], labels["w"], labels["h"] = t_us, boxes[:, 2], boxes[:, 3]
    return boxes[protocol.keeps(labels)]


class _ByTime:
    """Labels as rows of x, y, w, h, track id, looked up by their time."""

    def __init__(self, labels: NDArray[Any]) -> None:
        ordered = labels[np.argsort(labels["t"], kind="stable")]
        self._times = np.ascontiguousarray(ordered["t"])
        columns = ordered[["x", "y", "w", "h", "track_id"]]
        self._rows = structured_to_unstructured(columns, np.float64).reshape(-1, 5)

    def at(self, t_us: int) -> Boxes:
        return self._rows[slice(*self._times.searchsorted([t_us, t_us + 1]))]
