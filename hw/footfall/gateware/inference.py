"""A model's network and head on the chip: frames in, a payload of results out."""

from typing import Any

from amaranth import Module, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from footfall.compiler.plan.search import plan_for
from footfall.gateware.heads.boxes import BoxFinder
from footfall.gateware.heads.gains import Gains
from footfall.gateware.heads.presence import Decider
from footfall.gateware.lib.memory import WEIGHT_LOAD
from footfall.gateware.lib.streams import BYTE
from footfall.gateware.network.engine import Engine
from footfall.gateware.network.results import output_layout
from footfall.gateware.registers import REGISTERS
from footfall.spec.budgets import Budget
from footfall.spec.model import Model


class Inference(wiring.Component):
    """`i` takes a frame's cells in raster order, channel 0 lowest; `o` gives one payload for it.

    The next frame must wait until that payload has left. With cells offered at the front end's rate
    and `o` ready, the last byte leaves at most `latency_cycles` after the first cell is offered.
    Unless they are `preloaded`, the plan's `flash_words` must first come through `load`.
    """

    i: stream.Interface
    o: stream.Interface
    registers: Any
    load: Any
    person: Signal

    def __init__(self, model: Model, budget: Budget, *, preloaded: bool = True) -> None:
        self.plan = plan_for(model, budget)
        self.latency_cycles = self.plan.latency_cycles
        super().__init__(
            {
                "i": In(stream.Signature(model.front_end.frame.cell_bits)),
                "o": Out(stream.Signature(BYTE)),
                "registers": In(REGISTERS),
                "load": In(WEIGHT_LOAD),
                "person": Out(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m, plan = Module(), self.plan
        values = output_layout(plan.schedule)
        m.submodules.engine = engine = Engine(plan.schedule)
        source = engine.o
        if plan.head.gains:
            m.submodules.gains = gains = Gains(plan.head, values)
            wiring.connect(m, source, gains.i)
            source, values = gains.o, gains.scaled
        m.submodules.head = head = BoxFinder(plan.boxes, values) if plan.boxes else Decider(values)
        wiring.connect(m, wiring.flipped(self.i), engine.i)
        wiring.connect(m, source, head.i)
        wiring.connect(m, head.o, wiring.flipped(self.o))
        m.d.comb += head.registers.eq(self.registers)
        if isinstance(head, Decider):
            m.d.comb += self.person.eq(head.person)
        else:
            # The payload's first byte counts the boxes.
            with m.If(self.o.valid & self.o.ready):
                first = Signal(init=1)
                m.d.sync += first.eq(self.o.p.last)
                with m.If(first):
                    m.d.sync += self.person.eq(self.o.p.data != 0)
        return m
