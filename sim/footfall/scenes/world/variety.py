"""Random scenes and sensors, drawn widely enough that real recordings fall among them."""

import math
from dataclasses import dataclass, field, replace

from footfall.events.arrays import Size
from footfall.scenes.assets import Assets
from footfall.scenes.materials.backgrounds import Background, Replay
from footfall.scenes.noise import Noise
from footfall.scenes.rendering.camera import Camera, Mount, hand_swings
from footfall.scenes.rendering.stage import BACKDROP, SOLID, Actor, Stage, board
from footfall.scenes.rng import Rng
from footfall.scenes.sensor import Pixels
from footfall.scenes.world import collage, crowds, people, places, things, weather
from footfall.scenes.world.crowds import HEADROOM, STEEP
from footfall.scenes.world.doorway import Doorway, Passage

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


@dataclass(frozen=True, kw_only=True)
class Brief:
    """What a random scene is to be like.

    In a `plain` one the sensor fires as the light has it. In the others each person's event rate is
    drawn apart from the scenery's. People come and go during the first `seconds`.
    """

    peopled: bool = True
    hard: bool = False
    plain: bool = False
    seconds: float = 0.0
    acting: float = 0.0
    """The share of the people who bend, sit down or fall."""
    mount: Mount = field(default_factory=Mount)
    background: Background | None = None
    """Events to replay behind the people."""


def random_scene(rng: Rng, assets: Assets, size: Size, brief: Brief) -> tuple[Stage, Pixels]:
    """Any place, seen any way, by any sensor."""
    free = brief.mount == Mount()
    photos = free and {"peopled photo", "photo"} <= assets.groups.keys()
    kind = rng.weighted(
        {
            "world": 58,
            "collage": (9 if brief.seconds else 22) * photos,
            "overhead": (4 if brief.peopled else 20) * free,
            "doorway": (32 if brief.seconds else 14) * (free and brief.peopled),
            "replay": (3 if brief.seconds else 5) * bool(assets.backgrounds),
        }
    )
    kind = "replay" if brief.background else kind
    stage = _stage(rng, assets, size, brief, kind)
    pixels = random_pixels(rng, size, hard=brief.hard)
    if brief.plain or kind in ("collage", "doorway"):
        stage.keep, stage.busiest_hz = 1.0, math.inf
        stage.cast = [(a._replace(keep=1.0, busiest_hz=math.inf), own) for a, own in stage.cast]
        pixels = replace(pixels, density=1.0 if brief.plain else pixels.density / HEADROOM)
    return stage, pixels


