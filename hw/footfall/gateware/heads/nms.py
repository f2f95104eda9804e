"""Non-maximum suppression with no sort: each pass drops what the last one's best box overlaps."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, signed
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from footfall.compiler.plan.boxes import OVERLAP_CYCLES, BoxPlan
from footfall.compiler.plan.stores import READ_CYCLES
from footfall.gateware.lib.arithmetic import Expression, mul_const
from footfall.gateware.lib.delays import delayed, register
from footfall.gateware.lib.memory import Ram
from footfall.spec.heads import LOGIT_BITS


def box_layout(plan: BoxPlan) -> data.StructLayout:
    edges = dict.fromkeys(("left", "top", "right", "bottom"), plan.edge_bits)
    return data.StructLayout({**edges, "logit": signed(LOGIT_BITS)})


def candidate_layout(plan: BoxPlan) -> data.StructLayout:
    """`last` ends a frame's candidates, whether or not it comes with a `valid` one."""
    return data.StructLayout({"box": box_layout(plan), "valid": 1, "last": 1})


class Suppressor(wiring.Component):
    """Takes up to a `candidate` a clock, gives the boxes that it keeps on `o`, then pulses `done`.

    A pass writes the survivors back without gaps and in order, so passes get shorter, and the first
    of equal logits stays the first. The first pass is over the candidates as they come.
    """

    candidate: Any
    o: stream.Interface
    done: Signal

    def __init__(self, plan: BoxPlan) -> None:
        self._plan = plan
        super().__init__(
            {
                "candidate": In(candidate_layout(plan)),
                "o": Out(stream.Signature(box_layout(plan))),
                "done": Out(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m, plan = Module(), self._plan
        m.submodules.candidates = ram = Ram(plan.candidates)
        layout, places = box_layout(plan), range(plan.anchors)
        best, kept = register(layout), register(layout)
        best_area, kept_area = (Signal(2 * plan.edge_bits, reset_less=True) for _ in range(2))
        best_place, kept_place, last_place = (Signal(places, reset_less=True) for _ in range(3))
        scanning, deciding, rescan, found = Signal(), Signal(), Signal(), Signal()
        place, survivors = Signal(places), Signal(places)
        boxes = Signal(range(plan.most_boxes))

        ends = scanning & (place == last_place)
        with m.If(scanning):
            m.d.sync += [place.eq(Mux(ends, 0, place + 1)), scanning.eq(~ends)]
        m.d.comb += ram.address.eq(place)
        read = delayed(m, Cat(scanning & (place != kept_place), ends), READ_CYCLES, reset=True)
        valid = delayed(m, read[0] | self.candidate.valid, OVERLAP_CYCLES, reset=True)
        last = delayed(m, read[1] | self.candidate.last, OVERLAP_CYCLES + 2, reset=True)
        entering = delayed(m, Mux(rescan, ram.data, self.candidate.box.as_value()))
        overlaps, area = self._overlap(m, layout(entering), kept, kept_area)
        survives = delayed(m, valid & ~(rescan & overlaps), reset=True)
        box = delayed(m, entering, OVERLAP_CYCLES)

        m.d.comb += ram.write(survives, survivors, box)
        # Only the logit is in the loop of the comparison. The rest follows a clock later.
        better = survives & (~found | (layout(box).logit > best.logit))
        with m.If(survives):
            m.d.sync += [survivors.eq(survivors + 1), found.eq(1)]
        with m.If(better):
            m.d.sync += best.logit.eq(layout(box).logit)
        edges = slice(0, 4 * plan.edge_bits)
        late = delayed(m, Cat(box[edges], area, survivors))
        with m.If(delayed(m, better)):
            m.d.sync += Cat(best.as_value()[edges], best_area, best_place).eq(late)

        m.d.comb += [self.o.valid.eq(deciding & found), self.o.payload.eq(best)]
        m.d.sync += self.done.eq(0)
        with m.If(last):
            m.d.sync += deciding.eq(1)
        with m.If(deciding):
            m.d.sync += [
                kept.eq(best),
                kept_area.eq(best_area),
                kept_place.eq(best_place),
                last_place.eq(survivors - 1),
            ]
            with m.If(self.o.ready | ~found):
                more = found & (boxes != plan.most_boxes - 1)
                m.d.sync += [
                    Cat(deciding, found, survivors).eq(0),
                    boxes.eq(Mux(more, boxes + 1, 0)),
                    scanning.eq(more),
                    rescan.eq(more),
                    self.done.eq(~more),
                ]
        return m

    def _overlap(
        self, m: Module, box: Any, kept: Any, kept_area: Signal
    ) -> tuple[Expression, Expression]:
        """Whether `box` overlaps `kept` too much, a clock before `OVERLAP_CYCLES`, and its area."""
        bits, sixteenths = self._plan.edge_bits, self._plan.head.overlap_sixteenths
        shared, sides = [], []
        for low, high in (("left", "right"), ("top", "bottom")):
            start = delayed(m, Mux(box[low] > kept[low], box[low], kept[low]))
            end = delayed(m, Mux(box[high] < kept[high], box[high], kept[high]))
            length = end - start
            shared.append(delayed(m, Mux(length[-1], 0, length[:bits])))
            sides.append(delayed(m, (box[high] - box[low])[:bits], 2))
        intersection, area = delayed(m, shared[0] * shared[1]), delayed(m, sides[0] * sides[1])
        weighted = delayed(m, mul_const(delayed(m, intersection), 16 + sixteenths))
        limit = delayed(m, mul_const(delayed(m, area + kept_area), sixteenths))
        return weighted > limit, delayed(m, area, OVERLAP_CYCLES - 3)
