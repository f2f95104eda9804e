"""The simulator: its sensor beside eventcv's, training samples, and whole recordings."""

from collections import deque
from collections.abc import Iterator
from functools import partial

import numpy as np
from numpy.typing import NDArray

from benchmarks.timing import HEADING, Row, cpu_seconds
from footfall.events.arrays import Events, Size
from footfall.scenes.materials.brightness import log_brightness
from footfall.scenes.recordings import Simulation
from footfall.scenes.samples import sample
from footfall.scenes.sensor import Pixels, Sensor

SIZES = (Size(346, 260), Size(1280, 720))
FRAME_US = 4000
SAMPLES = 400


def _ours(frames: NDArray[np.uint8], size: Size) -> Events:
    sensor = Sensor(Pixels(), size, log_brightness(frames[0]), 0, seed=0)
    for number, frame in enumerate(frames[1:], 1):
        sensor.expose(log_brightness(frame), number * FRAME_US)
    return sensor.read()[0]


def _eventcv(frames: NDArray[np.uint8]) -> object:
    import eventcv

    # The same noise as ours, and no more steps than there are frames.
    return eventcv.simulate(
        frames, fps=1e6 / FRAME_US, leak_rate_hz=0.1, shot_noise_rate_hz=0.1, upsample="off"
    )


def _film(simulation: Simulation) -> None:
    deque(simulation.takes(), maxlen=0)


def run() -> Iterator[Row]:
    for size in SIZES:
        takes = Simulation(scenario="walk", size=size, seconds=0.2, window_us=FRAME_US).takes()
        frames = np.array([take.grey for take in takes])
        ours, peer = (
            cpu_seconds(partial(_ours, frames, size)),
            cpu_seconds(partial(_eventcv, frames)),
        )
        yield Row("Frames to events", str(size), len(frames), "frames", ours, "eventcv", peer)
    seconds = cpu_seconds(lambda: [sample(seed).size for seed in range(SAMPLES)], repeats=1)
    yield Row("Training scenes", "128x128 to 1280x720", SAMPLES, "windows", seconds)
    for scenario in ("street", "walk"):
        for size in SIZES:
            simulation = Simulation(scenario=scenario, size=size, seconds=1)
            seconds = cpu_seconds(partial(_film, simulation), repeats=1, warm_up=False)
            yield Row("Simulate", f"{scenario}, {size}", simulation.windows, "windows", seconds)


if __name__ == "__main__":
    print(HEADING, *run(), sep="\n")
