"""`make soak`: the RTL of the tracker and the lines against the host, for long.

    python -m tests.soak_counter [--model FILE] [RECORDING...]

It takes the detector's boxes in each recording, or else an hour of boxes of more people than the
tracker has slots. `footfall verify` runs the network's RTL too, which is far slower.
"""

import argparse

import numpy as np

from benchmarks.counting import lines_at
from footfall import api
from footfall.events.arrays import Size
from footfall.runner.pipeline import Pipeline
from footfall.runner.run import open_run
from footfall.runner.tracking import tracked
from footfall.spec.heads import Box
from footfall.spec.tracker import Counting, Tracking
from footfall.spec.view import View
from footfall.vision.results import Result
from footfall.vision.tracking.tracker import detections_of
from tests.counters import compare, crowd, simulator

WINDOWS, PEOPLE = 90_000, 60


def check(rtl, model, name, view, windows):
    """`compare` holds the RTL to the golden model, and this holds that to what `detect` gives."""
    lines = (*lines_at((0.25, 0.5, 0.75), 0, view.sensor), *lines_at((0.5,), 1, view.sensor))
    pipeline = Pipeline.of(model, stages=api.Stages(count_lines=lines))
    window_us, counting = model.front_end.window_us, Counting.of(pipeline.min_score, lines=lines)
    results = (
        Result.of(name, end_us - window_us, end_us, [Box(*box) for box in boxes], model.head)
        for end_us, boxes in windows()
    )
    on_chip = compare(rtl, Tracking.of(model.head), view, counting, windows(), window_us)
    most = 0
    for (sent, _), result in zip(on_chip, tracked(results, pipeline, view), strict=True):
        assert detections_of(sent.tracks, pipeline.classes) == result.boxes, result
        assert tuple(sent.totals) == result.crossings, result
        most = max(most, len(sent.tracks))
    print(f"{name}: equal in {sent.results} windows, of up to {most} tracks. Totals {sent.totals}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recordings", nargs="*")
    parser.add_argument("--model")
    given = parser.parse_args()
    model, view = api.load_model(given.model), View.of(Size(1280, 720))
    with simulator(Tracking.of(model.head)) as rtl:
        for path in given.recordings:
            run = open_run(Pipeline.of(model, stages=api.Stages(track=True)), path)
            found = [(window.t_end_us, run.detector.find(window)) for window in run.windows()]
            check(rtl, model, path, run.view, found.copy)
        if not given.recordings:

            def hour():
                return crowd(np.random.default_rng(0), view, PEOPLE, WINDOWS)

            check(rtl, model, "An hour of boxes", view, hour)


if __name__ == "__main__":
    main()
