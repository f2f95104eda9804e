"""The tracker and the counting lines behind a run's detector."""

import logging
from collections.abc import Iterable, Iterator

from footfall.events.arrays import Events
from footfall.runner.pipeline import Pipeline
from footfall.spec.lines import Line
from footfall.spec.view import View
from footfall.vision.results import Result
from footfall.vision.tracking.counting import count_crossings

KEEP_US = 5_000_000

_log = logging.getLogger(__name__)


def lines_in(view: View, pipeline: Pipeline) -> list[Line]:
    """Raises `InputError` for a line that nobody in this view could cross."""
    return [Line.of(line, view) for line in pipeline.stages.count_lines]


def tracked(
    results: Iterable[Result], pipeline: Pipeline, view: View, chunks: Iterable[Events] | None
) -> Iterator[Result]:
    """One recording's results with tracks in place of boxes. `chunks` are its events, if known."""
    from footfall.vision.tracking.tracker import Tracker, track

    stages = pipeline.stages
    tracker = Tracker(
        view,
        motion=stages.motion or "velocity",
        keep_us=KEEP_US if stages.keep_us is None else stages.keep_us,
        sure_score=pipeline.default_score,
        min_score=pipeline.min_score,
    )
    results = track(results, chunks, view, tracker)
    lines = lines_in(view, pipeline)
    names = [name for name, _ in stages.named_lines]
    return _noting_totals(count_crossings(results, lines), names) if lines else results


def _noting_totals(results: Iterator[Result], names: list[str]) -> Iterator[Result]:
    last = None
    for last in results:
        yield last
    if last:
        for name, counts in zip(names, last.crossings, strict=True):
            _log.info("%s: line %s: %d forward, %d backward", last.source, name, *counts)
