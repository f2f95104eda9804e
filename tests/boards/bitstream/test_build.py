"""`footfall build`, users' boards, and flashing."""

import json
import os
import subprocess
from dataclasses import replace

import pytest
from amaranth import Signal

from footfall import api
from footfall.boards.bitstream import builder
from footfall.boards.bitstream.clocks import _ecp5_pll
from footfall.boards.bitstream.top import Target, Top
from footfall.boards.catalog import BOARDS, find_board
from footfall.boards.host.sensor_script import read_script
from footfall.cli.main import main
from footfall.events.errors import CheckFailedError, InputError
from footfall.spec.wire.weight_image import FLASH_OFFSET
from tests.streams import model

OWN_BOARD = """
from dataclasses import replace
from footfall.boards.icebreaker import BOARD

BOARD = replace(BOARD, budget=replace(BOARD.budget, name="mine", clock_mhz={clock_mhz}))
"""
TAKEN_PIN = "BOARD = replace(BOARD, person_pin='9')"
FEW_PINS = "BOARD = replace(BOARD, sensor_pins=BOARD.sensor_pins[:12])"


def run(*arguments):
    with pytest.raises(SystemExit) as stop:
        main([str(argument) for argument in arguments])
    return stop.value.code


@pytest.mark.bitstream
@pytest.mark.parametrize(
    ("board", "design", "sensor", "least_mhz"),
    [
        ("ulx3s-25f", "frontend", "genx320", 100),
        ("icebreaker", "presence", "genx320", 24),
        ("tangnano9k", "presence", "none", 27),
    ],
)
def test_a_bitstream_meets_its_clock_is_as_estimated_and_is_cached(
    board, design, sensor, least_mhz, tmp_path, monkeypatch
):
    assert not run(
        "build", "--board", board, "--design", design, "--sensor", sensor, "-o", tmp_path
    )
    report = json.loads((tmp_path / "report.json").read_text())
    assert report["fmax_mhz"] >= report["clock_mhz"] >= least_mhz
    assert (tmp_path / report["bitstream"]).stat().st_size > 100_000
    budget = find_board(board).budget
    for name, counts in report["resources"].items():
        assert 0 < counts["used"] <= counts["available"] == getattr(budget, name)
    if design == "presence":
        assert report["latency_cycles"] / report["clock_mhz"] <= 20_000

    estimate = api.fit(board=board, design=design, sensor=sensor)
    assert (estimate["fits"], estimate["latency_cycles"]) == (True, report["latency_cycles"])
    routed = {name: counts["used"] for name, counts in report["resources"].items()}
    estimated = {name: estimate["resources"][name]["used"] for name in routed}
    assert estimated == pytest.approx(routed, rel=0.2)

    monkeypatch.setattr(subprocess, "run", None)
    assert api.build(tmp_path / "again", board=board, design=design, sensor=sensor) == report


@pytest.mark.bitstream
def test_a_board_of_ones_own_that_misses_its_clock_gets_no_bitstream(tmp_path):
    (tmp_path / "mine.py").write_text(OWN_BOARD.format(clock_mhz=96))
    with pytest.raises(CheckFailedError, match=r"Timing is not met: .* must run at 96\.0 MHz"):
        api.build(tmp_path / "out", board=tmp_path / "mine.py", design="frontend", model=model())
    assert not list((tmp_path / "out").iterdir())


def test_a_design_too_big_for_its_chip_is_named_from_the_log(tmp_path):
    log = "Info: \t ICESTORM_LC:    6100/   5280   115%\nInfo: \t SB_IO: 7/ 96 7%\nERROR: no BELs"
    with pytest.raises(CheckFailedError, match=r"needs 6100 ICESTORM_LC of 5280\. "):
        builder._run(["sh", "-c", 'echo "$0"; exit 1', log], tmp_path, "route.log")


@pytest.mark.parametrize("sensor", ["davis346", "genx320"])
@pytest.mark.parametrize("name", BOARDS)
def test_each_sensor_signal_gets_its_own_pin(name, sensor):
    board = find_board(name).clocked_for(sensor)
    platform = board.platform()
    platform.prepare(Top(Target(board=board, model=model(), design="frontend", sensor=sensor)))
    pins = {
        port.partition("_0__")[0]: pin for port, pin, _ in platform.iter_port_constraints_bits()
    }
    last = {"davis346": "d8 d9 req ack d10", "genx320": "scl sda pxclk hsync xclk pwdn reset_n"}
    signals = [f"d{n}" for n in range(8)] + last[sensor].split()
    assert tuple(pins[f"sensor_{name}"] for name in signals) == board.sensor_pins[: len(signals)]
    assert pins["person"] == board.person_pin
    counter = {board.text_pin, board.forward_pin, board.backward_pin}
    assert len(counter - {*pins.values(), *board.sensor_pins}) == 3


