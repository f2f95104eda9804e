"""Things that are not people. A maker returns parts that stand on the origin, and a height."""

from collections.abc import Callable
from typing import NamedTuple

from footfall.scenes.materials.gaits import ANKLE, HIP, KNEE, PELVIS, RIGHT
from footfall.scenes.rendering.camera import Point
from footfall.scenes.rendering.stage import (
    FACE,
    Finish,
    Part,
    Stage,
    board,
    limb,
    panel,
    rod,
    stick,
)


class Thing(NamedTuple):
    parts: list[Part]
    height: float


def cuboid(side: Finish, top: Finish, centre: Point, size: Point) -> list[Part]:
    """A box on the middle of its base, `size` wide, tall and long."""
    (x, y, z), (width, height, length) = centre, size
    left, right, near, far = x - width / 2, x + width / 2, z - length / 2, z + length / 2
    roof, down, flank = y + height, (0, -height, 0), side._replace(level=side.level - side.shade)
    return [
        panel(side, (left, roof, near), (width, 0, 0), down, kind=FACE),
        panel(side, (right, roof, far), (-width, 0, 0), down, kind=FACE),
        panel(flank, (right, roof, near), (0, 0, length), down, kind=FACE),
        panel(flank, (left, roof, far), (0, 0, -length), down, kind=FACE),
        panel(top, (left, roof, far), (width, 0, 0), (0, 0, -length), kind=FACE),
    ]


def vehicle(stage: Stage) -> Thing:
    """A car, van or bus that points along z."""
    rng = stage.rng
    large = rng.bernoulli(0.2)
    width, length = rng.uniform(1.6, 2.0), rng.uniform(5, 10) if large else rng.uniform(3.6, 4.8)
    body, cabin = (rng.uniform(0.9, 1.4), rng.uniform(0.8, 1.5)) if large else (0.62, 0.52)
    paint = stage.finish("built", "folds", span_m=6, gain=0.25)
    glass = stage.finish("facade", "built", span_m=7)._replace(
        level=paint.level - rng.uniform(0.3, 1.4)
    )
    tyre, lamp = Finish(-1.6 * stage.contrast), Finish(rng.uniform(0.3, 2.5))
    disc, ring = stage.assets.pick(rng, "disc"), stage.assets.pick(rng, "ring")
    parts = [panel(tyre, (-width / 2, 0.02, length / 2), (width, 0, 0), (0, 0, -length))]
    parts += cuboid(
        paint, paint._replace(level=paint.level + 0.3), (0, 0.25, 0), (width, body, length)
    )
    size = (0.88 * width, cabin, length * (0.95 if large else rng.uniform(0.45, 0.65)))
    parts += cuboid(glass, paint, (0, 0.25 + body, -0.05 * length), size)
    for side in (1, -1):
        for end in (1, -1):
            corner = (side * width / 2, 0.68, end * 0.31 * length - side * 0.34)
            for finish, outline in ((paint, disc), (tyre, ring)):
                parts.append(
                    panel(finish, corner, (0, 0, side * 0.68), (0, -0.68, 0), outline, FACE)
                )
            corner = (side * 0.35 * width + end * 0.17, 0.78, end * length / 2)
            parts.append(panel(lamp, corner, (-end * 0.34, 0, 0), (0, -0.2, 0), disc, FACE))
    return Thing(parts, 0.25 + body + cabin)


