"""Random scenes and sensors, drawn widely enough that real recordings fall among them."""

import math

from footfall.events.arrays import Size
from footfall.scenes import crowds, people, places, things, weather
from footfall.scenes.assets import Assets
from footfall.scenes.camera import Camera, hand_swings
from footfall.scenes.crowds import HEADROOM
from footfall.scenes.noise import Noise
from footfall.scenes.rng import Rng
from footfall.scenes.sensor import Pixels
from footfall.scenes.stage import BACKDROP, SOLID, Actor, Stage

SENSORS = {
    Size(128, 128): 2,
    Size(240, 180): 8,
    Size(304, 240): 6,
    Size(320, 320): 5,
    Size(346, 260): 42,
    Size(640, 480): 12,
    Size(1280, 720): 25,
}
"""Sensors that are on sale, and how often each is drawn."""


def random_pixels(rng: Rng, size: Size, *, hard: bool = False) -> Pixels:
    """A sensor with any bias settings, in any light."""
    threshold = rng.log_uniform(0.17, 0.5)
    imbalance = math.exp(rng.gauss(0, 0.12) if rng.bernoulli(0.8) else rng.symmetric(0.6))
    night = rng.bernoulli(0.14 if hard else 0.06)
    # Large sensors have smaller pixels, which fire less, and their users often limit the rate.
    crowding = min(90_000 / (size.width * size.height), 1.0)
    shot_hz = rng.log_uniform(0.003, 0.6) * crowding**0.5
    if night or rng.bernoulli(0.04):
        shot_hz = rng.log_uniform(1, 9) * crowding ** rng.uniform(0, 0.6)
    dark_noise_hz = rng.log_uniform(0.3, 5) * crowding**0.7 * rng.bernoulli(0.6 if night else 0.08)
    density = rng.log_uniform(0.8, 2.6) if rng.bernoulli(0.85) else rng.log_uniform(0.2, 6)
    return Pixels(
        on_threshold=threshold * imbalance,
        off_threshold=threshold / imbalance,
        mismatch=rng.uniform(0.04, 0.3),
        refractory_us=rng.log_uniform(30, 4000),
        lag_us=rng.log_uniform(2000, 15_000) if night else rng.log_uniform(100, 3000),
        jitter_us=rng.log_uniform(100, 10_000),
        dark_noise_hz=dark_noise_hz,
        density=HEADROOM * density * crowding ** rng.uniform(0, 0.6),
        noise=Noise(
            shot_hz=shot_hz,
            shot_on_share=rng.uniform(0.25, 0.75),
            leak_hz=rng.log_uniform(0.005, 0.4) * crowding,
            hot_pixels=int(rng.log_uniform(1, 80)) if rng.bernoulli(0.5) else 0,
            hot_hz=rng.log_uniform(40, 1500),
        ),
    )


def random_stage(
    rng: Rng, assets: Assets, size: Size, *, peopled: bool, hard: bool = False
) -> Stage:
    """Any place, seen any way. Everything is placed to be in view at time zero."""
    shares = {(0.12, 0.28): 40 if hard else 14, (0.26, 0.65): 70, (0.65, 1.2): 18}
    share = rng.log_uniform(*rng.weighted(shares))
    camera = _camera(rng, size.width / size.height, share, still=0.5 if hard or not peopled else 1)
    stage = Stage(
        rng, assets, camera, rng.log_uniform(0.55 if hard else 0.4, 1.3), keep=1 / HEADROOM
    )
    if rng.bernoulli(0.12):
        stage.softness = rng.uniform(1, 2.5)
    # Larger sensors send more events, though not in proportion to their pixels.
    usual_hz = 400e3 * (size.width * size.height / 90_000) ** rng.uniform(0.3, 0.6)
    stage.busiest_hz = usual_hz * (
        rng.log_uniform(2, 14)
        if rng.bernoulli(0.3 if hard else 0.08)
        else rng.log_uniform(0.6, 3.5)
    )
    indoors = _backdrop(stage)
    _clutter(stage, indoors, hard)
    if rng.bernoulli(0.35 if peopled else 0.75 + 0.25 * camera.still):
        _traffic(stage)
    for effect, probability in (
        (weather.lamps, 0.1),
        (weather.flicker, 0.05),
        (weather.dapple, 0.07),
        (weather.rain, 0.04),
        (weather.sparks, 0.025),
    ):
        if rng.bernoulli(probability * (1 if peopled else 2)):
            effect(stage)
    if peopled:
        crowds.add_crowd(stage, share, usual_hz, hard=hard)
    return stage


def _camera(rng: Rng, aspect: float, share: float, *, still: float) -> Camera:
    """A camera to which a typical person is `share` of the frame tall.

    `still` scales the odds that it is fixed.
    """
    focal = rng.log_uniform(0.75, 2.2)
    mount = rng.weighted({"fixed": 25 * still, "trembling": 8, "hand": 50, "vehicle": 10})
    height = rng.uniform(0.7, 1.9)
    aim = (height - 0.9) * share / people.HEIGHT_M / focal
    pitch = min(aim * rng.uniform(0.3, 1.1) + rng.gauss(0, 0.09) / focal, 0.24)
    if share < 0.55 and mount != "vehicle" and rng.bernoulli(0.1 if mount == "hand" else 0.35):
        pitch = rng.uniform(0.26, 0.9)
        height = max(focal * people.HEIGHT_M / share * math.sin(pitch), 2.4)
    rate, velocity = 0.0, (0.0, 0.0, 0.0)
    if mount == "trembling":
        rate = rng.log_uniform(0.012, 0.06)
    elif mount == "hand":
        rate = rng.log_uniform(0.045, 0.7)
        if rng.bernoulli(0.6):
            velocity = (rng.gauss(0, 0.35), rng.gauss(0, 0.08), rng.uniform(-0.3, 1.5))
    elif mount == "vehicle":
        rate, speed = rng.log_uniform(0.01, 0.2), rng.log_uniform(1.5, 12)
        course = rng.gauss(0, 0.1) if rng.bernoulli(0.8) else rng.angle()
        velocity = (speed * math.sin(course), 0.0, speed * math.cos(course))
    return Camera(
        aspect=aspect,
        focal=focal,
        height=height,
        pitch=pitch,
        roll=rng.gauss(0, 0.06 if mount == "hand" else 0.025),
        velocity=velocity,
        swings=hand_swings(rng, rate / focal) if rate else (),
    )


