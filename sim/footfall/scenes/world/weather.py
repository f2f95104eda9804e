"""Light and particles that make events without being anything: flicker, rain, sparks, shadows."""

import math

from footfall.scenes.rendering.camera import Point
from footfall.scenes.rendering.stage import (
    DECAL,
    HERE,
    NONE,
    OVERLAY,
    Actor,
    Finish,
    Part,
    Stage,
    board,
    stick,
)


def _flicker_hz(stage: Stage) -> float:
    # Either side of the 100 Hz of mains lamps, which would alias to a slow drift in a sample's
    # 10 ms steps. A window's counts are much the same.
    return stage.rng.uniform(25, 75) + stage.rng.choice([0, 100])


def lamps(stage: Stage) -> None:
    """Flickering lamps, signs and screens."""
    rng, hertz = stage.rng, _flicker_hz(stage)
    for _ in range(int(rng.log_uniform(1, 12))):
        size = rng.log_uniform(0.02, 0.45)
        finish = stage.finish("built", "natural", "facade", span_m=1, gain=0.2)
        depth = rng.log_uniform(0.1, 0.8) if size > 0.12 else rng.log_uniform(0.3, 4)
        finish = finish._replace(level=depth, light=True, hertz=hertz)
        outline = stage.assets.pick(rng, "disc", "blob") if rng.bernoulli(0.55) else NONE
        place = stage.camera.point(rng.random(), rng.random() ** 1.5, 10 * stage.camera.focal)
        parts = [board(finish, (0, 0, 0), rng.log_uniform(0.3, 3), 1, outline)]
        stage.add(Actor(*place, scale=10 * size, layer=DECAL), parts)


def flicker(stage: Stage) -> None:
    """Light that pulses over the whole view, more on some surfaces than on others."""
    rng, camera = stage.rng, stage.camera
    depth = rng.log_uniform(0.03, 0.2)
    finish = stage.finish("built", "natural", "photo", span_m=15)
    finish = finish._replace(
        level=depth, gain=depth * rng.uniform(0.2, 0.8), light=True, hertz=_flicker_hz(stage)
    )
    actor = Actor(*camera.point(0.5, 0.5, 10 * camera.focal), layer=rng.choice([DECAL, OVERLAY]))
    stage.add(actor, [board(finish, (0, 0, 0), 60, 60)])


def dapple(stage: Stage) -> None:
    """The drifting shadows of leaves or clouds, or ripples on water."""
    rng = stage.rng
    for _ in range(rng.randint(1, 4)):
        finish = stage.finish("natural", span_m=1.5, gain=0.4)._replace(
            level=rng.symmetric(0.6), light=True
        )
        outline = stage.assets.pick(rng, "bush", "blob")
        actor = Actor(
            *stage.camera.point(rng.random(), rng.random(), 10 * stage.camera.focal),
            scale=rng.log_uniform(1.5, 7),
            layer=DECAL,
            cycles_per_s=rng.uniform(0.3, 1.5),
            phase=rng.random(),
            sway=rng.log_uniform(0.01, 0.15),
        )
        stage.add(actor, [board(finish, (0, 0.3, 0), rng.log_uniform(0.5, 2.5), 1, outline)])


def rain(stage: Stage) -> None:
    """Streaks of rain, or flakes of snow."""
    rng, camera = stage.rng, stage.camera
    fall = rng.log_uniform(0.8, 8)
    wind, finish = rng.symmetric(0.35), Finish(rng.log_uniform(0.3, 1.5), light=True)
    for _ in range(int(rng.log_uniform(15, 120))):
        depth = rng.log_uniform(1, 6)
        repeat = 1.2 * depth / camera.focal / fall
        actor = Actor(
            *camera.point(rng.uniform(-0.2, 1.2), -0.1, depth),
            heading=math.pi / 2,
            layer=OVERLAY,
            speed=wind * fall,
            climb=-fall,
            start=-rng.random() * repeat,
            repeat=repeat,
        )
        streak = (0, -0.012 * fall, 0.012 * fall * wind)
        stage.add(actor, [stick(finish, (0, 0, 0), streak, rng.uniform(0.003, 0.008))])


