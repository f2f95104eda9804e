"""A word-serial AER bus, as on a DAVIS, with timestamps made here."""

import math
from fractions import Fraction
from typing import Any

from amaranth import C, Cat, Module, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.cdc import FFSynchronizer
from amaranth.lib.wiring import In, Out

from footfall.gateware.lib.divider import Divider
from footfall.gateware.ports.sensor_queue import SensorQueue
from footfall.spec.wire.link import AerBus
from footfall.spec.wire.words import TIME_BITS, TIME_LOW_BITS, WordType

SETTLE_NS = 40
"""The address may trail its request by this long."""


def aer_pins(bus: AerBus) -> wiring.Signature:
    return wiring.Signature({"data": In(bus.bits), "req_n": In(1, init=1), "ack_n": Out(1, init=1)})


class AerPort(wiring.Component):
    """Four-phase handshakes in; EVT2 words out, with a time word every 64 us.

    A request is always acknowledged, whatever `o` does.
    """

    def __init__(self, bus: AerBus, clock_mhz: float, depth: int) -> None:
        self._bus, self._clock_mhz, self._depth = bus, clock_mhz, depth
        super().__init__(
            {"pins": Out(aer_pins(bus)), "o": Out(stream.Signature(32)), "drop": Out(1)}
        )

    pins: Any
    o: stream.Interface
    drop: Signal

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.queue = queue = SensorQueue(self._depth)
        wiring.connect(m, queue.o, wiring.flipped(self.o))
        m.d.comb += self.drop.eq(queue.drop)

        m.submodules.microsecond = microsecond = Divider(
            Fraction(self._clock_mhz).limit_denominator(1000)
        )
        low, high = Signal(TIME_LOW_BITS), Signal(TIME_BITS - TIME_LOW_BITS, init=-1)
        carry, time_due, time_sent = Signal(init=1), Signal(), Signal()
        m.d.sync += [Cat(low, carry).eq(low + microsecond.tick), time_due.eq(carry)]
        m.d.sync += time_sent.eq(time_due)
        with m.If(carry):
            m.d.sync += high.eq(high + 1)

        # Only the request is synchronised. It comes through later than the address, which then
        # holds still until the acknowledgement.
        req_n, address = Signal(), Signal(self._bus.bits, reset_less=True)
        stages = 2 + math.ceil(SETTLE_NS * self._clock_mhz / 1000)
        m.submodules.request = FFSynchronizer(self.pins.req_n, req_n, init=1, stages=stages)
        m.d.sync += address.eq(self.pins.data)

        column = address[1:-1]
        row, has_row = Signal(len(column), reset_less=True), Signal()
        x, y = (row, column) if self._bus.transposed else (column, row)
        padding = C(0, 11 - len(row))
        with m.If(time_due):
            m.d.comb += [queue.i.valid.eq(1), queue.i.payload.eq(high | WordType.TIME_HIGH << 28)]
        with m.Else():
            m.d.comb += queue.i.payload.eq(Cat(y, padding, x, padding, low, address[0]))
        with m.If(req_n):
            m.d.sync += self.pins.ack_n.eq(1)
        with m.Elif(self.pins.ack_n & ~(carry | time_due | time_sent)):
            m.d.sync += self.pins.ack_n.eq(0)
            with m.If(address[-1]):
                m.d.comb += queue.i.valid.eq(has_row)
            with m.Else():
                m.d.sync += [row.eq(address), has_row.eq(1)]
        return m
