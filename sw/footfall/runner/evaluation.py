"""The job that scores one labelled recording, and what a whole evaluation checks at its end."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from footfall.events.datasets import Labelled
from footfall.events.errors import InputError
from footfall.events.labels.annotations import BoxFile
from footfall.events.labels.bodies import read_bodies
from footfall.runner.pipeline import Pipeline
from footfall.runner.run import EventRun
from footfall.runner.scoring import LEAST_SCORE, Scoring
from footfall.runner.tracking import lines_in, tracked
from footfall.system.progress import Progress
from footfall.vision.detections import find_detections, read_detections
from footfall.vision.metrics.bodies import LEAST_HEIGHT, BodyTally
from footfall.vision.metrics.scores import pair_score
from footfall.vision.metrics.tally import Tally, TrackTally
from footfall.vision.results import Result

_log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True, eq=False)
class Detected(Labelled):
    """A labelled recording whose boxes are in a file already, or in none if it has no events."""

    detections: BoxFile | None
    detection_rate_hz: float | None

    @property
    def files(self) -> list[Path]:
        return super().files + (self.detections.files if self.detections else [])


def with_detections(items: Sequence[Labelled], path: Path, rate_hz: float | None) -> list[Labelled]:
    if rate_hz is not None and not 1e-3 <= rate_hz <= 1e6:
        raise InputError(f"--detection-rate takes frames a second, not {rate_hz}.")
    return [
        Detected(
            **{each.name: getattr(item, each.name) for each in fields(item)},
            detections=file,
            detection_rate_hz=rate_hz,
        )
        for item, file in zip(items, find_detections(path, items), strict=True)
    ]


class Scored(NamedTuple):
    """`untracked` says why a recording's tracks could not be scored."""

    tally: Tally
    passed_over: tuple[str, ...]
    has_tracks: bool
    untracked: str | None
    bodies: BodyTally | None = None


@dataclass(frozen=True)
class ScoreJob:
    pipeline: Pipeline
    scoring: Scoring

    def __call__(self, item: Labelled, progress: Progress) -> Iterator[Scored]:
        # A copy, so that the file and its labels are let go once it is scored.
        item, pipeline = replace(item), self.pipeline
        labels = item.labels
        run = EventRun(
            pipeline.down_to(min(LEAST_SCORE, pipeline.min_score)), item.open(), progress
        )
        lines, has_tracks = lines_in(run.settings.view, pipeline), pipeline.stages.tracks
        if isinstance(item, Detected):
            results, has_tracks = _given_results(item, run)
        else:
            results = run.results()
        bodies = None
        if pipeline.gives_bodies and (known := _body_labels(item, run)) is not None:
            results = (bodies := BodyTally()).watch(results, known, pipeline.min_score)
        # A file with no box at all may be a tracker's, and its misses count as such.
        may_track = has_tracks or isinstance(item, Detected)
        can_compare = labels.has_ids or not len(labels.boxes)
        tracks = (
            TrackTally(pair_score(pipeline.min_score), lines) if may_track and can_compare else None
        )
        pairs = self.scoring.each_pair(item, results, run.settings)
        tally = Tally.of(pairs, presence=not pipeline.gives_boxes, tracks=tracks)
        cause = tracks.fault if tracks else "its labels have no track ids"
        cause = cause and f"{item.path}: {cause}"
        yield Scored(tally, labels.passed_over, has_tracks, cause, bodies)


def _body_labels(item: Labelled, run: EventRun) -> NDArray[Any] | None:
    """Those of the people who are targets, and tall enough in the view."""
    paths = [path for path in item.files if path.name.endswith("_bodies.npy") and path.exists()]
    if not paths:
        return None
    bodies, view = read_bodies(paths[0]), run.settings.view
    targets = set(item.boxes[["t", "track_id"]].tolist())
    wanted = np.array([key in targets for key in bodies[["t", "track_id"]].tolist()], bool)
    up = 2 if view.transpose else 3
    return bodies[wanted & (bodies["box"][:, up] >= LEAST_HEIGHT * view.roi[up])]


def _given_results(item: Detected, run: EventRun) -> tuple[Iterator[Result], bool]:
    """And whether they are tracks. Boxes without ids get ours, if tracks are asked for."""
    spans = ((window.t_start_us, window.t_end_us) for window in run.windows())
    results, has_ids = read_detections(item.detections, item, spans, item.detection_rate_hz)
    if has_ids or not run.pipeline.stages.tracks:
        return results, has_ids
    return tracked(results, run.pipeline, run.settings.view, run.recording.chunks), True


def tallies_of(scored: Sequence[Scored], first: Path) -> list[Tally]:
    """Raises `InputError` if there is nothing to score. Tracks are scored everywhere or nowhere."""
    tallies = [each.tally for each in scored]
    if not any(tally.windows for tally in tallies):
        raise InputError(f"{first}: no window is left to score. Check --windows and --protocol.")
    others = sorted({name for each in scored for name in each.passed_over})
    if others and not any(tally.labels for tally in tallies):
        raise InputError(
            f"{first}: no label is of a class that is taken for pedestrians. Choose from "
            f"{', '.join(others)[:200]} with --person-class."
        )
    if silent := sum(tally.silent for tally in tallies):
        _log.warning("%d labelled window(s) have no result; their people count as missed", silent)
    if any(each.has_tracks for each in scored):
        if not (cause := next((each.untracked for each in scored if each.untracked), None)):
            return tallies
        _log.warning("%s, so there is no figure for tracks or counts", cause)
    return [replace(tally, identity=None, crossings=None) for tally in tallies]
