"""Fit a clustering baseline to labelled recordings."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

import numpy as np

from footfall.events.datasets import Labelled
from footfall.events.errors import InputError
from footfall.golden.front_end.chain import windows
from footfall.runner.batches.batch import Batch
from footfall.runner.inputs import input_files
from footfall.runner.options import DEFAULTS, Options
from footfall.runner.scoring import ALL_LABELS, Paths, Scoring
from footfall.spec.front_end import FrontEnd
from footfall.system.output import whole_file
from footfall.system.progress import Progress, reporting
from footfall.vision.baselines.classifiers import Floats
from footfall.vision.baselines.clusters import Clustering, find_clusters, front_end_for
from footfall.vision.baselines.detector import Baseline, Classifier, examples
from footfall.vision.results import Result


def fit_baseline(
    sources: Paths,
    output: str | os.PathLike[str],
    *,
    clustering: Clustering = "dbscan",
    classifier: Classifier = "svm",
    seed: int = 0,
    options: Options = DEFAULTS,
    scoring: Scoring = ALL_LABELS,
    batch: Batch | None = None,
    progress: Progress | None = None,
) -> None:
    """Write a file for `Stages(baseline=...)`. Of data in splits, it learns from `train` alone."""
    if clustering not in get_args(Clustering) or classifier not in get_args(Classifier):
        raise InputError(
            "A baseline is dbscan, hierarchical or kmeans clustering, with svm or gabp."
        )
    items = scoring.find(sources, options)
    if any(item.split == "train" for item in items):
        items = [item for item in items if item.split in ("train", None)]
    job = _Examples(front_end_for(clustering), clustering, options, scoring)
    inputs = input_files([path for item in items for path in item.files], options=options)
    with whole_file(Path(output), inputs=inputs) as scratch:
        rows = list((batch or Batch()).map(job, items, progress))
        scratch.write_text(
            Baseline.fit(rows, job.front_end, clustering, classifier, seed).to_json()
        )


@dataclass(frozen=True)
class _Examples:
    front_end: FrontEnd
    clustering: Clustering
    options: Options
    scoring: Scoring

    def __call__(self, item: Labelled, progress: Progress) -> Iterator[Floats]:
        recording = item.open()
        settings = self.options.settings(self.front_end, recording)
        frames = windows(recording.chunks(), self.front_end, settings)
        results, clusters = [], {}
        for window in reporting(frames, recording, progress):
            results.append(Result(recording.name, window.t_start_us, window.t_end_us, ()))
            clusters[window.t_end_us] = find_clusters(window.frame, self.clustering)
        place = settings.view, self.front_end.grid
        rows = [
            examples(clusters[pair.t_end_us], pair.truth, pair.ignore, *place)
            for pair in self.scoring.pairs(item, results, settings)
            if pair.t_end_us is not None
        ]
        yield np.vstack([np.empty((0, 6)), *rows])
