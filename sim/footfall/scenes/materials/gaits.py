"""Looping motions of a stick figure: walking, running, standing and sitting.

A figure is 1.75 m tall and faces +z, with y up and its feet at y = 0.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from footfall.scenes.rng import Rng

PELVIS, CHEST, NECK, HEAD = range(4)
SHOULDER, ELBOW, WRIST, HIP, KNEE, ANKLE, TOE = range(4, 11)
RIGHT = 7
"""Added to a joint of the left side, this gives its twin."""
JOINTS = 18
ORIGIN, KNEES, ANKLES = range(JOINTS, JOINTS + 3)
"""Points that follow from the joints: the ground under the figure, and two midpoints."""

PHASES = 32
HEAD_HEIGHT_M = 1.63
"""The height of the middle of the head when the figure stands."""

Curve = NDArray[np.float64] | float
_PHASE = np.arange(PHASES) * (2 * np.pi / PHASES)


class Gait(NamedTuple):
    """One cycle of a motion, as `(PHASES, JOINTS, 3)` positions in metres."""

    kind: str
    poses: NDArray[np.float64]
    speed: float
    cycles_per_s: float


def procedural_gaits(rng: Rng, count: int) -> list[Gait]:
    """`count` gaits of every kind. The first stands still, and is the pose of whoever stops."""
    rest = figure(lambda side: (0.0, 0.05, 0.05, 0.0), lambda side: (0.0, 0.12, 0.2))
    makers = [_walk, _run, _stand, _walk, _stand, _walk, _stand, _sit]
    return [Gait("rest", rest, 0.0, 0.0)] + [makers[i % len(makers)](rng) for i in range(count)]


def _bone(length: float, forward: Curve, outward: Curve = 0.0) -> NDArray[np.float64]:
    """A bone that hangs down, swung forward and then sideways by two angles."""
    forward, outward = forward + 0 * _PHASE, outward + 0 * _PHASE
    upright = np.cos(outward)
    return length * np.stack(
        [np.sin(outward), -np.cos(forward) * upright, np.sin(forward) * upright], axis=1
    )


def figure(
    leg: Callable[[int], tuple[Curve, Curve, Curve, Curve]],
    arm: Callable[[int], tuple[Curve, Curve, Curve]],
    *,
    lean: Curve = 0.0,
    twist: Curve = 0.0,
    sway: Curve = 0.0,
    lift: Curve = 0.0,
) -> NDArray[np.float64]:
    """Poses from angles: a leg's swing, splay, knee and foot, an arm's swing, splay and elbow."""
    poses = np.zeros((PHASES, JOINTS, 3))
    poses[:, PELVIS, 0] = sway
    poses[:, CHEST] = poses[:, PELVIS] - _bone(0.33, -lean, -sway)
    poses[:, NECK] = poses[:, CHEST] - _bone(0.21, -lean)
    poses[:, HEAD] = poses[:, NECK] - _bone(0.16, -0.15 - lean)
    for side, at in ((1, 0), (-1, RIGHT)):
        swing, splay, knee, foot = leg(side)
        poses[:, HIP + at] = poses[:, PELVIS] + (0.09 * side, -0.03, 0)
        poses[:, KNEE + at] = poses[:, HIP + at] + _bone(0.42, swing, splay * side)
        poses[:, ANKLE + at] = poses[:, KNEE + at] + _bone(0.41, swing - knee, splay * side / 2)
        poses[:, TOE + at] = poses[:, ANKLE + at] + _bone(0.17, 1.35 + foot, 0.15 * side)
        swing, splay, elbow = arm(side)
        across = _bone(0.175, np.pi / 2, side * np.pi / 2 + twist)
        poses[:, SHOULDER + at] = poses[:, NECK] + across - (0, 0.06, 0)
        poses[:, ELBOW + at] = poses[:, SHOULDER + at] + _bone(0.29, swing, splay * side)
        forearm = _bone(0.27, swing + elbow, (splay - 0.25 * elbow) * side)
        poses[:, WRIST + at] = poses[:, ELBOW + at] + forearm
    lowest = poses[:, [ANKLE, TOE, ANKLE + RIGHT, TOE + RIGHT], 1].min(axis=1)
    smooth = (np.roll(lowest, 1) + lowest + np.roll(lowest, -1)) / 3
    poses[:, :, 1] += (0.04 - smooth + lift)[:, None]
    return poses


def _bump(phase: NDArray[np.float64], at: float, sharpness: float) -> NDArray[np.float64]:
    return np.exp(sharpness * (np.cos(phase - at) - 1))


def _stride(rng: Rng, kind: str, effort: float, cycles_per_s: float) -> Gait:
    running = kind == "run"
    reach, splay = 0.36 * effort, rng.uniform(-0.03, 0.04)
    kick = rng.uniform(1.3, 1.9) if running else rng.uniform(0.8, 1.15) * effort**0.5
    arms = rng.uniform(0.4, 0.8) if running else rng.uniform(0.05, 0.45) * effort
    elbow = rng.uniform(1.2, 1.8) if running else rng.uniform(0.1, 0.5)
    elbows_out = rng.uniform(0.06, 0.22)

    def leg(side: int) -> tuple[Curve, Curve, Curve, Curve]:
        phase = _PHASE + (side < 0) * np.pi
        swing = 0.35 * reach + reach * np.sin(phase + 0.35)
        knee = 0.05 + kick * _bump(phase, -0.2, 2.2) + 0.25 * effort * _bump(phase, 2.4, 4)
        return swing, splay, knee, (swing - knee) * (0.2 + 0.8 * _bump(phase, -0.4, 0.9))

    def arm(side: int) -> tuple[Curve, Curve, Curve]:
        swing = -side * arms * np.sin(_PHASE)
        return swing - 0.2 * elbow, elbows_out, elbow + 0.5 * (swing + arms) * (not running)

    poses = figure(
        leg,
        arm,
        lean=rng.uniform(0.08, 0.25) if running else rng.uniform(-0.03, 0.16),
        twist=rng.uniform(0.05, 0.2) * np.sin(_PHASE),
        sway=-rng.uniform(0.01, 0.035) * np.cos(_PHASE),
        lift=0.05 * running * (1 + np.sin(2 * _PHASE - 1)),
    )
    stride = float(np.ptp(poses[:, ANKLE, 2])) * (2.4 if running else 1.8)
    return Gait(kind, poses, stride * cycles_per_s, cycles_per_s)


def _walk(rng: Rng) -> Gait:
    effort = rng.uniform(0.5, 1.2)
    return _stride(rng, "walk", effort, rng.uniform(0.55, 0.75) + 0.3 * effort)


def _run(rng: Rng) -> Gait:
    return _stride(rng, "run", rng.uniform(1.1, 1.7), rng.uniform(1.25, 1.55))


def _wander(rng: Rng, reach: float) -> NDArray[np.float64]:
    return reach * (np.sin(_PHASE + rng.angle()) + 0.4 * np.sin(2 * _PHASE + rng.angle()))


def _gesture(rng: Rng) -> tuple[Curve, Curve, Curve]:
    """An arm that hangs, rests in a pocket, holds something, points or waves."""
    swing, splay, elbow, reach = rng.weighted(
        {
            (0.0, 0.12, 0.25, 0.08): 3,
            (-0.3, 0.3, 0.9, 0.03): 2,
            (0.1, 0.12, 1.6, 0.15): 3,
            (0.5, 0.25, 2.3, 0.06): 1,
            (0.9, 0.4, 0.6, 0.4): 1,
            (0.4, 1.1, 0.7, 0.4): 0.6,
            (2.4, 0.6, 0.5, 0.3): 0.6,
        }
    )
    return (
        swing + _wander(rng, reach),
        splay + _wander(rng, reach / 2),
        elbow + _wander(rng, reach),
    )


def _stand(rng: Rng) -> Gait:
    def leg(side: int) -> tuple[Curve, Curve, Curve, Curve]:
        swing = rng.symmetric(0.12) + _wander(rng, 0.04)
        return swing, rng.uniform(0, 0.16), rng.uniform(0, 0.25) + _wander(rng, 0.04), 0.0

    stoop = rng.uniform(0.2, 0.8) if rng.bernoulli(0.12) else 0.0
    poses = figure(
        leg,
        lambda side: _gesture(rng),
        lean=stoop + _wander(rng, 0.05),
        twist=_wander(rng, 0.2),
        sway=_wander(rng, rng.uniform(0.01, 0.06)),
    )
    return Gait("stand", poses, 0.0, rng.uniform(0.3, 0.9))


def _sit(rng: Rng) -> Gait:
    thigh, knee = rng.uniform(1.2, 1.7), rng.uniform(1.2, 2.0)
    poses = figure(
        lambda side: (thigh, rng.uniform(0, 0.3), knee + _wander(rng, 0.08), 0.0),
        lambda side: _gesture(rng),
        lean=rng.uniform(-0.1, 0.4) + _wander(rng, 0.06),
        twist=_wander(rng, 0.15),
    )
    return Gait("sit", poses, 0.0, rng.uniform(0.3, 0.8))
