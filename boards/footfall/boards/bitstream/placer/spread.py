"""Global placement: wires pull the units together, and each kind repels itself as charges do.

The method is that of ePlace (Lu et al., 2015), with a field for each resource as in elfPlace (Li,
Lin and Pan, 2019). Annealing alone freezes before a large design has found its overall shape.
"""

import numpy as np
from numba import njit
from numpy.typing import NDArray
from scipy.fft import dctn, idctn
from scipy.optimize import linear_sum_assignment

from footfall.boards.bitstream.placer.chip import BLOCK_RAM, CELLS_PER_TILE, LOGIC, MULTIPLIER, Chip
from footfall.boards.bitstream.placer.netlist import FLIP_FLOP, LUT, Netlist, Wires
from footfall.boards.bitstream.placer.urgency import Urgency

Floats = NDArray[np.floating]

_FILL = 0.72
"""The share of a tile's LUTs, and of its flip-flops, that is used where the chip has the room."""
_CHAIN_FILL = 0.8
"""The share of the tiles in an area that may hold a carry chain."""
_PRESSURES = np.geomspace(0.002, 1.5, 1500)
_FIXED_FROM = 0.08
"""The pressure at which hard blocks take their sites, and timing begins to count."""
_RATE, _MOMENTUM, _FASTEST = 0.5, 0.95, 2.0
_SLACK_TILES = 2.0
"""Shorter wires pull less than their full weight, so that the forces are smooth."""
_FILLERS = 4000


class _Field:
    """One resource: the `members` that take a site of it, and the `room` that each tile has.

    Fillers drift into the room that is left over, so that the members need not spread everywhere.
    """

    def __init__(
        self,
        members: NDArray[np.intp],
        room: Floats,
        strength: float,
        blur_tiles: float,
        rng: np.random.Generator,
    ) -> None:
        self.members, self.room, self.strength = members, room, strength
        waves = np.add.outer(*(np.square(np.pi * np.arange(n) / n) for n in room.shape))
        waves[0, 0] = np.inf
        self._response = np.exp(-waves * blur_tiles**2 / 2) / waves / room.mean()
        self._corner = _corner(room)
        self._fillers, self._speed = rng.random((_FILLERS, 2)) * self._corner, np.zeros(2)

    def forces(self, places: Floats) -> Floats:
        """On members at these places. The fillers move on by a step."""
        charge = -self.room
        _deposit(charge, places, 1.0)
        _deposit(charge, self._fillers, (self.room.sum() - len(places)) / _FILLERS)
        potential = idctn(dctn(charge, norm="ortho") * self._response, norm="ortho")
        field = -np.stack(np.gradient(potential)[::-1], -1)
        drift = _sampled(field, self._fillers)
        self._speed = 0.8 * self._speed + 0.6 * drift / (2 + np.abs(drift))
        self._fillers = np.clip(self._fillers + self._speed, 0, self._corner)
        return self.strength * _sampled(field, places)


def spread(netlist: Netlist, chip: Chip, urgency: Urgency, rng: np.random.Generator) -> Floats:
    """Each unit's `x` and `y`, in tiles. Only the hard blocks' are sure to be legal."""
    units, wires, corner = netlist.units, netlist.wires, _corner(chip.kinds)
    # A carry chain moves as one body.
    leaders, body = np.flatnonzero(units.chain >= 0), np.cumsum(units.chain >= 0) - 1
    link = np.arange(len(body)) - leaders[body]
    offsets, weight = np.outer(link, [1 / CELLS_PER_TILE, 0]), wires.weight
    logic, blocks = _fields(netlist, chip, link, weight, rng)
    centres = corner / 2 + rng.normal(0, 1, (len(leaders), 2))
    speed, free = np.zeros_like(centres), np.ones((len(leaders), 1))
    for step, pressure in enumerate(_PRESSURES):
        places = np.clip((centres + _MOMENTUM * speed)[body] + offsets, 0, corner)
        force, stiffness = _pulls(places, wires, weight, urgency.stiffness)
        for field in logic + blocks:
            force[field.members] += pressure * field.forces(places[field.members])
            stiffness[field.members] += pressure * field.strength
        force, stiffness = np.add.reduceat(force, leaders), np.add.reduceat(stiffness, leaders)
        speed = _MOMENTUM * speed + _RATE * force / stiffness
        speed = np.clip(speed, -_FASTEST, _FASTEST) * free
        centres = np.clip(centres + speed, 0, corner)
        if pressure < _FIXED_FROM:
            continue
        while blocks:
            field = blocks.pop()
            sites, own = np.argwhere(field.room)[:, ::-1], body[field.members]
            _, chosen = linear_sum_assignment(np.square(centres[own, None] - sites).sum(2))
            centres[own], free[own], speed[own] = sites[chosen], 0, 0
        if step % 10 == 0:
            urgency.update(*places.T, cold=False)
    return np.clip(centres[body] + offsets, 0, corner)


