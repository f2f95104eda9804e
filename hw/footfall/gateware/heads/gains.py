"""From a network's integers to those in its head's units: the twin of `golden.gains`."""

from typing import Any

from amaranth import C, Module, signed
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from footfall.compiler.plan.heads import scaled_bits
from footfall.gateware.lib.arithmetic import mux_tree
from footfall.gateware.lib.delays import delayed
from footfall.gateware.network.adders import multiply
from footfall.spec.heads import GAIN_BITS, GAIN_CYCLES, Head


class Gains(wiring.Component):
    """Takes a value and its channel each clock, and gives it `GAIN_CYCLES` later. Never stalls.

    `o` must always be ready. The product is a tree of adders, as the network has the multipliers.
    """

    i: stream.Interface
    o: stream.Interface

    def __init__(self, head: Head, values: data.StructLayout) -> None:
        self._head = head
        bits = scaled_bits(head, values["value"].width)
        self.scaled = data.StructLayout({"value": signed(bits), "last": 1})
        super().__init__(
            {"i": In(stream.Signature(values)), "o": Out(stream.Signature(self.scaled))}
        )

    def elaborate(self, platform: Any) -> Module:
        m, gains, shift = Module(), self._head.gains, self._head.gain_shift
        gain = delayed(m, mux_tree(self.i.p.channel, [C(gain, GAIN_BITS) for gain in gains]))
        product = multiply(m, delayed(m, self.i.p.value), gain)
        m.d.comb += [
            self.i.ready.eq(1),
            self.o.p.value.eq(delayed(m, (product + (1 << shift >> 1)).shift_right(shift))),
            self.o.p.last.eq(delayed(m, self.i.p.last, GAIN_CYCLES)),
            self.o.valid.eq(delayed(m, self.i.valid, GAIN_CYCLES, reset=True)),
        ]
        return m
