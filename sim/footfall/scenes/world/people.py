"""People: a build, clothes and what they carry, hung on a gait."""

import math

from footfall.scenes.materials.actions import ACTION_SECONDS, RISING_S, pick_action
from footfall.scenes.materials.gaits import (
    ANKLE,
    ANKLES,
    CHEST,
    ELBOW,
    HEAD,
    HIP,
    KNEE,
    KNEES,
    NECK,
    PELVIS,
    RIGHT,
    SHOULDER,
    TOE,
    WRIST,
)
from footfall.scenes.rendering.camera import Point
from footfall.scenes.rendering.stage import DECAL, HERE, NONE, ROD, Actor, Finish, Part, Stage, limb

HEIGHT_M = 1.75
_LEGS_BEHIND = 0.6
"""Legs are drawn first, so that a coat always covers them."""


def person(stage: Stage, place: Point, heading: float, motion: str = "walk") -> Actor:
    """Someone new, of any build, who is to `walk`, `run`, `stand` or `sit`."""
    rng, assets = stage.rng, stage.assets
    gait = assets.pick(rng, motion)
    speed, cycles_per_s = assets.paces[gait].tolist()
    scale = rng.uniform(0.6, 0.85) if rng.bernoulli(0.06) else rng.uniform(0.88, 1.1)
    hurry = rng.uniform(0.8, 1.2)
    left, right = (
        assets.pick(rng, "stand") if motion == "walk" and rng.bernoulli(0.2) else NONE for _ in "lr"
    )
    return Actor(
        *place,
        heading,
        scale,
        girth=rng.uniform(0.86, 1.12) if rng.bernoulli(0.8) else rng.uniform(1.1, 1.35),
        speed=speed * scale * hurry,
        gait=gait,
        left_arm=left,
        right_arm=right,
        phase=rng.random(),
        cycles_per_s=cycles_per_s * hurry,
        track=stage.new_track(),
    )


def pausing(stage: Stage, actor: Actor, stop_at: float, stop_for: float) -> Actor:
    """The same person, who stops for a while: quite still, or shifting their arms and weight."""
    rng = stage.rng
    return actor._replace(
        stop_at=stop_at,
        stop_for=stop_for,
        rest_gait=stage.assets.pick(rng, "stand") if rng.bernoulli(0.7) else 0,
        fidget=rng.log_uniform(0.04, 1) * rng.bernoulli(0.75),
    )


def acting(stage: Stage, actor: Actor, kind: str, stop_at: float, down_for: float) -> Actor:
    """The same person, who stops to `bend`, `sit` or `fall`, and stays down for a while."""
    action_s = stage.rng.uniform(*ACTION_SECONDS[kind])
    return actor._replace(
        stop_at=stop_at,
        stop_for=action_s + down_for + RISING_S,
        action=pick_action(stage.rng, kind),
        action_s=action_s,
        left_arm=NONE,
        right_arm=NONE,
    )


def photographed(stage: Stage, actor: Actor, contrast: float) -> tuple[Actor, list[Part]]:
    """The same person as a cut-out from a photograph, which keeps facing the camera."""
    rng, camera = stage.rng, stage.camera
    depth = camera.locate((actor.x, actor.y + HEIGHT_M / 2, actor.z))[2]
    share = camera.focal * HEIGHT_M * actor.scale / max(depth, 0.1)
    level, gain = rng.gauss(-0.3, 0.55) * contrast, rng.uniform(0.5, 1.0) * min(contrast, 1.3)
    freedom = rng.log_uniform(0.45, 1.3) if actor.speed else rng.log_uniform(0.1, 0.7)
    facing = actor._replace(
        heading=rng.symmetric(0.3),
        speed=0.0,
        turn=0.0,
        girth=1.0,
        drift_x=actor.drift_x + actor.speed * math.sin(actor.heading),
        drift_z=actor.drift_z + actor.speed * math.cos(actor.heading),
    )
    return facing, [stage.cut_out("person", HEIGHT_M, share, level, gain, freedom)]


