"""Labelled windows from the user's recordings."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from footfall.events.arrays import Events, Size
from footfall.events.datasets import Labelled
from footfall.models.data.clips import Moment
from footfall.scenes.rng import Rng
from footfall.vision.fusion.grey import Aligner

_GREY_TOLERANCE_US = 50_000
_RATE_TOLERANCE = 1.5
"""Labelled windows follow each other if their times are a window apart, within this factor."""


def labelled_runs(
    labelled: Labelled, window_us: int, most: int, rng: Rng, *, length: int = 1, grey: bool = False
) -> list[list[Moment]]:
    """About `most` of the labelled windows, in runs of up to `length` that follow each other.

    A recording that is free of people gives its first windows.
    """
    times = labelled.times
    if not _is_tracked(labelled.boxes):
        length = 1
    firsts = rng.sample(range(len(times)), min(max(most // length, 1), len(times)))
    chosen = np.unique(np.add.outer(firsts, np.arange(length)).astype(int))
    aligner = Aligner(labelled.open().grey_frames(), _GREY_TOLERANCE_US) if grey else None
    runs: list[list[Moment]] = []
    last_us = None
    for end_us, moment in _moments(labelled, times[chosen[chosen < len(times)]], window_us, most):
        gap = np.inf if last_us is None else (end_us - last_us) / window_us
        if not 1 / _RATE_TOLERANCE <= gap <= _RATE_TOLERANCE or len(runs[-1]) == length:
            runs.append([])
        nearest = aligner.nearest(end_us) if aligner else None
        runs[-1].append(moment._replace(grey=nearest[1]) if nearest else moment)
        last_us = end_us
    return runs


def _is_tracked(boxes: NDArray[Any]) -> bool:
    """Whether no two people at one time share a track."""
    return len(np.unique(boxes[["t", "track_id"]])) == len(boxes)


def _moments(
    labelled: Labelled, times: NDArray[np.int64], window_us: int, most: int
) -> Iterator[tuple[int, Moment]]:
    recording = labelled.open()
    ends = times[::-1].tolist()
    recent: list[Events] = []
    for number, chunk in enumerate(filter(len, recording.chunks())):
        if number == 0 and not len(labelled.times):
            ends = [int(chunk.t[0]) + window_us * n for n in range(most, 0, -1)]
        recent.append(chunk)
        while ends and ends[-1] <= chunk.t[-1]:
            yield from _moment(labelled, recording.size, recent, ends.pop(), window_us)
        if not ends:
            return
        recent = [part for part in recent if part.t[-1] >= ends[-1] - window_us]
    if recent:
        yield from _moment(labelled, recording.size, recent, ends[-1], window_us)


def _moment(
    labelled: Labelled, size: Size, recent: list[Events], end_us: int, window_us: int
) -> Iterator[tuple[int, Moment]]:
    start_us = end_us - window_us
    events = Events.join(
        part[np.flatnonzero((part.t >= start_us) & (part.t < end_us))] for part in recent
    )
    if len(events):
        boxes, ignore = (rows[rows["t"] == end_us] for rows in (labelled.boxes, labelled.ignore))
        # Ignore regions need no identity, and must not take a person's.
        ignore["track_id"] = ~np.arange(len(ignore), dtype=np.uint32)
        from_zero = Events(events.t - start_us, events.x, events.y, events.p)
        yield end_us, Moment(from_zero, size, window_us, boxes, ignore)
