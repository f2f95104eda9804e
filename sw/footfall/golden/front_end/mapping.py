"""Map sensor pixels to the cells of a model's grid."""

import numba
import numpy as np
from numpy.typing import NDArray

from footfall.events.arrays import Size
from footfall.events.codecs.vectors import Vector, vector_step
from footfall.golden.front_end.windower import StrideEvents
from footfall.spec.view import SCALE_FRACTION_BITS, View

Coordinates = NDArray[np.uint16]

_OUTSIDE = 0xFFFF


class MappingModel:
    """Drops events outside the view's region, and gives the rest their cell as `x`, `y`."""

    def __init__(self, view: View, grid: Size) -> None:
        (x, y, width, height), (scale_x, scale_y) = view.roi, view.scale(grid)
        self._axes = np.array(
            [(x, width, view.mirror_x, scale_x), (y, height, view.mirror_y, scale_y)], np.int64
        )
        self._transpose = view.transpose

    def feed(self, events: StrideEvents) -> StrideEvents:
        x, y, any_outside = self.cells(events.x, events.y)
        cells = StrideEvents(events.start_tick, events.ticks, x, y, events.p)
        return cells.where((x | y) != _OUTSIDE) if any_outside else cells

    def cells(self, x: Coordinates, y: Coordinates) -> tuple[Coordinates, Coordinates, bool]:
        """Each pixel's column and row, and whether any pixel has none."""
        across, down = np.empty(len(x), np.uint16), np.empty(len(y), np.uint16)
        any_outside = _map(self._axes, x, y, across, down)
        return (down, across, any_outside) if self._transpose else (across, down, any_outside)


@numba.njit(cache=True, nogil=True)
def _map(
    axes: NDArray[np.int64], x: Coordinates, y: Coordinates, across: Coordinates, down: Coordinates
) -> bool:
    return _map_axis(axes[0], x, across) | _map_axis(axes[1], y, down)


@numba.njit(cache=True, nogil=True)
def _map_axis(axis: NDArray[np.int64], pixels: Coordinates, cells: Coordinates) -> bool:
    """Fill `cells`, and say whether any pixel is outside."""
    origin, length, mirror, scale = axis
    last, greatest = np.uint16(length - 1), np.uint16(0)
    for i in range(len(pixels)):
        offset = np.uint16(pixels[i] - origin)
        place = np.uint16(last - offset) if mirror else offset
        cell = np.uint16(_scaled(place, np.uint16(scale)))
        cells[i] = np.uint16(_OUTSIDE) if offset > last else cell
        greatest = max(greatest, offset)
    return bool(greatest > last)


@vector_step(results=1)
def _scaled(offset: Vector, scale: Vector) -> Vector:
    """As the top half of a product of 16-bit numbers, which vectorises best."""
    return (offset << 16 - SCALE_FRACTION_BITS).to(32) * scale >> 16
