"""The last stage of the design `counter`: a payload of boxes in, one of tracks and totals out."""

from typing import Any

from amaranth import C, Cat, Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from footfall.compiler.plan.counter import CounterPlan
from footfall.gateware.counter.lines import TOTALS, LineCounter, Totals
from footfall.gateware.counter.records import Part, report_layout
from footfall.gateware.counter.tracker import Tracker
from footfall.gateware.lib.arithmetic import Expression, mux_tree
from footfall.gateware.lib.delays import delayed, register
from footfall.gateware.lib.streams import BYTE, stream_ports
from footfall.gateware.registers import REGISTERS
from footfall.spec.lines import CHIP_LINES, TOTAL_BITS
from footfall.spec.registers import LINE_ENDS

COUNTS = data.StructLayout({"total": TOTAL_BITS, "index": range(TOTALS), "crossed": TOTALS})
"""Each total in turn, a clock each, and a pulse for each that is about to grow."""


class Counter(Part):
    """For each window's end on `closed` and payload on `i`, one payload on `o`.

    With `o` ready, its last byte leaves within the plan's `latency_cycles` of the last on `i`, if
    `predict_cycles` have passed since `closed`. `restart` zeroes the tracks, ids and totals.
    `person` holds whether the last payload had a track.
    """

    def __init__(self, plan: CounterPlan) -> None:
        self._plan = plan
        super().__init__(
            stream_ports(BYTE, BYTE)
            | {"closed": In(stream.Signature(64)), "registers": In(REGISTERS), "restart": In(1)}
            | {"counts": Out(COUNTS), "person": Out(1)}
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.tracker = tracker = Tracker(self._plan)
        m.submodules.lines = lines = LineCounter(self._plan)
        m.submodules.totals = totals = Totals()
        wiring.connect(m, wiring.flipped(self.i), tracker.i)
        wiring.connect(m, wiring.flipped(self.closed), tracker.closed)
        track, counting, restart = (
            register(report_layout(self._plan)),
            Signal(),
            delayed(m, self.restart),
        )
        word, sending, results = Signal(range(4 * CHIP_LINES + 1)), Signal(), Signal(32)
        m.d.comb += [
            Cat(tracker.restart, totals.restart).eq(restart.replicate(2)),
            tracker.registers.eq(self.registers),
            lines.registers.eq(self.registers),
            lines.track.eq(track),
            totals.crossed.eq(lines.crossed),
            self.counts.eq(Cat(totals.total, totals.index, lines.crossed)),
            tracker.o.ready.eq(~counting & ~sending),
            self.idle.eq(self.closed.ready & tracker.o.ready & ~self.o.valid),
        ]
        any_shown = Signal()
        m.d.sync += lines.start.eq(0)
        with m.If(lines.done):
            m.d.sync += counting.eq(0)
        with m.If(tracker.o.ready):
            m.d.sync += [track.eq(tracker.o.payload), word.eq(0)]
            with m.If(tracker.o.valid):
                ends = tracker.o.p.end
                m.d.sync += [lines.start.eq(~ends), counting.eq(~ends), results.eq(results + ends)]
                m.d.sync += sending.eq(tracker.o.p.shown | ends)
                m.d.sync += any_shown.eq((any_shown | tracker.o.p.shown) & ~ends)
                with m.If(ends):
                    m.d.sync += self.person.eq(any_shown)
        with m.If(restart):
            m.d.sync += results.eq(0)

        value, is_right = self._word(m, word, track, totals, results)
        is_last = Mux(track.end, word[-1], word[:2].all())
        shift, left, ends_payload = Signal(32, reset_less=True), Signal(4), Signal()
        m.d.comb += [self.o.valid.eq(left[0]), self.o.p.data.eq(shift)]
        m.d.comb += self.o.p.last.eq(ends_payload & ~left[1])
        loads = sending & ~left[0] & is_right & delayed(m, sending & ~left[0])
        with m.If(~left[0]):
            m.d.sync += shift.eq(value)
        with m.Elif(self.o.ready):
            m.d.sync += [shift.eq(shift[8:]), left.eq(left[1:])]
        with m.If(loads):
            m.d.sync += [left.eq(0b1111), word.eq(word + 1), sending.eq(~is_last)]
            m.d.sync += ends_payload.eq(track.end & is_last)
        return m

    def _word(
        self, m: Module, word: Signal, track: Any, totals: Any, results: Signal
    ) -> tuple[Expression, Expression]:
        """A track's or the ending's word, a clock after its number, and whether it is there yet."""

        def pair(low: Expression, high: Expression) -> Expression:
            return Cat((low | C(0, 16))[:16], (high | C(0, 16))[:16])

        own = [
            pair(track.x, track.y),
            pair(track.w, track.h),
            track.id,
            pair(track.confidence, track.kind),
        ]
        point = mux_tree(Cat(word[0], word[2:-1]), [self.registers[name] for name in LINE_ENDS])
        ending = Mux(word[-1], results, Mux(word[1], totals.total, pair(point[11:], point[:11])))
        in_turn = (totals.index == Cat(word[0], word[2:-1])) & totals.settled
        value = delayed(m, Mux(track.end, ending, mux_tree(word[:2], own)))
        return value, delayed(m, ~track.end | ~word[1] | in_turn)
