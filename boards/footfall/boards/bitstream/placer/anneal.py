"""Detailed placement: simulated annealing, too cold to undo the design's overall shape."""

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import distance_transform_edt

from footfall.boards.bitstream.placer import moves
from footfall.boards.bitstream.placer.chip import LOGIC, MULTIPLIER, Chip
from footfall.boards.bitstream.placer.moves import Layout, Springs
from footfall.boards.bitstream.placer.netlist import Indices, Netlist
from footfall.boards.bitstream.placer.urgency import Urgency

_TEMPERATURES = np.geomspace(3, 0.3, 50)
_COLD = 2.5
_WANTED_SUCCESS = 0.25
_LEAST_REACH = np.array([2, 3, 18])
"""In tiles, for each kind of move. Rows of hard blocks are 24 tiles apart."""


def anneal(
    layout: Layout, netlist: Netlist, chip: Chip, urgency: Urgency, rng: np.random.Generator
) -> None:
    """Improve `layout`, which stays legal throughout."""
    units, wires, nearest = netlist.units, netlist.wires, _nearest(chip)
    # A hard block has many wires and few places to go, so it gets more tries.
    movers = np.repeat(
        np.arange(len(units.kind), dtype=np.int32), (units.chain >= 0) + 3 * (units.kind != LOGIC)
    )

    count = len(units.kind)
    ends = np.concatenate([wires.source, wires.sink]), np.concatenate([wires.sink, wires.source])
    pairs, spring_of = np.unique(ends[0].astype(np.int64) * count + ends[1], return_inverse=True)
    first = np.searchsorted(pairs, np.arange(count + 1) * count).astype(np.int32)
    other = (pairs % count).astype(np.int32)

    def by_spring(values: NDArray[np.floating]) -> NDArray[np.float32]:
        return np.bincount(spring_of, np.tile(values, 2) * (ends[0] != ends[1])).astype(np.float32)

    weight, reach = by_spring(wires.weight), 2.0 * _LEAST_REACH
    for temperature in _TEMPERATURES:
        # Timing costs by the square, so that a register settles between its two neighbours, and a
        # hard block can leave the registers around it for a distant one.
        springs = Springs(first, other, weight, by_spring(urgency.stiffness))
        luck = int(rng.integers(1 << 62))
        tiles = reach.astype(np.int32)
        success = moves.sweep(layout, units, springs, movers, nearest, tiles, temperature, luck)
        reach = np.clip(reach * (1 - _WANTED_SUCCESS + success), _LEAST_REACH, layout.width)
        urgency.update(layout.x, layout.y, cold=temperature < _COLD)


def _nearest(chip: Chip) -> Indices:
    tables = np.zeros((MULTIPLIER + 1, chip.kinds.size), np.int32)
    for kind in range(LOGIC, MULTIPLIER + 1):
        places = distance_transform_edt(
            chip.kinds != kind, return_distances=False, return_indices=True
        )
        tables[kind] = np.ravel_multi_index(places, chip.kinds.shape).ravel()
    return tables
