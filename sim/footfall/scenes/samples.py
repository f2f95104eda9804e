"""Labelled windows of random scenes, alone or in short sequences, made fast enough to train on."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from footfall.events.arrays import Size
from footfall.scenes.assets import Assets
from footfall.scenes.exposure import grey_frame
from footfall.scenes.filming import Filming, Take
from footfall.scenes.materials.backgrounds import Background
from footfall.scenes.noise import pack
from footfall.scenes.rng import Rng
from footfall.scenes.world.variety import SENSORS, Brief, random_scene

PIXELS_A_CELL = (1.7, 2.7)
"""How finely a scene is rendered: more detail would not reach the network."""
USUAL_CELLS = 192 * 144
_COMPOSITE_SHARE = 0.15
_ACTING_SHARE = 0.3
_PLAIN_SENSORS = {size: odds for size, odds in SENSORS.items() if size.width < 400}


def sample(
    seed: int,
    *,
    assets: Assets | None = None,
    hard: bool = False,
    empty_share: float = 0.15,
    window_us: int = 40_000,
    light: str | None = None,
    cells: int = USUAL_CELLS,
) -> Take:
    """One window, from time zero, of the scene and sensor that `seed` stands for.

    `empty_share` of the scenes have no people. `hard` ones lean towards small and faint people,
    moving cameras, clutter and noise. With a `light` of `day`, `dark` or `glare` there is also a
    grey frame, of the whole view but at the size rendered, which suits a grid of so many `cells`.
    """
    return next(
        sequence(
            seed,
            1,
            assets=assets,
            hard=hard,
            empty_share=empty_share,
            window_us=window_us,
            light=light,
            cells=cells,
        )
    )


def sequence(
    seed: int,
    windows: int,
    *,
    assets: Assets | None = None,
    hard: bool = False,
    empty_share: float = 0.15,
    window_us: int = 40_000,
    light: str | None = None,
    cells: int = USUAL_CELLS,
    bodies: bool = False,
) -> Iterator[Take]:
    """Like `sample`, so many windows of one scene, in which people come, stop, stand and go.

    With `bodies` the takes have those labels too, and some people bend, sit down or fall.
    """
    rng = Rng(2 * int(seed) + hard)
    plain = rng.bernoulli(0.3 if windows == 1 else 0.7)
    size = rng.weighted(_PLAIN_SENSORS if plain else SENSORS)
    seconds = (windows - 1) * window_us / 1e6
    brief = Brief(peopled=not rng.bernoulli(empty_share), hard=hard, plain=plain, seconds=seconds)
    brief = replace(brief, acting=_ACTING_SHARE * bodies)
    if brief.peopled and windows == 1 and rng.bernoulli(_COMPOSITE_SHARE):
        # People who keep pace with the camera leave a gap in the scenery's events.
        behind = sample(rng.getrandbits(60), assets=assets, hard=True, empty_share=1, cells=cells)
        if len(events := behind.events):
            packed = pack(events.t, events.x, events.y, events.p)
            brief = replace(brief, background=Background(packed, behind.size))
    stage, pixels = random_scene(rng, assets or Assets.procedural(), size, brief)
    shrink = math.sqrt(cells * rng.uniform(*PIXELS_A_CELL) / (size.width * size.height))
    shrink = 1 if plain and shrink > 0.6 else min(shrink, 1)
    resolution = Size(max(round(size.width * shrink), 4), max(round(size.height * shrink), 4))
    filming = Filming(stage, pixels, size, resolution=resolution)
    steps = max(rng.randint(2, 4 if windows == 1 else 3), window_us // 20_000)
    stalls = rng.bernoulli(0.04)
    for number in range(windows):
        take = filming.take(window_us, steps, bodies=bodies)
        if stalls:
            # The readout stalls, or its link drops a packet.
            start = (number + rng.random()) * window_us
            heard = np.abs(take.events.t - start) > rng.uniform(0.05, 0.25) * window_us
            take = replace(take, events=take.events[heard], signal=take.signal[heard])
        if light:
            grain = np.random.default_rng([int(seed), number])
            take = replace(take, grey=grey_frame(filming.shot.image, light, grain))
        yield take
