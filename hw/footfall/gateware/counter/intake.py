"""From the bytes of a detector's payload to the words that the tracker keeps of each box."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, signed
from amaranth.lib import data, stream
from amaranth.lib.wiring import In, Out

from footfall.compiler.plan.counter import CounterPlan
from footfall.gateware.counter.records import BOX_WORD, Part, lot_layout, timeline
from footfall.gateware.lib.arithmetic import mul_const, saturated
from footfall.gateware.lib.delays import delayed, register
from footfall.gateware.lib.streams import BYTE
from footfall.gateware.registers import REGISTERS

_BOX = data.StructLayout({**dict.fromkeys("xywh", 16), "logit": signed(16), "kind": 8})


class Intake(Part):
    """Takes a byte a clock, and writes each box that is strong enough at the index `count`.

    Its x word and its lot come with `write[0]`, and its y word with `write[1]`. After a payload it
    is `full`, and takes nothing until `release`.
    """

    def __init__(self, plan: CounterPlan) -> None:
        self._tracking = plan.tracking
        super().__init__(
            {"i": In(stream.Signature(BYTE)), "registers": In(REGISTERS), "release": In(1)}
            | {"write": Out(2), "word": Out(BOX_WORD), "lot": Out(lot_layout(plan))}
            | {"count": Out(range(plan.tracking.slots + 1)), "full": Out(1)}
        )

    def elaborate(self, platform: Any) -> Module:
        m, tracking, c = Module(), self._tracking, self._tracking.constants
        box, length = register(_BOX), 10 + (tracking.classes > 1)
        # One bit for each byte of a box. None is set at the payload's first byte, its count.
        place, ended, taken = Signal(length), Signal(), self.i.valid & self.i.ready
        m.d.comb += self.i.ready.eq(~ended)
        with m.If(taken):
            following = Cat(~place[:-1].any(), place)
            m.d.sync += [place.eq(Mux(self.i.p.last, 0, following)), ended.eq(self.i.p.last)]
        for n in range(length):
            with m.If(place[n]):
                m.d.sync += box.as_value().word_select(n, 8).eq(self.i.p.data)
        at = timeline(m, delayed(m, taken & place[-1], reset=True), 4)

        gain, shift = tracking.strength_gain
        strength = delayed(
            m, saturated(delayed(m, mul_const(box.logit, gain)).shift_right(shift), 8)
        )
        kind = delayed(m, box.kind if tracking.classes > 1 else Signal(8), 3)
        wanted = delayed(m, (strength >= c.weak) & (self.count != tracking.slots))
        x, y = self._axis(m, box.x, box.w, "x", "width"), self._axis(m, box.y, box.h, "y", "height")
        extended = Signal(signed(8))
        m.d.comb += extended.eq(strength)
        m.d.sync += [
            self.word.eq(Mux(at[2], Cat(x, extended), Cat(delayed(m, y), kind))),
            self.lot.price.eq(
                Mux(strength < c.strong, mul_const(c.strong - strength, c.weak_cost), 0)
            ),
            self.lot.starts.eq(Cat(strength >= c.birth, strength >= c.overlapped_birth)),
        ]
        m.d.comb += self.write.eq(Cat(at[3] & wanted, at[4] & delayed(m, wanted)))
        with m.If(self.write[1]):
            m.d.sync += self.count.eq(self.count + 1)
        with m.If(delayed(m, taken & self.i.p.last, len(at), reset=True)):
            m.d.sync += self.full.eq(1)
        with m.If(self.release):
            m.d.sync += Cat(ended, self.full, self.count).eq(0)
        return m

    def _axis(self, m: Module, start: Any, size: Any, axis: str, side: str) -> Any:
        """A word but for its `extra`, two clocks after the box."""
        first = self.registers[f"roi_{axis}"]
        last = delayed(m, (first + self.registers[f"roi_{side}"])[:12])
        start, size, margin = start[:12], size[:12], size[4:12]
        end, size = delayed(m, (start + size)[:12]), delayed(m, size)
        inner_first, inner_last = delayed(m, first + margin), delayed(m, last - margin)
        start = delayed(m, start)
        return delayed(m, Cat(start + end, size, start <= inner_first, end >= inner_last))
