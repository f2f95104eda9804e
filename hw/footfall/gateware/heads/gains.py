"""From a network's integers to those in its head's units: the twin of `golden.gains`."""

from typing import Any

from amaranth import C, Module, Mux, Signal, signed
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from footfall.gateware.lib.arithmetic import mux_tree
from footfall.gateware.lib.delays import delayed
from footfall.spec.heads import GAIN_BITS, GAIN_CYCLES, Head


class Gains(wiring.Component):
    """Takes a value a clock, channel by channel, and gives it `GAIN_CYCLES` later. Never stalls.

    `o` must always be ready. The product is a tree of adders, as the network has the multipliers.
    """

    i: stream.Interface
    o: stream.Interface

    def __init__(self, head: Head, values: data.StructLayout) -> None:
        self._head = head
        bits = values["value"].width + max(head.gains).bit_length() - head.gain_shift
        self.scaled = data.StructLayout({"value": signed(max(bits, 1) + 1), "last": 1})
        super().__init__(
            {"i": In(stream.Signature(values)), "o": Out(stream.Signature(self.scaled))}
        )

    def elaborate(self, platform: Any) -> Module:
        m, gains, shift = Module(), self._head.gains, self._head.gain_shift
        channel = Signal(range(len(gains)))
        with m.If(self.i.valid):
            m.d.sync += channel.eq(Mux(channel == len(gains) - 1, 0, channel + 1))
        gain = delayed(m, mux_tree(channel, [C(gain, GAIN_BITS) for gain in gains]))
        value = delayed(m, self.i.p.value)
        terms = [(value & bit.as_signed()) for bit in gain]
        place = 1
        while len(terms) > 1:
            pairs = zip(terms[::2], terms[1::2], strict=True)
            terms = [delayed(m, low + high.shift_left(place)) for low, high in pairs]
            place *= 2
        m.d.comb += [
            self.i.ready.eq(1),
            self.o.p.value.eq(delayed(m, (terms[0] + (1 << shift >> 1)).shift_right(shift))),
            self.o.p.last.eq(delayed(m, self.i.p.last, GAIN_CYCLES)),
            self.o.valid.eq(delayed(m, self.i.valid, GAIN_CYCLES, reset=True)),
        ]
        return m
