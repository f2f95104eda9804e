"""From nextpnr's packed netlist to a placed one: spread, legalise and anneal."""

import json
from pathlib import Path

import numpy as np

from footfall.boards.bitstream.placer.anneal import anneal
from footfall.boards.bitstream.placer.chip import BLOCK_RAM, MULTIPLIER, Chip
from footfall.boards.bitstream.placer.legalise import legalised
from footfall.boards.bitstream.placer.moves import Layout
from footfall.boards.bitstream.placer.netlist import Netlist
from footfall.boards.bitstream.placer.spread import spread
from footfall.boards.bitstream.placer.urgency import Urgency


def place(packed: Path, placed: Path, *, device: str, clock_mhz: float, seed: int) -> bool:
    """Copy a netlist that nextpnr has packed, with a place for each cell but pins and clocks.

    Gives False, and writes nothing, if the chip is too full for this placer.
    """
    design, chip = json.loads(packed.read_text()), Chip.of(device)
    cells = design["modules"]["top"]["cells"]
    netlist = Netlist(cells)
    layout = lay_out(netlist, chip, 1000 / clock_mhz, np.random.default_rng(seed))
    if layout is None:
        return False
    for name, unit in netlist.unit_of.items():
        cells[name]["attributes"]["BEL"] = chip.bel(int(layout.site[unit]), cells[name]["type"])
    # nextpnr drops a port that has no bits, but needs a hard block's unused inputs to tie them off.
    for cell in cells.values():
        cell["connections"] = {port: bits or ["x"] for port, bits in cell["connections"].items()}
    placed.write_text(json.dumps(design))
    return True


def lay_out(
    netlist: Netlist, chip: Chip, period_ns: float, rng: np.random.Generator
) -> Layout | None:
    kinds = netlist.units.kind
    if any((kinds == kind).sum() > (chip.kinds == kind).sum() for kind in (BLOCK_RAM, MULTIPLIER)):
        return None
    urgency = Urgency(netlist, period_ns)
    layout = legalised(netlist.units, chip, spread(netlist, chip, urgency, rng))
    if layout is not None:
        anneal(layout, netlist, chip, urgency, rng)
    return layout
