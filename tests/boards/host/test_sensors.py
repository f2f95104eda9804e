"""Sensor models on a shell's pins, with the real host code on its serial line."""

from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import cocotb
import numpy as np
import pytest
from cocotb.simtime import get_sim_time
from cocotb.task import bridge
from cocotb.triggers import Timer

from footfall.boards.host import sensor_script, session
from footfall.boards.host.link import Link
from footfall.cosim.testbench.buses import PinPort
from footfall.cosim.testbench.sensors import AerSensor, Genx320Sensor
from footfall.events.arrays import Events
from footfall.events.errors import CheckFailedError
from footfall.gateware.core import Core
from footfall.gateware.ports.shell import Shell
from footfall.golden.front_end.chain import windows
from footfall.golden.packetiser import frame_packets
from footfall.golden.unpacker import unpack
from footfall.spec.budgets import ICEBREAKER
from footfall.spec.registers import register_values
from footfall.spec.wire.words import Command, command, configure
from tests.benches import power_up, run_bench, variable
from tests.streams import FRONT_END, SENSOR, model, scattered, settings

MODEL = model()
CLOCK_MHZ = 12.5
"""A slow clock keeps the simulations short. The sensors' rates are in proportion."""
QUIET = settings(window_us=160, correlation_us=128, neighbours=1)
FLOODED = settings(window_us=100, refractory_us=0, neighbours=0)
SLOW_BIT = 24
STEP_MS = 0.002
AER_CHIPS = {"aer": 240, "davis346": 346}


def shell(sensor, bit_clocks, defaults=None, clock_mhz=CLOCK_MHZ, queue_words=32):
    defaults = defaults and register_values(FRONT_END, defaults, 0)
    return Shell(
        Core(MODEL, "frontend", ICEBREAKER, defaults=defaults),
        clock_mhz=clock_mhz,
        bit_clocks=Fraction(bit_clocks),
        buffer_bytes=256,
        sensor=sensor,
        queue_words=queue_words,
        power_step_ms=STEP_MS,
    )


async def connect(dut, bit_clocks, **options):
    """Returns the link, the sensor, and a coroutine function that plays events on it."""
    port = PinPort(dut, CLOCK_MHZ * 1e6 / bit_clocks)
    if is_aer := variable("SENSOR") in AER_CHIPS:
        sensor = AerSensor(dut, AER_CHIPS[variable("SENSOR")], settle_ns=60)
    else:
        sensor = Genx320Sensor(dut, pxclk_mhz=24, started=True, **options)
    await power_up(dut, CLOCK_MHZ)
    # A request takes four clocks to come through, and microseconds begin half a one early.
    zero_ns = get_sim_time("ns") - 300
    await Timer(10 if is_aer else 12_000, "ns")

    async def play(events):
        await sensor.play(events, zero_ns if is_aer else int(events.t[-1]) + 250)

    return Link(port), sensor, play


@pytest.mark.parametrize(("sensor", "gated"), [("davis346", 0), ("genx320", 0), ("genx320", 1)])
def test_a_sensor_gives_the_same_packets_as_replay(sensor, gated, tmp_path):
    design = shell(sensor, 2, queue_words=128)
    run_bench(design, __name__, "same_as_replay", tmp_path, SENSOR=sensor, GATED=gated)


@cocotb.test(timeout_time=6, timeout_unit="ms")
async def same_as_replay(dut):
    # A sensor that sends control words must change nothing.
    filler = [0xE000_0000, command(Command.RESET), configure(0, 100), 0xB000_0000, 0x9000_0000]
    link, sensor, play = await connect(dut, 2, gated=variable("GATED") == "1", filler=filler)
    events = scattered(7, count=120, span_us=100, start_us=0)
    events = replace(events, t=events.t + 3 * np.arange(len(events)) + 900)
    if variable("SENSOR") == "genx320":
        events = replace(events, t=events.t + 2**34 - 1100)

    async def later():
        await Timer(850, "us")
        if variable("SENSOR") == "genx320":
            # The port wakes in the middle of a line, whose bytes look like a time and an event.
            await sensor.send(bytes([0x80] * 4 + [0x01] * 5))
        await play(events)

    def host():
        assert link.open().sensor == variable("SENSOR")
        # Long enough for the code table and all three frames to cross the serial line.
        live = list(session.live(link, MODEL, QUIET, 0, seconds=1.6e-3))
        status = link.status
        return live, status, list(session.replay(link, MODEL, QUIET, 0, [events]))

    cocotb.start_soon(later())
    live, status, replayed = await bridge(host)()
    frames = list(windows([events], FRONT_END, QUIET))
    golden = [packet.to_bytes() for packet in frame_packets(frames, MODEL)]
    assert len(frames) == 3 and all(window.frame.any() for window in frames)
    assert [packet.to_bytes() for packet in live] == golden
    assert [packet.to_bytes() for packet in replayed] == golden
    kept = sum(window.kept for window in frames)
    assert (status.events, status.filtered, status.dropped) == (120, 120 - kept, 0)
    assert status.live and not link.status.live and not dut.leds.value[2]


