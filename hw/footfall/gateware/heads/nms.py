"""Non-maximum suppression with no sort: each pass drops what the last one's best box overlaps."""

from math import gcd
from typing import Any

from amaranth import C, Cat, Module, Mux, Signal, signed
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from footfall.compiler.plan.boxes import OVERLAP_CYCLES, BoxPlan
from footfall.compiler.plan.stores import READ_CYCLES, ceil_log2
from footfall.gateware.lib.arithmetic import Expression, mul_const, mux_tree
from footfall.gateware.lib.delays import delayed, register
from footfall.gateware.lib.memory import Ram


def box_layout(plan: BoxPlan) -> data.StructLayout:
    """A box that is not `alive` has been dropped."""
    edges = dict.fromkeys(("left", "top", "right", "bottom"), plan.edge_bits)
    more = {"logit": signed(plan.logit_bits), "class_index": plan.class_bits, "alive": 1}
    return data.StructLayout(edges | more)


class Suppressor(wiring.Component):
    """Takes each anchor's `candidate` as it is `offered`, up to the `last`; then makes its passes.

    Each pass reads a row of `plan.lanes` candidates a clock, and ends with a pulse on `keeps`. The
    box is then `kept` until the next. `done` pulses with the last of those, or if none is left.
    """

    candidate: Any
    offered: Signal
    last: Signal
    kept: Any
    keeps: Signal
    done: Signal

    def __init__(self, plan: BoxPlan) -> None:
        self._plan, self._layout = plan, box_layout(plan)
        flags = {"offered": In(1), "last": In(1), "keeps": Out(1), "done": Out(1)}
        super().__init__(flags | {"candidate": In(self._layout), "kept": Out(self._layout)})

    def elaborate(self, platform: Any) -> Module:
        m, plan = Module(), self._plan
        rows, lane_bits = plan.candidates.depth, ceil_log2(plan.lanes)
        m.submodules += (rams := [Ram(plan.candidates) for _ in range(plan.lanes)])
        row, scanning, suppresses = Signal(range(rows)), Signal(), Signal()
        kept_place = Signal(lane_bits + len(row), reset_less=True)
        ends = scanning & (row == rows - 1)
        with m.If(scanning):
            m.d.sync += [row.eq(Mux(ends, 0, row + 1)), scanning.eq(~ends)]

        tested = READ_CYCLES + OVERLAP_CYCLES
        tested_row = delayed(m, row, tested)
        meets_kept = delayed(m, delayed(m, row, tested - 3) == kept_place[lane_bits:])
        counts = delayed(m, scanning, tested - 1, reset=True)
        kept_area = delayed(m, self._area(m, self.kept))
        drops, survivors = [], []
        for lane, ram in enumerate(rams):
            box = self._layout(ram.data)
            is_kept = delayed(m, meets_kept & (kept_place[:lane_bits] == lane))
            rival = delayed(m, box.class_index == self.kept.class_index, OVERLAP_CYCLES - 1)
            dropped = suppresses & (is_kept | rival & self._overlaps(m, box, kept_area))
            alive = counts & delayed(m, box.alive, OVERLAP_CYCLES - 1)
            drops.append(delayed(m, alive & dropped, reset=True))
            logit = delayed(m, box.logit, OVERLAP_CYCLES)
            survivors.append((delayed(m, alive & ~dropped, reset=True), logit, C(lane, lane_bits)))
        self._write(m, rams, drops, tested_row)

        decides = delayed(m, ends, plan.pass_cycles - plan.choice_cycles - rows + 1, reset=True)
        found, best_place = self._best(m, survivors, delayed(m, tested_row, lane_bits), decides)
        m.d.comb += [ram.address.eq(Mux(decides, best_place[lane_bits:], row)) for ram in rams]
        boxes = Signal(range(plan.most_boxes))
        more = decides & found & (boxes != plan.most_boxes - 1)
        with m.If(decides):
            m.d.sync += [
                kept_place.eq(best_place),
                boxes.eq(Mux(more, boxes + 1, 0)),
                suppresses.eq(more),
            ]
        with m.If(delayed(m, more, plan.choice_cycles - 1, reset=True) | self.last):
            m.d.sync += scanning.eq(1)
        self._fetch(m, rams, decides & found, delayed(m, kept_place[:lane_bits], READ_CYCLES - 1))
        fetching = READ_CYCLES + plan.choice_cycles
        m.d.comb += self.done.eq(delayed(m, decides & ~more, fetching, reset=True))
        return m

    def _write(self, m: Module, rams: list[Ram], drops: list[Expression], row: Expression) -> None:
        """Anchors fill the rows in order. Between frames `candidate` is not alive, so to write it
        over a box drops that box."""
        lane_bits = ceil_log2(len(rams))
        place = Signal(lane_bits + len(row))
        with m.If(self.offered):
            m.d.sync += place.eq(Mux(self.last, 0, place + 1))
        address = Mux(self.offered, place[lane_bits:], row)
        for lane, (ram, drop) in enumerate(zip(rams, drops, strict=True)):
            enable = drop | self.offered & (place[:lane_bits] == lane)
            m.d.comb += ram.write(enable, address, self.candidate)

    def _best(
        self, m: Module, survivors: list[tuple[Any, Any, Any]], row: Expression, decides: Expression
    ) -> tuple[Signal, Signal]:
        """Whether any has survived this pass, and the place of the first with the highest logit."""
        while len(survivors) > 1:
            winners = []
            for early, late in zip(survivors[::2], survivors[1::2], strict=True):
                wins = late[0] & (~early[0] | (late[1] > early[1]))
                fields = (
                    delayed(m, Mux(wins, b, a)) for a, b in zip(early[1:], late[1:], strict=True)
                )
                winners.append((delayed(m, early[0] | late[0], reset=True), *fields))
            survivors = winners
        alive, logit, lane = survivors[0]
        found, best = Signal(), Signal.like(logit, reset_less=True)
        place = Signal(len(lane) + len(row), reset_less=True)
        m.d.sync += found.eq(alive | found & ~decides)
        with m.If(alive & (~found | (logit > best))):
            m.d.sync += [best.eq(logit), place.eq(Cat(lane, row))]
        return found, place

    def _fetch(self, m: Module, rams: list[Ram], fetches: Expression, lane: Expression) -> None:
        """`lane` comes with the row that was read for the best box."""
        words, kept = [ram.data for ram in rams], register(self._layout)
        if self._plan.choice_cycles > 1:
            words = [
                delayed(m, mux_tree(lane[:2], words[n : n + 4])) for n in range(0, len(words), 4)
            ]
            lane = delayed(m, lane[2:])
        takes = delayed(m, fetches, READ_CYCLES + self._plan.choice_cycles - 1, reset=True)
        with m.If(takes):
            m.d.sync += kept.eq(mux_tree(lane, words))
        m.d.comb += [self.kept.eq(kept), self.keeps.eq(delayed(m, takes, reset=True))]

    def _area(self, m: Module, box: Any) -> Expression:
        """Two clocks later."""
        bits = self._plan.edge_bits
        width, height = (delayed(m, (box[high] - box[low])[:bits]) for low, high in _AXES)
        return delayed(m, width * height)

    def _overlaps(self, m: Module, box: Any, kept_area: Expression) -> Expression:
        """Whether `box` overlaps the kept one too much, a clock before `OVERLAP_CYCLES`."""
        bits, sixteenths, kept = self._plan.edge_bits, self._plan.head.overlap_sixteenths, self.kept
        shared = []
        for low, high in _AXES:
            start = delayed(m, Mux(box[low] > kept[low], box[low], kept[low]))
            end = delayed(m, Mux(box[high] < kept[high], box[high], kept[high]))
            length = end - start
            shared.append(delayed(m, Mux(length[-1], 0, length[:bits])))
        intersection = delayed(m, shared[0] * shared[1], 2)
        areas = delayed(m, delayed(m, self._area(m, box)) + kept_area)
        common = gcd(16, sixteenths)
        weighted = delayed(m, mul_const(intersection, (16 + sixteenths) // common))
        return weighted > delayed(m, mul_const(areas, sixteenths // common))


_AXES = (("left", "right"), ("top", "bottom"))