def _stage(rng: Rng, assets: Assets, size: Size, brief: Brief, kind: str) -> Stage:
    peopled, hard, aspect = brief.peopled, brief.hard, size.width / size.height
    shares = {(0.1, 0.28): 60 if hard else 30, (0.26, 0.65): 52, (0.65, 1.3): 22}
    share = rng.log_uniform(*rng.weighted(shares))
    still = (0.5 if hard or not peopled else 1.3) * (3 if brief.seconds else 1)
    camera = _camera(rng, aspect, share, still={"replay": 1e9, "collage": 0.5}.get(kind, still))
    if kind in ("overhead", "doorway"):
        camera = _overhead_camera(rng, aspect, rolled=kind == "doorway")
        if not peopled and rng.bernoulli(0.6):
            # A camera in the hand, over a table or a floor.
            camera = replace(camera, swings=hand_swings(rng, rng.log_uniform(0.05, 0.8)))
    elif kind == "collage":
        camera = replace(camera, pitch=0.0, velocity=(0.0, 0.0, 0.0))
    contrast = rng.log_uniform(0.55 if hard else 0.4, 1.3)
    stage = Stage(rng, assets, brief.mount.apply(camera), contrast, keep=1 / HEADROOM)
    stage.acting = brief.acting
    if rng.bernoulli(0.5 if brief.plain else 0.12):
        stage.softness = rng.uniform(1, 2.8)
    # Larger sensors send more events, though not in proportion to their pixels.
    usual_hz = 400e3 * (size.width * size.height / 90_000) ** rng.uniform(0.3, 0.6)
    busy = rng.bernoulli(0.3 if hard else 0.08)
    stage.busiest_hz = usual_hz * (rng.log_uniform(2, 14) if busy else rng.log_uniform(0.6, 3.5))
    if camera.still and rng.bernoulli(0.4):
        # Things that move are as often faint as people are.
        stage.keep *= rng.log_uniform(0.04, 1)
    if kind == "collage":
        places.picture(stage, "photo", "natural")
        collage.add_photos(stage, peopled=peopled, strolling=not brief.seconds)
        stage.cast = [(_resting(stage, actor, brief), parts) for actor, parts in stage.cast]
        return stage
    if kind == "replay":
        stage.replay = Replay.random(rng, brief.background or rng.choice(assets.backgrounds))
    indoors = _backdrop(stage)
    if kind != "doorway":
        _clutter(stage, indoors, hard)
        if rng.bernoulli(0.45 if peopled else 0.75 + 0.25 * camera.still):
            _traffic(stage, brief)
    for effect, probability in (
        (weather.lamps, 0.1),
        (weather.flicker, 0.05),
        (weather.dapple, 0.07),
        (weather.rain, 0.03),
        (weather.sparks, 0.025),
        (weather.flare, 0.06),
        (weather.blobs, 0.09),
    ):
        if rng.bernoulli(probability * (1 if peopled else 2.5)):
            effect(stage)
    if kind == "doorway":
        _party(stage, brief.seconds)
    elif peopled:
        crowds.add_crowd(stage, share, usual_hz, hard=hard, seconds=brief.seconds)
        if brief.seconds and stage.camera.still and rng.bernoulli(0.4):
            _wall(stage)
    return stage


def _wall(stage: Stage) -> None:
    """A corner or a pillar before the people, behind which they vanish in mid-picture."""
    rng, camera, depth = stage.rng, stage.camera, 1.2
    width, height = rng.uniform(0.15, 0.4) * camera.aspect * depth / camera.focal, 4 * depth
    finish = stage.finish("built", "facade", span_m=4, gain=rng.log_uniform(0.02, 0.3))
    place = camera.point(0.5 + rng.sign() * rng.uniform(0.15, 0.45), 0.5, depth)
    stage.add(Actor(*place), [board(finish, (0, 0, 0), width, height)])


def _party(stage: Stage, seconds: float) -> None:
    """A party in a doorway, caught somewhere along its way."""
    rng, first = stage.rng, len(stage.cast)
    shadow = rng.log_uniform(0.01, 0.4)
    doorway = Doorway(Passage.under(stage.camera), rng.sign() * rng.log_uniform(0.4, 1.5), shadow)
    gone = doorway.enter(stage, 0.0)
    shift = rng.uniform(0.15, 0.85) * gone - seconds / 2
    for number, (actor, parts) in enumerate(stage.cast[first:], first):
        stage.cast[number] = actor._replace(start=-shift), parts


def _resting(stage: Stage, actor: Actor, brief: Brief) -> Actor:
    """The same actor, which in a sequence may come to rest."""
    rng = stage.rng
    if not (brief.seconds and actor.layer == SOLID and rng.bernoulli(0.45)):
        return actor
    stop_at, stop_for = (rng.uniform(*span) * brief.seconds for span in ((0, 0.6), (0.4, 2)))
    return people.pausing(stage, actor, stop_at, stop_for)


def _overhead_camera(rng: Rng, aspect: float, *, rolled: bool) -> Camera:
    """A camera on a ceiling or a mast. One that is `rolled` sees a doorway run any way."""
    straight_down = rng.bernoulli(0.6)
    quarter_turns = rng.choice([0, 0, 1, rng.uniform(0, 4)]) * (rolled and straight_down)
    return Camera(
        aspect=aspect,
        focal=rng.log_uniform(0.55, 1.25),
        height=rng.log_uniform(2.35, 4.2) if rng.bernoulli(0.9) else rng.log_uniform(4, 6.5),
        pitch=math.pi / 2 - abs(rng.gauss(0, 0.05)) if straight_down else rng.uniform(0.75, 1.5),
        roll=rng.gauss(0, 0.04) + quarter_turns * math.pi / 2,
        swings=hand_swings(rng, rng.log_uniform(0.005, 0.05)) if rng.bernoulli(0.06) else (),
    )