@pytest.mark.parametrize("sensor", ["aer", "genx320"])
def test_at_ten_times_the_load_every_event_is_accounted_for(sensor, tmp_path):
    run_bench(shell(sensor, SLOW_BIT, FLOODED), __name__, "overload", tmp_path, SENSOR=sensor)


@cocotb.test(timeout_time=30, timeout_unit="ms")
async def overload(dut):
    """The board runs on its defaults. An event's column says which window it belongs to."""
    link, sensor, play = await connect(dut, SLOW_BIT)
    is_aer = variable("SENSOR") in AER_CHIPS
    t = np.arange(50, 1900, 2 if is_aer else 1 / 5.7).astype(np.int64)
    column = (t - 50) // 100 % 7
    y = np.random.default_rng(0).integers(0, SENSOR.height, len(t))
    events = Events.of(t, column * 4 + 1, y, np.arange(len(t)) % 2)
    offered = list(frame_packets(windows([events], FRONT_END, FLOODED), MODEL))
    link_us = sum(len(packet.to_bytes()) for packet in offered if packet.is_window) * 10 * SLOW_BIT
    assert link_us / CLOCK_MHZ >= 10 * np.ptp(t)

    playing = cocotb.start_soon(play(events))

    def host():
        packets = []
        while (heard := list(link.listen(2.5e-3))) or not playing.done():
            packets += heard
        return packets, link.status

    # When a board falls quiet, the host asks for its status.
    packets, status = await bridge(host)()

    assert status.events + status.dropped == len(events) and status.dropped > len(events) // 2
    assert link.reader.damaged == link.reader.lost == 0 and dut.leds.value[2]
    frames = list(unpack(packets, "pins", MODEL))
    assert status.windows == len(frames) >= 2
    assert [w.dropped for w in frames] == sorted(w.dropped for w in frames)
    assert 0 < frames[-1].dropped <= status.dropped
    for window in frames:
        number, rest = divmod(window.t_start_us - 50, 100)
        cell = (number % 7 * 4 + 1) * FRONT_END.grid.width // SENSOR.width
        assert rest == 0 and np.flatnonzero(window.frame.any(axis=(0, 1))).tolist() == [cell]
    assert not is_aer or sensor.longest_wait_ns < 500

    await bridge(link.open)()
    assert (await bridge(link.do)([command(Command.RESET)])).dropped == 0
    assert not dut.leds.value[2]


def test_the_host_plays_a_register_script(tmp_path):
    # A slow clock in name only, which makes the I2C bits short.
    design = shell("genx320", 2, clock_mhz=2)
    run_bench(design, __name__, "script", tmp_path, SENSOR="genx320")


@cocotb.test(timeout_time=5, timeout_unit="ms")
async def script(dut):
    link, sensor, _ = await connect(dut, 2)
    sensor.registers.clear()
    sensor.registers |= {0x0014: 0xB060_2003, 0x9000: 0x1234_5678}

    def play(text):
        Path("script.txt").write_text(text)
        return list(sensor_script.play(link, sensor_script.read_script(Path("script.txt"))))

    def host():
        link.open()
        with pytest.raises(CheckFailedError, match=r"script.txt:2: nothing answers at .* 0x3d"):
            play("device 0x3d\nwrite 0 0")
        with pytest.raises(CheckFailedError, match=r":1: register 0x0014 holds 0xb0602003"):
            play("check 0x14 0x30602003")
        return play(
            "check 0x14 0x30602003 0x7fffffff  # the chip's identity\n\n"
            "write 0x7E7D 0x7D7E_00FF\nwait 10\nwrite 0x9000 0xFFAB 0x0F0\nread 0x7e7d"
        )

    assert await bridge(host)() == [(0x7E7D, 0x7D7E_00FF)]
    assert sensor.registers == {0x0014: 0xB060_2003, 0x7E7D: 0x7D7E_00FF, 0x9000: 0x1234_56A8}
    assert sensor.i2c.stops == 7
