"""The people of a random scene: how many, where, doing what, and how plainly they show."""

import math

from footfall.scenes.rendering.camera import Camera, Point
from footfall.scenes.rendering.stage import NONE, Actor, Stage
from footfall.scenes.rng import Rng
from footfall.scenes.world import people

HEADROOM = 4
"""A random sensor fires this many times too often, and the scenery is thinned to match. A person
can then have their rate drawn for them, above what their contrast would give as well as below."""

STEEP = 0.9
"""The pitch, in radians, beyond which a camera sees people from above."""

_ATTEMPTS = 6
_ELBOW_ROOM_M = 0.42
_GLANCE_S = 0.04
_PASSING = 0.5
"""The odds that the next person crosses before or behind someone who stops."""


def add_crowd(
    stage: Stage, share: float, usual_hz: float, *, hard: bool, seconds: float = 0.0
) -> None:
    """Add people about `share` of the frame tall. `usual_hz` is a typical scene's event rate.

    Each is in view at some time in the first `seconds`, and some stop there.
    """
    rng, camera = stage.rng, stage.camera
    count = rng.weighted({1: 10, 2: 18, 3: 24, 4: 22, 6: 18, 11: 8 if share > 0.25 else 30})
    count = min(count, int(2.6 * camera.aspect / share))
    steep = camera.pitch > STEEP
    # Floating people keep the detector from leaning on where the ground is.
    afloat = not steep and rng.bernoulli(0.45)
    faint = rng.bernoulli(0.35 if hard else 0.12)
    photographs = "person" in stage.assets.groups and camera.pitch < 0.6
    cut_out_share = photographs * rng.choice([0.1, 0.5, 0.9])
    stopping = rng.choice([0.15, 0.6, 1.0]) if seconds else 0.0
    sun: Point | None = None
    if not afloat and rng.bernoulli(0.35):
        sun = (rng.symmetric(1.5), 0, rng.symmetric(1.5)) if rng.bernoulli(0.7) else (0, -1, 0)
    shadow = rng.log_uniform(0.05, 0.4 if sun and sun[1] == 0 else 0.15)
    placed: list[Actor] = []
    head_on = False
    for _ in range(max(count, 1)):
        if placed and rng.bernoulli(0.4 if hard or steep or share < 0.25 else 0.22):
            actor = _companion(stage, placed[-1])
        elif (standing := [each for each in placed if each.stop_for]) and rng.bernoulli(_PASSING):
            actor, head_on = _passer(stage, rng.choice(standing), seconds), False
        else:
            head_on = not steep and rng.bernoulli(0.42)
            actor = _mover(
                stage, _place(stage, share, afloat, placed, hard), _heading(rng, head_on)
            )
            actor = actor._replace(start=rng.uniform(0, 0.7) * seconds)
            if rng.bernoulli(stopping):
                stop_for = rng.log_uniform(0.4, 3) * seconds
                actor = people.pausing(stage, actor, rng.uniform(-0.4, 0.1), stop_for)
        if any(math.dist(actor[:3], other[:3]) < _ELBOW_ROOM_M for other in placed):
            continue
        placed.append(actor)
        if head_on and not seconds and rng.bernoulli(0.6):
            actor = _followed(camera, actor)
        rate = rng.log_uniform(0.6, 3) if faint else rng.log_uniform(1.5, 6 if head_on else 16)
        if rng.bernoulli(0.12):
            # As the light and the sensor have it, however that turns out.
            actor = actor._replace(keep=1 / HEADROOM)
        else:
            actor = actor._replace(busiest_hz=usual_hz * rate)
        contrast = rng.log_uniform(0.5, 1.3) if faint or head_on else rng.log_uniform(0.7, 1.8)
        if stage.acting and rng.bernoulli(stage.acting):
            kind, began = rng.choice(["bend", "sit", "fall", "fall"]), rng.uniform(0.3, 1.0)
            actor = people.acting(stage, actor, kind, -began * (not seconds), 1.0)
        if actor.action == NONE and rng.bernoulli(cut_out_share):
            actor, parts = people.photographed(stage, actor, contrast)
        else:
            parts = people.dress(stage, contrast, rumpled=rng.bernoulli(0.6 if head_on else 0.15))
        if sun:
            people.add_shadow(stage, actor, parts, sun, shadow)
        stage.add(actor, parts)


