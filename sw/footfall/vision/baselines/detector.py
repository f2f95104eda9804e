"""Detectors without a convolutional network: cluster a frame, then classify each cluster."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, ClassVar, Literal, Self, get_args

import numpy as np

from footfall.events.arrays import Size
from footfall.events.errors import InputError
from footfall.spec.front_end import FrontEnd
from footfall.spec.view import SCALE_FRACTION_BITS, View
from footfall.spec.window import Window
from footfall.vision.baselines.classifiers import Floats, GaBp, Svm
from footfall.vision.baselines.clusters import TIMED, Clustering, features, find_clusters
from footfall.vision.coordinates import to_sensor
from footfall.vision.matching import HIT, IGNORED, Boxes, match
from footfall.vision.results import Detection

Classifier = Literal["svm", "gabp"]

FORMAT = 1
MAX_EXAMPLES = 4000
MIN_EXAMPLES = 5
_KINDS: dict[str, type[Svm] | type[GaBp]] = {"svm": Svm, "gabp": GaBp}


def examples(clusters: Boxes, truth: Boxes, ignore: Boxes, view: View, grid: Size) -> Floats:
    """A row for each cluster outside the ignore regions: its features, and 1 if it is a person."""
    clusters = clusters[np.argsort(-clusters[:, 4], kind="stable")]
    placed = _place(clusters, np.ones(len(clusters)), view, grid)
    found = np.array([box[:4] for box in placed]).reshape(-1, 4)
    [outcomes] = match(found, truth, ignore, np.array([0.5]))
    return np.c_[features(clusters, grid.height), outcomes == HIT][outcomes != IGNORED]


@dataclass(frozen=True, kw_only=True, eq=False)
class Baseline:
    """Features are standardised by `mean` and `deviation` on their way to the classifier."""

    front_end: FrontEnd
    clustering: Clustering
    classifier: Svm | GaBp
    mean: Floats
    deviation: Floats
    min_score: ClassVar[float] = 0.5

    @classmethod
    def fit(
        cls,
        rows: Iterable[Floats],
        front_end: FrontEnd,
        clustering: Clustering,
        classifier: Classifier,
        seed: int = 0,
    ) -> Self:
        """Fit to at most `MAX_EXAMPLES` rows of `examples`, drawn at random."""
        table = np.random.default_rng(seed).permutation(np.vstack([np.empty((0, 6)), *rows]))
        values, people = table[:MAX_EXAMPLES, :5], table[:MAX_EXAMPLES, 5] > 0
        if min(people.sum(), (~people).sum()) < MIN_EXAMPLES:
            raise InputError(
                f"{people.sum()} of {len(people)} clusters are people, and a classifier needs "
                f"{MIN_EXAMPLES} of each kind. Give more labelled recordings."
            )
        mean, deviation = values.mean(axis=0), np.maximum(values.std(axis=0), 1e-3)
        fitted = _KINDS[classifier].fit((values - mean) / deviation, people, seed)
        return cls(
            front_end=front_end,
            clustering=clustering,
            classifier=fitted,
            mean=mean,
            deviation=deviation,
        )

    def detect(self, window: Window, min_score: float) -> tuple[Detection, ...]:
        """The clusters that score at least `min_score`, by falling score."""
        clusters = find_clusters(window.frame, self.clustering)
        scores = self._score(features(clusters, window.frame.shape[1]))
        order = np.argsort(-scores, kind="stable")[: np.count_nonzero(scores >= min_score)]
        return tuple(_place(clusters[order], scores[order], window.view, self.front_end.grid))

    def _score(self, values: Floats) -> Floats:
        return self.classifier.score((values - self.mean) / self.deviation)

    def to_json(self) -> str:
        arrays = {"mean": self.mean, "deviation": self.deviation, **asdict(self.classifier)}
        return json.dumps(
            {
                "footfall_baseline": FORMAT,
                "front_end": json.loads(self.front_end.to_json()),
                "clustering": self.clustering,
                "classifier": type(self.classifier).__name__.lower(),
                "arrays": {name: array.round(4).tolist() for name, array in arrays.items()},
            }
        )

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            stored: dict[str, Any] = json.loads(path.read_bytes())
            if stored["footfall_baseline"] != FORMAT:
                raise ValueError(f"its format is {stored['footfall_baseline']}, not {FORMAT}")
            if stored["clustering"] not in get_args(Clustering):
                raise ValueError(f"unknown clustering {stored['clustering']}")
            arrays = {name: np.array(v, np.float64) for name, v in stored["arrays"].items()}
            baseline = cls(
                front_end=FrontEnd.from_dict(stored["front_end"]),
                clustering=stored["clustering"],
                mean=arrays.pop("mean"),
                deviation=arrays.pop("deviation"),
                classifier=_KINDS[stored["classifier"]](**arrays),
            )
            if baseline.clustering == "kmeans" and baseline.front_end.encoding != TIMED:
                raise ValueError("its frames hold no times")
            if not np.isfinite(baseline._score(np.zeros((2, 5))).reshape(2)).all():
                raise ValueError("its scores are not numbers")
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise InputError(
                f"{path}: not a baseline ({error!r}). Make one with `footfall baseline`."
            ) from error
        return baseline


def _place(clusters: Boxes, scores: Floats, view: View, grid: Size) -> list[Detection]:
    cells = np.multiply(view.roi[2:], view.scale(grid)) / (1 << SCALE_FRACTION_BITS)
    cells = cells[::-1] if view.transpose else cells
    return to_sensor(np.c_[clusters[:, :4] / np.tile(cells, 2), scores], view)
