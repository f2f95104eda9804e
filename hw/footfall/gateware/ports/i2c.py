"""An I2C controller that is driven a byte at a time."""

import math
from fractions import Fraction
from typing import Any

from amaranth import Cat, Module, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.cdc import FFSynchronizer
from amaranth.lib.wiring import In, Out

from footfall.gateware.lib.divider import Divider
from footfall.spec.wire.link import I2cByte

I2C_PINS = wiring.Signature(
    {"scl": In(1, init=1), "sda": In(1, init=1), "pull_scl": Out(1), "pull_sda": Out(1)}
)
I2C_BYTE = data.StructLayout({name: 8 if name == "data" else 1 for name in I2cByte._fields})

I2C_KHZ = 100
_STRETCH_BITS = 12
"""A target may hold the clock low for 2**12 quarter periods, which is 10 ms."""


class I2cBridge(wiring.Component):
    """Plays each `I2cByte`, and takes it from `i` when it is done.

    `data` holds the last four bytes that were read, the first on top. `failed` says that a
    byte was not acknowledged or the clock stuck low. A dead bus therefore never hangs the link.
    """

    def __init__(self, clock_mhz: float) -> None:
        self._quarter_clocks = Fraction(math.ceil(clock_mhz * 1000 / I2C_KHZ / 4))
        super().__init__(
            {
                "pins": Out(I2C_PINS),
                "i": In(stream.Signature(I2C_BYTE)),
                "data": Out(32),
                "failed": Out(1),
            }
        )

    pins: Any
    i: stream.Interface
    data: Signal
    failed: Signal

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        scl, sda = Signal(), Signal()
        m.submodules.scl = FFSynchronizer(self.pins.scl, scl, init=1)
        m.submodules.sda = FFSynchronizer(self.pins.sda, sda, init=1)
        m.submodules.quarter = quarter = Divider(self._quarter_clocks)

        # A byte is 11 symbols: start, 8 bits, acknowledge, stop. Each sets SDA to one level while
        # SCL is low and to a second while it is high, and they differ only for start and stop.
        byte, symbol = self.i.payload, Signal(range(11))
        is_start, is_ack, is_stop = symbol == 0, symbol == 9, symbol == 10
        sent = Cat(1, byte.data[::-1], ~byte.read | byte.stop, 0).bit_select(symbol, 1)
        stretched = Signal(_STRETCH_BITS + 1)
        was_low = Signal()

        with m.FSM():
            with m.State("idle"):
                m.d.sync += symbol.eq(~byte.start)
                with m.If(self.i.valid):
                    m.d.sync += self.failed.eq(self.failed & ~byte.first)
                    m.next = "set"
            with m.State("set"), m.If(quarter.tick):
                m.d.sync += self.pins.pull_sda.eq(~sent)
                m.next = "rise"
            with m.State("rise"), m.If(quarter.tick):
                m.d.sync += [self.pins.pull_scl.eq(0), stretched.eq(0), was_low.eq(0)]
                m.next = "sample"
            with m.State("sample"), m.If(quarter.tick):
                m.d.sync += [stretched.eq(stretched + 1), was_low.eq(~scl)]
                with m.If(stretched[-1]):
                    m.d.sync += [self.failed.eq(1), self.pins.pull_sda.eq(0)]
                    m.next = "done"
                with m.Elif(scl & ~was_low):
                    with m.If(is_start | is_stop):
                        m.d.sync += self.pins.pull_sda.eq(is_start)
                    with m.Elif(~is_ack & byte.read):
                        m.d.sync += self.data.eq(Cat(sda, self.data))
                    with m.Elif(is_ack & sda & ~byte.read):
                        m.d.sync += self.failed.eq(1)
                    m.next = "fall"
            with m.State("fall"), m.If(quarter.tick):
                m.d.sync += [self.pins.pull_scl.eq(~is_stop), symbol.eq(symbol + 1)]
                m.next = "set"
                with m.If(is_stop | is_ack & ~byte.stop):
                    m.next = "done"
            with m.State("done"):
                m.d.comb += self.i.ready.eq(1)
                m.next = "idle"
        return m
