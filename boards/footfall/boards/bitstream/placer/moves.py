"""The annealer's inner loop: legal moves, and what they do to the weighted length of the wires."""

from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from footfall.boards.bitstream.placer.chip import CELLS_PER_TILE, LOGIC
from footfall.boards.bitstream.placer.netlist import BOTH, FLIP_FLOP, LUT, Indices, Units

CELL, CHAIN, BLOCK = range(3)
"""The kinds of move. Each has a reach of its own."""

_ROUNDS = 40
_EXTRA_TILES = 3
"""A run of tiles may grow by this much, so that it does not cut a chain at its target."""


class Layout(NamedTuple):
    """`luts` and `flip_flops` have the unit in that half of each site, or -1. `site`, `x` and `y`
    are each unit's place.

    `kinds` is by tile, as is `joined`, which says that a carry chain goes on into the next.
    """

    width: int
    kinds: NDArray[np.int8]
    joined: NDArray[np.bool_]
    luts: Indices
    flip_flops: Indices
    site: Indices
    x: NDArray[np.int16]
    y: NDArray[np.int16]


class Springs(NamedTuple):
    """Unit `u` is drawn to each of `other[first[u]:first[u + 1]]`.

    A spring that spans d tiles costs `weight * d + stiffness * d**2`.
    """

    first: Indices
    other: Indices
    weight: NDArray[np.float32]
    stiffness: NDArray[np.float32]