def dress(
    stage: Stage, contrast: float = 1.0, level: float | None = None, *, rumpled: bool = False
) -> list[Part]:
    """The parts of a clothed body, whose brightness lies around `level`.

    The shifting creases of `rumpled` clothes make more events than their outline does.
    """
    rng = stage.rng
    base = rng.gauss(-0.55, 0.7) * contrast if level is None else level
    variety = contrast * rng.log_uniform(0.15, 0.8)
    creases, flutter = contrast * rng.log_uniform(0.07, 0.55), rng.log_uniform(0.25, 1.6)
    if rumpled:
        creases, flutter = rng.log_uniform(0.25, 0.65), rng.log_uniform(1, 2.5)
    shade = rng.symmetric(0.45) * contrast

    def cloth(patterned: float) -> Finish:
        bold = rng.bernoulli(patterned)
        groups = ("print", "natural", "built", "photo", "person") if bold else ("folds",)
        density = rng.log_uniform(110 if rumpled else 50, 220)
        return Finish(
            base + rng.gauss(0, variety),
            stage.assets.pick(rng, *groups),
            creases * (rng.uniform(1, 2) if bold else 1),
            density,
            density * rng.log_uniform(0.5, 1.2),
            rng.uniform(0, 256),
            rng.uniform(0, 256),
            shade,
            flutter,
        )

    top, trousers = cloth(0.35), cloth(0.08)
    skin = cloth(0)._replace(level=base + rng.gauss(0.35, 0.4) * contrast, gain=0.4 * creases)
    outfit = rng.weighted({"trousers": 11, "shorts": 2, "skirt": 1.5, "coat": 3, "robe": 2.5})
    loose = rng.uniform(1.1, 1.4) if outfit in ("coat", "robe") else rng.uniform(0.92, 1.35)
    bare_arms = outfit not in ("coat", "robe") and rng.bernoulli(0.3)
    shins = skin if outfit in ("shorts", "skirt") else trousers
    shoes = Finish(base + rng.gauss(0, 0.8) * contrast, shade=shade)
    parts = _legs(trousers, shins, shoes, rng.uniform(0.92, 1.35))
    parts += _hem(stage, outfit, trousers if outfit == "skirt" else top)
    parts += _torso(stage, top, cloth(0.5), loose)
    parts += _head(stage, skin, cloth(0)._replace(level=base + rng.gauss(-0.5, 0.6) * contrast))
    for at in (0, RIGHT):
        sleeve = (0.036, 0.028) if bare_arms else (0.045 * loose, 0.036 * loose)
        upper, elbow = (0.052 * loose, 0.045 * loose), ELBOW + at
        parts += [
            limb(top, (SHOULDER + at, elbow), upper, anchor=elbow, behind=-0.05),
            limb(
                skin if bare_arms else top, (elbow, WRIST + at), sleeve, anchor=elbow, behind=-0.05
            ),
            limb(
                skin,
                (WRIST + at,) * 2,
                (0.035, 0.03),
                HERE,
                (0, -0.06, 0.02),
                anchor=elbow,
                behind=-0.05,
            ),
        ]
    if rng.bernoulli(0.35):
        parts += _luggage(stage, cloth(0.3)._replace(level=base + rng.gauss(0, 0.6) * contrast))
    return parts


def add_shadow(stage: Stage, actor: Actor, parts: list[Part], sun: Point, depth: float) -> None:
    """Lay a shadow along `sun`'s x and z, or with its y at -1 a reflection in a glossy floor."""
    lean_x, upright, lean_z = sun
    shadow = actor._replace(
        layer=DECAL, lean_x=lean_x, upright=upright, lean_z=lean_z, shadow=-depth, track=0
    )
    stage.add(shadow, parts)


def _legs(thighs: Finish, shins: Finish, shoes: Finish, width: float) -> list[Part]:
    calf = (0.06 * width, 0.047 * width) if shins is thighs else (0.055, 0.035)
    return [
        limb(finish, (a + at, b + at), radii, anchor=KNEE + at, behind=_LEGS_BEHIND)
        for at in (0, RIGHT)
        for finish, a, b, radii in (
            (shoes, ANKLE, TOE, (0.048, 0.036)),
            (shins, KNEE, ANKLE, calf),
            (thighs, HIP, KNEE, (0.09 * width, 0.063 * width)),
        )
    ]


