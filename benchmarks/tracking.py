"""The trackers' speed, on the same boxes as Similari's SORT, which is in Rust."""

from collections.abc import Iterator

import numpy as np

from benchmarks.timing import Row, cpu_seconds
from footfall import api
from footfall.events.arrays import Size
from footfall.runner.pipeline import Pipeline
from footfall.runner.tracking import tracked
from footfall.spec.view import View
from footfall.vision.results import Detection, Result

WINDOW_US, WINDOWS = 40_000, 500
STAGES = {
    "Track": api.Stages(track=True),
    "Track and count": api.Stages(count_lines=[(1000, 0, 1000, 2047)]),
    "Track by Algorithm 1": api.Stages(motion="velocity"),
}


def run() -> Iterator[Row]:
    import similari

    rng = np.random.default_rng(0)
    for people in (3, 30):
        start, speed = rng.uniform(300, 1700, (people, 2)), rng.normal(0, 0.3, (people, 2))
        results = []
        for n in range(WINDOWS):
            places = (start + n * speed + rng.normal(0, 1, start.shape))[rng.random(people) < 0.9]
            boxes = tuple(Detection(x, y, 40, 100, 0.9) for x, y in places.tolist())
            results.append(Result("crowd", n * WINDOW_US, (n + 1) * WINDOW_US, boxes))

        def peer(results: list[Result] = results) -> None:
            sort = similari.Sort(shards=1, method=similari.PositionalMetricType.iou(0.3))
            for result in results:
                sort.predict(
                    [(similari.BoundingBox(*b[:4]).as_xyaah(), None) for b in result.boxes]
                )

        for work, stages in STAGES.items():
            given = results, Pipeline.of(stages=stages), View.of(Size(2048, 2048))
            seconds = cpu_seconds(lambda given=given: list(tracked(*given)))
            yield Row(
                work, f"{people} people", WINDOWS, "windows", seconds, "similari", cpu_seconds(peer)
            )
