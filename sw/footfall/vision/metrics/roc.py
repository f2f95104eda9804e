"""How well a denoiser tells signal from noise."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray


def roc_curve(sweep: Iterable[NDArray[np.bool_]], signal: NDArray[np.bool_]) -> NDArray[np.float64]:
    """Rows of the noise kept and the signal kept, from (0, 0) through `sweep` to (1, 1)."""
    points = [(keep[~signal].mean(), keep[signal].mean()) for keep in sweep]
    return np.array([(0, 0), *sorted(points), (1, 1)], np.float64)


def area_under(curve: NDArray[np.float64]) -> float:
    return float(np.trapezoid(curve[:, 1], curve[:, 0]))
