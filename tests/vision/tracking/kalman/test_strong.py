import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from footfall.vision.tracking.kalman import filter as extended
from footfall.vision.tracking.kalman import strong
from footfall.vision.tracking.kalman.filter import TURN, VX, VY, W, X, Y

NO_NOISE = (0.0,) * 5


@given(st.integers(0, 999))
def test_with_a_certain_turn_rate_central_differences_are_the_linear_filter(seed):
    rng = np.random.default_rng(seed)
    root = rng.normal(size=(7, 7)) * (np.arange(7) != TURN)[:, None]
    state, covariance = rng.normal(size=7), root @ root.T
    expected = state.copy(), covariance.copy()
    extended.predict(*expected, 0.3, (1.0, 2.0, 3.0, 4.0, 0.0))
    strong.predict(state, covariance, 0.3, (1.0, 2.0, 3.0, 4.0, 0.0))
    assert state == pytest.approx(expected[0])
    assert covariance == pytest.approx(expected[1], abs=1e-6)


def test_an_uncertain_turn_rate_worked_out():
    # A variance of π²/12 puts the two points at ±π/2. From a velocity of (1, 0) they reach
    # (2/π, ±2/π) with a velocity of (0, ±1), and the mean itself reaches (1, 0).
    state, covariance = np.array([0.0, 0, 5, 9, 1, 0, 0]), np.diag([0.0] * 6 + [np.pi**2 / 12])
    strong.predict(state, covariance, 1.0, NO_NOISE)
    assert state == pytest.approx([2 / 3 + 2 / (3 * np.pi), 0, 5, 9, 2 / 3, 0, 0])
    assert covariance[VX, VX] == pytest.approx(2 / 9)
    assert covariance[VY, VY] == pytest.approx(1 / 3)
    assert covariance[Y, VY] == pytest.approx(2 / (3 * np.pi))


def test_the_fading_factor_worked_out():
    # Residuals of 30 less 4 of measurement and 2 of process noise, over the 6 that were carried.
    covariance, process = np.eye(7) * 4, np.eye(7)
    assert strong.fade(covariance, process, 30.0, 4.0) == pytest.approx(4)
    assert (covariance[X, X], covariance[VY, VY], covariance[W, W]) == (13, 13, 4)
    assert strong.fade(covariance, process, 5.0, 4.0) == 1
    assert strong.remember(0.0, 7.0) == 7
    assert strong.remember(2.0, 5.9) == pytest.approx(4)
