"""`footfall build`, users' boards, and flashing."""

import json
import os
import subprocess
from dataclasses import replace

import pytest

from footfall import api
from footfall.boards.bitstream import builder
from footfall.boards.bitstream.top import Target, Top
from footfall.boards.catalog import BOARDS, find_board
from footfall.boards.host.sensor_script import read_script
from footfall.cli.main import main
from footfall.events.errors import CheckFailedError, InputError
from tests.streams import model

OWN_BOARD = """
from dataclasses import replace
from footfall.boards.icebreaker import BOARD

BOARD = replace(BOARD, budget=replace(BOARD.budget, name="mine", clock_mhz={clock_mhz}))
"""
TAKEN_PIN = "BOARD = replace(BOARD, person_pin='9')"


def run(*arguments):
    with pytest.raises(SystemExit) as stop:
        main([str(argument) for argument in arguments])
    return stop.value.code


@pytest.mark.bitstream
@pytest.mark.parametrize(
    ("board", "design", "sensor", "least_mhz"),
    [
        ("ulx3s-85f", "frontend", "none", 100),
        ("icebreaker", "frontend", "genx320", 24),
        ("icebreaker", "presence", "none", 24),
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
        assert report["latency_cycles"] / report["clock_mhz"] <= 10_000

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


@pytest.mark.parametrize("sensor", ["aer", "genx320"])
@pytest.mark.parametrize("name", BOARDS)
def test_each_sensor_signal_gets_its_own_pin(name, sensor):
    board = find_board(name)
    platform = board.platform()
    platform.prepare(Top(Target(board=board, model=model(), design="frontend", sensor=sensor)))
    pins = {
        port.partition("_0__")[0]: pin for port, pin, _ in platform.iter_port_constraints_bits()
    }
    last = ["sensor_d8", "sensor_d9", "sensor_req", "sensor_ack"]
    last = last if sensor == "aer" else ["sensor_scl", "sensor_sda", "pxclk", "sensor_hsync"]
    assert [pins[f"sensor_d{n}"] for n in range(8)] + [pins[name] for name in last] == [
        *board.sensor_pins
    ]
    assert pins["person"] == board.person_pin


@pytest.mark.parametrize(
    ("text", "arguments", "message"),
    [
        (None, [], "there is no such board"),
        ("BOARD = 3", [], "must define BOARD"),
        ("import nothing_here", [], "fails with ModuleNotFoundError"),
        (OWN_BOARD.format(clock_mhz=25.4), [], "The nearest clock is 25.5 MHz"),
        (OWN_BOARD.format(clock_mhz=18), ["--sensor", "genx320"], "needs a clock of 24 MHz"),
        (OWN_BOARD.format(clock_mhz=24), ["--baud", 12_000_000], "--baud takes 9600 to 4000000"),
        (OWN_BOARD.format(clock_mhz=24) + TAKEN_PIN, [], "does not match its platform"),
    ],
    ids=["missing", "no-board", "broken", "pll", "slow-clock", "baud", "pin"],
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
        f"--board ice40_generic --write-flash {bitstream}",
    ]
    for path, board, message in (
        (tmp_path, "tangnano9k", "is for ulx3s-85f"),
        (bitstream, None, "say with --board"),
        (bitstream, "icebreaker", "Add --permanent"),
    ):
        with pytest.raises(InputError, match=message):
            api.flash(path, board=board)
    tool.write_text("#!/bin/sh\nexit 1\n")
    with pytest.raises(CheckFailedError, match="openFPGALoader failed"):
        api.flash(tmp_path)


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
