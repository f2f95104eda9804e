"""The grey frames of an ordinary camera, which darkness and glare spoil long before events."""

import numpy as np
from numpy.typing import NDArray

from footfall.scenes.materials.brightness import grey_levels

LIGHTS = ("day", "dark", "glare", "changing")
SPELL_US = 2_000_000
"""Changing light is day, dark and glare in turn, each for this long."""

_DARK = 0.004
_READ_NOISE = 0.003
"""Both are shares of mid grey by day."""


def light_at(light: str, t_us: int) -> str:
    """`day`, `dark` or `glare`, for the window that starts at `t_us`."""
    return LIGHTS[t_us // SPELL_US % 3] if light == "changing" else light


def grey_frame(
    image: NDArray[np.float32], light: str, rng: np.random.Generator
) -> NDArray[np.uint8]:
    """A picture of log brightness, exposed for daylight."""
    linear = np.exp(image)
    if light == "dark":
        linear *= _DARK
    elif light == "glare":
        height, width = image.shape
        y, x = np.ogrid[-0.4 : 0.6 : height * 1j, -0.55 : 0.45 : width * 1j]
        linear = 2.5 * linear + 0.9 / (0.03 + x * x + y * y)
    return grey_levels(linear + _READ_NOISE * rng.standard_normal(image.shape, np.float32))
