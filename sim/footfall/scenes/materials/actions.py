"""Motions that happen once: bending down, sitting down and falling.

Each runs through `PHASES` poses, from standing to its end. Played backwards, it gets up again.
"""

from functools import cache

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from footfall.scenes.materials.gaits import ANKLE, ELBOW, PHASES, RIGHT, WRIST, figure
from footfall.scenes.rng import Rng

ACTION_SECONDS = {"bend": (0.9, 1.8), "sit": (1.0, 1.8), "fall": (0.6, 1.2)}
"""The shortest and the longest that each takes."""
RISING_S = 1.6

_VARIANTS = 32
_ARMS = [ELBOW, WRIST, ELBOW + RIGHT, WRIST + RIGHT]
_PROGRESS = np.linspace(0, 1, PHASES)
_EASED = _PROGRESS**2 * (3 - 2 * _PROGRESS)


def pick_action(rng: Rng, kind: str) -> int:
    """A row of `action_poses`."""
    return list(ACTION_SECONDS).index(kind) * _VARIANTS + rng.randrange(_VARIANTS)


def action_kind(action: int) -> str:
    return list(ACTION_SECONDS)[action // _VARIANTS]


@cache
def action_poses() -> NDArray[np.float32]:
    """`(actions, PHASES, JOINTS, 3)` positions in metres, the same every time."""
    rng = Rng(0)
    return np.array([make(rng) for make in (_bend, _sit, _fall) for _ in range(_VARIANTS)], "f4")


def _folding(thigh: float, knee: float, lean: float, arms: float) -> NDArray[np.float64]:
    """From standing to these angles, with the feet kept in their place."""
    poses = figure(
        lambda side: (thigh * _EASED, 0.08, 0.05 + knee * _EASED, 0.0),
        lambda side: (arms * _EASED, 0.15, 0.2 + 0.3 * _EASED),
        lean=lean * _EASED,
    )
    return _grounded(poses - poses[:, [ANKLE, ANKLE + RIGHT]].mean(1, keepdims=True), 0.04)


def _grounded(poses: NDArray[np.float64], clearance: NDArray[np.float64] | float) -> NDArray:
    """An arm that would prop the body up gives way."""
    poses[..., 1] += (clearance - np.delete(poses[..., 1], _ARMS, 1).min(1))[:, None]
    poses[:, _ARMS, 1] = poses[:, _ARMS, 1].clip(0.04)
    return poses


def _bend(rng: Rng) -> NDArray[np.float64]:
    """From the hips, to pick something up, or in a crouch, to tie a shoe."""
    crouch = rng.uniform(0.6, 1) if rng.bernoulli(0.4) else rng.uniform(0.05, 0.3)
    return _folding(1.6 * crouch, 2.2 * crouch, rng.uniform(1.1, 1.7) - 0.6 * crouch, 0.3)


def _sit(rng: Rng) -> NDArray[np.float64]:
    return _folding(rng.uniform(1.3, 1.6), rng.uniform(1.3, 1.8), rng.uniform(-0.1, 0.4), 0.5)


def _fall(rng: Rng) -> NDArray[np.float64]:
    """The knees give way by more or less, and the body topples ever faster, in any direction."""
    buckle = rng.uniform(0.1, 1) * np.sin(np.pi * _PROGRESS) + rng.uniform(0, 0.3) * _PROGRESS
    poses = figure(
        lambda side: (buckle, 0.05 + rng.uniform(0, 0.2) * _EASED, 0.05 + 1.8 * buckle, 0.0),
        lambda side: (rng.uniform(0.2, 2.6) * _EASED, 0.15 + 0.3 * _EASED, 0.2 + 0.6 * _EASED),
        lean=0.5 * buckle,
    )
    poses -= poses[:, [ANKLE, ANKLE + RIGHT]].mean(1, keepdims=True)
    way = rng.angle()
    turns = np.outer(np.pi / 2 * _PROGRESS**2, (np.cos(way), 0, np.sin(way)))
    poses = poses @ Rotation.from_rotvec(turns).as_matrix().transpose(0, 2, 1)
    return _grounded(poses, 0.04 + 0.04 * _PROGRESS)