def animal(stage: Stage) -> Thing:
    """Four legs that follow a person's gait, under a level body. Scale it down for a dog."""
    rng = stage.rng
    coat = stage.finish("natural", "folds", span_m=2)._replace(flutter=0.5)
    half, girth, hips = rng.uniform(0.45, 0.75), rng.uniform(0.2, 0.36), (PELVIS, PELVIS)
    parts = []
    for z in (half, -half):
        for at in (0, RIGHT):
            shift = (0, 0, z)
            parts.append(limb(coat, (HIP + at, KNEE + at), (0.13, 0.06), shift, shift))
            parts.append(limb(coat, (KNEE + at, ANKLE + at), (0.06, 0.045), shift, shift))
    poll = (0, rng.uniform(0, 0.7), half + 0.45)
    parts += [
        limb(coat, hips, (0.05, 0.03), (0, 0.2, -half), (0, rng.symmetric(0.6), -half - 0.6)),
        limb(coat, hips, (girth, girth), (0, 0.1, -half), (0, 0.1, half)),
        limb(coat, hips, (0.8 * girth, 0.14), (0, 0.15, half), poll),
        limb(coat, hips, (0.18, 0.09), poll, (0, poll[1] - 0.15, poll[2] + 0.3)),
    ]
    return Thing(parts, 1.5)


def pole(stage: Stage) -> Thing:
    """A bollard, a pillar, a sign or a street lamp."""
    rng = stage.rng
    height, radius = rng.log_uniform(0.9, 5), rng.log_uniform(0.02, 0.25)
    finish = stage.finish("built", "natural", "folds", gain=0.2)
    parts = [rod(finish, (0, 0, 0), (rng.symmetric(0.04), height, 0), radius, rng.uniform(0.6, 1))]
    if rng.bernoulli(0.55):
        size = rng.uniform(0.25, 0.8)
        sign = stage.finish("built", "print", span_m=1.5)
        outline = stage.assets.pick(rng, "disc", "ring") if rng.bernoulli(0.5) else -1
        parts.append(board(sign, (0, height, 0), size, size * rng.log_uniform(0.7, 2), outline))
    elif rng.bernoulli(0.4):
        parts.append(stick(finish, (0, height, 0), (rng.symmetric(1), height + 0.2, 0), 0.04, 2))
    return Thing(parts, height)


def tree(stage: Stage) -> Thing:
    rng = stage.rng
    trunk, crown = rng.uniform(1.2, 3.5), rng.uniform(1.5, 4.5)
    bark, radius = stage.finish("folds", "natural"), rng.log_uniform(0.06, 0.3)
    fork = (rng.symmetric(0.3), trunk, 0)
    parts = [rod(bark, (0, 0, 0), fork, radius, 0.75)]
    for _ in range(rng.randint(2, 6)):
        tip = (rng.symmetric(crown / 2), trunk + rng.uniform(0.3, 1) * crown, rng.symmetric(1))
        parts.append(stick(bark, fork, tip, radius / 2, 0.3))
    if rng.bernoulli(0.75):
        leaves, outline = (
            stage.finish("natural", span_m=5, gain=0.5),
            stage.assets.pick(rng, "bush"),
        )
        parts.append(board(leaves, (0, trunk + 0.45 * crown, 0), 1.2 * crown, 1.2 * crown, outline))
    return Thing(parts, trunk + crown)


def bush(stage: Stage) -> Thing:
    """A shrub, a heap or a hanging cloth: a ragged patch of any proportions."""
    rng = stage.rng
    height = rng.uniform(0.6, 2.2)
    finish = stage.finish("natural", "folds", "photo", span_m=3, gain=0.5)
    outline, width = stage.assets.pick(rng, "bush", "blob"), height * rng.log_uniform(0.3, 2.5)
    return Thing([board(finish, (0, 0.45 * height, 0), width, 1.2 * height, outline)], height)


def fence(stage: Stage) -> Thing:
    rng = stage.rng
    height, outline = rng.uniform(0.7, 2.2), stage.assets.pick(rng, "fence")
    return Thing(
        [board(stage.finish(), (0, height / 2, 0), rng.uniform(1, 5), height, outline)], height
    )


def crate(stage: Stage) -> Thing:
    """A box, a bin, a door or a cupboard, with perhaps another on top."""
    rng = stage.rng
    parts, height = [], 0.0
    for _ in range(rng.choice([1, 1, 2, 3])):
        size = (rng.log_uniform(0.3, 1.4), rng.log_uniform(0.3, 2.0), rng.log_uniform(0.1, 0.9))
        finish = stage.finish("built", "facade", "photo", "print", span_m=3)
        parts += cuboid(finish, stage.finish(), (rng.symmetric(0.1), height, 0), size)
        height += size[1]
    return Thing(parts, height)


