"""From a raw head's values to their payload: the twin of `spec.wire.packets.result_payload`."""

from typing import Any

from amaranth import Module, Signal, signed
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from footfall.gateware.lib.streams import BYTE


class Serialiser(wiring.Component):
    """Gives each value on `i` as `value_bytes` bytes on `o`, lowest first, from a clock later."""

    i: stream.Interface
    o: stream.Interface

    def __init__(self, values: data.StructLayout, value_bytes: int) -> None:
        self._value_bytes = value_bytes
        super().__init__({"i": In(stream.Signature(values)), "o": Out(stream.Signature(BYTE))})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        value, last = Signal(signed(8 * self._value_bytes)), Signal()
        left = Signal(range(self._value_bytes))
        m.d.comb += [
            self.i.ready.eq(~self.o.valid | self.o.ready & (left == 0)),
            self.o.p.data.eq(value),
            self.o.p.last.eq(last & (left == 0)),
        ]
        with m.If(self.i.ready):
            m.d.sync += [
                self.o.valid.eq(self.i.valid),
                value.eq(self.i.p.value),
                last.eq(self.i.p.last),
                left.eq(self._value_bytes - 1),
            ]
        with m.Elif(self.o.ready):
            m.d.sync += [value.eq(value >> 8), left.eq(left - 1)]
        return m
