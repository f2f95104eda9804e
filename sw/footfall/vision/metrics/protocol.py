"""Which windows of a labelled recording are scored, and against which labels."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, pairwise
from types import MappingProxyType
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from footfall.events.labels.boxes import Labels
from footfall.events.labels.classes import main_classes
from footfall.vision.matching import Boxes
from footfall.vision.results import Detection, Result

Windows = Literal["auto", "labelled", "all"]
"""Whether the windows without labels are scored, as having no people. See `EmptyWindows`."""

MIN_TOLERANCE_US = 20_000

SCORE, FOUND_ID = 4, 5
"""The columns of a detection after x, y, w and h. Without an id it has -1."""

LABEL_ID = 4


class Pair(NamedTuple):
    """A window to score, with the labels of `t_us`.

    `t_end_us` is None if the sensor was silent then. `score` is that of a presence model.
    `by_class` has the same three arrays for each class of a detector that has several.
    """

    t_us: int
    t_end_us: int | None
    score: float
    found: Boxes
    truth: Boxes
    ignore: Boxes
    by_class: Mapping[str, tuple[Boxes, Boxes, Boxes]] = MappingProxyType({})

    @property
    def answered(self) -> bool:
        return self.t_end_us is not None


def pair_windows(
    results: Iterable[Result], labels: Labels, window_us: int, windows: Windows = "auto"
) -> Iterator[Pair]:
    """The windows to score, in time order. It holds no more than two of a recording's results."""
    people = _ByTime(labels.boxes), _ByTime(labels.ignore)
    classes = {name: tuple(map(_ByTime, arrays)) for name, arrays in labels.by_class.items()}
    main = {None, *main_classes(list(classes))}

    def found(result: Result | None, names: set[str | None]) -> Boxes:
        rows = _rows(box for box in (result and result.boxes) or () if box.class_name in names)
        return rows[labels.protocol.is_large(rows[:, 2], rows[:, 3])] if labels.protocol else rows

    for t_us, result in _scored_times(results, labels, window_us, windows):
        by_class = {
            name: (found(result, main if name in main else {name}), boxes.at(t_us), ignore.at(t_us))
            for name, (boxes, ignore) in classes.items()
        }
        score = -1.0 if result is None or result.score is None else result.score
        truth, ignore = (rows.at(t_us) for rows in people)
        yield Pair(
            t_us,
            result.t_end_us if result else None,
            score,
            found(result, main),
            truth,
            ignore,
            by_class,
        )


def _scored_times(
    results: Iterable[Result], labels: Labels, window_us: int, windows: Windows
) -> Iterator[tuple[int, Result | None]]:
    """A labelled time goes to the result that ends nearest, if that is near or holds the time."""
    times, protocol = labels.times, labels.protocol
    tolerance_us = protocol.tolerance_us if protocol else max(window_us // 2, MIN_TOLERANCE_US)
    empty = EmptyWindows(labels, window_us, "labelled" if protocol else windows)
    done, last_end_us = 0, None
    for result, following in pairwise(chain(_or_none(results), [None])):
        end_us = result.t_end_us if result else 0
        halfway = (end_us + following.t_end_us + 1) // 2 if following else None
        stop = len(times) if halfway is None else int(times.searchsorted(halfway))
        # For each window, silent or not: the labelled times nearest to it, and its result.
        slots: dict[int, tuple[list[int], Result | None]] = {}
        for t_us in times[done:stop].tolist():
            if result and (
                result.t_start_us < t_us <= end_us or abs(t_us - end_us) <= tolerance_us
            ):
                slots.setdefault(end_us, ([], result))[0].append(t_us)
            else:
                silent_us = end_us + (t_us - end_us + window_us // 2) // window_us * window_us
                slots.setdefault(silent_us, ([], None))[0].append(t_us)
        done = max(done, stop)
        if result and end_us not in slots and empty.takes(end_us):
            slots[end_us] = [end_us], result
        for slot_us, (own, answer) in sorted(slots.items()):
            if protocol:
                yield from ((t_us, answer) for t_us in own)
            elif answer or slot_us != last_end_us:
                yield min(own, key=lambda t_us: abs(t_us - slot_us)), answer
            last_end_us = slot_us


def _or_none(results: Iterable[Result]) -> Iterator[Result | None]:
    """A recording with no event still has its labelled times."""
    results = iter(results)
    yield next(results, None)
    yield from results


class EmptyWindows:
    """Says which of the windows without labels are known to hold nobody. Ask in time order.

    With `auto`, that needs a format that cannot list such windows, and labels that are dense: most
    lie a window or a frame apart. A gap that one person's track spans was simply not labelled.
    """

    def __init__(self, labels: Labels, window_us: int, windows: Windows) -> None:
        self._labels, self._times, self._windows = labels, labels.times, windows
        frame_us = labels.frames.period_us if labels.frames and windows == "auto" else 0
        self._clear_us = max(window_us, 2 * MIN_TOLERANCE_US, frame_us)
        self._step_us = float(np.median(np.diff(self._times))) if len(self._times) > 1 else np.inf
        self._people = _ByTime(labels.boxes)
        self._last_us = -np.inf

    def takes(self, end_us: int) -> bool:
        times, span_us = self._times, self._labels.span_us
        if self._windows == "labelled" or not len(times):
            return self._windows != "labelled"
        later = int(times.searchsorted(end_us))
        neighbours = times[max(later - 1, 0) : later + 1].tolist()
        # Such a window has people in it, although their labels went to its neighbour.
        if min(abs(t_us - end_us) for t_us in neighbours) < 0.9 * self._clear_us:
            return False
        if self._windows == "all":
            return True
        if (
            self._step_us > 1.1 * self._clear_us
            or not span_us
            or not span_us[0] <= end_us <= span_us[1]
        ):
            return False
        if self._labels.has_ids and len(neighbours) == 2:
            before, after = (set(self._people.at(t_us)[:, LABEL_ID]) for t_us in neighbours)
            if before & after:
                return False
        # No more often than the labels come, so that empty stretches weigh no more than others.
        if end_us - self._last_us < 0.9 * self._step_us:
            return False
        self._last_us = end_us
        return True


def _rows(boxes: Iterable[Detection]) -> Boxes:
    """Rounded as labels and exports are, so that a result scores the same from a file."""
    boxes = list(boxes)
    rows = np.empty((len(boxes), 6))
    if boxes:
        rows[:, :FOUND_ID] = np.array([box[:FOUND_ID] for box in boxes], np.float32)
        rows[:, FOUND_ID] = [-1 if box.track_id is None else box.track_id for box in boxes]
    return rows


class _ByTime:
    """Labels in time order, looked up as rows of x, y, w, h and track id."""

    def __init__(self, labels: NDArray[Any]) -> None:
        self._labels = labels
        first = np.flatnonzero(np.diff(labels["t"], prepend=labels["t"][:1] - 1))
        self._times, self._starts = labels["t"][first], np.append(first, len(labels))

    def at(self, t_us: int) -> Boxes:
        first, stop = self._starts[self._times.searchsorted((t_us, t_us + 1))]
        rows = [(x, y, w, h, n) for _, x, y, w, h, _, n, _ in self._labels[first:stop].tolist()]
        return np.array(rows, np.float64).reshape(-1, 5)