def _heading(rng: Rng, head_on: bool) -> float:
    """Paths mostly run along a view or across it."""
    if head_on:
        return rng.choice([0, math.pi]) + rng.gauss(0, 0.2)
    return rng.angle() if rng.bernoulli(0.6) else rng.sign() * math.pi / 2 + rng.gauss(0, 0.2)


def _companion(stage: Stage, other: Actor) -> Actor:
    """Someone who keeps pace with another, abreast or close behind."""
    rng = stage.rng
    gap = rng.sign() * rng.uniform(0.48, 0.95)
    bearing = rng.choice([other.heading, other.heading + math.pi / 2, 0.0, 0.0])
    x = other.x + gap * math.cos(bearing) + rng.symmetric(0.1)
    z = other.z - gap * math.sin(bearing) + rng.symmetric(0.25)
    place, heading = (x, other.y, z), other.heading + rng.gauss(0, 0.05)
    actor = people.person(stage, place, heading, "walk" if other.speed else "stand")
    hurry = (other.speed / actor.speed) ** 0.7 if actor.speed else 1
    actor = actor._replace(
        speed=other.speed, cycles_per_s=actor.cycles_per_s * hurry, start=other.start
    )
    return people.pausing(stage, actor, other.stop_at, other.stop_for)


def _passer(stage: Stage, other: Actor, seconds: float) -> Actor:
    """Someone who is in line with another after that one has stopped."""
    rng = stage.rng
    depth = max(other.z + rng.sign() * (0.6 + rng.uniform(0, 0.35) * other.z), 0.5 * other.z)
    place = other.x * depth / (other.z or 1), other.y, depth
    actor = _mover(stage, place, rng.sign() * math.pi / 2 + rng.gauss(0, 0.2))
    return actor._replace(start=other.start + rng.uniform(0.15, 0.5) * seconds)


def _place(stage: Stage, share: float, afloat: bool, placed: list[Actor], hard: bool) -> Point:
    """Most people get a few tries at being whole in the frame and clear of the others."""
    rng, camera = stage.rng, stage.camera
    others = [_outline(camera, (actor.x, actor.y, actor.z)) for actor in placed]
    for _ in range(1 if rng.bernoulli(0.5 if hard else 0.22) else _ATTEMPTS):
        own = max(share * rng.log_uniform(0.55, 1.5), 0.075)
        if own > 1 and rng.bernoulli(0.35):
            own = rng.uniform(1.4, 3)
        place = stage.spot(people.HEIGHT_M, own, afloat=afloat)
        left, top, right, bottom = _outline(camera, place)
        whole = left > 0 and right < 1 and top > 0 and (bottom < 1 or share > 0.75)
        if whole and not any(
            left < r and l_ < right and top < b and t < bottom for l_, t, r, b in others
        ):
            break
    return place


def _outline(camera: Camera, place: Point) -> tuple[float, float, float, float]:
    """Roughly the left, top, right and bottom of someone who stands there, as shares."""
    x, y, z = place
    (u, bottom, depth), (_, top, _) = (
        camera.locate(place),
        camera.locate((x, y + people.HEIGHT_M, z)),
    )
    reach = 0.26 * camera.focal / max(depth, 0.1)
    top, bottom = min(top, bottom - reach), max(bottom, top + reach)
    return u - reach / camera.aspect, top, u + reach / camera.aspect, bottom


def _mover(stage: Stage, place: Point, heading: float) -> Actor:
    rng = stage.rng
    motion = rng.weighted({"walk": 76, "run": 6, "stand": 15, "sit": 3})
    actor = people.person(stage, place, heading, motion)
    pace = rng.uniform(0.3, 0.8) if motion == "walk" and rng.bernoulli(0.25) else 1.0
    return actor._replace(
        speed=actor.speed * pace,
        cycles_per_s=actor.cycles_per_s * pace,
        turn=rng.gauss(0, 1.2 if rng.bernoulli(0.2) else 0.15),
        lean_x=rng.gauss(0, 0.025),
        glow=rng.gauss(0, 2) * rng.bernoulli(0.2),
    )


def _followed(camera: Camera, actor: Actor) -> Actor:
    """The same person with the camera kept on them, so that only their own motion shows."""
    middle = (actor.x, actor.y + people.HEIGHT_M / 2, actor.z)
    later = camera.point(*camera.locate(middle), _GLANCE_S)
    x, y, z = ((b - a) / _GLANCE_S for a, b in zip(middle, later, strict=True))
    return actor._replace(drift_x=x, climb=y, drift_z=z)
