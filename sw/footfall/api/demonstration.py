"""The whole path on a simulated street."""

import logging
import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from footfall.api.detection import detect
from footfall.api.hardware.verification import Verification, verify
from footfall.api.outputs import save_results, with_video
from footfall.api.packets import encode
from footfall.api.simulation import simulate
from footfall.events.recording import Recording
from footfall.runner.inputs import open_input
from footfall.system.progress import Progress, part_of
from footfall.vision.results import read_results

_SECONDS = 4.0
_DETECTOR_WINDOWS = 3
"""The network in the RTL simulates far more slowly than the front end, so it gets a sample."""

_log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class Demo:
    files: dict[str, Path]
    windows: int
    boxes: int
    packet_bytes: int
    verifications: list[Verification]


def demo(
    folder: str | os.PathLike[str] = "footfall-demo", progress: Progress | None = None
) -> Demo:
    """Simulate a street, find its people, draw them, and check the RTL against the golden model."""
    endings = {"recording": ".npz", "packets": ".ffp", "boxes": ".jsonl", "animation": ".gif"}
    files = {what: Path(folder) / f"street{ending}" for what, ending in endings.items()}

    steps = (part_of(progress, number, 4) for number in range(4))
    _log.info("Simulating a street.")
    simulate(files["recording"], scenario="street", seconds=_SECONDS, progress=next(steps))
    packet_bytes = encode(files["recording"], files["packets"])

    _log.info("Finding the people.")
    found = detect(files["recording"], progress=next(steps))
    save_results(with_video(found, files["recording"], files["animation"]), files["boxes"])
    results = list(read_results(files["boxes"]))

    _log.info("Simulating the front end's RTL on the whole recording.")
    front_end = verify(files["recording"], design="frontend", progress=next(steps))

    _log.info("Simulating the whole detector's RTL on %d windows.", _DETECTOR_WINDOWS)
    recording = open_input(files["recording"])
    events, middle = recording.read(), results[len(results) // 2 :]
    first, stop = np.searchsorted(events.t, [middle[n].t_start_us for n in (0, _DETECTOR_WINDOWS)])
    sample = Recording.of(events[first:stop], recording.size, name=recording.name)
    return Demo(
        files=files,
        windows=len(results),
        boxes=sum(len(result.boxes or ()) for result in results),
        packet_bytes=packet_bytes,
        verifications=[front_end, verify(sample, design="detector", progress=next(steps))],
    )
