"""From a presence head's values to the payload of a decision: the twin of `golden.presence`."""

from typing import Any

from amaranth import Module, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from footfall.gateware.lib.arithmetic import mux_tree, saturated
from footfall.gateware.lib.streams import BYTE
from footfall.gateware.registers import REGISTERS
from footfall.spec.heads import LOGIT_BITS


class Decider(wiring.Component):
    """Takes a value a clock on `i`, and gives a byte of `person` and the 16-bit logit on `o`.

    The next frame's values must wait until those have left. `person` holds the last decision.
    """

    i: stream.Interface
    o: stream.Interface
    registers: Any
    person: Signal

    def __init__(self, values: data.StructLayout) -> None:
        super().__init__(
            {
                "i": In(stream.Signature(values)),
                "o": Out(stream.Signature(BYTE)),
                "registers": In(REGISTERS),
                "person": Out(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        best = Signal.like(self.i.p.value)
        fresh, whole, sent = Signal(init=1), Signal(), Signal(range(3))
        with m.If(self.i.valid):
            m.d.sync += fresh.eq(self.i.p.last)
            with m.If(fresh | (self.i.p.value > best)):
                m.d.sync += best.eq(self.i.p.value)
        m.d.sync += whole.eq(self.i.valid & self.i.p.last)

        logit = Signal(LOGIT_BITS)
        m.d.comb += [
            self.i.ready.eq(1),
            logit.eq(saturated(best, LOGIT_BITS)),
            self.o.p.data.eq(mux_tree(sent, [self.person, logit[:8], logit[8:]])),
            self.o.p.last.eq(sent[1]),
        ]
        with m.If(whole):
            person = logit.as_signed() >= self.registers.min_logit
            m.d.sync += [self.person.eq(person), self.o.valid.eq(1)]
        with m.If(self.o.valid & self.o.ready):
            m.d.sync += sent.eq(sent + 1)
            with m.If(self.o.p.last):
                m.d.sync += [sent.eq(0), self.o.valid.eq(0)]
        return m
