"""The UART against cocotbext-uart, and the I2C bridge against a target."""

from fractions import Fraction
from typing import Any

import cocotb
import pytest
from amaranth import Module
from amaranth.lib import stream, wiring
from cocotb.triggers import FallingEdge, RisingEdge, Timer
from cocotbext.uart import UartSink, UartSource

from footfall.cosim.testbench.buses import I2cTarget
from footfall.gateware.link.uart import UartReceiver, UartTransmitter
from footfall.gateware.ports.i2c import I2cBridge
from footfall.spec.wire.link import BAUD, I2cByte
from tests.benches import power_up, run_bench, variable

DATA = bytes([0, 0xFF, 0x55, 0xAA, 0x01, 0x80, 0xFE, 0x7F, 0, 0, 0xFF, 0xFF, 0x3C])


class Uart(wiring.Component):
    def __init__(self, bit_clocks):
        self.ends = UartReceiver(bit_clocks), UartTransmitter(bit_clocks)
        receiving = {"rx": wiring.In(1), "o": wiring.Out(stream.Signature(8))}
        super().__init__(receiving | dict(self.ends[1].signature.members))

    def elaborate(self, platform: Any):
        m = Module()
        m.submodules += self.ends
        receiver, transmitter = self.ends
        m.d.comb += [self.o.valid.eq(receiver.o.valid), self.o.payload.eq(receiver.o.payload)]
        wiring.connect(m, wiring.flipped(self.i), transmitter.i)
        m.d.comb += [receiver.rx.eq(self.rx), self.tx.eq(transmitter.tx)]
        return m


@pytest.mark.parametrize("clock_mhz", [18, 25.5, 27, 100])
def test_uart_at_each_boards_clock(clock_mhz, tmp_path):
    design = Uart(Fraction(clock_mhz * 1e6 / BAUD).limit_denominator(16))
    run_bench(design, __name__, "uart", tmp_path, CLOCK_MHZ=clock_mhz)


@cocotb.test(timeout_time=1, timeout_unit="ms")
async def uart(dut):
    dut.rx.value, dut.i__valid.value = 1, 0
    await power_up(dut, float(variable("CLOCK_MHZ")))
    received = bytearray()

    async def collect():
        while True:
            await RisingEdge(dut.o__valid)
            await FallingEdge(dut.clk)
            if dut.o__valid.value:
                received.append(int(dut.o__payload.value))

    cocotb.start_soon(collect())
    # A glitch is no byte, and neither is a break, which has no stop bit.
    for low_ns in (60, 3300):
        dut.rx.value = 0
        await Timer(low_ns, "ns")
        dut.rx.value = 1
        await Timer(5, "us")
    for error in (0.975, 1, 1.025):
        source = UartSource(dut.rx, BAUD * error)
        await source.write(DATA)
        await source.wait()
    await Timer(1, "us")
    assert received == 3 * DATA

    await RisingEdge(dut.clk)
    sinks = [UartSink(dut.tx, BAUD * error) for error in (0.975, 1.025)]
    for byte in DATA:
        dut.i__payload.value, dut.i__valid.value = byte, 1
        await RisingEdge(dut.clk)
        while not dut.i__ready.value:
            await RisingEdge(dut.clk)
    dut.i__valid.value = 0
    await Timer(8, "us")
    assert [sink.read_nowait() for sink in sinks] == [DATA, DATA]


def test_i2c_timing_stretching_and_a_stuck_clock(tmp_path):
    run_bench(I2cBridge(2), __name__, "i2c", tmp_path)


@cocotb.test(timeout_time=40, timeout_unit="ms")
async def i2c(dut):
    target = I2cTarget(dut, "pins", stretch_ns=14_000)
    target.registers = {0x0102: 0x8001_7FFE}
    dut.i__valid.value = 0
    await power_up(dut, 2)

    async def play(*sent):
        for byte in sent:
            dut.i__payload.value, dut.i__valid.value = byte.word & 0xFFF, 1
            await RisingEdge(dut.i__ready)
            await RisingEdge(dut.clk)
        dut.i__valid.value = 0
        await RisingEdge(dut.clk)

    address, read = I2cByte(0x78, first=True, start=True), I2cByte(read=True)
    await play(address, I2cByte(1), I2cByte(2), I2cByte(0x79, start=True), read, read, read)
    await play(read._replace(stop=True))
    assert (dut.data.value, dut.failed.value, target.stops) == (0x8001_7FFE, 0, 1)
    assert min(target.shortest_ns.values()) >= 4700

    target.stretch_ns = 10**9
    await play(address, I2cByte(1, stop=True))
    assert dut.failed.value