def _hem(stage: Stage, outfit: str, finish: Finish) -> list[Part]:
    """Cloth that hangs from the waist, and is pushed about by each leg."""
    if outfit in ("trousers", "shorts"):
        return []
    rng = stage.rng
    long = outfit == "robe" or (outfit == "skirt" and rng.bernoulli(0.3))
    middle, joint = (ANKLES, ANKLE) if long else (KNEES, KNEE)
    waist, end = (0, 0.1, 0), (0, rng.uniform(0, 0.2) if long else rng.uniform(-0.15, 0.2), 0)
    flare = rng.uniform(0.09, 0.15)
    return [
        limb(finish, (HIP, joint), (0.1, flare), waist, end, kind=ROD),
        limb(finish, (HIP + RIGHT, joint + RIGHT), (0.1, flare), waist, end, kind=ROD),
        limb(
            finish, (PELVIS, middle), (0.14, flare + rng.uniform(0.04, 0.1)), waist, end, kind=ROD
        ),
    ]


def _torso(stage: Stage, top: Finish, front: Finish, loose: float) -> list[Part]:
    rng = stage.rng
    chest, waist = 0.088 * loose, rng.uniform(0.08, 0.105) * loose
    hem = (0, rng.uniform(0.02, 0.14), 0)
    parts = [
        limb(top, (SHOULDER, HIP), (chest, waist), (-0.07, -0.05, 0), hem),
        limb(top, (SHOULDER + RIGHT, HIP + RIGHT), (chest, waist), (0.07, -0.05, 0), hem),
        limb(top, (NECK, SHOULDER), (0.055, 0.05 * loose), (0, -0.02, 0)),
        limb(top, (NECK, SHOULDER + RIGHT), (0.055, 0.05 * loose), (0, -0.02, 0)),
        limb(top, (CHEST, PELVIS), (0.125 * loose, waist + 0.025), (0, 0.04, 0), hem),
    ]
    if rng.bernoulli(0.35):
        # An open jacket, a scarf or a print.
        width, drop = rng.log_uniform(0.015, 0.09), (0, rng.uniform(0, 0.3), 0.03)
        parts.append(limb(front, (NECK, PELVIS), (width, width), (0, -0.1, 0.03), drop, kind=ROD))
    return parts


def _head(stage: Stage, skin: Finish, hair: Finish) -> list[Part]:
    rng = stage.rng
    size = rng.uniform(0.08, 0.098)
    face = skin._replace(gain=2.5 * skin.gain, texels_per_m_u=300, texels_per_m_v=500)
    style = rng.weighted({"short": 6, "long": 2.5, "hood": 1, "hat": 1, "bald": 0.5})
    head = (HEAD, HEAD)
    parts = [
        limb(skin, (NECK, HEAD), (0.05, 0.048)),
        limb(face, head, (size, 0.8 * size), (0, 0.02, 0), (0, -0.045, 0.02)),
    ]
    if style == "long":
        ends = (0, rng.uniform(-0.25, -0.08), -0.06)
        parts.insert(0, limb(hair, head, (size + 0.015, size), (0, 0.02, -0.02), ends))
    if style == "hood":
        parts.insert(0, limb(hair, (HEAD, NECK), (size + 0.03, size + 0.02), (0, 0.01, -0.02)))
    if style == "hat":
        brim = rng.uniform(0.1, 0.19)
        parts.append(limb(hair, head, (brim, 0.07), (0, 0.05, 0), (0, 0.14, 0), kind=ROD))
    elif style != "bald":
        parts.append(limb(hair, head, (0.8 * size, 0.8 * size), (0, 0.055, 0), (0, 0.015, -0.035)))
    return parts


def _luggage(stage: Stage, finish: Finish) -> list[Part]:
    rng = stage.rng
    side = rng.sign()
    at, size = (RIGHT if side < 0 else 0), rng.uniform(0.08, 0.16)
    kind = rng.weighted({"backpack": 4, "hand": 3, "shoulder": 3})
    if kind == "backpack":
        top, bottom = (0, 0.04, -0.17), (0, -rng.uniform(0.05, 0.2), -0.19)
        return [limb(finish, (CHEST, CHEST), (size, size), top, bottom, behind=0.01 * side)]
    if kind == "hand":
        wrist, top, bottom = WRIST + at, (0, -0.1, 0), (0, -0.1 - rng.uniform(0.15, 0.4), 0)
        return [limb(finish, (wrist, wrist), (size, size), top, bottom, kind=ROD, anchor=wrist)]
    hip, out = HIP + at, math.copysign(0.13, side)
    return [
        limb(finish, (SHOULDER + RIGHT - at, hip), (0.015, 0.015), HERE, (out, 0.15, 0)),
        limb(
            finish, (hip, hip), (size, size), (out, 0.16, 0), (out, -0.08, 0), kind=ROD, anchor=hip
        ),
    ]
