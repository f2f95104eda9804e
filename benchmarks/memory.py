"""What a detector remembers and forgets, in simulation with sensor noise, as a Markdown table.

    python -m benchmarks.memory [--model yolo] [--people 12] [--minutes 60]

Each person walks into a street before a fixed camera, under one of `NOISES_HZ` in turn.
"""

import math
from collections.abc import Iterator
from itertools import chain

import numpy as np
import typer

from footfall import api
from footfall.events.arrays import Events, Size
from footfall.scenes.assets import Assets
from footfall.scenes.filming import Filming, Take
from footfall.scenes.noise import Noise, NoiseSource, unpack
from footfall.scenes.rendering.camera import Camera
from footfall.scenes.rendering.stage import Stage
from footfall.scenes.rng import Rng
from footfall.scenes.sensor import Pixels
from footfall.scenes.world import people, places
from footfall.vision.matching import overlaps

SIZE = Size(346, 260)
WINDOW_US, WINDOWS_A_SECOND = 40_000, 25
NOISES_HZ = (0.1, 1.0, 5.0)
WALK_S, STAND_S, WAIT_S = 2.5, 60, 360


def noise_of(seed: int) -> Noise:
    return Noise(shot_hz=NOISES_HZ[seed % len(NOISES_HZ)], hot_pixels=4, hot_hz=100)


def visit(seed: int, stand_s: float) -> Iterator[Take]:
    """Someone walks to the middle of the view, stands quite still, and walks out of it."""
    rng = Rng(f"memory {seed}")
    camera = Camera(aspect=SIZE.width / SIZE.height, focal=1.3, height=1.7, pitch=0.1)
    stage = Stage(rng, Assets.procedural(), camera, contrast=0.85)
    places.street(stage, kerb=24, heading=math.pi / 2)
    way, depth = rng.sign(), rng.log_uniform(3, 8)
    actor = people.person(stage, (0, 0, depth), way * math.pi / 2)
    actor = actor._replace(start=WALK_S, stop_at=-0.5, stop_for=stand_s + 0.5)
    stage.add(actor, people.dress(stage, 1.1, rng.uniform(-1.9, -1.0)))
    filming = Filming(stage, Pixels(mismatch=0.15, noise=noise_of(seed)), SIZE, resolution=SIZE)
    filming.sensor.mark()
    take = filming.take(WINDOW_US, 8)
    while take.t_end_us < (WALK_S + 1) * 1e6 or len(take.boxes) or len(take.ignore):
        yield take
        standing = WALK_S + 0.2 < take.t_end_us / 1e6 < WALK_S + stand_s - 0.2
        take = filming.take(WINDOW_US, 1 if standing else 8)


def only_noise(seed: int, start_us: int, seconds: int) -> Iterator[Events]:
    source = NoiseSource(noise_of(seed), SIZE, np.random.default_rng(seed))
    for t_us in range(start_us, start_us + seconds * 1_000_000, 1_000_000):
        yield unpack(np.sort(source.between(t_us, t_us + 1_000_000)), t_us)[0]


def boxes_of(chunks: Iterator[Events], model: str) -> list[np.ndarray]:
    results = api.detect(api.open_recording(chunks, size=SIZE), model=model)
    return [np.array([box[:4] for box in each.boxes or ()]).reshape(-1, 4) for each in results]


def lingering_s(takes: list[Take], seconds: int, seed: int, model: str) -> tuple[list, float]:
    """The boxes of these takes, and for how long after them noise alone still gives any."""
    after = only_noise(seed, takes[-1].t_end_us, seconds)
    found = boxes_of(chain((take.events for take in takes), after), model)
    with_boxes = np.flatnonzero([len(boxes) for boxes in found[len(takes) :]])
    return found[: len(takes)], (with_boxes.max(initial=-1) + 1) / WINDOWS_A_SECOND


def main(model: str = "yolo", people: int = 12, minutes: int = 60) -> None:
    held, gone_s, forgotten_s = [], [], []
    for seed in range(people):
        takes = list(visit(seed, STAND_S))
        found, seconds = lingering_s(takes, 10, seed, model)
        gone_s.append(seconds)
        first = round(WALK_S * WINDOWS_A_SECOND)
        standing = list(zip(takes, found, strict=True))[first : first + STAND_S * WINDOWS_A_SECOND]
        truths = [np.array(take.boxes[["x", "y", "w", "h"]].tolist()) for take, _ in standing]
        ious = [overlaps(boxes, truth) for (_, boxes), truth in zip(standing, truths, strict=True)]
        held.append(np.mean([(iou >= 0.5).any() for iou in ious]))
        forgotten_s.append(lingering_s(takes[: first - 15], WAIT_S, seed, model)[1])
    noises = [only_noise(seed, 0, 60 * minutes) for seed in range(len(NOISES_HZ))]
    false = [sum(map(len, boxes_of(noise, model))) for noise in noises]
    print(f"| Of {people} people | Median | Worst |\n|---|---|---|")
    print(f"| Share of a minute's standing found | {np.median(held):.3f} | {min(held):.3f} |")
    for name, values in (("they leave", gone_s), ("their events give way to noise", forgotten_s)):
        print(f"| Last box after {name}, s | {np.median(values):.2f} | {max(values):.2f} |")
    print(f"\nBoxes in {minutes} minutes of noise at {NOISES_HZ} Hz a pixel: {false}")


if __name__ == "__main__":
    typer.run(main)