@pytest.mark.parametrize("mhz", [24, 60, 90, 100, 110])
def test_an_ecp5s_pll_stays_within_its_limits(mhz):
    setting = _ecp5_pll(Signal(), 25, mhz, Signal(), Signal()).parameters
    detector_mhz = 25 / setting["CLKI_DIV"]
    vco_mhz = detector_mhz * setting["CLKFB_DIV"] * setting["CLKOP_DIV"]
    assert detector_mhz >= 10 and 400 <= vco_mhz <= 800 and vco_mhz / setting["CLKOS_DIV"] == mhz


@pytest.mark.parametrize(
    ("text", "arguments", "message"),
    [
        (None, [], "there is no such board"),
        ("BOARD = 3", [], "must define BOARD"),
        ("import nothing_here", [], "fails with ModuleNotFoundError"),
        (OWN_BOARD.format(clock_mhz=25.4), [], "The nearest clock is 25.5 MHz"),
        (OWN_BOARD.format(clock_mhz=18) + FEW_PINS, ["--sensor", "genx320"], "a clock of 24 MHz"),
        (OWN_BOARD.format(clock_mhz=24) + FEW_PINS, ["--sensor", "davis346"], "15 sensor_pins"),
        (OWN_BOARD.format(clock_mhz=24), ["--baud", 12_000_000], "--baud takes 9600 to 4000000"),
        (OWN_BOARD.format(clock_mhz=24) + TAKEN_PIN, [], "does not match its platform"),
    ],
    ids=["missing", "no-board", "broken", "pll", "slow-clock", "no-d10", "baud", "pin"],
)
def test_a_bad_board_is_refused_at_once(text, arguments, message, tmp_path, capsys):
    if text:
        (tmp_path / "mine.py").write_text(text)
    board = ["--board", tmp_path / "mine.py", "--design", "frontend"]
    assert run("build", *board, *arguments, "-o", tmp_path / "out") == 2
    assert message in capsys.readouterr().err


def test_flash_calls_the_loader_for_the_board_in_the_report(tmp_path, monkeypatch):
    (bitstream := tmp_path / "frontend.bit").write_bytes(b"bits")
    (tmp_path / "report.json").write_text('{"board": "ulx3s-85f", "bitstream": "frontend.bit"}')
    monkeypatch.setenv("PATH", os.fspath(tmp_path))
    with pytest.raises(InputError, match="apt install openfpgaloader"):
        api.flash(tmp_path)

    (tool := tmp_path / "openFPGALoader").write_text('#!/bin/sh\necho "$@" >> "$0.calls"\n')
    tool.chmod(0o755)
    api.flash(tmp_path)
    api.flash(bitstream, board="icebreaker", permanent=True)
    assert tool.with_suffix(".calls").read_text().splitlines() == [
        f"--board ulx3s --write-sram {bitstream}",
        f"--board ice40_generic --write-flash --verify {bitstream}",
    ]
    for path, board, message in (
        (tmp_path, "tangnano9k", "is for ulx3s-85f"),
        (bitstream, None, "say with --board"),
        (bitstream, "icebreaker", "Add --permanent"),
    ):
        with pytest.raises(InputError, match=message):
            api.flash(path, board=board)
    for end, cause in (
        ("exit 1", "status 1"),
        ("echo Verification failed at 256 >&2", "Verification failed at 256"),
        ("printf 'Wait for CDONE '; echo FAIL >&2", "Wait for CDONE FAIL"),
        ("echo Error: block protection is set >&2", "Error: block protection is set"),
    ):
        tool.write_text(f"#!/bin/sh\necho Parse file DONE\n{end}\n")
        with pytest.raises(CheckFailedError, match=f"openFPGALoader failed: {cause}\\. "):
            api.flash(tmp_path)

    # Weights behind the bitstream cannot go into RAM.
    bitstream.write_bytes(bytes(FLASH_OFFSET + 2))
    with pytest.raises(InputError, match="Add --permanent"):
        api.flash(bitstream, board=replace(find_board("icebreaker"), loads_to_ram=True))


@pytest.mark.parametrize("line", ["poke 1 2", "write 1", "write 0x10000 0", "wait -1", "read x"])
def test_a_bad_line_of_a_register_script_is_named(line, tmp_path):
    (script := tmp_path / "start.txt").write_text(f"read 0x14\n{line}\n")
    with pytest.raises(InputError, match=r"start\.txt:2: "):
        read_script(script)


def test_list_names_every_board(capsys):
    assert not run("board", "list", "--json")
    assert list(json.loads(capsys.readouterr().out)["boards"]) == list(BOARDS)
    with pytest.raises(InputError, match="power of two"):
        replace(find_board(), buffer_bytes=1000)
