import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from footfall.vision.tracking.kalman.filter import VX, X, correct, predict


def test_a_step_of_constant_velocity_worked_out():
    # Along x: P = diag(4, 1) becomes [[8, 2], [2, 1]] in 2 s; with R = 2 the gain is (0.8, 0.2).
    state, covariance = np.array([10.0, 0, 5, 9, 3, 0, 0]), np.diag([4.0, 1, 1, 1, 1, 1, 0])
    predict(state, covariance, 2.0, (0.0,) * 5)
    correct(state, covariance, np.array([21.0, 0, 5, 9]), np.full(4, 2.0))
    assert state == pytest.approx([20, 0, 5, 9, 4, 0, 0])
    assert covariance[np.ix_([X, VX], [X, VX])] == pytest.approx(np.array([[1.6, 0.4], [0.4, 0.6]]))


def test_a_quarter_turn():
    # At π/2 radians a second and a speed of π the radius is 2.
    state = np.array([0, 0, 5, 9, math.pi, 0, math.pi / 2])
    predict(state, np.eye(7), 1.0, (0.0,) * 5)
    assert state == pytest.approx([2, 2, 5, 9, 0, math.pi, math.pi / 2])


@given(st.integers(0, 999), st.sampled_from([0, 1e-6, 1]))
def test_the_covariance_follows_the_numerical_jacobian(seed, turning):
    def moved(state):
        state = state.copy()
        predict(state, np.eye(7), 0.3, (0.0,) * 5)
        return state

    rng = np.random.default_rng(seed)
    state, root = rng.normal(size=7) * [1, 1, 1, 1, 1, 1, turning], rng.normal(size=(7, 7))
    jacobian = np.array([moved(state + d) - moved(state - d) for d in np.eye(7) * 1e-3]).T / 2e-3
    covariance = root @ root.T
    expected = jacobian @ covariance @ jacobian.T
    predict(state, covariance, 0.3, (0.0,) * 5)
    assert covariance == pytest.approx(expected, abs=1e-4)


def test_process_noise_does_not_depend_on_the_step():
    once, twice = np.zeros((2, 7, 7))
    predict(np.zeros(7), once, 1.0, (3.0, 1.0, 2.0, 2.0, 0.0))
    for _ in range(2):
        predict(np.zeros(7), twice, 0.5, (3.0, 1.0, 2.0, 2.0, 0.0))
    assert once[X, X] == pytest.approx(1)
    assert twice == pytest.approx(once)
