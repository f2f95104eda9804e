"""Named scenes for recordings, with people who come and go."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from footfall.events.arrays import Size
from footfall.scenes.assets import Assets
from footfall.scenes.noise import Noise
from footfall.scenes.rendering.camera import Camera, Mount, hand_swings
from footfall.scenes.rendering.stage import BACKDROP, SOLID, Actor, Stage
from footfall.scenes.rng import Rng
from footfall.scenes.sensor import Pixels
from footfall.scenes.world import people, places, things, weather
from footfall.scenes.world.doorway import Doorway, Passage
from footfall.scenes.world.pavement import Incidents, Pavement, cast
from footfall.scenes.world.variety import Brief, random_scene

_PIXELS = Pixels(mismatch=0.15, noise=Noise(hot_pixels=4, hot_hz=100))
_PATH = Pavement(3, (0.3, 0.45))


class Setting(NamedTuple):
    """A scene that runs for `seconds` before the recording cuts to the next."""

    stage: Stage
    pixels: Pixels = _PIXELS
    seconds: float = math.inf
    flow: Pavement | Incidents | Doorway | None = None


def _stand(stage: Stage, spots: Sequence[tuple[float, float]], layer: int) -> None:
    """Trees and posts at these x and z, which are in order from far to near."""
    for x, z in spots:
        parts, _ = stage.rng.choice([things.tree, things.pole])(stage)
        stage.add(Actor(x, 0, z, layer=layer), parts)


def _watched(
    pavement: Pavement, rng: Rng, assets: Assets, size: Size, mount: Mount, *, cars: bool = True
) -> Setting:
    camera = Camera(aspect=size.width / size.height, focal=1.3, height=1.7, pitch=0.05)
    stage = Stage(rng, assets, mount.apply(camera), contrast=0.85)
    places.street(stage, kerb=24, heading=math.pi / 2)
    _stand(stage, [(x + rng.symmetric(1.5), 21) for x in range(-18, 19, 6)], BACKDROP)
    for way, lane in ((1, 15), (-1, 18)) * cars:
        repeat = rng.uniform(12, 18)
        car = Actor(-way * 40, 0, lane, way * math.pi / 2, speed=7, repeat=repeat)
        stage.add(car._replace(start=-rng.random() * repeat), things.vehicle(stage).parts)
    pavement.refill(stage, 0)
    return Setting(stage, flow=pavement)


def _incidents(rng: Rng, assets: Assets, size: Size, mount: Mount) -> Setting:
    return _watched(_PATH, rng, assets, size, mount, cars=False)._replace(flow=Incidents(_PATH))


def _doorway(rng: Rng, assets: Assets, size: Size, mount: Mount) -> Setting:
    camera = Camera(aspect=size.width / size.height, focal=0.8, height=3.0, pitch=math.pi / 2)
    stage = Stage(rng, assets, mount.apply(camera), contrast=0.6)
    places.sky(stage)
    places.ground(stage)
    doorway = Doorway(Passage.under(stage.camera))
    doorway.refill(stage, 0)
    return Setting(stage, flow=doorway)


def _travelling(
    speed: float, shake: float, seconds: float, rng: Rng, assets: Assets, size: Size, mount: Mount
) -> Setting:
    camera = Camera(
        aspect=size.width / size.height,
        focal=1.2,
        height=1.4,
        velocity=(0.0, 0.0, speed),
        swings=hand_swings(rng, shake),
    )
    stage, reach = Stage(rng, assets, mount.apply(camera), contrast=0.8), speed * seconds + 10
    places.street(stage, length=reach + 50, heading=0)
    spots = [(rng.sign() * rng.uniform(3, 4), z) for z in range(int(reach) + 20, 3, -5)]
    _stand(stage, spots, SOLID)
    if rng.bernoulli(0.2):
        weather.rain(stage)
    for _ in range(int(reach / 3)):
        place = (rng.sign() * rng.uniform(1, 3), 0.0, rng.uniform(4, reach))
        heading = rng.choice([0, math.pi]) + rng.symmetric(0.05)
        cast(stage, people.person(stage, place, heading, rng.choice(["walk"] * 6 + ["stand"])))
    return Setting(stage, seconds=seconds)


def _random(empty_share: float, rng: Rng, assets: Assets, size: Size, mount: Mount) -> Setting:
    brief = Brief(peopled=not rng.bernoulli(empty_share), mount=mount)
    # These scenes are arranged for their first moment, and soon drift apart.
    return Setting(*random_scene(rng, assets, size, brief), seconds=0.4)


class Scenario(NamedTuple):
    make: Callable[[Rng, Assets, Size, Mount], Setting]
    light: str = "day"


SCENARIOS = {
    "street": Scenario(partial(_watched, Pavement(3, (0.3, 0.6)))),
    "crowd": Scenario(partial(_watched, Pavement(6, (0.22, 0.5), stopping=0.4))),
    "night": Scenario(partial(_watched, Pavement(3, (0.3, 0.6), stopping=0.8)), "changing"),
    "path": Scenario(partial(_watched, _PATH, cars=False)),
    "incidents": Scenario(_incidents),
    "falls": Scenario(partial(_watched, Pavement(2, (0.3, 0.5), 1, ("fall",)))),
    "chores": Scenario(partial(_watched, Pavement(2, (0.3, 0.5), 0.8, ("bend", "sit")))),
    "doorway": Scenario(_doorway),
    "walk": Scenario(partial(_travelling, 1.0, 0.15, 6.0)),
    "drive": Scenario(partial(_travelling, 6.0, 0.02, 6.0)),
    "empty": Scenario(partial(_random, 1.0)),
    "mixed": Scenario(partial(_random, 0.15)),
}
