"""Bodies and their falls: `python -m benchmarks.bodies [MODEL] [FILMS]`.

Without a model, the simulator's own boxes and keypoints go through the tracker, as they are and
with noise. FILMS is a folder of recordings of upright people.
"""

import logging
import math
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import tee
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from footfall import api
from footfall.events.arrays import Size
from footfall.events.labels.bodies import KEYPOINTS
from footfall.runner.host_stages.bodies import tracked_bodies
from footfall.runner.pipeline import Pipeline
from footfall.runner.tracking import tracked
from footfall.scenes.filming import Filming
from footfall.scenes.recordings import Simulation
from footfall.scenes.rendering.stage import Stage
from footfall.scenes.sensor import Pixels
from footfall.spec.view import View
from footfall.vision.metrics.bodies import body_figures
from footfall.vision.results import Body, Detection, Result

SEED, SCENES, WINDOW_US = 9000, 5, 40_000
SMALL, USUAL = Size(128, 96), Size(346, 260)
NOISES = (0.0, 0.03)
"""The deviation that is added to each coordinate of a keypoint, in its box's longer side."""


def true_boxes(bodies: np.ndarray, noise: float = 0.0) -> tuple[Detection, ...]:
    rng, boxes = np.random.default_rng(bodies["t"]), []
    for body in bodies:
        points = rng.normal(body["keypoints"], noise * body["box"][2:].max())
        known = Body(dict(zip(KEYPOINTS, points.tolist(), strict=True)), (), body["distance_m"])
        boxes.append(Detection(*body["box"].tolist(), 0.9, int(body["track_id"]), body=known))
    return tuple(boxes)


def true_tracks(
    stage: Stage, size: Size, seconds: float, noise: float = 0.0
) -> Iterator[tuple[int, tuple[Detection, ...]]]:
    filming = Filming(stage, Pixels(), size, resolution=Size(size.width // 2, size.height // 2))
    for _ in range(round(seconds * 1e6 / WINDOW_US)):
        take = filming.take(WINDOW_US, 1, bodies=True)
        yield take.t_end_us, true_boxes(take.bodies, noise)


def notices(results: Sequence[Result], bodies: np.ndarray) -> tuple[int, int, int]:
    """The falls, those noticed within a second of hitting the ground, and the other notices."""
    down = bodies[(bodies["action"] == b"fall") & (bodies["progress"] == 1)]
    falls = down[np.unique(down["track_id"], return_index=True)[1]]
    given = [(r.t_end_us, box) for r in results for box in r.boxes if box.body and box.body.fall]
    noticed = {
        number
        for number, fall in enumerate(falls)
        for t_us, box in given
        if abs(t_us - fall["t"]) < 1e6
        and math.dist(box.body.keypoints["head"], fall["keypoints"][0]) < fall["box"][2:].max()
    }
    return len(falls), len(noticed), max(len(given) - len(noticed), 0)


def falls_in(
    scenario: str, seconds: float, seed: int, model: str | None
) -> dict[str, tuple[int, int, int]]:
    simulation = Simulation(scenario=scenario, seconds=seconds, seed=seed, grey=False, bodies=True)
    if model:
        known: list[np.ndarray] = []
        chunks = (known.append(take.bodies) or take.events for take in simulation.takes())
        given = {"options": api.Options(size=USUAL), "stages": api.Stages(kinematics=True)}
        return {model: notices(list(api.detect(chunks, model=model, **given)), np.hstack(known))}
    simulation = replace(simulation, size=SMALL, step_us=WINDOW_US, noise_hz=0)
    takes, found = [(take.t_end_us, take.bodies) for take in simulation.takes()], {}
    pipeline, view = Pipeline.of(stages=api.Stages(track=True)), View.of(SMALL)
    for noise in NOISES:
        boxes, again = tee(Result("", t - WINDOW_US, t, true_boxes(b, noise)) for t, b in takes)
        results = tracked_bodies(tracked(boxes, pipeline, view), again, view, kinematics=True)
        counts = notices(list(results), np.hstack([bodies for _, bodies in takes]))
        found[f"true keypoints, noise of {noise}"] = counts
    return found


def score_model(model: str, films: str | None) -> None:
    with TemporaryDirectory() as folder:
        same = {"seconds": 4, "seed": SEED, "count": 4, "grey": False, "bodies": True}
        for scenario in ("street", "crowd", "chores"):
            api.simulate(folder, scenario=scenario, **same)
        scores = api.evaluate(folder, model=model, resamples=0, batch=api.Batch(jobs=1))
    for name in ("ap50", "recall", *body_figures([])):
        print(f"{name}: {scores[name]:.3f}")
    upright, falls = [], 0
    for path in sorted(Path(films).rglob("*.npz")) if films else ():
        least = api.open_recording(path).size.height / 4
        for result in api.detect(path, model=model, stages=api.Stages(kinematics=True)):
            for box in (box for box in result.boxes if box.body):
                down = {name: (y - box.y) / box.h for name, (_, y) in box.body.keypoints.items()}
                right = down["head"] < 0.25 and min(down["left_ankle"], down["right_ankle"]) > 0.7
                upright += [right] * (box.h >= least)
                falls += bool(box.body.fall)
    if films:
        print(f"films: {np.mean(upright):.1%} of {len(upright)} upright, {falls} notices of falls")


def main(model: str | None = None, films: str | None = None) -> None:
    if model:
        score_model(model, films)
    for scenario, seconds in (("falls", 60), ("chores", 120)):
        runs = [falls_in(scenario, seconds, SEED + n, model) for n in range(SCENES)]
        for name in runs[0]:
            falls, noticed, others = np.array([run[name] for run in runs]).T.tolist()
            print(
                f"{SCENES} scenes of {scenario}, {seconds} s each, {name}: {falls} falls, "
                f"{noticed} noticed, {others} other notices",
                flush=True,
            )


if __name__ == "__main__":
    logging.getLogger("footfall").setLevel(logging.ERROR)
    main(*sys.argv[1:3])
