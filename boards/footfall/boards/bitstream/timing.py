"""Time the paths that nextpnr leaves out, from the delays that it writes as SDF.

nextpnr 0.11.1 takes an iCE40 multiplier for a register. On Gowin it has no delays for multipliers,
for the second port of a block RAM, or for the cells at the ends of a carry chain.
"""

import re
from collections import defaultdict
from collections.abc import Iterable
from graphlib import TopologicalSorter
from itertools import product
from typing import Any

Pin = tuple[str, str]
"""A cell and its port."""

_CLOCK: Pin = ("", "")
"""Every register's output follows this."""

_ICE40_MULTIPLIER_NS, _ICE40_MULTIPLIER_CLOCK_TO_OUT_NS = 10.84, 4.58
"""The slowest of any mode, from Project IceStorm."""

_GOWIN_NS = {"MULT": 9.0, "ALU": 1.2, "LUT": 1.2}
"""Allowances, by the start of a cell's type. Gowin's own figures are smaller, but are not open."""

_SLOWEST = r"\([\d.-]+:[\d.-]+:([\d.-]+)\)"


def slowest_path(sdf: str, cells: dict[str, Any]) -> tuple[float, str]:
    """The longest time from a clock edge to the next register, in ns, and the cell it ends at.

    `cells` are those of the synthesised netlist. All clocks are taken for one, with no skew.
    """
    sdf = sdf.replace("\\", "")
    arcs: defaultdict[Pin, dict[Pin, float]] = defaultdict(dict)
    inputs: defaultdict[str, set[str]] = defaultdict(set)
    outputs: defaultdict[str, set[str]] = defaultdict(set)
    for *pins, ps in re.findall(rf"INTERCONNECT (\S+)/(\S+) (\S+)/(\S+) {_SLOWEST}", sdf):
        arcs[pins[2], pins[3]][pins[0], pins[1]] = float(ps) / 1000
        outputs[pins[0]].add(pins[1])
        inputs[pins[2]].add(pins[3])

    for section in sdf.split("(CELLTYPE ")[2:]:
        kind, name = section.split('"')[1], section.split("(INSTANCE ")[1].partition(")\n")[0]
        if kind == "ICESTORM_DSP":
            parameters = cells[name.removesuffix("_DSP")]["parameters"]
            own = _ice40_multiplier(parameters, inputs[name], outputs[name])
        else:
            own = _cell(kind, section, inputs[name], outputs[name])
        for start, end, ns in own:
            arcs[name, end][_CLOCK if _is_clock(start) else (name, start)] = ns

    arrival = {_CLOCK: 0.0}
    for pin in TopologicalSorter(arcs).static_order():
        if times := [arrival[start] + ns for start, ns in arcs[pin].items() if start in arrival]:
            arrival[pin] = max(times)
    last = max(arrival, key=arrival.__getitem__)
    return arrival[last], last[0]


def _is_clock(port: str) -> bool:
    return "CLK" in port or port == "CLOCK"


def _cell(
    kind: str, section: str, inputs: set[str], outputs: set[str]
) -> Iterable[tuple[str, str, float]]:
    """A cell's delays from port to port. Its set-up times lead to ports of their own."""
    found = re.findall(rf"IOPATH (\S+) (\S+) {_SLOWEST}", section)
    delays = [(start, end, float(ps) / 1000) for start, end, ps in found]
    yield from delays
    for port, ps in re.findall(rf"SETUPHOLD \(posedge (\S+)\) \(\w+ \S+\) {_SLOWEST}", section):
        yield port, f"{port} set up", float(ps) / 1000
    if launches := [ns for start, _, ns in delays if _is_clock(start)]:
        untimed = outputs - {end for _, end, _ in delays}
        yield from (("CLK", port, max(launches)) for port in untimed)
    for prefix, ns in _GOWIN_NS.items():
        if kind.startswith(prefix) and not delays:
            data = (port for port in inputs if not _is_clock(port))
            yield from ((start, end, ns) for start, end in product(data, outputs))


def _ice40_multiplier(
    parameters: dict[str, str], inputs: set[str], outputs: set[str]
) -> Iterable[tuple[str, str, float]]:
    def setting(name: str) -> int:
        return int(parameters.get(name, "0"), 2)

    for port in inputs:
        if re.fullmatch(r"[A-D]_\d+", port):
            yield "CLK" if setting(f"{port[0]}_REG") else port, "result", _ICE40_MULTIPLIER_NS
    # Output 1 is the accumulator's register, and 3 is the product, which may have one.
    product_is_registered = setting("PIPELINE_16x16_MULT_REG1") or setting(
        "PIPELINE_16x16_MULT_REG2"
    )
    chosen = {setting(f"{half}OUTPUT_SELECT") for half in ("TOP", "BOT")}
    if chosen <= ({1, 3} if product_is_registered else {1}):
        yield from (("CLK", port, _ICE40_MULTIPLIER_CLOCK_TO_OUT_NS) for port in outputs)
    else:
        yield from (("result", port, 0) for port in outputs)
