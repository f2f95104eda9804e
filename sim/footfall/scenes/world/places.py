"""Backdrops: a picture that fills the view, open country, a street or a room."""

import math

from footfall.scenes.rendering.stage import BACKDROP, Actor, Finish, Part, Stage, board, panel
from footfall.scenes.world.things import cuboid

FAR_M = 300.0


def picture(stage: Stage, *groups: str) -> None:
    """One texture across the line of sight, near enough at times to show parallax."""
    rng, camera, assets = stage.rng, stage.camera, stage.assets
    texture = assets.pick(rng, *groups)
    _, across, down = assets.layout[texture].tolist()
    group = assets.texture_groups[texture]
    depth = rng.log_uniform(6, 60) + 10 * math.hypot(*camera.velocity)
    # The panel is several frames wide, so that a camera can pan over it.
    frames, frame_m = 6, depth / camera.focal
    photographic = group in ("panorama", "photo")
    per_frame = down * (rng.uniform(0.6, 1.0) if photographic else rng.log_uniform(0.3, 1.3))
    density = per_frame / frame_m
    wide = 1.0 if group == "panorama" else across / down / float(assets.aspects[texture])
    middle = (
        down / 2 + rng.symmetric(max(down - per_frame, 0) / 2)
        if photographic
        else rng.uniform(0, down)
    )
    gain = stage.contrast * (rng.uniform(0.6, 1.3) if photographic else rng.log_uniform(0.12, 0.6))
    finish = Finish(
        0.0,
        texture,
        gain,
        density * wide,
        density,
        rng.uniform(0, across),
        middle - per_frame * frames / 2,
    )
    low, high = 0.5 - frames / 2, 0.5 + frames / 2
    start, end = (low, high) if rng.bernoulli(0.5) else (high, low)
    corner, beside, below = (
        camera.point(u, v, depth) for u, v in ((start, low), (end, low), (start, high))
    )
    a, b = ((p[0] - corner[0], p[1] - corner[1], p[2] - corner[2]) for p in (beside, below))
    stage.add(Actor(layer=BACKDROP), [panel(finish, corner, a, b)])


def ground(stage: Stage, reach: float = FAR_M) -> None:
    """Grass, gravel, paving or asphalt, out to `reach` metres."""
    rng = stage.rng
    span_m = rng.log_uniform(1.5, 6) * max(stage.camera.height, 1)
    finish = stage.finish(
        "natural", "natural", "built", span_m=span_m, gain=rng.log_uniform(0.04, 0.5)
    )
    parts = [
        panel(
            finish._replace(level=finish.level / 2),
            (-reach, 0, reach),
            (2 * reach, 0, 0),
            (0, 0, -2 * reach),
        )
    ]
    for _ in range(rng.choice([0, 0, 2, 5])):
        # Kerbs, paths and road markings.
        corner, width = (rng.symmetric(8), 0, reach), rng.log_uniform(0.1, 2.5)
        parts.append(panel(stage.finish(), corner, (width, 0, 0), (0, 0, -2 * reach)))
    heading = rng.symmetric(0.1) if rng.bernoulli(0.5) else rng.angle()
    stage.add(Actor(heading=heading, layer=BACKDROP), parts)


def sky(stage: Stage) -> None:
    finish = stage.finish("folds", span_m=4 * FAR_M, gain=0.08)
    finish = finish._replace(level=stage.rng.uniform(0.3, 1.3))
    stage.add(Actor(layer=BACKDROP), [board(finish, (0, 5 * FAR_M, FAR_M), 40 * FAR_M, 10 * FAR_M)])


def country(stage: Stage) -> None:
    """Hills, woods or a skyline behind open ground."""
    rng, parts = stage.rng, []
    sky(stage)
    for depth in (FAR_M, FAR_M / 3)[: rng.randint(1, 2)]:
        height = depth * rng.log_uniform(0.06, 0.7)
        finish = stage.finish("natural", "natural", "facade", span_m=depth / 2)
        finish = finish._replace(level=finish.level - 0.7 * stage.contrast)
        for x in (-1.5, 0, 1.5):
            outline = stage.assets.pick(rng, "skyline")
            parts.append(
                board(finish, (x * depth, 0.45 * height, depth), 1.52 * depth, height, outline)
            )
    stage.add(Actor(layer=BACKDROP), parts)
    ground(stage)


