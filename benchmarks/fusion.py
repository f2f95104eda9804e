"""Events alone, frames alone and both, in simulated darkness and glare with people standing still.

Run `python -m benchmarks.fusion [FRAME_MODEL]`. By default `yolo` reads the frames too.
"""

import sys
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.timing import Row, cpu_seconds
from footfall import api
from footfall.events.datasets import find_labelled
from footfall.runner.scoring import LEAST_SCORE
from footfall.scenes.exposure import light_at
from footfall.spec.view import View
from footfall.vision.fusion.frame_detectors import ModelDetector
from footfall.vision.metrics.protocol import Pair, pair_windows
from footfall.vision.metrics.scores import score_pairs

NIGHTS, SECONDS, FIRST_SEED = 8, 12, 1000
WINDOW_US = 40_000
LIGHTS = ("day", "dark", "glare")


def table(paths: list[Path], frame_model: str | None) -> Iterator[str]:
    options, model = api.Options(min_score=LEAST_SCORE), api.load_model(frame_model)
    detector, fused = (
        ModelDetector(model, LEAST_SCORE),
        api.Stages(fuse=True, frame_model=frame_model),
    )
    pairs: dict[str, list[Pair]] = defaultdict(list)
    for item in find_labelled(paths):
        recording = item.open()
        events, view = list(api.detect(recording, options=options)), View.of(recording.size)
        boxes = {t_us: tuple(detector(picture, view)) for t_us, picture in recording.grey_frames()}
        runs = {
            "Events": events,
            "Frames": [replace(result, boxes=boxes[result.t_end_us]) for result in events],
            "Fused": list(api.detect(recording, options=options, stages=fused)),
        }
        for name, results in runs.items():
            pairs[name] += pair_windows(results, item.labels, WINDOW_US)
    yield "| Input | AP50 | Day | Dark | Glare | Precision | Recall |"
    yield "|---|---|---|---|---|---|---|"
    least = api.load_model().head.min_score
    for name, every in pairs.items():
        parts = [
            [p for p in every if light_at("changing", p.t_us - 1) == light] for light in LIGHTS
        ]
        whole, *each = (score_pairs([part], False, least, 0) for part in (every, *parts))
        figures = [s["ap50"] for s in (whole, *each)] + [whole["precision"], whole["recall"]]
        yield f"| {name} | " + " | ".join(f"{figure or 0:.3f}" for figure in figures) + " |"


def run() -> Iterator[Row]:
    with TemporaryDirectory() as folder:
        [path] = api.simulate(folder, scenario="crowd", seconds=4)
        for work, stages in {
            "Detect": api.Stages(),
            "Detect and track": api.Stages(track=True),
            "Detect and fuse": api.Stages(fuse=True),
            "Baseline, DBSCAN and SVM": api.Stages(baseline="dbscan-svm"),
            "Baseline, hierarchical and GA-BP": api.Stages(baseline="hierarchical-gabp"),
        }.items():
            seconds = cpu_seconds(lambda stages=stages: list(api.detect(path, stages=stages)))
            yield Row(work, "a crowd, 346x260", 100, "windows", seconds)
        for work, job in {
            "Detect and score": lambda: api.evaluate(path),
            "Report": lambda: api.report(path, Path(folder) / "report.html"),
        }.items():
            yield Row(work, "a crowd, 346x260", 100, "windows", cpu_seconds(job))


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        paths = api.simulate(
            folder, scenario="night", seconds=SECONDS, seed=FIRST_SEED, count=NIGHTS
        )
        print(*table(paths, next(iter(sys.argv[1:]), None)), sep="\n")
