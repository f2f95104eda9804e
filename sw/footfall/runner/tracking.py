"""The tracker and the counting lines behind a run's detector."""

import logging
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial

from footfall.events.arrays import Events
from footfall.events.labels.classes import main_classes
from footfall.runner.pipeline import Pipeline
from footfall.spec.lines import Line
from footfall.spec.tracker import KEEP_US, Tracking
from footfall.spec.view import View
from footfall.vision.results import Result
from footfall.vision.tracking.counting import count_crossings

_log = logging.getLogger(__name__)


def lines_in(view: View, pipeline: Pipeline) -> list[Line]:
    """Raises `InputError` for a line that nobody in this view could cross."""
    return [Line.of(line, view) for line in pipeline.stages.count_lines]


def tracking_of(pipeline: Pipeline) -> Tracking:
    return replace(Tracking.of(pipeline.model.head), sure_score=pipeline.default_score)


def tracked(
    results: Iterable[Result],
    pipeline: Pipeline,
    view: View,
    chunks: Callable[[], Iterable[Events]] | None = None,
) -> Iterator[Result]:
    """One recording's results with tracks in place of boxes. `chunks` gives its events, if any."""
    stages, least = pipeline.stages, pipeline.min_score
    if stages.motion:
        from footfall.vision.tracking.kalman.tracker import KalmanTracker, track

        keep_us = KEEP_US if stages.keep_us is None else stages.keep_us
        kalman = partial(
            KalmanTracker,
            view,
            motion=stages.motion,
            keep_us=keep_us,
            sure_score=pipeline.default_score,
            min_score=least,
        )
        results = track(results, chunks() if chunks else None, view, kalman)
    else:
        from footfall.vision.tracking.tracker import Tracker

        tracker = Tracker(
            tracking_of(pipeline),
            view,
            classes=pipeline.classes,
            keep_us=stages.keep_us,
            min_score=least,
        )
        results = (replace(result, boxes=tracker.feed(result)) for result in results)
    lines = lines_in(view, pipeline)
    names = [name for name, _ in stages.named_lines]
    counted = count_crossings(results, lines, main_classes(pipeline.classes))
    return _noting_totals(counted, names) if lines else iter(results)


def _noting_totals(results: Iterator[Result], names: list[str]) -> Iterator[Result]:
    last = None
    for last in results:
        yield last
    if last:
        for name, counts in zip(names, last.crossings, strict=True):
            _log.info("%s: line %s: %d forward, %d backward", last.source, name, *counts)
