"""Between the grey levels of ordinary pictures and the log brightness that a sensor sees."""

import numpy as np
from numpy.typing import NDArray

_GAMMA = 2.2
_BLACK = 0.01
"""Stray light, as a share of white. Without it the logarithm makes much of the darkest greys."""
_MID_GREY = 0.2


def log_brightness(grey: NDArray[np.uint8]) -> NDArray[np.float32]:
    """An ordinary picture as the sensor sees it. Mid grey is about zero."""
    table = np.log(((np.arange(256) / 255) ** _GAMMA + _BLACK) / _MID_GREY)
    return table.astype(np.float32)[grey]


def grey_levels(light: NDArray[np.floating]) -> NDArray[np.uint8]:
    """Linear light, where 1 is mid grey, as an ordinary picture."""
    return (255 * np.clip(light * _MID_GREY, 0, 1) ** (1 / _GAMMA)).astype(np.uint8)
