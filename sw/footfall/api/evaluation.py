"""Score a model on labelled recordings."""

import logging
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from footfall.events.datasets import Labelled, find_labelled
from footfall.events.errors import IncompleteError, InputError
from footfall.events.labels.boxes import GEN1_PROTOCOL, MEGAPIXEL_PROTOCOL, Labels
from footfall.runner.backends import Backend, BackendName
from footfall.runner.batches.batch import Batch
from footfall.runner.models import ModelLike, load_model
from footfall.runner.options import DEFAULTS, Options
from footfall.runner.pipeline import Pipeline
from footfall.runner.stages import NO_STAGES, Stages
from footfall.spec.heads import BoxHead
from footfall.spec.settings import Settings
from footfall.system.progress import Progress, reporting
from footfall.vision.metrics.protocol import Pair, Windows, pair_windows, score_pairs
from footfall.vision.metrics.scores import Scores
from footfall.vision.results import Result

if TYPE_CHECKING:
    from footfall.boards.catalog import BoardLike

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]

LEAST_SCORE = 0.01
"""AP and the curves take boxes down to this score."""

RESAMPLES = 500

_PROTOCOLS = {"none": None, "gen1": GEN1_PROTOCOL, "1mpx": MEGAPIXEL_PROTOCOL}
_log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class Scoring:
    """Which labels count. `split` defaults to `test`, else `val`, else everything.

    `windows` says whether those without labels are scored, as having no people: `auto` does so
    where the labels are dense or there are none. `protocol` defaults to that of the data set.
    """

    split: str | None = None
    person_class: str | int | None = None
    label_rate_hz: float | None = None
    windows: Windows = "auto"
    protocol: Literal["auto", "none", "gen1", "1mpx"] = "auto"

    def __post_init__(self) -> None:
        if self.windows not in ("auto", "labelled", "all"):
            raise InputError(f"--windows takes auto, labelled or all, not {self.windows}.")
        if self.protocol not in ("auto", *_PROTOCOLS):
            raise InputError(f"--protocol takes auto, none, gen1 or 1mpx, not {self.protocol}.")

    def find(self, sources: Paths, options: Options, *, required: bool = True) -> list[Labelled]:
        return find_labelled(
            [sources] if isinstance(sources, str | os.PathLike) else list(sources),
            split=self.split,
            size=options.sensor,
            options=options.reading,
            person_class=self.person_class,
            label_rate_hz=self.label_rate_hz,
            required=required,
        )

    def pairs(self, item: Labelled, results: Iterable[Result], settings: Settings) -> list[Pair]:
        """The windows of one recording to score."""
        labels = _inside(item.labels, settings)
        if self.protocol != "auto":
            labels = replace(labels, protocol=_PROTOCOLS[self.protocol])
        checked = _on_one_clock(results, item)
        return list(pair_windows(checked, labels, settings.window_us, self.windows))


ALL_LABELS = Scoring()


@dataclass(frozen=True, kw_only=True)
class Evaluation:
    """`scores` at `min_score`. `failure` is set if some recordings could not be scored."""

    model: str
    min_score: float
    scores: Scores
    failure: IncompleteError | None = None

    def __getitem__(self, name: str) -> float | None:
        return self.scores[name]

    def to_dict(self) -> dict[str, Any]:
        """What `footfall eval --json` prints. An undefined figure is None, never NaN."""
        return {**self.scores.to_dict(), "model": self.model, "min_score": self.min_score}


def evaluate(
    sources: Paths,
    *,
    model: ModelLike = None,
    backend: BackendName = "onnx",
    board: "BoardLike" = None,
    port: str | None = None,
    options: Options = DEFAULTS,
    stages: Stages = NO_STAGES,
    scoring: Scoring = ALL_LABELS,
    resamples: int = RESAMPLES,
    batch: Batch | None = None,
    keep_going: bool = False,
    progress: Progress | None = None,
) -> Evaluation:
    """Run a model over labelled recordings, or folders of them, and score it.

    If some recordings are bad it raises `IncompleteError`, or with `keep_going` scores the rest.
    """
    runner = Backend(model=load_model(model), name=backend, board=board, port=port, options=options)
    pipeline = Pipeline.of(runner, stages)
    items = _held_out(scoring.find(sources, options))
    job = _Pairs(pipeline.down_to(min(LEAST_SCORE, pipeline.min_score)), scoring)
    batch = Batch(jobs=1, resume=False) if port else batch or Batch()
    recordings: list[list[Pair]] = []
    failure = None
    try:
        for pairs in batch.map(job, items, progress):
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
    presence = not isinstance(runner.model.head, BoxHead)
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
        results = reporting(self.pipeline.results(recording), recording, progress)
        settings = self.pipeline.backend.options.unmasked(self.pipeline.front_end, recording.size)
        yield self.scoring.pairs(item, results, settings)


def _on_one_clock(results: Iterable[Result], item: Labelled) -> Iterator[Result]:
    """The results, and then an error if every label lies over a second away from them."""
    first = last = None
    for last in results:
        first = first or last
        yield last
    if not (first and last and len(times := item.times)):
        return
    first_us, last_us = first.t_start_us, last.t_end_us
    if times[0] > last_us + 1_000_000 or times[-1] < first_us - 1_000_000:
        raise InputError(
            f"{item.path}: its events run from {first_us} to {last_us} us, but the labels in "
            f"{item.label_file.path.name} from {times[0]} to {times[-1]} us. Give the labels on "
            "the events' clock."
        )


def _held_out(items: list[Labelled]) -> list[Labelled]:
    """Of data in several splits, the one for testing, and whatever belongs to none."""
    present = {item.split for item in items} - {None}
    if len(present) < 2:
        return items
    split = "test" if "test" in present else "val"
    _log.info("scoring the %s split; --split chooses another", split)
    return [item for item in items if item.split in (split, None)]


def _inside(labels: Labels, settings: Settings) -> Labels:
    """Labels cut to the region of interest. One that is mostly outside becomes an ignore region."""
    view = settings.view
    if view.roi[2:] == view.sensor:
        return labels
    boxes, (x, y, width, height) = labels.boxes.copy(), view.roi
    for start, side, low, high in (("x", "w", x, x + width), ("y", "h", y, y + height)):
        ends = np.clip([boxes[start], boxes[start] + boxes[side]], low, high)
        boxes[start], boxes[side] = ends[0], ends[1] - ends[0]
    seen = 2 * boxes["w"] * boxes["h"] > labels.boxes["w"] * labels.boxes["h"]
    return replace(labels, boxes=boxes[seen], ignore=np.concatenate([labels.ignore, boxes[~seen]]))