def street(
    stage: Stage, *, length: float = 70.0, kerb: float = 4.0, heading: float | None = None
) -> None:
    """Buildings down both sides of a road that runs along `heading`, `kerb` or more away."""
    rng = stage.rng
    sky(stage)
    ground(stage)
    blocks: list[tuple[float, list[Part]]] = []
    for side in (1, -1):
        setback, z = kerb + rng.uniform(0, 10), -5 * kerb
        while z < length:
            size = (10.0, rng.uniform(3, 18), rng.uniform(8, 25))
            wall = stage.finish("facade", "facade", "built", span_m=14, gain=0.45)
            centre = (side * (setback + 5 + rng.uniform(0, 2)), 0, z + size[2] / 2)
            blocks.append((abs(centre[2]), cuboid(wall, stage.finish(), centre, size)))
            z += size[2] + rng.choice([0, 0, 5])
    parts = [board(stage.finish("facade", "natural", span_m=25), (0, 6, length + 20), 80, 12)]
    parts += [part for _, block in sorted(blocks, key=lambda b: -b[0]) for part in block]
    if heading is None:
        heading = rng.symmetric(0.3) if rng.bernoulli(0.5) else rng.symmetric(1.6)
    stage.add(Actor(heading=heading, layer=BACKDROP), parts)


def room(stage: Stage) -> None:
    """A room or a corridor around the camera, with things on its walls and lamps overhead."""
    rng = stage.rng
    left, right, far = -rng.log_uniform(1, 6), rng.log_uniform(1, 6), rng.log_uniform(4, 16)
    height = max(rng.uniform(2.4, 4), stage.camera.height + 0.3)
    width, length, down = right - left, far + 6, (0, -height, 0)

    def wall() -> Finish:
        gain = rng.choice([0.05, 0.4, 0.6])
        return stage.finish("built", "built", "facade", "photo", "panorama", span_m=5, gain=gain)

    floor = stage.finish("built", "natural", span_m=4, gain=rng.log_uniform(0.03, 0.3))
    ceiling = stage.finish("built", span_m=6, gain=rng.log_uniform(0.02, 0.2))
    parts = [
        panel(floor, (left, 0, far), (width, 0, 0), (0, 0, -length)),
        panel(ceiling, (left, height, far), (width, 0, 0), (0, 0, -length)),
        panel(wall(), (left, height, far), (width, 0, 0), down),
        panel(wall(), (left, height, far), (0, 0, -length), down),
        panel(wall(), (right, height, far), (0, 0, -length), down),
    ]
    lamp, across, along = (
        Finish(rng.uniform(1, 3)),
        rng.log_uniform(0.15, 1.2),
        rng.log_uniform(0.15, 1.2),
    )
    for _ in range(rng.choice([0, 3, 8])):
        corner = (rng.uniform(left, right - across), height, rng.uniform(2, far))
        parts.append(panel(lamp, corner, (across, 0, 0), (0, 0, -along)))
    for _ in range(rng.randint(0, 6)):
        # Doors, windows and pictures.
        x, top = rng.choice([left, right]), rng.uniform(1.8, 2.3)
        tall, wide = rng.choice([top, rng.uniform(0.4, 1.3)]), rng.uniform(0.5, 1.2)
        if rng.bernoulli(0.5):
            parts.append(panel(wall(), (x, top, rng.uniform(2, far)), (0, 0, -wide), (0, -tall, 0)))
        else:
            parts.append(board(wall(), (rng.uniform(left, right), top - tall / 2, far), wide, tall))
    stage.add(Actor(heading=rng.symmetric(0.8), layer=BACKDROP), parts)
