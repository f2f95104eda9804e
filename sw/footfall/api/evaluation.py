"""Score a model on labelled recordings."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Unpack

from footfall.events.datasets import Labelled
from footfall.events.errors import IncompleteError, InputError
from footfall.runner.batches.batch import Batch
from footfall.runner.device import DeviceKeywords
from footfall.runner.models import ModelLike
from footfall.runner.options import DEFAULTS, Options
from footfall.runner.pipeline import Pipeline
from footfall.runner.run import EventRun
from footfall.runner.scoring import ALL_LABELS, LEAST_SCORE, RESAMPLES, Evaluation, Paths, Scoring
from footfall.runner.stages import NO_STAGES, Stages
from footfall.system.progress import Progress
from footfall.vision.metrics.protocol import Pair, score_pairs

_log = logging.getLogger(__name__)


def evaluate(
    sources: Paths,
    *,
    model: ModelLike = None,
    options: Options = DEFAULTS,
    stages: Stages = NO_STAGES,
    scoring: Scoring = ALL_LABELS,
    resamples: int = RESAMPLES,
    batch: Batch | None = None,
    keep_going: bool = False,
    progress: Progress | None = None,
    **device: Unpack[DeviceKeywords],
) -> Evaluation:
    """Run a model over labelled recordings, or folders of them, and score it.

    If some recordings are bad it raises `IncompleteError`, or with `keep_going` scores the rest.
    """
    pipeline = Pipeline.of(model, options=options, stages=stages, **device)
    items = _held_out(scoring.find(sources, options))
    job = _Pairs(pipeline.down_to(min(LEAST_SCORE, pipeline.min_score)), scoring)
    recordings: list[list[Pair]] = []
    failure = None
    try:
        for pairs in pipeline.device.batch(batch).map(job, items, progress):
            recordings.append(pairs)
    except IncompleteError as error:
        if not keep_going:
            raise
        failure = error
    if not any(recordings):
        raise InputError(
            f"{items[0].path}: no window is left to score. Check --windows and --protocol."
        )
    if silent := sum(not pair.answered for pairs in recordings for pair in pairs):
        _log.warning("%d labelled window(s) hold no event; their people count as missed", silent)
    presence = not pipeline.gives_boxes
    return Evaluation(
        model=pipeline.name,
        min_score=pipeline.min_score,
        scores=score_pairs(recordings, presence, pipeline.min_score, resamples),
        failure=failure,
    )


@dataclass(frozen=True)
class _Pairs:
    pipeline: Pipeline
    scoring: Scoring

    def __call__(self, item: Labelled, progress: Progress) -> Iterator[list[Pair]]:
        # A copy, so that the file and its labels are let go once it is scored.
        item = replace(item)
        recording, _ = item.open(), item.labels
        run = EventRun(self.pipeline, recording, progress)
        yield self.scoring.pairs(item, run.results(), run.settings)


def _held_out(items: list[Labelled]) -> list[Labelled]:
    """Of data in several splits, the one for testing, and whatever belongs to none."""
    present = {item.split for item in items} - {None}
    if len(present) < 2:
        return items
    split = "test" if "test" in present else "val"
    _log.info("scoring the %s split; --split chooses another", split)
    return [item for item in items if item.split in (split, None)]
