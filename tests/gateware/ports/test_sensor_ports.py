"""Each sensor's port alone, at its real rate and over its whole range of addresses."""

from itertools import count

import cocotb
import numpy as np
import pytest
from amaranth import ClockDomain
from cocotb.simtime import get_sim_time
from cocotb.triggers import RisingEdge, Timer

from footfall.cosim.testbench.sensors import AerSensor, Genx320Sensor
from footfall.events.arrays import Size
from footfall.events.codecs.evt2 import Evt2Decoder
from footfall.events.errors import CheckFailedError
from footfall.gateware.ports import genx320
from footfall.gateware.ports.aer import AerPort
from footfall.spec.wire.link import AER_BUSES, SENSOR_SIZES
from tests.benches import power_up, run_bench, variable
from tests.streams import scattered


async def taken(dut, playing):
    """The events that leave the port while `playing` runs, and a while after."""
    words = []

    async def collect():
        while True:
            await RisingEdge(dut.clk)
            if dut.o__valid.value and dut.o__ready.value:
                words.append(int(dut.o__payload.value))

    dut.o__ready.value = 1
    cocotb.start_soon(collect())
    await playing
    await Timer(2, "us")
    assert {word >> 28 for word in words} == {0, 1, 8}
    return Evt2Decoder().feed(np.array(words, np.uint32))


@pytest.mark.parametrize("sensor", AER_BUSES)
def test_an_aer_port_gives_each_pixel_its_place(sensor, tmp_path):
    run_bench(AerPort(AER_BUSES[sensor], 25.5, 16), __name__, "aer", tmp_path, SENSOR=sensor)


@cocotb.test(timeout_time=1, timeout_unit="ms")
async def aer(dut):
    size = SENSOR_SIZES[variable("SENSOR")]
    sensor, events = AerSensor(dut, size.width, "pins"), scattered(0, 80, 1, 0, size)
    await power_up(dut)
    found = await taken(dut, sensor.play(events, get_sim_time("ns")))
    assert [getattr(found, a).tolist() for a in "xyp"] == [
        getattr(events, a).tolist() for a in "xyp"
    ]


def test_the_genx320_port_takes_a_full_line_of_words_at_48_mhz(tmp_path):
    run_bench(genx320.Genx320Port(16), __name__, "parallel", tmp_path)


def test_a_port_that_samples_on_the_rising_edge_fails(tmp_path, monkeypatch):
    def rising(clk_edge="pos", **options):
        return ClockDomain("pads" if clk_edge == "neg" else "pixel", **options)

    monkeypatch.setattr(genx320, "ClockDomain", rising)
    with pytest.raises(CheckFailedError, match="AssertionError"):
        run_bench(genx320.Genx320Port(16), __name__, "parallel", tmp_path)


@cocotb.test(timeout_time=1, timeout_unit="ms")
async def parallel(dut):
    sensor = Genx320Sensor(dut, "pins", started=True, filler=[kind << 28 for kind in range(9, 16)])
    events = scattered(0, 400, 30, size=Size(320, 320))
    await power_up(dut, 24.01)
    assert await taken(dut, sensor.play(events, int(events.t[-1]) + 20)) == events


def test_a_full_queue_counts_what_it_drops_and_gives_no_event_a_wrong_time(tmp_path):
    run_bench(genx320.Genx320Port(4), __name__, "overflow", tmp_path)


@cocotb.test(timeout_time=1, timeout_unit="ms")
async def overflow(dut):
    sensor = Genx320Sensor(dut, "pins", started=True, gated=True)
    events, drops = scattered(0, 600, 400, size=Size(320, 320)), []

    async def stall():
        for cycle in count():
            await RisingEdge(dut.clk)
            drops.append(int(dut.drop.value))
            dut.o__ready.value = cycle % 150 < 50 or playing.done()

    await power_up(dut, 24.01)
    playing = cocotb.start_soon(sensor.play(events, 0, speed=5))
    cocotb.start_soon(stall())
    found = await taken(dut, playing)
    rows = [set(zip(e.t, e.x, e.y, e.p, strict=True)) for e in (found, events)]
    assert rows[0] < rows[1] and len(found) + sum(drops) == len(events)
