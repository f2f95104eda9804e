import numpy as np
import pytest

from footfall.vision.metrics.roc import area_under, roc_curve


def test_area_of_a_worked_curve():
    signal = np.array([1, 1, 1, 1, 0, 0], bool)
    sweep = np.array([[1, 1, 1, 0, 1, 0], [1, 1, 0, 0, 0, 0]], bool)
    curve = roc_curve(sweep, signal)
    assert curve.tolist() == [[0, 0], [0, 0.5], [0.5, 0.75], [1, 1]]
    assert area_under(curve) == pytest.approx(0.5 * 0.625 + 0.5 * 0.875)
