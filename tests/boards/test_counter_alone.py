"""A counter at its pins, with no host: power-up, the script, people, and the pulses and text."""

from fractions import Fraction
from pathlib import Path

import cocotb
from cocotb.simtime import get_sim_time
from cocotb.triggers import FallingEdge, RisingEdge, Timer
from cocotbext.uart import UartSink

from footfall import api
from footfall.boards.host.sensor_script import read_rom
from footfall.cosim.testbench.buses import PinPort
from footfall.cosim.testbench.sensors import GENX320_SCRIPT, Genx320Sensor
from footfall.events.arrays import Size
from footfall.events.recording import Recording
from footfall.gateware.core import Core
from footfall.gateware.ports.shell import Shell
from footfall.runner.pipeline import Pipeline
from footfall.runner.tracking import built_in
from footfall.spec.budgets import ULX3S_85F
from footfall.spec.registers import register_values
from tests.benches import power_up, run_bench
from tests.counters import BLOB_OPTIONS, TWO_IN_ONE_OUT, blob_detector, walking_blobs

CLOCK_MHZ, STEP_MS, SPEED = 0.8, 0.1, 10
"""So that the text and the pulses can have their real lengths, all else is slow or short."""
SENSOR, EVENTS = Size(320, 320), walking_blobs(TWO_IN_ONE_OUT)


def test_a_board_counts_by_itself(tmp_path):
    model, options = blob_detector(), api.Options(**BLOB_OPTIONS)
    stages = api.Stages(count_lines=[(160, 0, 160, 319), (140, 200, 140, 0)])
    pipeline = Pipeline.of(model, options=options, stages=stages, design="counter")
    powers_up_with = built_in(pipeline, options.settings(model.front_end, SENSOR))
    defaults = register_values(model.front_end, *powers_up_with)
    # With its clock gated, the sensor sends no filler.
    (tmp_path / "script.txt").write_text(GENX320_SCRIPT.replace("0x6a1", "0x16a1"))
    design = Shell(
        Core(model, "counter", ULX3S_85F, defaults=defaults),
        clock_mhz=CLOCK_MHZ,
        bit_clocks=Fraction(2),
        buffer_bytes=256,
        sensor="genx320",
        script=read_rom(tmp_path / "script.txt"),
        power_step_ms=STEP_MS,
    )
    run_bench(design, __name__, "alone", tmp_path)

    recording = Recording.of(EVENTS, SENSOR, name="sent.ffp")
    on_host = api.detect(recording, model=model, options=options, stages=stages)
    assert list(api.detect(tmp_path / "sent.ffp", model=model)) == list(on_host)


async def measure(pin, lengths_ms):
    while True:
        await RisingEdge(pin)
        rose_ms = get_sim_time("ms")
        await FallingEdge(pin)
        lengths_ms.append(round(get_sim_time("ms") - rose_ms, 3))


@cocotb.test(timeout_time=200, timeout_unit="ms")
async def alone(dut):
    link = PinPort(dut, CLOCK_MHZ * 1e6 / 2)
    sensor = Genx320Sensor(dut, pxclk_mhz=2 * CLOCK_MHZ, step_ms=STEP_MS)
    await power_up(dut, CLOCK_MHZ)
    text, forward, backward = UartSink(dut.readout__text, baud=9600), [], []
    cocotb.start_soon(measure(dut.readout__forward, forward))
    cocotb.start_soon(measure(dut.readout__backward, backward))
    await sensor.play(EVENTS, int(EVENTS.t[-1]) + 40_000, speed=SPEED)
    await Timer(30, "ms")

    first, *_, last, rest = text.read_nowait().decode().split("\r\n")
    assert (first, last, rest) == ("0,0,0,0,0,0,0,0,0", "0,2,1,0,2,0,0,0,0", "")
    assert (forward, backward) == ([10, 10], [10])
    assert dut.person.value and not int(dut.leds.value) >> 2
    Path("sent.ffp").write_bytes(link.sink.read_nowait())
