"""The tracker and the counting lines behind a run's detector."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import count, tee

from footfall.events.arrays import Events
from footfall.events.errors import InputError
from footfall.events.labels.classes import main_classes
from footfall.runner.pipeline import Pipeline
from footfall.spec.lines import CHIP_LINES, NO_LINE, Line
from footfall.spec.model import Design
from footfall.spec.settings import Settings
from footfall.spec.tracker import KEEP_US, Counting, Tracking
from footfall.spec.view import View
from footfall.spec.wire.packets import Packet
from footfall.vision.results import Result
from footfall.vision.tracking.counting import count_crossings

_log = logging.getLogger(__name__)


def lines_in(view: View, pipeline: Pipeline) -> list[Line]:
    """Raises `InputError` for a line that nobody in this view could cross."""
    return [Line.of(line, view) for line in pipeline.stages.count_lines]


def tracking_of(pipeline: Pipeline) -> Tracking:
    return replace(Tracking.of(pipeline.model.head), sure_score=pipeline.default_score)


def for_chip(
    pipeline: Pipeline, design: Design, settings: Settings, *, live: bool = False
) -> tuple[Settings, int]:
    """What the registers of a chip with this design are to hold, and its `min_logit`.

    A counter takes the first of the lines. One that is `live` keeps its own if none is given.
    """
    if design != "counter":
        return settings, pipeline.model.head.min_logit(pipeline.detector_score)
    pipeline.check_fits_counter()
    lines = tuple(lines_in(settings.view, pipeline)[:CHIP_LINES])
    given = None if live and not lines else lines
    counting = Counting.of(pipeline.min_score, pipeline.stages.keep_us, given)
    return replace(settings, counting=counting), tracking_of(pipeline).weak_logit


def check_all_on_chip(pipeline: Pipeline) -> None:
    """Raises `InputError` if the design would leave any of the stages to a host."""
    stages = pipeline.stages
    if stages.motion or stages.fuses or stages.baseline:
        raise InputError("--motion, --fuse and --baseline run only on the host. Leave them out.")
    if stages.tracks and pipeline.design != "counter":
        raise InputError("Only the design 'counter' has a tracker and lines. Add --design counter.")
    if len(stages.count_lines) > CHIP_LINES:
        raise InputError(f"A chip counts on up to {CHIP_LINES} lines. Give fewer --count-line.")


def built_in(pipeline: Pipeline, settings: Settings) -> tuple[Settings, int]:
    """`for_chip`, for a design that must do without a host."""
    check_all_on_chip(pipeline)
    return for_chip(pipeline, pipeline.design, settings)


def tracked(
    results: Iterable[Result],
    pipeline: Pipeline,
    view: View,
    chunks: Callable[[], Iterable[Events]] | None = None,
) -> Iterator[Result]:
    """One recording's results with tracks in place of boxes. `chunks` gives its events, if any."""
    stages, least = pipeline.stages, pipeline.min_score
    if pipeline.gives_bodies:
        results, detected = tee(results)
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
    if pipeline.gives_bodies:
        from footfall.runner.host_stages.bodies import tracked_bodies

        results = tracked_bodies(results, detected, view, kinematics=stages.kinematics)
    lines = lines_in(view, pipeline)
    counted = count_crossings(results, lines, main_classes(pipeline.classes))
    return _noting_totals(counted, pipeline) if lines else iter(results)


def tracked_on_chip(
    packets: Iterable[Packet], pipeline: Pipeline, view: View, source: str
) -> Iterator[Result]:
    """The results in a counter's packets, with the totals of the lines asked for or else its own.

    Any line that it does not hold is counted here, from its tracks.
    """
    pipeline.check_fits_counter()
    if pipeline.stages.keep_us is not None and not pipeline.device.on_chip:
        raise InputError(f"{source}: these packets hold finished tracks. Leave out --keep.")
    results = _results_in(packets, pipeline.classes, source)
    if not pipeline.device.on_chip and (least := pipeline.options.min_score):
        # A recorded stream was counted at its own least score.
        results = (
            replace(each, boxes=tuple(b for b in each.boxes or () if b.score >= least), lines=())
            for each in results
        )
    if lines := lines_in(view, pipeline):
        results = count_crossings(results, lines, main_classes(pipeline.classes))
    return _noting_totals(results, pipeline)


def _results_in(packets: Iterable[Packet], classes: Sequence[str], source: str) -> Iterator[Result]:
    """Across the chip's restarts, the totals and the ids go on rising."""
    from footfall.vision.tracking.tracker import detections_of

    earlier: dict[Line, tuple[int, int]] = {}
    totals: dict[Line, tuple[int, int]] = {}
    id_offset = last_id = results = 0
    for packet in filter(lambda packet: packet.is_window, packets):
        sent = packet.tracks
        if sent.results <= results:
            earlier, id_offset = dict(totals), last_id
        results, lines = sent.results, tuple(line for line in sent.lines if line != NO_LINE)
        for line, (forward, backward) in zip(sent.lines, sent.totals, strict=True):
            before = earlier.get(line, (0, 0))
            totals[line] = before[0] + forward, before[1] + backward
        tracks = [track._replace(track_id=track.track_id + id_offset) for track in sent.tracks]
        last_id = max([last_id, *(track.track_id for track in tracks)])
        yield Result(
            source,
            *packet.times_us,
            detections_of(tracks, classes),
            dropped=packet.header["dropped"],
            crossings=tuple(totals[line] for line in lines),
            lines=lines,
        )


def _noting_totals(results: Iterator[Result], pipeline: Pipeline) -> Iterator[Result]:
    last = None
    for last in results:
        yield last
    if last:
        names = [name for name, _ in pipeline.stages.named_lines] or count(1)
        for name, totals in zip(names, last.crossings, strict=False):
            _log.info("%s: line %s: %d forward, %d backward", last.source, name, *totals)