def furniture(stage: Stage) -> Thing:
    """A chair, a table or a rack: things with legs."""
    rng = stage.rng
    width, depth, seat = rng.log_uniform(0.2, 0.8), rng.uniform(0.2, 0.4), rng.uniform(0.4, 0.9)
    finish, radius, splay = stage.finish(), rng.log_uniform(0.012, 0.04), rng.uniform(1, 1.3)
    corners = [(x, z) for x in (-width, width) for z in (-depth, depth)]
    parts = [rod(finish, (x * splay, 0, z * splay), (x, seat, z), radius) for x, z in corners]
    parts += cuboid(finish, stage.finish("built"), (0, seat, 0), (2 * width, 0.05, 2 * depth))
    back = rng.uniform(0.3, 1.0)
    outline = stage.assets.pick(rng, "fence", "disc", "blob") if rng.bernoulli(0.6) else -1
    finish = stage.finish("built", "folds", "print")
    parts.append(board(finish, (0, seat + back / 2, depth), 2 * width, back, outline))
    return Thing(parts, seat + back)


def crockery(stage: Stage) -> Thing:
    """A cup, a bottle, a lamp or a wheel: rims and round bodies."""
    rng = stage.rng
    finish, radius = stage.finish("print", "natural", gain=0.15), rng.uniform(0.15, 0.55)
    rim, tilt = stage.assets.pick(rng, "ring"), rng.uniform(0.3, 1)
    parts = []
    if rng.bernoulli(0.5):
        saucer = stage.assets.pick(rng, "disc", "blob", "ring")
        parts.append(board(stage.finish(), (0, 0.15, 0), 3.5 * radius, 3.5 * radius * tilt, saucer))
    if rng.bernoulli(0.35):
        parts.append(stick(finish, (0, 0.2, 0), (0, 0.55, 0), radius / 2))
        parts.append(rod(finish, (0, 0.55, 0), (0, 1.1, 0), radius / 4, rng.log_uniform(0.5, 4)))
        return Thing(parts, 1.1)
    parts += [
        board(finish, (radius * rng.sign(), 0.45, 0), radius, 0.5, rim),
        rod(finish, (0, 0.1, 0), (0, 0.8, 0), radius * rng.uniform(0.6, 1), 1.1),
        board(
            stage.finish(),
            (0, 0.8, 0),
            2 * radius,
            2 * radius * tilt,
            stage.assets.pick(rng, "disc"),
        ),
        board(stage.finish(), (0, 0.8, 0), 2 * radius, 2 * radius * tilt, rim),
    ]
    return Thing(parts, 1.1)


def jumble(stage: Stage) -> Thing:
    """The limbs and cloth that people are drawn with, in no human order."""
    rng = stage.rng
    wide, parts = rng.log_uniform(0.15, 0.9), []
    for _ in range(rng.randint(1, 7)):
        finish = stage.finish("folds", "print", "natural")._replace(flutter=rng.random())
        a = (rng.symmetric(wide), rng.uniform(0, 1.7), rng.symmetric(wide))
        b = (a[0] + rng.symmetric(wide), rng.uniform(0, 1.7), a[2])
        parts.append(
            rng.choice([stick, rod])(
                finish, a, b, rng.log_uniform(0.02, 0.25), rng.log_uniform(0.5, 2)
            )
        )
    return Thing(parts, 1.7)