def sparks(stage: Stage) -> None:
    """Bright streaks that burst from a few points."""
    rng, camera = stage.rng, stage.camera
    for _ in range(rng.randint(1, 3)):
        place, reach = (
            camera.point(rng.random(), rng.random(), camera.focal),
            rng.log_uniform(0.08, 0.5),
        )
        parts = []
        for _ in range(int(rng.log_uniform(5, 45))):
            angle, length = rng.angle(), reach * rng.log_uniform(0.2, 1.3)
            x, y, inner = length * math.cos(angle), length * math.sin(angle), rng.random() ** 3
            finish = Finish(
                rng.log_uniform(1, 5), u=rng.angle(), light=True, hertz=rng.uniform(15, 60)
            )
            parts.append(
                stick(
                    finish, (x * inner, y * inner, 0), (x, y, 0), rng.log_uniform(0.002, 0.012), 0.4
                )
            )
        stage.add(Actor(*place, layer=OVERLAY), parts)


def _glow(stage: Stage, centre: Point, radius: float, level: float, hertz: float) -> list[Part]:
    """Light that fades from its middle outwards, and pulses if `hertz` is not zero."""
    rings, phase = stage.rng.randint(3, 6), stage.rng.angle()
    finish = Finish(level / rings, u=phase, light=True, hertz=hertz)
    end = (centre[0], centre[1] + radius * stage.rng.choice([0, 0, 1, 3]), centre[2])
    return [stick(finish, centre, end, radius * (n / rings) ** 1.5) for n in range(1, rings + 1)]


def _adrift(stage: Stage, depth: float) -> Actor:
    """An actor that wanders across the view, in front of everything."""
    rng = stage.rng
    pace = depth / stage.camera.focal * rng.log_uniform(0.02, 1.2)
    return Actor(
        *stage.camera.point(rng.random(), rng.random(), depth),
        scale=depth / stage.camera.focal,
        layer=OVERLAY,
        drift_x=rng.gauss(0, pace),
        climb=rng.gauss(0, pace / 2),
        lean_x=rng.gauss(0, 0.3),
    )


def flare(stage: Stage) -> None:
    """A bright point of light that moves, with its halo, its rays and its ghosts in the lens."""
    rng = stage.rng
    lamp, hertz = _adrift(stage, 3), _flicker_hz(stage) * rng.bernoulli(0.5)
    core = rng.log_uniform(0.006, 0.05)
    parts = _glow(stage, HERE, rng.log_uniform(0.05, 0.4), rng.log_uniform(0.1, 2), hertz)
    parts.append(stick(Finish(rng.uniform(2, 6), light=True), HERE, HERE, core))
    ray = Finish(rng.log_uniform(0.1, 1.5), light=True, hertz=hertz)
    for _ in range(rng.choice([0, 2, 6, 24])):
        angle, length = rng.angle(), rng.log_uniform(0.04, 0.35)
        tip = (length * math.cos(angle), length * math.sin(angle), 0)
        parts.append(stick(ray, HERE, tip, core / 3, 0.2))
    stage.add(lamp, parts)
    for _ in range(rng.randint(0, 3)):
        size, outline = rng.log_uniform(0.04, 0.35), stage.assets.pick(rng, "disc", "ring", "blob")
        ghost = stage.finish("folds", span_m=0.5, gain=0.05)
        ghost = ghost._replace(level=rng.log_uniform(0.05, 0.7), light=True, hertz=hertz)
        shape = board(ghost, HERE, size * rng.log_uniform(0.5, 1.2), size, outline)
        stage.add(_adrift(stage, 3), [shape])


def blobs(stage: Stage) -> None:
    """Diffuse patches of light or shade, whose events are as sparse as a faint person's."""
    rng = stage.rng
    for _ in range(rng.randint(1, 5)):
        level, hertz = rng.sign() * rng.log_uniform(0.06, 0.8), rng.log_uniform(2, 40)
        parts = _glow(stage, HERE, rng.log_uniform(0.025, 0.2), level, hertz * rng.bernoulli(0.6))
        stage.add(_adrift(stage, 3), parts)
