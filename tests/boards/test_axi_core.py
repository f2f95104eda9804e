"""The exported Verilog under cocotbext-axi."""

import itertools
import logging
import re

import cocotb
import numpy as np
import pytest
from cocotb.clock import Clock
from cocotb.triggers import ClockCycles
from cocotbext.axi import (
    AxiLiteBus,
    AxiLiteMaster,
    AxiResp,
    AxiStreamBus,
    AxiStreamSink,
    AxiStreamSource,
)

from footfall.boards.axi_core import write_verilog
from footfall.events.arrays import Size
from footfall.events.codecs import evt2, evt3, evt21
from footfall.gateware.ports.axi import WAITING_WRITES, Address
from footfall.golden.front_end.chain import windows
from footfall.golden.packetiser import frame_packets, result_packet
from footfall.runner.detector import Detector
from footfall.runner.options import Options
from footfall.spec.budgets import ULX3S_85F
from footfall.spec.registers import REGISTER_MAP, register_values
from footfall.spec.wire.words import Command, command, configure
from tests.benches import run_bench, variable
from tests.graphs import random_model
from tests.streams import scattered
from tests.vector_words import random_evt3, random_evt21

SENSOR = Size(64, 40)


def model_for(design):
    return random_model(1, "presence" if design == "presence" else "detector", grid=(16, 16))


@pytest.mark.parametrize(
    ("design", "words"), [("frontend", "evt21"), ("detector", "evt2"), ("presence", "evt3")]
)
def test_an_exported_core_gives_the_golden_packets(design, words, tmp_path):
    write_verilog(model_for(design), design, ULX3S_85F, tmp_path / "core.v", words=words)
    verilog, count = re.subn(
        rf"module footfall_{design}\(", "module top(", (tmp_path / "core.v").read_text()
    )
    assert count == 1
    run_bench(verilog, __name__, "axi", tmp_path, DESIGN=design, WORDS=words)


def stream(words):
    if words == "evt21":
        data = random_evt21(1, SENSOR)
        return data, evt21.Evt21Decoder().feed(data), 3000
    if words == "evt3":
        data = random_evt3(1, SENSOR, highs=(4095, 0), count=80)
        return data, evt3.Evt3Decoder().feed(data), 3000
    events = scattered(1, count=200, size=SENSOR)
    data = evt2.Evt2Encoder().feed(events)
    # An IMU sample has the type of a command, and the reserved type C that of a register's write.
    others = [command(what) for what in Command] + [configure(0, 100)]
    others += [kind << 28 | 0x123_4567 for kind in range(16) if kind not in (0, 1, 8)]
    return np.insert(data, 10 * np.arange(1, len(others) + 1), others), events, 4000


@cocotb.test(timeout_time=2, timeout_unit="ms")
async def axi(dut):
    logging.getLogger("cocotb.top").setLevel(logging.WARNING)
    design = variable("DESIGN")
    model, (data, events, window_us) = model_for(design), stream(variable("WORDS"))
    options = Options(window_us=window_us, rotate=90, refractory_us=0, neighbours=1, min_score=0.4)
    how, golden = (
        options.settings(model.front_end, SENSOR),
        Detector(model, backend="golden", min_score=options.min_score),
    )
    frames = list(windows([events], model.front_end, how))
    packets = [result_packet(n, w, golden.find(w), model) for n, w in enumerate(frames)]
    packets = list(frame_packets(frames, model)) if design == "frontend" else packets
    assert len(frames) == 2 and frames[0].kept

    Clock(dut.aclk, 10, "ns", impl="gpi").start(start_high=False)
    dut.aresetn.value = 0
    await ClockCycles(dut.aclk, 2)
    source = AxiStreamSource(AxiStreamBus.from_prefix(dut, "s_axis"), dut.aclk)
    sink = AxiStreamSink(AxiStreamBus.from_prefix(dut, "m_axis"), dut.aclk)
    bus = AxiLiteMaster(AxiLiteBus.from_prefix(dut, "s_axil"), dut.aclk)
    await ClockCycles(dut.aclk, 2)
    dut.aresetn.value = 1

    async def settle():
        while not await bus.read_dword(Address.STATE) & 1:
            await ClockCycles(dut.aclk, 50)

    values = register_values(model.front_end, how, golden.min_logit)
    for number, register in enumerate(REGISTER_MAP):
        await bus.write_dword(4 * number, values.get(register.name, 0) % 2**32)
    await settle()
    for number, register in enumerate(REGISTER_MAP):
        assert await bus.read_dword(4 * number) == values.get(register.name, 0) % 2**32
    assert await bus.read_dword(Address.IDENTITY) == packets[-1].header["identity"]
    assert (await bus.read(0x200, 4)).resp == AxiResp.SLVERR
    assert (await bus.write(Address.IDENTITY, bytes(4))).resp == AxiResp.SLVERR
    assert (await bus.write(0, bytes(2))).resp == AxiResp.SLVERR

    rng = np.random.default_rng(0)
    channels = [source, sink, bus.write_if.w_channel, bus.write_if.b_channel, bus.read_if.r_channel]
    for paused in (False, True):
        for channel in channels * paused:
            channel.set_pause_generator(itertools.cycle(rng.random(97) < 0.4))
        await bus.write_dword(Address.CONTROL, command(Command.RESET))
        await source.send(data.tobytes())
        await source.wait()
        await bus.write_dword(Address.CONTROL, command(Command.FLUSH))
        for packet in packets:
            assert bytes((await sink.recv()).tdata) == packet.to_bytes()
        await settle()
        assert sink.empty() and await bus.read_dword(Address.EVENTS) == len(events)
        assert await bus.read_dword(Address.KEPT) == sum(window.kept for window in frames)

    # With nobody reading the packets, the bus refuses writes and does not hang.
    sink.clear_pause_generator()
    sink.pause = True
    status = command(Command.STATUS).to_bytes(4, "little")
    answers = [(await bus.write(Address.CONTROL, status)).resp for _ in range(WAITING_WRITES + 8)]
    assert answers == sorted(answers) and answers[-1] == AxiResp.SLVERR
    sink.pause = False
    await settle()
    assert sink.count() == answers.count(AxiResp.OKAY) >= WAITING_WRITES