@njit(cache=True, nogil=True, inline="always")
def put(layout: Layout, unit: int, site: int, halves: int) -> None:
    if halves & LUT:
        layout.luts[site] = unit
    if halves & FLIP_FLOP:
        layout.flip_flops[site] = unit
    if unit >= 0:
        layout.site[unit] = site
        layout.y[unit], layout.x[unit] = divmod(site // CELLS_PER_TILE, layout.width)


@njit(cache=True, nogil=True)
def _swap(layout: Layout, here: int, there: int, halves: int) -> None:
    for half, occupants in ((LUT, layout.luts), (FLIP_FLOP, layout.flip_flops)):
        if halves & half:
            unit, other = occupants[here], occupants[there]
            put(layout, unit, there, half)
            put(layout, other, here, half)


@njit(cache=True, nogil=True, inline="always")
def allows(layout: Layout, units: Units, unit: int, site: int) -> bool:
    """Whether `unit` may replace the flip-flop at `site`."""
    if unit < 0 or units.control[unit] == 0:
        return True
    beside = layout.flip_flops[site ^ 1]
    if beside >= 0 and units.enable[beside] != units.enable[unit]:
        return False
    first = site - site % CELLS_PER_TILE
    for near in range(first, first + CELLS_PER_TILE):
        other = layout.flip_flops[near]
        if near != site and other >= 0:
            return units.control[other] == units.control[unit]
    return True


@njit(cache=True, nogil=True, inline="always", fastmath=True)
def _stretch(springs: Springs, n: int, before: int, after: int) -> float:
    slope = springs.weight[n] + springs.stiffness[n] * np.float32(before + after)
    return slope * np.float32(after - before)


@njit(cache=True, nogil=True, inline="always", fastmath=True)
def _change(
    layout: Layout, springs: Springs, unit: int, dx: int, dy: int, movers: tuple[int, ...]
) -> np.float32:
    """The cost of moving `unit`. Its wires to the other `movers` of a swap keep their length."""
    total, (a, b, c, d) = np.float32(0), movers
    if unit >= 0:
        x, y = np.int32(layout.x[unit]), np.int32(layout.y[unit])
        for n in range(np.uint32(springs.first[unit]), np.uint32(springs.first[unit + 1])):
            other = np.uint32(springs.other[n])
            across, down = x - layout.x[other], y - layout.y[other]
            before, after = abs(across) + abs(down), abs(across + dx) + abs(down + dy)
            stays = (other != a) & (other != b) & (other != c) & (other != d)
            total += _stretch(springs, n, before, after if stays else before)
    return total


@njit(cache=True, nogil=True, inline="always")
def _move_one(
    layout: Layout, units: Units, springs: Springs, unit: int, target: int, allowance: float
) -> bool:
    """Swap the halves of two cells that `unit` takes, or both if it meets a unit that does."""
    site, halves = layout.site[unit], units.halves[unit]
    if layout.luts[target] == layout.flip_flops[target] >= 0:
        halves = BOTH
    lut = other_lut = flip_flop = other_flip_flop = -1
    if halves & LUT:
        lut, other_lut = layout.luts[site], layout.luts[target]
        if (lut >= 0 and units.chain[lut] != 0) or (other_lut >= 0 and units.chain[other_lut] != 0):
            return False
    if halves & FLIP_FLOP:
        flip_flop, other_flip_flop = layout.flip_flops[site], layout.flip_flops[target]
        if not allows(layout, units, flip_flop, target):
            return False
        if not allows(layout, units, other_flip_flop, site):
            return False
    y, x = divmod(target // CELLS_PER_TILE, layout.width)
    dx, dy = x - layout.x[unit], y - layout.y[unit]
    movers = lut, flip_flop, other_lut, other_flip_flop
    change = _change(layout, springs, lut, dx, dy, movers)
    change += _change(layout, springs, other_lut, -dx, -dy, movers)
    if flip_flop != lut:
        change += _change(layout, springs, flip_flop, dx, dy, movers)
    if other_flip_flop != other_lut:
        change += _change(layout, springs, other_flip_flop, -dx, -dy, movers)
    if change > allowance:
        return False
    _swap(layout, site, target, halves)
    return True


@njit(cache=True, nogil=True, fastmath=True)
def _run_change(layout: Layout, springs: Springs, here: int, there: int, tiles: int) -> float:
    """The cost of moving a run of tiles. Wires within it keep their length."""
    (y, x), (to_y, to_x) = divmod(here, layout.width), divmod(there, layout.width)
    dx, dy, total = to_x - x, to_y - y, 0.0
    for site in range(here * CELLS_PER_TILE, (here + tiles) * CELLS_PER_TILE):
        lut, flip_flop = layout.luts[site], layout.flip_flops[site]
        for unit in (lut, flip_flop if flip_flop != lut else np.int32(-1)):
            if unit < 0:
                continue
            for n in range(springs.first[unit], springs.first[unit + 1]):
                other_x, other_y = layout.x[springs.other[n]], layout.y[springs.other[n]]
                if other_y == y and x <= other_x < x + tiles:
                    continue
                across, down = layout.x[unit] - other_x, y - other_y
                before = abs(across) + abs(down)
                if other_y == to_y and to_x <= other_x < to_x + tiles:
                    # The other end moves the other way, and counts this wire again.
                    after = abs(across + 2 * dx) + abs(down + 2 * dy)
                    total += _stretch(springs, n, before, after) / 2
                else:
                    total += _stretch(springs, n, before, abs(across + dx) + abs(down + dy))
    return total


@njit(cache=True, nogil=True)
def _move_run(layout: Layout, springs: Springs, here: int, there: int, allowance: float) -> bool:
    """Swap whole tiles, which is always legal if neither run cuts a chain."""
    while layout.joined[here - 1]:
        here -= 1
    while layout.joined[there - 1]:
        there -= 1
    tiles, extra = 1, 0
    while layout.joined[here + tiles - 1] or layout.joined[there + tiles - 1]:
        extra += not layout.joined[here + tiles - 1]
        if layout.kinds[here + tiles] != LOGIC or layout.kinds[there + tiles] != LOGIC:
            return False
        tiles += 1
    if extra > _EXTRA_TILES or abs(here - there) < tiles:
        return False
    change = _run_change(layout, springs, here, there, tiles)
    if change + _run_change(layout, springs, there, here, tiles) > allowance:
        return False
    for a in range(here, here + tiles):
        b = a + there - here
        layout.joined[a], layout.joined[b] = layout.joined[b], layout.joined[a]
        for z in range(CELLS_PER_TILE):
            _swap(layout, a * CELLS_PER_TILE + z, b * CELLS_PER_TILE + z, BOTH)
    return True


@njit(cache=True, nogil=True, fastmath=True)
def sweep(
    layout: Layout,
    units: Units,
    springs: Springs,
    movers: Indices,
    nearest: Indices,
    reach: Indices,
    temperature: float,
    seed: int,
) -> NDArray[np.float64]:
    """Try to move each of `movers` `_ROUNDS` times. Gives each kind of move's share of success.

    `nearest[kind, tile]` is the closest tile of that kind.
    """
    tried, taken = np.full(3, 1e-9), np.zeros(3)
    height, state = len(layout.kinds) // layout.width, np.uint64(seed)
    for _ in range(_ROUNDS):
        for unit in movers:
            state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
            luck = np.int64(state >> np.uint64(16))
            move = BLOCK if units.kind[unit] != LOGIC else CHAIN if units.chain[unit] else CELL
            # A flip-flop with a rare reset suits few tiles, so at times it takes its own along.
            if (
                move == CELL
                and units.control[unit] > 1
                and state >> np.uint64(13) & np.uint64(7) == 0
            ):
                move = CHAIN
            span = 2 * reach[move] + 1
            x = layout.x[unit] + ((luck >> 36) * span >> 12) - reach[move]
            y = layout.y[unit] + ((luck >> 24 & 4095) * span >> 12) - reach[move]
            if not (0 <= x < layout.width and 0 <= y < height):
                continue
            tile, here = nearest[units.kind[unit], y * layout.width + x], layout.site[unit]
            if tile == here // CELLS_PER_TILE:
                continue
            allowance = -temperature * np.log(np.float32((luck & 0xFFFFF) + 1) / (1 << 20))
            tried[move] += 1
            if move == CHAIN:
                taken[move] += _move_run(layout, springs, here // CELLS_PER_TILE, tile, allowance)
            else:
                target = tile * CELLS_PER_TILE + (luck >> 20 & 7) * (move == CELL)
                taken[move] += _move_one(layout, units, springs, unit, target, allowance)
    return taken / tried
