"""The ECP5 placer, on a small design that has every kind of cell."""

import json
import re
import subprocess
from types import SimpleNamespace

import numpy as np
import pytest
from amaranth import Cat, Module, Signal
from amaranth.back import rtlil
from amaranth.lib.memory import Memory

from footfall.boards.bitstream.builder import synthesise
from footfall.boards.bitstream.flows import yowasp
from footfall.boards.bitstream.placer.chip import BLOCK_RAM, LOGIC, MULTIPLIER, Chip
from footfall.boards.bitstream.placer.legalise import legalised
from footfall.boards.bitstream.placer.netlist import FLIP_FLOP, LUT, Arcs, Netlist, Units, Wires
from footfall.boards.bitstream.placer.place import lay_out, place
from footfall.boards.bitstream.placer.spread import spread
from footfall.boards.bitstream.placer.urgency import Urgency

DEVICE = "LFE5U-25F"
PINS = {"clk": "G2", "rst": "R1", "i": "T1", "o": "B2"}


def design():
    m, i, o = Module(), Signal(), Signal()
    count, shifted = Signal(30), Signal(18, reset_less=True)
    m.submodules.table = table = Memory(shape=18, depth=1024, init=range(0, 199 * 1024, 199))
    port = table.read_port()
    word, product = Signal(18), Signal(36, reset_less=True)
    m.d.comb += port.addr.eq(count[20:] ^ count[:10])
    m.d.sync += [count.eq(count + 1), word.eq(port.data), product.eq(word[:11] * shifted)]
    with m.If(count[3]):
        m.d.sync += shifted.eq(Cat(i, shifted))
    m.d.sync += o.eq(product.xor() ^ word[11:].all())
    return rtlil.convert(m, ports={"i": (i, None), "o": (o, None)})


def nextpnr(folder, *arguments):
    chip = ("--25k", "--package", "CABGA381", "--lpf", "top.lpf", "--freq", "100", "--quiet")
    subprocess.run(
        yowasp("nextpnr_ecp5", "nextpnr_ecp5", *chip, *arguments), cwd=folder, check=True
    )


def cells_in(path):
    return json.loads(path.read_text())["modules"]["top"]["cells"]


def settings_in(path):
    """What a configuration sets outside the logic tiles, other than routes."""
    blocks = [block.splitlines() for block in path.read_text().split("\n.")]
    return {
        (lines[0], line)
        for lines in blocks
        for line in lines[1:]
        if line and "PLC2" not in lines[0] and not line.startswith("arc:")
    }


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("placer")
    script = "read_rtlil top.il; synth_ecp5 -nowidelut -nolutram -json top.json"
    pins = "".join(f'LOCATE COMP "{name}" SITE "{site}";\n' for name, site in PINS.items())
    synthesise({"top.il": design(), "top.lpf": pins, "top.ys": script}, folder)
    nextpnr(folder, "--json", "top.json", "--pack-only", "--write", "packed.json")
    return folder


@pytest.mark.parametrize(
    ("device", "logic", "block_rams", "multipliers"),
    [("LFE5U-85F", 83_640, 208, 156), ("LFE5U-25F", 24_288, 56, 28)],
)
def test_a_chip_has_the_sites_of_its_data_sheet(device, logic, block_rams, multipliers):
    counts = np.bincount(Chip.of(device).kinds.ravel())
    assert (8 * counts[LOGIC], *counts[[BLOCK_RAM, MULTIPLIER]]) == (logic, block_rams, multipliers)


def test_nextpnr_routes_the_placement_and_configures_the_blocks_as_it_would_alone(folder):
    paths = folder / "packed.json", folder / "placed.json"
    assert place(*paths, device=DEVICE, clock_mhz=100, seed=1)
    # This fails if a place is not legal, or the clock is missed.
    nextpnr(folder, "--json", "placed.json", "--no-pack", "--textcfg", "ours.config")

    placed, plain = cells_in(paths[1]), json.loads((folder / "top.json").read_text())
    for name, cell in plain["modules"]["top"]["cells"].items():
        if cell["type"] in ("DP16KD", "MULT18X18D"):
            cell["attributes"]["BEL"] = placed[name]["attributes"]["BEL"]
    (folder / "plain.json").write_text(json.dumps(plain))
    nextpnr(folder, "--json", "plain.json", "--timing-allow-fail", "--textcfg", "plain.config")
    ours = settings_in(folder / "ours.config")
    assert ours == settings_in(folder / "plain.config")
    assert all(any(re.search(kind, tile) for tile, _ in ours) for kind in ("DSP", "bram_init"))


def test_spreading_unfolds_a_mesh():
    side = 40
    index = np.arange(side * side, dtype=np.int32).reshape(side, side)
    source = np.concatenate([index[:-1].ravel(), index[:, :-1].ravel()])
    sink = np.concatenate([index[1:].ravel(), index[:, 1:].ravel()])
    ones, none = np.ones(index.size, np.int32), np.zeros(0, np.int32)
    mesh = SimpleNamespace(
        units=Units(ones * LOGIC, ones * 0, ones * 0, ones * 0, ones * LUT),
        wires=Wires(source, sink, np.ones_like(source)),
        arcs=Arcs(none, none, none, np.zeros(0), np.zeros(1)),
    )
    places = spread(mesh, Chip.of(DEVICE), Urgency(mesh, 10), np.random.default_rng(0))
    # At six to a tile, neighbours in a square lattice lie 0.41 tiles apart.
    assert np.linalg.norm(places[source] - places[sink], axis=1).mean() < 0.6
    assert len(np.unique(places.round(), axis=0)) > index.size / 8


def test_placing_shortens_the_slowest_path_and_is_repeatable(folder):
    netlist, chip, sites = Netlist(cells_in(folder / "packed.json")), Chip.of(DEVICE), []
    anywhere = np.random.default_rng(5).random((len(netlist.units.kind), 2)) * 45
    scattered, timing = legalised(netlist.units, chip, anywhere), Urgency(netlist, 10)
    for _ in range(2):
        layout = lay_out(netlist, chip, 10, np.random.default_rng(5))
        sites.append(layout.site.tolist())
    before, after = (timing.paths_ns(each.x, each.y).max() for each in (scattered, layout))
    # A block RAM's output alone takes 5.8 ns.
    assert 5.8 < after < 9 < before - 1
    assert sites[0] == sites[1]
    for half in (LUT, FLIP_FLOP):
        own = layout.site[netlist.units.halves & half > 0]
        assert len(set(own)) == len(own)
    assert len(set(sites[0])) < len(sites[0]), "no flip-flop shares an unrelated LUT's cell"


@pytest.mark.parametrize("kind", [LOGIC, MULTIPLIER])
def test_a_chip_without_room_is_left_to_nextpnr(folder, kind):
    netlist, chip = Netlist(cells_in(folder / "packed.json")), Chip.of(DEVICE)
    chip.kinds.flat[np.flatnonzero(chip.kinds == kind)[5 * (kind == LOGIC) :]] = 0
    assert lay_out(netlist, chip, 10, np.random.default_rng(0)) is None