def _camera(rng: Rng, aspect: float, share: float, *, still: float) -> Camera:
    """A camera to which a typical person is `share` of the frame tall.

    `still` scales the odds that it is fixed.
    """
    focal = rng.log_uniform(0.75, 2.2)
    mount = rng.weighted({"fixed": 25 * still, "trembling": 8, "hand": 50, "vehicle": 10})
    height = rng.uniform(0.7, 1.9)
    aim = (height - 0.9) * share / people.HEIGHT_M / focal
    pitch = min(aim * rng.uniform(0.3, 1.1) + rng.gauss(0, 0.09) / focal, 0.24)
    if share < 0.55 and mount != "vehicle" and rng.bernoulli(0.2 if mount == "hand" else 0.4):
        pitch = rng.uniform(0.26, rng.choice([0.5, STEEP]))
        height = max(focal * people.HEIGHT_M / share * math.sin(pitch), 2.4)
    rate, velocity = 0.0, (0.0, 0.0, 0.0)
    if mount == "trembling":
        rate = rng.log_uniform(0.005, 0.06)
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
        {"photo": 70 * photos, "pattern": 13, "country": 14, "street": 13, "room": 18, "blank": 3}
    )
    if stage.camera.pitch > STEEP and kind != "photo":
        places.ground(stage)
        return True
    if kind == "photo":
        places.picture(stage, "panorama", "photo", "photo", "photo")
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
    count = int(rng.log_uniform(1.5, 26)) if rng.bernoulli(0.95 if hard else 0.8) else 0
    wind, afloat = rng.bernoulli(0.25), rng.bernoulli(0.4)
    shares = sorted(
        rng.log_uniform(0.3 if count < 4 else 0.1, 1.1 if count < 10 else 0.6) for _ in range(count)
    )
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
        stage.add(actor if solid else _face_up(stage, actor), parts)


def _face_up(stage: Stage, actor: Actor) -> Actor:
    """A flat thing lies down under a steep camera, which would otherwise see only its edge."""
    if stage.camera.pitch <= STEEP:
        return actor
    u, v = stage.rng.random(), stage.rng.random()
    x, y, z = stage.camera.on_plane(u, v, 0.0)
    scale = stage.camera.height * stage.rng.log_uniform(0.1, 0.6) / stage.camera.focal
    return actor._replace(x=x, y=y, z=z - scale / 2, scale=scale, upright=0.0, lean_z=1.0)


def _traffic(stage: Stage, brief: Brief) -> None:
    """Things that move of themselves, so that motion alone does not make a person."""
    rng = stage.rng
    kind = rng.weighted({"vehicles": 5, "animals": 2, "trolleys": 1, "doors": 1, "anything": 7})
    # As bold as people are, and no more or less.
    stage.contrast = rng.log_uniform(0.5, 1.7)
    course, afloat, share = rng.angle(), rng.bernoulli(0.3), rng.log_uniform(0.05, 0.36)
    if stage.camera.looks_down and rng.bernoulli(0.6):
        course = rng.gauss(0, 0.3)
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
        elif kind == "trolleys":
            parts, height = things.trolley(stage)
            place = stage.spot(height, rng.log_uniform(0.1, 0.6), afloat=afloat)
            actor = Actor(*place, rng.angle(), speed=rng.uniform(0.3, 1.6), turn=rng.gauss(0, 0.3))
        elif kind == "doors":
            parts, height = things.door(stage)
            place = stage.spot(height, rng.log_uniform(0.25, 1.3), afloat=afloat)
            actor = Actor(*place, rng.angle(), turn=rng.sign() * rng.log_uniform(0.3, 2))
        else:
            parts, height = rng.choice(things.INDOORS)(stage)
            actor = Actor(
                *stage.spot(height, rng.log_uniform(0.1, 1.1), afloat=True),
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
        if stage.camera.pitch > STEEP and kind == "anything":
            actor = _face_up(stage, actor)._replace(climb=0.0, drift_z=rng.gauss(0, 0.7))
        stage.add(_resting(stage, actor, brief), parts)
