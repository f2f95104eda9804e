"""A model's network and head on the chip: frames in, a payload of results out."""

from typing import Any

from amaranth import Module, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from footfall.compiler.plan.plans import Plan
from footfall.gateware.heads.boxes import BoxFinder
from footfall.gateware.heads.gains import Gains
from footfall.gateware.heads.presence import Decider
from footfall.gateware.heads.raw import Serialiser
from footfall.gateware.lib.memory import WEIGHT_LOAD
from footfall.gateware.lib.streams import BYTE
from footfall.gateware.network.engine import Engine
from footfall.gateware.network.results import output_layout
from footfall.gateware.registers import REGISTERS
from footfall.spec.heads import RawHead


class Inference(wiring.Component):
    """`i` takes a frame as the plan's front end gives it; `o` gives one payload for it.

    The next frame, or a pulse on `clear` that zeroes the states, must wait until that payload has
    left and this is `idle`. With beats offered at the front end's rate and `o` ready, the last byte
    leaves at most `plan.latency_cycles` after the first beat is offered. Unless they are
    `preloaded`, the plan's `flash_words` must first come through `load`.
    """

    i: stream.Interface
    o: stream.Interface
    registers: Any
    load: Any
    clear: Signal
    idle: Signal
    person: Signal

    def __init__(self, plan: Plan, *, preloaded: bool = True) -> None:
        self._plan, self._preloaded = plan, preloaded
        super().__init__(
            {
                "i": In(stream.Signature(plan.datapath.patches.beat_bits)),
                "o": Out(stream.Signature(BYTE)),
                "registers": In(REGISTERS),
                "load": In(WEIGHT_LOAD),
                "clear": In(1),
                "idle": Out(1),
                "person": Out(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m, plan = Module(), self._plan
        m.submodules.engine = engine = Engine(
            plan.memories, value_cycles=plan.head.value_cycles, preloaded=self._preloaded
        )
        wiring.connect(m, wiring.flipped(self.i), engine.i)
        wiring.connect(m, self._head(m, engine.o), wiring.flipped(self.o))
        m.d.comb += [
            engine.load.eq(self.load),
            engine.clear.eq(self.clear),
            self.idle.eq(engine.idle),
        ]
        if plan.head.boxes:
            # The payload's first byte counts the boxes.
            with m.If(self.o.valid & self.o.ready):
                first = Signal(init=1)
                m.d.sync += first.eq(self.o.p.last)
                with m.If(first):
                    m.d.sync += self.person.eq(self.o.p.data != 0)
        return m

    def _head(self, m: Module, source: stream.Interface) -> stream.Interface:
        plan, values = self._plan.head, output_layout(self._plan.datapath)
        if plan.model.head.gains:
            m.submodules.gains = gains = Gains(plan.model.head, values)
            wiring.connect(m, source, gains.i)
            source, values = gains.o, gains.scaled
        head: BoxFinder | Decider | Serialiser
        if isinstance(plan.model.head, RawHead):
            head = Serialiser(values, plan.value_cycles)
        else:
            head = BoxFinder(plan.boxes, values) if plan.boxes else Decider(values)
            m.d.comb += head.registers.eq(self.registers)
        if isinstance(head, Decider):
            m.d.comb += self.person.eq(head.person)
        m.submodules.head = head
        wiring.connect(m, source, head.i)
        return head.o
