"""`make soak`: 100 million events through the front end's RTL, across wraps of every clock."""

import sys

import numpy as np

from benchmarks.streams import stream
from footfall import api
from footfall.cli.commands.hardware.verify import summary
from footfall.cli.progress import progress_bar
from footfall.events.arrays import Events, Size
from footfall.events.recording import Recording
from footfall.events.source import Source

SIZE = Size(1280, 720)
PARTS, PART_EVENTS = 200, 500_000

# No pause; one that the filters see across; one of exactly the stamps' period; and ones that are
# just short of, and beyond, what word times can carry.
PAUSES_US = [0, 0, 900, 39_000, 64 << 16, 2**31 - 10**6, 2**31 - 10**6, 2**31 - 10**6]
LONG_PAUSE_US = 2**35 + 12_345


def blocks(reading):
    rng, t_us = np.random.default_rng(0), 2**40 - 10**7
    for number in range(PARTS):
        part = stream(SIZE, "sparse" if number % 3 == 0 else "dense", PART_EVENTS, seed=number)
        yield Events(part.t + t_us, part.x, part.y, part.p)
        t_us += int(part.t[-1]) + (LONG_PAUSE_US if number % 80 == 79 else rng.choice(PAUSES_US))
        reading.progress = number / PARTS


if __name__ == "__main__":
    recording = Recording(Source(format="array", blocks=blocks), name="soak", size=SIZE)
    with progress_bar("soaking") as progress:
        report = api.verify(recording, design="frontend", progress=progress)
    print(summary(report))
    sys.exit(not report.match or report.events != PARTS * PART_EVENTS)
