"""A board that starts with no host: it powers its sensor up, and plays it a script from ROM."""

from fractions import Fraction
from pathlib import Path

import cocotb
import pytest
from cocotb.simtime import get_sim_time
from cocotb.task import bridge
from cocotb.triggers import Timer

from footfall.boards.host import sensor_script, session
from footfall.boards.host.link import Link
from footfall.cosim.testbench.buses import PinPort
from footfall.cosim.testbench.sensors import GENX320_SCRIPT, Genx320Sensor
from footfall.events.errors import CheckFailedError, InputError
from footfall.gateware.core import Core
from footfall.gateware.ports.shell import Shell
from footfall.golden.front_end.chain import windows
from footfall.golden.packetiser import frame_packets
from footfall.spec.budgets import ICEBREAKER
from footfall.spec.registers import register_values
from tests.benches import blinks, power_up, run_bench, variable
from tests.streams import FRONT_END, model, scattered, settings

CLOCK_MHZ = 0.8
"""As slow as the I2C bridge allows, so that the milliseconds of power-up can be real."""
MODEL, SETTINGS = model(), settings(neighbours=1)
SCRIPT = "write 0x1000 0x12345678\nwait 2001\nwrite 0x1000 0xfedcba98 0x0ff000ff\n" + GENX320_SCRIPT


def run(bench, folder, script, step_ms=10, **variables):
    (folder / "script.txt").write_text(script)
    design = Shell(
        Core(MODEL, "frontend", ICEBREAKER, defaults=register_values(FRONT_END, SETTINGS, 0)),
        clock_mhz=CLOCK_MHZ,
        bit_clocks=Fraction(2),
        buffer_bytes=256,
        sensor="genx320",
        script=sensor_script.read_rom(folder / "script.txt"),
        power_step_ms=step_ms,
    )
    run_bench(design, __name__, bench, folder, **variables)


def test_a_board_starts_its_sensor_and_sends_the_golden_packets(tmp_path):
    run("alone", tmp_path, SCRIPT)


@cocotb.test(timeout_time=120, timeout_unit="ms")
async def alone(dut):
    port, sensor = PinPort(dut, CLOCK_MHZ * 1e6 / 2), Genx320Sensor(dut, pxclk_mhz=2 * CLOCK_MHZ)
    events = scattered(0, 100, 3500)
    playing = cocotb.start_soon(sensor.play(events, int(events.t[0]) + 4200))
    await power_up(dut, CLOCK_MHZ)
    stops_ms = []
    while len(stops_ms) < 2:
        await dut.i2c__pull_sda.value_change
        await Timer(1, "ns")
        stops_ms += [get_sim_time("ms")] * (sensor.i2c.stops - len(stops_ms))
    await playing

    # After the wait, reading the register takes 0.75 ms.
    assert 2.75 < stops_ms[1] - stops_ms[0] < 5 and sensor.registers[0x1000] == 0x1ED4_5698
    packets = list(frame_packets(windows([events], FRONT_END, SETTINGS), MODEL))
    golden = b"".join(packet.to_bytes() for packet in packets)
    while port.sink.count() < len(golden):
        await Timer(1, "ms")
    assert len(packets) == 3 and port.sink.read_nowait() == golden


@pytest.mark.parametrize("fault", ["deaf", "identity"])
def test_a_sensor_that_fails_its_script_shows_on_the_leds_and_to_the_host(fault, tmp_path):
    script = GENX320_SCRIPT if fault == "identity" else "write 0x1000 0\n"
    run("failure", tmp_path, script, step_ms=0.1, FAULT=fault)


@cocotb.test(timeout_time=100, timeout_unit="ms")
async def failure(dut):
    link = Link(PinPort(dut, CLOCK_MHZ * 1e6 / 2))
    sensor = Genx320Sensor(dut, pxclk_mhz=2 * CLOCK_MHZ, started=True)
    sensor.registers[0x14] ^= 0x0100_0000
    sensor.i2c.answers = variable("FAULT") != "deaf"
    await power_up(dut, CLOCK_MHZ)
    await Timer(2, "ms")
    await sensor.play(scattered(0, 20, 100), 0)
    assert sensor.i2c.stops == 1 and await blinks(dut)

    def host():
        assert link.open().script_failed and not link.status.events
        with pytest.raises(CheckFailedError, match="did not answer its script"):
            next(session.live(link, MODEL, SETTINGS, 0))
        sensor.i2c.answers = True
        Path("again.txt").write_text("read 0x14")
        list(sensor_script.play(link, sensor_script.read_script(Path("again.txt"))))
        assert not link.status.error

    await bridge(host)()
    assert not await blinks(dut)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("write 0x8018 3", r":1: this makes data valid while HSYNC is low.* 0x1 of 0x8018"),
        ("write 0x8000 0xea1\nwrite 0x8000 1 1", r":1: this inverts PXCLK"),
        ("write 0x7044 0\nwrite 0x7044 2", r":2: this chooses another format"),
        ("# nothing yet", "has no steps"),
    ],
)
def test_a_script_that_the_port_cannot_work_with_is_refused(text, message, tmp_path):
    (script := tmp_path / "script.txt").write_text(text)
    with pytest.raises(InputError, match=message):
        sensor_script.read_rom(script)
    script.write_text(f"{text}\nWRITE 0x8018, 0\nwrite 0x8000 0 0x800\nwrite 0x7044 0")
    assert sensor_script.read_rom(script)
    with pytest.raises(InputError, match="Add --sensor genx320"):
        sensor_script.read_rom(script, "aer")


def test_a_script_too_long_for_any_rom_is_refused(tmp_path):
    (script := tmp_path / "script.txt").write_text("write 0x1000 0\n" * 5001)
    with pytest.raises(InputError, match="about 5000 writes"):
        sensor_script.read_rom(script)
