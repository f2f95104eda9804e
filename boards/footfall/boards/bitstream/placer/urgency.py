"""Timing as the placer sees it: a wire pulls harder for as long as it lies on a slow path."""

from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

from footfall.boards.bitstream.placer.netlist import Arcs, Netlist

_PERIOD_SHARE = 0.85
"""Paths are pulled in to this share of the period, and the rest is for the router's detours."""

_LEAST, _MOST = 0.004, 4.0


class Urgency:
    """`stiffness` is what each wire costs for the square of its length in tiles."""

    def __init__(self, netlist: Netlist, period_ns: float) -> None:
        self._netlist, self._period_ns = netlist, period_ns
        self.stiffness = np.full(len(netlist.wires.source), _LEAST)

    def update(self, x: NDArray[Any], y: NDArray[Any], *, cold: bool) -> None:
        """Once `cold`, a wire keeps its urgency: were it let go, its path would turn slow again."""
        paths_ns = self.paths_ns(x, y)
        # While most paths are too slow, only the slowest of them stand out.
        goal_ns = max(_PERIOD_SHARE * self._period_ns, np.quantile(paths_ns, 0.95))
        growth = np.clip(paths_ns / goal_ns, 1 if cold else 0.8, 1.25) ** 3
        self.stiffness = np.clip(self.stiffness * growth, _LEAST, _MOST)

    def paths_ns(self, x: NDArray[Any], y: NDArray[Any]) -> NDArray[np.float64]:
        """The slowest path through each wire, with the units at these tiles."""
        source, sink, _ = self._netlist.wires
        tiles = np.abs(x[source] - x[sink]) + np.abs(y[source] - y[sink])
        # As fitted to routed designs. The first tiles cost most: long routes are faster.
        return _paths(self._netlist.arcs, 0.7 + 0.053 * tiles + 0.065 * np.minimum(tiles, 4))


@njit(cache=True, nogil=True)
def _paths(arcs: Arcs, wires_ns: NDArray[np.float64]) -> NDArray[np.float64]:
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