def trolley(stage: Stage) -> Thing:
    """A shopping trolley, a pram or a suitcase, with nobody pushing it."""
    rng = stage.rng
    width, length = rng.uniform(0.35, 0.6), rng.uniform(0.25, 1.0)
    floor, tall = rng.uniform(0.08, 0.5), rng.uniform(0.35, 0.7)
    body, frame = stage.finish("facade", "built", "print", span_m=1.5, gain=0.5), stage.finish()
    parts = cuboid(body, stage.finish("natural", "folds"), (0, floor, 0), (width, tall, length))
    handle = floor + tall + rng.uniform(0.05, 0.4)
    for x in (-width / 2, width / 2):
        parts.append(stick(frame, (x, 0.1, -length / 2), (x, handle, -length / 2 - 0.1), 0.015))
        parts += [stick(frame, (x, 0.06, z), (x, 0.06, z), 0.06) for z in (-length / 2, length / 2)]
    left, right = ((x, handle, -length / 2 - 0.1) for x in (-width / 2, width / 2))
    return Thing([*parts, stick(frame, left, right, 0.02)], handle)


def gadget(stage: Stage) -> Thing:
    """Rounded shapes within each other, as a kettle, a toy or a car has from above."""
    rng, parts = stage.rng, []
    width, centre = rng.log_uniform(0.6, 1.7), (0.0, 0.5, 0.0)
    height, ragged = 1.0, rng.bernoulli(0.5)
    for _ in range(rng.randint(2, 7)):
        finish = stage.finish("built", "folds", "photo", span_m=2, gain=rng.log_uniform(0.03, 0.5))
        if rng.bernoulli(0.6):
            outline = stage.assets.pick(rng, "disc", "ring", "blob" if ragged else "disc")
            parts.append(board(finish, centre, width, height, outline))
        else:
            radius, (x, y, _) = min(width, height) / 2, centre
            across, down = width / 2 - radius, height / 2 - radius
            parts.append(
                stick(finish, (x - across, y - down, 0), (x + across, y + down, 0), radius)
            )
        width, height = rng.uniform(0.15, 0.9), rng.uniform(0.1, 0.8)
        centre = (rng.gauss(0, 0.15), 0.5 + rng.gauss(0, 0.2), 0.0)
    return Thing(parts, 1.0)


def door(stage: Stage) -> Thing:
    """A door leaf with a handle, whose hinge is the origin."""
    rng = stage.rng
    width, height = rng.uniform(0.7, 1.1), rng.uniform(1.9, 2.3)
    leaf = stage.finish("built", "facade", "folds", span_m=4, gain=rng.log_uniform(0.03, 0.4))
    parts = cuboid(leaf, stage.finish(), (width / 2, 0, 0), (width, height, 0.05))
    parts.append(stick(stage.finish(), (width - 0.2, 1, -0.05), (width - 0.07, 1, -0.05), 0.02))
    return Thing(parts, height)


def scrap(stage: Stage) -> Thing:
    """A piece of a picture that moves like a cut-out person, and has no human shape."""
    rng = stage.rng
    finish = stage.finish("photo", "photo", "natural", "folds", span_m=2.5, gain=0.7)
    finish = finish._replace(warp=rng.log_uniform(0.2, 1.3))
    outline = stage.assets.pick(rng, "blob", "blob", "bush", "disc")
    return Thing([board(finish, (0, 0.8, 0), rng.log_uniform(0.6, 2.6), 2, outline)], 1.6)


def photographed(stage: Stage) -> Thing:
    if "object" not in stage.assets.groups:
        return bush(stage)
    level, gain = stage.finish().level, stage.contrast * stage.rng.uniform(0.4, 1)
    return Thing([stage.cut_out("object", 1.2, 0.4, level, gain, stage.rng.random())], 1.2)


Maker = Callable[[Stage], Thing]
OUTDOORS: list[Maker] = [pole, pole, tree, tree, bush, fence, vehicle, crate, photographed]
INDOORS: list[Maker] = [
    crate,
    crate,
    furniture,
    furniture,
    crockery,
    bush,
    pole,
    jumble,
    photographed,
    photographed,
    photographed,
    scrap,
    gadget,
    gadget,
    trolley,
]
