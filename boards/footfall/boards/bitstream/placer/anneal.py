"""Simulated annealing, in which a wire pulls harder for as long as it lies on a slow path."""

import json
from pathlib import Path

import numpy as np
from numba import njit
from numpy.typing import NDArray
from scipy.ndimage import distance_transform_edt

from footfall.boards.bitstream.placer import moves
from footfall.boards.bitstream.placer.chip import CELLS_PER_TILE, LOGIC, MULTIPLIER, Chip
from footfall.boards.bitstream.placer.moves import Layout, Springs
from footfall.boards.bitstream.placer.netlist import FLIP_FLOP, LUT, Arcs, Indices, Netlist, Units

_TEMPERATURES = np.geomspace(50, 0.3, 180)
_COLD = 2.5
_WANTED_SUCCESS = 0.25
_LEAST_REACH = np.array([2, 3, 18])
"""In tiles, for each kind of move. Rows of hard blocks are 24 tiles apart."""

_PERIOD_SHARE = 0.85
"""Paths are pulled in to this share of the period, and the rest is for the router's detours."""

_URGENCY = (0.004, 4.0)
"""The least and the most stiffness that timing gives a wire."""


def place(packed: Path, placed: Path, *, device: str, clock_mhz: float, seed: int) -> bool:
    """Copy a netlist that nextpnr has packed, with a place for each cell but pins and clocks.

    Gives False, and writes nothing, if the chip is too full for this placer.
    """
    design, chip = json.loads(packed.read_text()), Chip.of(device)
    cells = design["modules"]["top"]["cells"]
    netlist, rng = Netlist(cells), np.random.default_rng(seed)
    layout = scattered(netlist.units, chip, rng)
    if layout is None:
        return False
    anneal(layout, netlist, chip, 1000 / clock_mhz, rng)
    for name, unit in netlist.unit_of.items():
        cells[name]["attributes"]["BEL"] = chip.bel(int(layout.site[unit]), cells[name]["type"])
    # nextpnr drops a port that has no bits, but needs a hard block's unused inputs to tie them off.
    for cell in cells.values():
        cell["connections"] = {port: bits or ["x"] for port, bits in cell["connections"].items()}
    placed.write_text(json.dumps(design))
    return True


def anneal(
    layout: Layout, netlist: Netlist, chip: Chip, period_ns: float, rng: np.random.Generator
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

    # The sinks of a net share much of its route.
    weight, urgency = by_spring(wires.fanout**-0.5), np.full(len(wires.source), _URGENCY[0])
    reach = np.full(3, float(max(chip.kinds.shape)))
    for temperature in _TEMPERATURES:
        # Timing costs by the square, so that a register settles between its two neighbours, and a
        # hard block can leave the registers around it for a distant one.
        springs = Springs(first, other, weight, by_spring(urgency))
        luck = int(rng.integers(1 << 62))
        tiles = reach.astype(np.int32)
        success = moves.sweep(layout, units, springs, movers, nearest, tiles, temperature, luck)
        reach = np.clip(reach * (1 - _WANTED_SUCCESS + success), _LEAST_REACH, layout.width)
        paths_ns = path_delays(netlist.arcs, wire_delays(layout, netlist))
        # While most paths are too slow, only the slowest of them stand out.
        goal_ns = max(_PERIOD_SHARE * period_ns, np.quantile(paths_ns, 0.95))
        # Once cold, a wire keeps its urgency: were it let go, its path would turn slow again.
        least = 0.8 if temperature > _COLD else 1
        urgency = np.clip(urgency * np.clip(paths_ns / goal_ns, least, 1.25) ** 3, *_URGENCY)


def wire_delays(layout: Layout, netlist: Netlist) -> NDArray[np.float64]:
    """In ns, as fitted to routed designs. The first tiles cost most: long routes are faster."""
    source, sink, _ = netlist.wires
    tiles = np.abs(layout.x[source] - layout.x[sink]) + np.abs(layout.y[source] - layout.y[sink])
    return 0.7 + 0.053 * tiles + 0.065 * np.minimum(tiles, 4)


@njit(cache=True, nogil=True)
def path_delays(arcs: Arcs, wires_ns: NDArray[np.float64]) -> NDArray[np.float64]:
    """The slowest path through each wire."""
    arrival, remaining = arcs.launch_ns.copy(), np.zeros(len(arcs.launch_ns))
    delays = arcs.delay_ns + np.where(arcs.wire >= 0, wires_ns[arcs.wire], 0)
    for n in range(len(delays)):
        arrival[arcs.end[n]] = max(arrival[arcs.end[n]], arrival[arcs.start[n]] + delays[n])
    paths = np.zeros(len(wires_ns))
    for n in range(len(delays) - 1, -1, -1):
        onwards = delays[n] + remaining[arcs.end[n]]
        remaining[arcs.start[n]] = max(remaining[arcs.start[n]], onwards)
        if arcs.wire[n] >= 0:
            paths[arcs.wire[n]] = max(paths[arcs.wire[n]], arrival[arcs.start[n]] + onwards)
    return paths


def _nearest(chip: Chip) -> Indices:
    tables = np.zeros((MULTIPLIER + 1, chip.kinds.size), np.int32)
    for kind in range(LOGIC, MULTIPLIER + 1):
        places = distance_transform_edt(
            chip.kinds != kind, return_distances=False, return_indices=True
        )
        tables[kind] = np.ravel_multi_index(places, chip.kinds.shape).ravel()
    return tables


def scattered(units: Units, chip: Chip, rng: np.random.Generator) -> Layout | None:
    """A legal layout at random, if there is room. Chains go first, as they need runs of tiles, and
    flip-flops that can share a tile come together."""
    kinds, count = chip.kinds.ravel(), len(units.kind)
    layout = Layout(
        chip.kinds.shape[1],
        kinds,
        np.zeros(len(kinds), np.bool_),
        np.full(len(kinds) * CELLS_PER_TILE, -1, np.int32),
        np.full(len(kinds) * CELLS_PER_TILE, -1, np.int32),
        np.zeros(count, np.int32),
        np.zeros(count, np.int16),
        np.zeros(count, np.int16),
    )
    order = np.lexsort((units.enable, -units.control, -units.halves, -units.chain))
    fits = _scatter(layout, units, order[units.chain[order] >= 0], rng.permutation(len(kinds)))
    return layout if fits else None


@njit(cache=True, nogil=True)
def _scatter(
    layout: Layout, units: Units, order: NDArray[np.int64], tiles: NDArray[np.int64]
) -> bool:
    turn = 0
    for unit in order:
        length, halves = max(units.chain[unit], 1), units.halves[unit]
        single = units.kind[unit] == LOGIC and length == 1
        for _ in range(len(tiles) * CELLS_PER_TILE):
            turn += 1 if single else CELLS_PER_TILE
            tile = tiles[turn // CELLS_PER_TILE % len(tiles)]
            site = tile * CELLS_PER_TILE + turn % CELLS_PER_TILE * single
            last = (site + length - 1) // CELLS_PER_TILE
            suits = (layout.kinds[tile : last + 1] == units.kind[unit]).all()
            taken = halves & LUT and (layout.luts[site : site + length] >= 0).any()
            taken = taken or (halves & FLIP_FLOP and layout.flip_flops[site] >= 0)
            if suits and not taken and moves.allows(layout, units, unit, site):
                break
        else:
            return False
        layout.joined[tile:last] = True
        for n in range(length):
            moves.put(layout, unit + n, site + n, units.halves[unit + n])
    return True