def _backdrop(stage: Stage) -> bool:
    """Build a backdrop, and say whether it is indoors."""
    rng = stage.rng
    photos = "panorama" in stage.assets.groups or "photo" in stage.assets.groups
    kind = rng.weighted(
        {"photo": 40 * photos, "pattern": 13, "country": 14, "street": 13, "room": 18, "blank": 3}
    )
    if kind == "photo":
        places.picture(stage, "panorama", "panorama", "photo")
        if rng.bernoulli(0.25):
            places.ground(stage, rng.log_uniform(6, 40))
    elif kind == "pattern":
        places.picture(stage, "natural", "built", "facade")
    elif kind != "blank":
        {"country": places.country, "street": places.street, "room": places.room}[kind](stage)
    return kind == "room" or (kind not in ("country", "street") and rng.bernoulli(0.5))


def _clutter(stage: Stage, indoors: bool, hard: bool) -> None:
    rng = stage.rng
    makers = things.INDOORS if indoors else things.OUTDOORS
    if rng.bernoulli(0.4):
        # Real clutter repeats itself: a row of posts, a wood, a table full of cups.
        makers = rng.sample(makers, 2)
    count = int(rng.log_uniform(2, 26)) if rng.bernoulli(0.95 if hard else 0.8) else 0
    wind, afloat = rng.bernoulli(0.25), rng.bernoulli(0.4)
    shares = sorted(rng.log_uniform(0.1, 0.9 if count < 10 else 0.6) for _ in range(count))
    for share in shares:
        maker = rng.choice(makers)
        parts, height = maker(stage)
        solid = maker in (things.vehicle, things.crate, things.furniture)
        if maker is things.vehicle:
            share = min(share, 0.35)
        actor = Actor(
            *stage.spot(height, share, afloat=afloat),
            heading=rng.angle() if solid else rng.symmetric(0.5),
            layer=SOLID
            if rng.bernoulli(0.16 if share < 0.45 or maker is things.pole else 0.04)
            else BACKDROP,
            lean_x=rng.gauss(0, 0.1 if afloat else 0.01),
        )
        if wind and maker in (things.tree, things.bush, things.jumble):
            sway, hertz = rng.log_uniform(0.005, 0.06), rng.uniform(0.4, 1.5)
            actor = actor._replace(layer=SOLID, sway=sway, cycles_per_s=hertz, phase=rng.random())
        stage.add(actor, parts)


def _traffic(stage: Stage) -> None:
    """Things that move of themselves, so that motion alone does not make a person."""
    rng = stage.rng
    kind = rng.weighted({"vehicles": 4, "animals": 2, "anything": 4})
    # As bold as people are, and no more or less.
    stage.contrast = rng.log_uniform(0.5, 1.7)
    course, afloat, share = rng.angle(), rng.bernoulli(0.3), rng.log_uniform(0.05, 0.36)
    for _ in range(int(rng.log_uniform(1, 12 if kind == "vehicles" and share < 0.2 else 5))):
        if kind == "vehicles":
            parts, height = things.vehicle(stage)
            place = stage.spot(height, share * rng.log_uniform(0.6, 1.5), afloat=afloat)
            heading = course + rng.choice([0, 0, math.pi]) + rng.symmetric(0.08)
            # Shrunken, it is seen as from much higher up: a bridge over a road.
            scale = rng.log_uniform(0.2, 0.8) if stage.camera.pitch > 0.25 and not afloat else 1.0
            actor = Actor(*place, heading, scale, speed=scale * rng.log_uniform(1, 14))
        elif kind == "animals":
            parts, height = things.animal(stage)
            scale, gait = rng.log_uniform(0.3, 1.1), stage.assets.pick(rng, "walk", "run")
            place = stage.spot(height * scale, share, afloat=afloat)
            speed, hertz = stage.assets.paces[gait].tolist()
            actor = Actor(*place, rng.angle(), scale, speed=speed * scale**0.5, gait=gait)
            actor = actor._replace(phase=rng.random(), cycles_per_s=hertz / scale**0.5)
        else:
            parts, height = rng.choice(things.INDOORS)(stage)
            actor = Actor(
                *stage.spot(height, rng.log_uniform(0.08, 0.9), afloat=True),
                rng.symmetric(1.2),
                speed=rng.sign() * rng.log_uniform(0.2, 3),
                climb=rng.gauss(0, 0.4),
                glow=rng.gauss(0, 2) * rng.bernoulli(0.2),
                turn=rng.gauss(0, 0.8),
                lean_x=rng.gauss(0, 0.25),
                sway=rng.log_uniform(0.005, 0.15),
                cycles_per_s=rng.uniform(0.3, 1.5),
                phase=rng.random(),
            )
        stage.add(actor, parts)
