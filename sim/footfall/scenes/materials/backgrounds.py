"""Real events without people, replayed behind simulated ones."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from footfall.events.arrays import Events, Size
from footfall.events.datasets import find_labelled
from footfall.scenes.noise import T_SHIFT, Packed, pack, unpack
from footfall.scenes.rng import Rng

MOST_EVENTS = 8_000_000
"""Only so many are taken from the start of each recording."""
LONGEST_US = 600_000_000


class Background(NamedTuple):
    """Packed events in time order, from time zero."""

    packed: Packed
    size: Size


def read_backgrounds(folder: Path) -> Iterator[Background]:
    """The recordings under `folder` that have a `NAME_bbox.npy` with nobody in it."""
    names = sorted(folder.rglob("*_bbox.npy"))
    paths = [path for name in names for path in name.parent.glob(f"{name.name[:-9]}.*")]
    for labelled in find_labelled(paths, required=False) if paths else []:
        if len(labelled.boxes) or len(labelled.ignore):
            continue
        recording, chunks, count = labelled.open(), [], 0
        for chunk in recording.chunks():
            chunks.append(chunk)
            if (count := count + len(chunk)) >= MOST_EVENTS:
                break
        if len(events := Events.join(chunks)[:MOST_EVENTS]):
            t = events.clock(int(events.t[0])) - events.t[0]
            kept = np.searchsorted(t, LONGEST_US)
            yield Background(pack(t, events.x, events.y, events.p)[:kept], recording.size)


@dataclass(frozen=True, kw_only=True)
class Replay:
    """A background in a loop: cropped, turned, mirrored, thinned and played at another speed."""

    background: Background
    start_us: int
    speed: float
    keep: float
    corner: tuple[float, float]
    zoom: tuple[float, float]
    """The crop's corner, in shares of the background's sides, and how much it is enlarged."""
    mirror: tuple[bool, bool]
    transpose: bool
    invert: bool

    @classmethod
    def random(cls, rng: Rng, background: Background) -> Self:
        zoom = rng.log_uniform(1, 1.8), rng.log_uniform(1, 1.8)
        return cls(
            background=background,
            start_us=rng.getrandbits(32),
            speed=rng.log_uniform(0.25, 3),
            keep=min(rng.log_uniform(0.25, 4), 1),
            corner=(rng.random() * (1 - 1 / zoom[0]), rng.random() * (1 - 1 / zoom[1])),
            zoom=zoom,
            mirror=(rng.bernoulli(0.5), rng.bernoulli(0.3)),
            transpose=rng.bernoulli(0.3),
            invert=rng.bernoulli(0.5),
        )

    def between(self, start_us: int, end_us: int, size: Size, rng: np.random.Generator) -> Events:
        """The events of that time on a sensor of `size`, in time order."""
        packed, (width, height) = self.background
        length_us = int(packed[-1] >> T_SHIFT) + 1
        first_us = int(self.start_us + start_us * self.speed) % length_us
        span_us = (end_us - start_us) * self.speed
        first_us = max(min(first_us, length_us - int(span_us)), 0)
        low, high = np.searchsorted(
            packed, np.array([first_us, first_us + span_us], int) << T_SHIFT
        )
        events = unpack(packed[low:high][rng.random(high - low, np.float32) < self.keep], 0)[0]
        shares = []
        for axis, (pixels, side) in enumerate(((events.x, width), (events.y, height))):
            # An enlarged pixel scatters its events over the area that it now covers.
            share = (pixels + rng.random(len(events), np.float32)) / side
            share = (share - self.corner[axis]) * self.zoom[axis]
            shares.append(1 - share if self.mirror[axis] else share)
        u, v = shares[::-1] if self.transpose else shares
        x, y = u * size.width, v * size.height
        t = np.minimum(start_us + (events.t - first_us) / self.speed, end_us - 1)
        inside = np.flatnonzero((x >= 0) & (x < size.width) & (y >= 0) & (y < size.height))
        return Events.of(t[inside], x[inside], y[inside], events.p[inside] ^ self.invert)
