"""A packed netlist as arrays: what is placed, what connects it, and where time passes."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from graphlib import TopologicalSorter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from footfall.boards.bitstream.placer.chip import BLOCK_RAM, LOGIC, MULTIPLIER

Cells = dict[str, dict[str, Any]]
Indices = NDArray[np.int32]

_KINDS = {
    "TRELLIS_COMB": LOGIC,
    "TRELLIS_FF": LOGIC,
    "DP16KD": BLOCK_RAM,
    "MULT18X18D": MULTIPLIER,
}
LUT, FLIP_FLOP, BOTH = 1, 2, 3
"""The halves of a logic cell. A flip-flop has an input of its own, so they need not be related."""

_HALVES = {"TRELLIS_COMB": LUT, "TRELLIS_FF": FLIP_FLOP}
_CLOCK_TO_OUT_NS = {"TRELLIS_FF": 0.52, "DP16KD": 5.83}
_SETUP_NS = {"TRELLIS_FF": 0.1, "DP16KD": 0.3}
_LUT_NS, _INTO_CARRY_NS, _OUT_OF_CARRY_NS, _CARRY_NS, _MULTIPLIER_NS = 0.24, 0.45, 0.44, 0.036, 3.93
"""Those of speed grade 6. They only steer the placement: the router has the last word."""


class Units(NamedTuple):
    """A unit is a hard block, or a LUT and the flip-flop that it feeds, or either alone.

    Flip-flops share an `enable` with the rest of their slice, and a clock and reset (`control`)
    with their tile; 0 is for a unit with none, and control 1 is the most usual. A carry chain's
    units are consecutive: `chain` is its length for the first, -1 for the others, and 0 for a unit
    outside any. `halves` are those of a cell that it takes.
    """

    kind: Indices
    enable: Indices
    control: Indices
    chain: Indices
    halves: Indices


class Wires(NamedTuple):
    """Each routed connection, from one unit to another, and the sinks on its net."""

    source: Indices
    sink: Indices
    fanout: Indices

    @property
    def weight(self) -> NDArray[np.floating]:
        """What a tile of each wire's length costs. The sinks of a net share much of its route."""
        return self.fanout**-0.5


class Arcs(NamedTuple):
    """Timing from net to net, in topological order, through a `wire` (or -1) and a cell.

    Net 0 stands for the clock edge that ends every path. `launch_ns` is by net.
    """

    start: Indices
    end: Indices
    wire: Indices
    delay_ns: NDArray[np.float64]
    launch_ns: NDArray[np.float64]


class Netlist:
    """`unit_of` maps each cell that is placed here to its unit. Pins and clocks stay nextpnr's."""

    def __init__(self, cells: Cells) -> None:
        self._cells = {name: cell for name, cell in cells.items() if cell["type"] in _KINDS}
        self._drivers = {
            net: name for name, cell in self._cells.items() for _, net in _ports(cell, "output")
        }
        self.unit_of: dict[str, int] = {}
        self.units = self._group()
        self.wires, self.arcs = self._connect()

    def _driver(self, cell: dict[str, Any], port: str) -> str | None:
        return self._drivers.get(_net(cell, port))

    def _group(self) -> Units:
        cells = self._cells
        rows: list[list[int]] = []
        before = {name: self._driver(cell, "FCI") for name, cell in cells.items()}
        after = {previous: name for name, previous in before.items() if previous}
        for name, cell in cells.items():
            if before[name] or self._driver(cell, "DI"):
                continue
            chain = [name]
            while chain[-1] in after:
                chain.append(after[chain[-1]])
            for member in chain:
                self.unit_of[member] = len(rows)
                length = len(chain) * (len(chain) > 1) if member == name else -1
                rows.append([_KINDS[cell["type"]], 0, 0, length, _HALVES.get(cell["type"], BOTH)])
        classes: defaultdict[tuple[Any, ...], int] = defaultdict(lambda: len(classes) + 1)
        for name, cell in cells.items():
            if cell["type"] == "TRELLIS_FF":
                unit = self.unit_of[name] = self.unit_of[self._driver(cell, "DI") or name]
                option = cell["parameters"].get
                enable = (_net(cell, "CE"), option("CEMUX"), option("GSR"))
                modes = (option("CLKMUX"), option("LSRMUX"), option("SRMODE"))
                control = (_net(cell, "CLK"), _net(cell, "LSR"), *modes)
                rows[unit][1:3] = classes[enable], classes[control]
                rows[unit][4] |= FLIP_FLOP
        units = Units(*np.array(rows, np.int32).T.copy())
        usual = np.bincount(units.control)[1:].argmax() + 1
        units.control[:] = np.where(units.control == usual, 1, units.control + (units.control > 0))
        return units

    def _connect(self) -> tuple[Wires, Arcs]:
        wires: list[tuple[int, int, int]] = []
        arcs: list[tuple[int, int, int, float]] = []
        launch_ns = np.zeros(max(self._drivers) + 1)
        # A LUT with no inputs is a constant, which has no timing and pulls on nothing.
        constants = {name for name, cell in self._cells.items() if not any(_ports(cell, "input"))}
        for name, cell in self._cells.items():
            outputs = list(_ports(cell, "output"))
            for _, net in outputs:
                launch_ns[net] = _CLOCK_TO_OUT_NS.get(cell["type"], 0)
            for port, net in _ports(cell, "input"):
                driver, wire = self._drivers.get(net), -1
                if driver is None or driver in constants or port.startswith("CLK"):
                    continue
                if port not in ("FCI", "DI"):
                    wire = len(wires)
                    wires.append((self.unit_of[driver], self.unit_of[name], net))
                if cell["type"] in _SETUP_NS:
                    arcs.append((net, 0, wire, _SETUP_NS[cell["type"]]))
                else:
                    arcs += _through(cell["type"], port, net, wire, outputs)
        needs = defaultdict(list)
        for start, end, _, _ in arcs:
            needs[end].append(start)
        rank = {net: n for n, net in enumerate(TopologicalSorter(needs).static_order())}
        arcs.sort(key=lambda arc: rank[arc[0]])
        fanouts = Counter(net for _, _, net in wires)
        routed = np.array([(a, b, fanouts[net]) for a, b, net in wires], np.int32)
        table = np.array(arcs)
        starts, ends, through = table[:, :3].astype(np.int32).T.copy()
        return Wires(*routed.T.copy()), Arcs(starts, ends, through, table[:, 3].copy(), launch_ns)


def _through(
    cell_type: str, port: str, net: int, wire: int, outputs: list[tuple[str, int]]
) -> Iterator[tuple[int, int, int, float]]:
    for output, end in outputs:
        if cell_type == "MULT18X18D":
            yield net, end, wire, _MULTIPLIER_NS
        elif port == "FCI":
            yield net, end, wire, _CARRY_NS if output == "FCO" else _OUT_OF_CARRY_NS
        else:
            yield net, end, wire, _INTO_CARRY_NS if output == "FCO" else _LUT_NS


def _net(cell: dict[str, Any], port: str) -> Any:
    return next(iter(cell["connections"].get(port, ())), None)


def _ports(cell: dict[str, Any], direction: str) -> Iterator[tuple[str, int]]:
    for port, nets in cell["connections"].items():
        if cell["port_directions"][port] == direction:
            yield from ((port, net) for net in nets if isinstance(net, int))
