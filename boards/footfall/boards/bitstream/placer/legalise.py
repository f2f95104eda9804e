"""From places in between the tiles to a site for every unit."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from footfall.boards.bitstream.placer import moves
from footfall.boards.bitstream.placer.chip import CELLS_PER_TILE, LOGIC, Chip
from footfall.boards.bitstream.placer.moves import Layout
from footfall.boards.bitstream.placer.netlist import FLIP_FLOP, LUT, Units


def legalised(units: Units, chip: Chip, places: NDArray[np.floating]) -> Layout | None:
    """Each unit on the nearest site that suits it, if there is room. Chains go first, as they need
    runs of tiles, and flip-flops that can share a tile come together."""
    kinds, count, (height, width) = chip.kinds.ravel(), len(units.kind), chip.kinds.shape
    layout = Layout(
        width,
        kinds,
        np.zeros(len(kinds), np.bool_),
        np.full(len(kinds) * CELLS_PER_TILE, -1, np.int32),
        np.full(len(kinds) * CELLS_PER_TILE, -1, np.int32),
        np.zeros(count, np.int32),
        np.zeros(count, np.int16),
        np.zeros(count, np.int16),
    )
    order = np.lexsort((units.enable, -units.control, -units.halves, -units.chain))
    steps = np.mgrid[-width:width, -height:height].reshape(2, -1).T
    steps = steps[np.argsort(np.square(steps).sum(1), kind="stable")]
    tiles = np.rint(places).astype(np.int64)
    return layout if _settle(layout, units, order[units.chain[order] >= 0], tiles, steps) else None


@njit(cache=True, nogil=True)
def _settle(
    layout: Layout,
    units: Units,
    order: NDArray[np.int64],
    tiles: NDArray[np.int64],
    steps: NDArray[np.int64],
) -> bool:
    height = len(layout.kinds) // layout.width
    for unit in order:
        for step in range(len(steps)):
            x, y = tiles[unit, 0] + steps[step, 0], tiles[unit, 1] + steps[step, 1]
            inside = 0 <= x < layout.width and 0 <= y < height
            if inside and _take(layout, units, unit, y * layout.width + x):
                break
        else:
            return False
    return True


@njit(cache=True, nogil=True)
def _take(layout: Layout, units: Units, unit: int, tile: int) -> bool:
    """Put a unit, or the chain that it leads, into this tile if that is legal."""
    length, halves, first = max(units.chain[unit], 1), units.halves[unit], tile * CELLS_PER_TILE
    last = tile + (length - 1) // CELLS_PER_TILE
    if not (layout.kinds[tile : last + 1] == units.kind[unit]).all():
        return False
    single = units.kind[unit] == LOGIC and length == 1
    for site in range(first, first + (CELLS_PER_TILE if single else 1)):
        taken = halves & LUT and (layout.luts[site : site + length] >= 0).any()
        taken = taken or (halves & FLIP_FLOP and layout.flip_flops[site] >= 0)
        if not taken and moves.allows(layout, units, unit, site):
            layout.joined[tile:last] = True
            for n in range(length):
                moves.put(layout, unit + n, site + n, units.halves[unit + n])
            return True
    return False
