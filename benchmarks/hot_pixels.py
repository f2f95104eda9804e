"""What 64 hot pixels do to the default model's AP50 and recall, as a Markdown table.

python -m benchmarks.hot_pixels LABELLED...
"""

import sys
from functools import partial

import numpy as np

from benchmarks.accuracy import Bench
from benchmarks.streams import pixel_blocks, with_hot_pixels
from footfall import api
from footfall.events.arrays import Events, Size
from footfall.events.datasets import find_labelled

RATES_HZ = (300, 1000, 4000, 20_000)
BLOCKS = {"Single": (1, 1), "In pairs": (2, 1), "In 2x2 blocks": (2, 2), "On what moves": None}


def _heated(
    block: tuple[int, int] | None, hz: int, events: Events, size: Size, seed: int
) -> Events:
    chosen = events[np.random.default_rng(seed).integers(len(events), size=64)]
    pixels = pixel_blocks(size, block, seed) if block else np.stack([chosen.x, chosen.y], axis=1)
    return with_hot_pixels(events, pixels, hz, seed)


if __name__ == "__main__":
    bench = Bench({}, api.load_model())
    print("| Recordings | Hot pixels |", *(f"{hz} Hz |" for hz in RATES_HZ))
    print("|---" * (2 + len(RATES_HZ)) + "|")
    for path in sys.argv[1:]:
        recordings = find_labelled([path])
        clean = bench.score(recordings).figures
        for name, block in BLOCKS.items():
            hot = (bench.score(recordings, partial(_heated, block, hz)).figures for hz in RATES_HZ)
            changes = (
                [(f[key] or 0) - (clean[key] or 0) for key in ("ap50", "recall")] for f in hot
            )
            print(f"| {path} | {name} |", *("{:+.3f}, {:+.3f} |".format(*c) for c in changes))
