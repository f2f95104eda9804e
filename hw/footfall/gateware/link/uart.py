"""A serial line of 8 data bits, no parity and one stop bit."""

from fractions import Fraction
from typing import Any

from amaranth import Cat, Module, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.cdc import FFSynchronizer
from amaranth.lib.wiring import In, Out

from footfall.gateware.lib.divider import Divider


class UartReceiver(wiring.Component):
    """Gives each byte for one clock, in the middle of its stop bit, if that bit is high."""

    def __init__(self, bit_clocks: Fraction) -> None:
        self._bit_clocks = bit_clocks
        super().__init__({"rx": In(1, init=1), "o": Out(stream.Signature(8, always_ready=True))})

    rx: Signal
    o: stream.Interface

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        line = Signal()
        m.submodules.line = FFSynchronizer(self.rx, line, init=1)
        m.submodules.bit = bit = Divider(self._bit_clocks)

        # The start bit is the first zero to reach the bottom, so no counter is needed.
        shift = Signal(9, reset_less=True)
        busy = Signal()
        m.d.comb += [bit.restart.eq(~busy), self.o.payload.eq(shift[1:])]
        with m.If(~busy):
            m.d.sync += [busy.eq(~line), shift.eq(-1)]
        with m.Elif(bit.tick):
            m.d.sync += shift.eq(Cat(shift[1:], line))
            with m.If(~shift[0]):
                m.d.comb += self.o.valid.eq(line)
                m.d.sync += busy.eq(0)
            with m.Elif(shift.all() & line):
                # A glitch, not a start bit.
                m.d.sync += busy.eq(0)
        return m


class UartTransmitter(wiring.Component):
    """Sends bytes back to back while there are any."""

    def __init__(self, bit_clocks: Fraction) -> None:
        self._bit_clocks = bit_clocks
        super().__init__({"i": In(stream.Signature(8)), "tx": Out(1, init=1)})

    i: stream.Interface
    tx: Signal

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.bit = bit = Divider(self._bit_clocks)

        # The stop bit is the last one in the register, which then holds zero.
        shift = Signal(9)
        loaded, empty = Signal(), Signal(init=1)
        m.d.comb += self.i.ready.eq(empty)
        with m.If(empty):
            with m.If(self.i.valid):
                m.d.sync += [shift.eq(Cat(self.i.payload, 1)), loaded.eq(1), empty.eq(0)]
        with m.Elif(bit.tick & loaded):
            m.d.sync += [self.tx.eq(0), loaded.eq(0)]
        with m.Elif(bit.tick):
            m.d.sync += [self.tx.eq(shift[0]), shift.eq(shift[1:]), empty.eq(shift[1:] == 0)]
        return m
