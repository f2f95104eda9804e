"""Single labelled windows of random scenes, made fast enough to train on."""

import math
from dataclasses import replace

import numpy as np

from footfall.events.arrays import Size
from footfall.scenes.assets import Assets
from footfall.scenes.exposure import grey_frame
from footfall.scenes.filming import Filming, Take
from footfall.scenes.rng import Rng
from footfall.scenes.variety import SENSORS, random_pixels, random_stage

STEPS = 4
RENDERED_PIXELS = (30_000, 52_000)
"""Two or three to a cell of the default grid: finer detail would not reach the network."""


def sample(
    seed: int,
    *,
    assets: Assets | None = None,
    hard: bool = False,
    empty_share: float = 0.15,
    window_us: int = 40_000,
    light: str | None = None,
) -> Take:
    """One window, from time zero, of the scene and sensor that `seed` stands for.

    `empty_share` of the scenes have no people. `hard` ones lean towards small and faint people,
    moving cameras, clutter and noise. With a `light` of `day`, `dark` or `glare` there is also a
    grey frame, of the whole view but at the size rendered.
    """
    rng = Rng(2 * int(seed) + hard)
    size = rng.weighted(SENSORS)
    peopled = not rng.bernoulli(empty_share)
    stage = random_stage(rng, assets or Assets.procedural(), size, peopled=peopled, hard=hard)
    shrink = min(math.sqrt(rng.uniform(*RENDERED_PIXELS) / (size.width * size.height)), 1)
    filming = Filming(
        stage,
        random_pixels(rng, size, hard=hard),
        size,
        resolution=Size(round(size.width * shrink), round(size.height * shrink)),
    )
    take = filming.take(window_us, max(STEPS, window_us // 20_000), need_events=True)
    if rng.bernoulli(0.04):
        # The readout stalls, or its link drops a packet.
        start = rng.random() * window_us
        heard = np.abs(take.events.t - start) > rng.uniform(0.05, 0.25) * window_us
        take = replace(take, events=take.events[heard], signal=take.signal[heard])
    if light:
        grain = np.random.default_rng(rng.getrandbits(63))
        take = replace(take, grey=grey_frame(filming.shot.image, light, grain))
    return take
