"""Which labels a run is scored against, and the scores that it gets."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from footfall.events.datasets import Labelled, find_labelled
from footfall.events.errors import IncompleteError, InputError
from footfall.events.labels.boxes import GEN1_PROTOCOL, MEGAPIXEL_PROTOCOL, Labels
from footfall.runner.options import Options
from footfall.spec.settings import Settings
from footfall.vision.metrics.protocol import Pair, Windows, pair_windows
from footfall.vision.metrics.scores import Scores
from footfall.vision.results import Result

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]

LEAST_SCORE = 0.01
"""AP and the curves take boxes down to this score."""

RESAMPLES = 500

_PROTOCOLS = {"none": None, "gen1": GEN1_PROTOCOL, "1mpx": MEGAPIXEL_PROTOCOL}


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
