"""Which labels a run is scored against, and the scores that it gets."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from footfall.events.datasets import Labelled, find_labelled
from footfall.events.errors import IncompleteError, InputError, naming
from footfall.events.labels.annotations import in_time_order
from footfall.events.labels.boxes import LabelOptions, Labels, ProtocolName
from footfall.events.labels.geometry import clipped
from footfall.events.labels.times import Extent
from footfall.runner.options import Options
from footfall.spec.settings import Settings
from footfall.spec.view import View
from footfall.vision.metrics.protocol import Pair, Windows, pair_windows
from footfall.vision.metrics.scores import Scores
from footfall.vision.results import Result

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]

LEAST_SCORE = 0.01
"""AP and the curves take boxes down to this score."""

RESAMPLES = 500


@dataclass(frozen=True, kw_only=True)
class Scoring:
    """Which labels count. `split` defaults to `test`, else `val`, else everything.

    `windows` says whether those without labels are scored, as having no people: `auto` does so
    where the labels imply it. `protocol` defaults to that of the data set. `labels` is the one file
    or folder to take labels from, even if a detector wrote them.
    """

    split: str | None = None
    person_class: str | int | None = None
    label_rate_hz: float | None = None
    windows: Windows = "auto"
    protocol: ProtocolName = "auto"
    labels: str | os.PathLike[str] | None = None

    def __post_init__(self) -> None:
        if self.windows not in ("auto", "labelled", "all"):
            raise InputError(f"--windows takes auto, labelled or all, not {self.windows}.")
        LabelOptions(protocol=self.protocol)

    def find(
        self,
        sources: Paths,
        options: Options,
        *,
        classes: tuple[str, ...] = (),
        required: bool = True,
    ) -> list[Labelled]:
        return find_labelled(
            [sources] if isinstance(sources, str | os.PathLike) else list(sources),
            split=self.split,
            size=options.sensor,
            options=options.reading,
            person_class=self.person_class,
            label_rate_hz=self.label_rate_hz,
            protocol=self.protocol,
            labels=self.labels,
            classes=classes,
            required=required,
        )

    def pairs(self, item: Labelled, results: Iterable[Result], settings: Settings) -> list[Pair]:
        """The windows of one recording to score."""
        return list(self.each_pair(item, results, settings))

    def each_pair(
        self, item: Labelled, results: Iterable[Result], settings: Settings
    ) -> Iterator[Pair]:
        labels = _inside(item.labels, settings.view)
        return pair_windows(_on_one_clock(results, item), labels, settings.window_us, self.windows)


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


def _on_one_clock(results: Iterable[Result], item: Labelled) -> Iterator[Result]:
    """The results, and then an error if the labels lie elsewhere in time."""
    first = last = None
    for last in results:
        first = first or last
        yield last
    if first and last:
        with naming(item.label_file.path):
            Extent(first.t_start_us, last.t_end_us).check(item.times)


def _inside(labels: Labels, view: View) -> Labels:
    """Labels cut to the region of interest. One that is mostly outside becomes an ignore region."""
    if view.roi[2:] == view.sensor:
        return labels
    x, y, width, height = view.roi

    def cut(whole: NDArray[Any], ignore: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
        boxes = clipped(whole, x, y, x + width, y + height)
        seen = 2 * boxes["w"] * boxes["h"] > whole["w"] * whole["h"]
        slivers = boxes[~seen & (boxes["w"] * boxes["h"] > 0)]
        return boxes[seen], in_time_order(np.concatenate([ignore, slivers]))

    boxes, ignore = cut(labels.boxes, labels.ignore)
    by_class = {name: cut(*arrays) for name, arrays in labels.by_class.items()}
    return replace(labels, boxes=boxes, ignore=ignore, by_class=by_class)
