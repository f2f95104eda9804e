"""Map sensor pixels to the cells of a model's grid."""

import numba
import numpy as np
from numpy.typing import NDArray

from footfall.events.arrays import Events, Size
from footfall.spec.view import SCALE_FRACTION_BITS, View


class MappingModel:
    """Drops events outside the view's region, and gives the rest their cell as `x`, `y`."""

    def __init__(self, view: View, grid: Size) -> None:
        self._view = view
        self._scale = view.scale(grid)

    def feed(self, events: Events) -> Events:
        view, (scale_x, scale_y) = self._view, self._scale
        x, y = np.empty_like(events.x), np.empty_like(events.y)
        outside = _map_axis(events.x, view.roi.x, view.roi.width, view.mirror_x, scale_x, x)
        outside |= _map_axis(events.y, view.roi.y, view.roi.height, view.mirror_y, scale_y, y)
        cells = Events(events.t, *((y, x) if view.transpose else (x, y)), events.p)
        return cells[np.flatnonzero((x | y) != _OUTSIDE)] if outside else cells


_OUTSIDE = 0xFFFF


@numba.njit(cache=True, nogil=True)
def _map_axis(
    pixels: NDArray[np.uint16],
    origin: int,
    length: int,
    mirror: bool,
    scale: int,
    cells: NDArray[np.uint16],
) -> bool:
    """Fill `cells`, and say whether any pixel is outside. 32-bit arithmetic vectorises best."""
    any_outside = False
    for i in range(len(pixels)):
        offset = np.uint32(pixels[i] - origin)
        outside = offset >= np.uint32(length)
        offset = np.uint32(length - 1 - offset) if mirror else offset
        cell = np.uint32(offset * np.uint32(scale)) >> np.uint32(SCALE_FRACTION_BITS)
        cells[i] = np.uint16(_OUTSIDE) if outside else np.uint16(cell)
        any_outside |= bool(outside)
    return any_outside
