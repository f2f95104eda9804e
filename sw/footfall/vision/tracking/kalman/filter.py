"""A Kalman filter on a box, under constant velocity or constant turn rate."""

import math

import numpy as np
from numba import njit
from numpy.typing import NDArray

Floats = NDArray[np.float64]

X, Y, W, H, VX, VY, TURN = range(7)
"""A state: the box's centre and size in pixels, its velocity a second, and radians a second."""

Noise = tuple[float, float, float, float, float]
"""The variance that VX, VY, W, H and TURN gain in a second."""


@njit(cache=True, nogil=True)
def move(state: Floats, dt: float) -> tuple[float, float, float, float, float, float]:
    """Move on by `dt` seconds along a circle, which is a line while the turn rate is 0.

    Returns the terms of the Jacobian.
    """
    vx, vy, rate = state[VX], state[VY], state[TURN]
    sin, cos = math.sin(rate * dt), math.cos(rate * dt)
    if abs(rate * dt) < 1e-4:
        along, across = dt, rate * dt * dt / 2
        d_along, d_across = 0.0, dt * dt / 2
    else:
        along, across = sin / rate, (1 - cos) / rate
        d_along, d_across = (dt * cos - along) / rate, (dt * sin - across) / rate
    state[X] += along * vx - across * vy
    state[Y] += across * vx + along * vy
    state[VX], state[VY] = cos * vx - sin * vy, sin * vx + cos * vy
    return sin, cos, along, across, d_along * vx - d_across * vy, d_across * vx + d_along * vy


@njit(cache=True, nogil=True)
def predict(state: Floats, covariance: Floats, dt: float, noise: Noise) -> None:
    """With no doubt about the turn rate this is the linear filter, and otherwise the extended."""
    sin, cos, along, across, dx, dy = move(state, dt)
    # The Jacobian differs from the identity in four rows. Apply it to the rows, then the columns.
    dvx, dvy = -dt * state[VY], dt * state[VX]
    for _ in range(2):
        for j in range(7):
            a, b, turn = covariance[VX, j], covariance[VY, j], covariance[TURN, j]
            covariance[X, j] += along * a - across * b + dx * turn
            covariance[Y, j] += across * a + along * b + dy * turn
            covariance[VX, j] = cos * a - sin * b + dvx * turn
            covariance[VY, j] = sin * a + cos * b + dvy * turn
        for i in range(7):
            for j in range(i):
                covariance[i, j], covariance[j, i] = covariance[j, i], covariance[i, j]
    add_noise(covariance, dt, noise)


@njit(cache=True, nogil=True)
def add_noise(covariance: Floats, dt: float, noise: Noise) -> None:
    for axis in range(2):
        acceleration = noise[axis]
        covariance[X + axis, X + axis] += acceleration * dt**3 / 3
        covariance[X + axis, VX + axis] += acceleration * dt**2 / 2
        covariance[VX + axis, X + axis] += acceleration * dt**2 / 2
        covariance[VX + axis, VX + axis] += acceleration * dt
        covariance[W + axis, W + axis] += noise[2 + axis] * dt
    covariance[TURN, TURN] += noise[4] * dt


@njit(cache=True, nogil=True)
def correct(state: Floats, covariance: Floats, measured: Floats, variances: Floats) -> None:
    """Take in the first values of the state, each measured with an error of its own."""
    for k in range(len(measured)):
        row = covariance[k].copy()
        total, error = row[k] + variances[k], measured[k] - state[k]
        for i in range(7):
            state[i] += row[i] / total * error
            for j in range(7):
                covariance[i, j] -= row[i] * row[j] / total