def _fields(
    netlist: Netlist, chip: Chip, link: NDArray[np.intp], weight: Floats, rng: np.random.Generator
) -> tuple[list[_Field], list[_Field]]:
    """Those of the logic, and those of the hard blocks. Each is as strong as its members' wires."""
    units, ends = netlist.units, np.concatenate(netlist.wires[:2])
    degree = np.bincount(ends, np.tile(weight, 2), len(link))

    def field(kind: int, takes: NDArray[np.bool_], sites: int, fill: float) -> list[_Field]:
        members, room = np.flatnonzero(takes & (units.kind == kind)), (chip.kinds == kind) * sites
        if not len(members):
            return []
        fill = min(max(fill, 1.05 * len(members) / room.sum()), 1.0)
        # The rows of hard blocks lie far apart.
        gain, blur_tiles = (CELLS_PER_TILE / sites, 1) if kind == LOGIC else (2, 6)
        return [_Field(members, room * fill, gain * degree[members].mean(), blur_tiles, rng)]

    luts, flip_flops = (units.halves & half > 0 for half in (LUT, FLIP_FLOP))
    chain_tiles = (units.chain != 0) & (link % CELLS_PER_TILE == 0)
    return (
        field(LOGIC, luts, CELLS_PER_TILE, _FILL)
        + field(LOGIC, flip_flops, CELLS_PER_TILE, _FILL)
        + field(LOGIC, chain_tiles, 1, _CHAIN_FILL),
        field(BLOCK_RAM, luts, 1, 1) + field(MULTIPLIER, luts, 1, 1),
    )


def _corner(tiles: NDArray[np.generic]) -> Floats:
    """The last place that has a tile on either side."""
    return np.array(tiles.shape[::-1]) - 1.001


@njit(cache=True, nogil=True, fastmath=True)
def _pulls(places: Floats, wires: Wires, weight: Floats, urgency: Floats) -> tuple[Floats, Floats]:
    """The wires' force on each unit, and how fast it grows as the unit moves."""
    force, stiffness = np.zeros_like(places), np.full_like(places, 1e-3)
    for n in range(len(weight)):
        a, b = wires.source[n], wires.sink[n]
        length = abs(places[b, 0] - places[a, 0]) + abs(places[b, 1] - places[a, 1])
        for axis in range(2):
            gap = places[b, axis] - places[a, axis]
            spring = (weight[n] + 2 * urgency[n] * length) / np.sqrt(gap**2 + _SLACK_TILES**2)
            force[a, axis] += spring * gap
            force[b, axis] -= spring * gap
            stiffness[a, axis] += spring
            stiffness[b, axis] += spring
    return force, stiffness


@njit(cache=True, nogil=True, fastmath=True)
def _deposit(charge: Floats, places: Floats, amount: float) -> None:
    for n in range(len(places)):
        x, y = int(places[n, 0]), int(places[n, 1])
        across, down = places[n, 0] - x, places[n, 1] - y
        for row, share in ((y, 1 - down), (y + 1, down)):
            charge[row, x] += amount * share * (1 - across)
            charge[row, x + 1] += amount * share * across


@njit(cache=True, nogil=True, fastmath=True)
def _sampled(field: Floats, places: Floats) -> Floats:
    values = np.zeros_like(places)
    for n in range(len(places)):
        x, y = int(places[n, 0]), int(places[n, 1])
        across, down = places[n, 0] - x, places[n, 1] - y
        for row, share in ((y, 1 - down), (y + 1, down)):
            for axis in range(2):
                left, right = field[row, x, axis], field[row, x + 1, axis]
                values[n, axis] += share * (left + (right - left) * across)
    return values
