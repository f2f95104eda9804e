"""The strong-tracking central-difference Kalman filter: its prediction and its fading factor.

A box measures the state directly, so the correction is the linear one of `filter.correct`.
"""

import math

import numpy as np
from numba import njit

from footfall.vision.tracking.kalman.filter import (
    TURN,
    VX,
    VY,
    Floats,
    Noise,
    X,
    Y,
    add_noise,
    move,
)

STEP = math.sqrt(3)
"""How many deviations from the mean the differences are taken. This one suits a normal law."""

FORGETTING = 0.95
"""The weight of the earlier residuals beside that of the latest, which is 1."""

_MOTION = (X, Y, VX, VY, TURN)


@njit(cache=True, nogil=True)
def predict(state: Floats, covariance: Floats, dt: float, noise: Noise) -> None:
    """As `filter.predict`, by Stirling's interpolation to the second order, with no Jacobian."""
    root, start = _square_root(covariance), state.copy()
    move(state, dt)
    middle, ahead, behind = state.copy(), np.empty(7), np.empty(7)
    covariance[:] = 0
    for column in range(7):
        for i in range(7):
            ahead[i] = start[i] + STEP * root[i, column]
            behind[i] = start[i] - STEP * root[i, column]
        move(ahead, dt)
        move(behind, dt)
        for i in range(7):
            slope, curve = ahead[i] - behind[i], ahead[i] + behind[i] - 2 * middle[i]
            state[i] += curve / (2 * STEP**2)
            for j in range(7):
                covariance[i, j] += slope * (ahead[j] - behind[j]) / (4 * STEP**2)
                other = ahead[j] + behind[j] - 2 * middle[j]
                covariance[i, j] += curve * other * (STEP**2 - 1) / (4 * STEP**4)
    add_noise(covariance, dt, noise)


@njit(cache=True, nogil=True)
def _square_root(covariance: Floats) -> Floats:
    """Cholesky's, with a column of zeros for a value that is certain, which LAPACK would refuse."""
    root = np.zeros((7, 7))
    for j in range(7):
        for i in range(j, 7):
            rest = covariance[i, j]
            for k in range(j):
                rest -= root[i, k] * root[j, k]
            if i == j and rest <= 1e-12:
                break
            root[i, j] = math.sqrt(rest) if i == j else rest / root[j, j]
    return root


@njit(cache=True, nogil=True)
def remember(mean_square: float, square: float) -> float:
    """The running mean square of the residuals, which is 0 before the first."""
    return (FORGETTING * mean_square + square) / (1 + FORGETTING) if mean_square else square


@njit(cache=True, nogil=True)
def fade(covariance: Floats, process: Floats, mean_square: float, measurement: float) -> float:
    """Widen a predicted covariance of the motion until it explains the centre's residuals.

    `process` is the noise in that prediction, which is not widened, and `measurement` the summed
    variance of the measured centre. Returns the factor, which is 1 while the model holds.
    """
    added = process[X, X] + process[Y, Y]
    carried = max(covariance[X, X] + covariance[Y, Y] - added, 1e-9)
    factor = max((mean_square - measurement - added) / carried, 1.0)
    for i in _MOTION:
        for j in _MOTION:
            covariance[i, j] += (factor - 1) * (covariance[i, j] - process[i, j])
    return factor
