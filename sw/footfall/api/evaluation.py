"""Score a model, or boxes from elsewhere, on labelled recordings."""

import logging
import os
from dataclasses import replace
from pathlib import Path
from typing import Unpack

from footfall.events.datasets import Labelled
from footfall.events.errors import IncompleteError, InputError
from footfall.runner.batches.batch import Batch
from footfall.runner.device import DeviceKeywords
from footfall.runner.evaluation import Scored, ScoreJob, tallies_of, with_detections
from footfall.runner.models import ModelLike
from footfall.runner.options import DEFAULTS, Options
from footfall.runner.pipeline import Pipeline
from footfall.runner.scoring import ALL_LABELS, RESAMPLES, Evaluation, Paths, Scoring
from footfall.runner.stages import NO_STAGES, Stages
from footfall.spec.heads import RawHead
from footfall.system.progress import Progress
from footfall.vision.metrics.bodies import body_figures
from footfall.vision.metrics.scores import score_tallies

_log = logging.getLogger(__name__)


def evaluate(
    sources: Paths,
    *,
    model: ModelLike = None,
    options: Options = DEFAULTS,
    stages: Stages = NO_STAGES,
    scoring: Scoring = ALL_LABELS,
    detections: str | os.PathLike[str] | None = None,
    detection_rate_hz: float | None = None,
    resamples: int = RESAMPLES,
    batch: Batch | None = None,
    keep_going: bool = False,
    progress: Progress | None = None,
    **device: Unpack[DeviceKeywords],
) -> Evaluation:
    """Run a model over labelled recordings, or folders of them, and score it.

    `detections` names boxes to score in place of the model's: footfall's JSON lines, COCO or MOT.
    `detection_rate_hz` is the rate of their numbered frames, if that is not plain.

    If some recordings are bad it raises `IncompleteError`, or with `keep_going` scores the rest.
    """
    pipeline = Pipeline.of(model, options=options, stages=stages, **device)
    if isinstance(pipeline.model.head, RawHead):
        raise InputError(f"The model {pipeline.name} has a raw head, so there is nothing to score.")
    items = _held_out(scoring.find(sources, options, classes=pipeline.classes))
    if detections:
        if not pipeline.gives_boxes or pipeline.device.on_chip or stages.fuses or stages.baseline:
            raise InputError(
                "--detections takes the detector's place. Leave out a presence model, --backend, "
                "--baseline and --fuse."
            )
        items = with_detections(items, Path(detections), detection_rate_hz)
    scored: list[Scored] = []
    failure = None
    try:
        for each in pipeline.device.batch(batch).map(ScoreJob(pipeline, scoring), items, progress):
            scored.append(each)
    except IncompleteError as error:
        if not (keep_going and scored):
            raise
        failure = error
    tallies, presence = tallies_of(scored, items[0].path), not pipeline.gives_boxes
    scores = score_tallies(tallies, presence, pipeline.min_score, resamples)
    if bodies := [each.bodies for each in scored if each.bodies]:
        scores = replace(scores, figures=scores.figures | body_figures(bodies))
    return Evaluation(
        model=Path(detections).name if detections else pipeline.name,
        min_score=pipeline.min_score,
        scores=scores,
        failure=failure,
    )


def _held_out(items: list[Labelled]) -> list[Labelled]:
    """Of data in several splits, the one for testing, and whatever belongs to none."""
    present = {item.split for item in items} - {None}
    if len(present) < 2:
        return items
    split = "test" if "test" in present else "val"
    _log.info("scoring the %s split; --split chooses another", split)
    return [item for item in items if item.split in (split, None)]
