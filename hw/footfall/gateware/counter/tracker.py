"""Follow boxes from result to result: `golden.tracker`, one track at a time."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from footfall.compiler.plan.counter import CounterPlan
from footfall.compiler.plan.stores import READ_CYCLES
from footfall.gateware.counter.datapath import Datapath, Pass
from footfall.gateware.counter.records import Part, report_layout, timeline, write
from footfall.gateware.lib.arithmetic import Expression
from footfall.gateware.lib.delays import delayed
from footfall.gateware.lib.streams import BYTE
from footfall.gateware.registers import REGISTERS
from footfall.spec import tracker
from footfall.spec.tracker import CLOCK_BITS, EDGE_BITS


class Tracker(Part):
    """For each window's end on `closed` and payload of boxes on `i`: its tracks on `o`, and an end.

    It predicts as soon as it has the time, so that only matching and updating follow the boxes.
    `restart` forgets every track and id, and must come between results.
    """

    def __init__(self, plan: CounterPlan) -> None:
        self._plan = plan
        super().__init__(
            {"closed": In(stream.Signature(64)), "i": In(stream.Signature(BYTE))}
            | {"o": Out(stream.Signature(report_layout(plan)))}
            | {"registers": In(REGISTERS), "restart": In(1)}
        )

    def elaborate(self, platform: Any) -> Module:
        m, c, slots = Module(), self._plan.tracking.constants, self._plan.tracking.slots
        m.submodules.datapath = path = Datapath(self._plan)
        wiring.connect(m, wiring.flipped(self.i), path.i)
        slot, stage, track, report = path.slot, path.stage, path.track, self.o.payload
        live, bidding = Signal(slots), Signal(slots)
        spare, spent = Signal(range(slots + 1)), Signal(range(c.bid_budget + 1))
        last_id, look = Signal(tracker.ID_BITS), Signal()
        m.d.comb += [path.registers.eq(self.registers), path.spare.eq(spare)]
        timed = self._time(m, path.timing, live)
        self._describe(m, track, slot)

        # Each of these is right a clock after what it depends on, which is what SEEK waits for.
        is_live, bids = (delayed(m, flags.bit_select(slot, 1)) for flags in (live, bidding))
        scan = delayed(m, path.count + tracker.SCAN_OVERHEAD)
        goes_on = delayed(m, bidding.any() & (spent < delayed(m, c.bid_budget - scan)))
        has_spare, is_last = delayed(m, spare != path.count), delayed(m, slot == slots - 1)
        is_sure, next_id = delayed(m, track.confidence >= c.sure), delayed(m, last_id + 1)
        looked = timeline(m, look, READ_CYCLES)[-1]
        with m.If(path.dies):
            m.d.sync += live.bit_select(slot, 1).eq(0)
        with m.If(path.ousts):
            m.d.sync += bidding.bit_select(path.ousted, 1).eq(1)

        def next_slot() -> None:
            m.d.sync += slot.eq(Mux(is_last, 0, slot + 1))
            m.next = "SEEK"
            with m.If(is_last):
                m.d.sync += path.first_turn.eq(0)
                with m.If(stage == Pass.PREDICT):
                    m.next = "BOXES"
                with m.Elif(stage == Pass.UPDATE):
                    m.next = "END"

        def start() -> None:
            m.d.comb += path.start.eq(1)
            m.next = "BUSY"

        with m.FSM():
            with m.State("IDLE"):
                m.d.comb += self.closed.ready.eq(1)
                m.d.sync += [stage.eq(Pass.PREDICT), spare.eq(0), spent.eq(0)]
                with m.If(self.closed.valid):
                    m.next = "TIMING"
            with m.State("TIMING"), m.If(timed):
                m.next = "SEEK"
            with m.State("BOXES"), m.If(path.full):
                m.d.sync += bidding.eq(Mux(path.count.any(), live, 0))
                m.d.sync += [stage.eq(Pass.MATCH), path.first_turn.eq(1)]
                m.next = "SEEK"
            with m.State("SEEK"):
                m.d.sync += path.new.eq(0)
                m.next = "DECIDE"
            with m.State("DECIDE"):
                with m.If((stage == Pass.MATCH) & ~goes_on):
                    m.d.sync += [stage.eq(Pass.UPDATE), slot.eq(0)]
                    m.next = "SEEK"
                with m.Elif(stage == Pass.MATCH):
                    m.d.sync += spent.eq(spent + Mux(bids, scan, 0) + 1)
                    m.d.sync += bidding.bit_select(slot, 1).eq(0)
                    with m.If(bids):
                        start()
                    with m.Else():
                        next_slot()
                with m.Elif(is_live):
                    start()
                with m.Elif((stage == Pass.UPDATE) & has_spare):
                    m.d.sync += [path.new.eq(1), look.eq(1)]
                    m.next = "BIRTH"
                with m.Else():
                    next_slot()
            with m.State("BIRTH"):
                m.d.sync += look.eq(0)
                with m.If(looked & path.spare_starts):
                    m.d.sync += live.bit_select(slot, 1).eq(1)
                    start()
                with m.Elif(looked):
                    m.d.sync += spare.eq(spare + 1)
                    m.next = "SEEK"
            with m.State("BUSY"), m.If(path.done):
                with m.If(stage == Pass.UPDATE):
                    m.d.sync += spare.eq(spare + path.new)
                    m.next = "CONFIRM"
                with m.Else():
                    next_slot()
            with m.State("CONFIRM"):
                confirms = is_live & ~track.confirmed & is_sure
                m.d.sync += report.first.eq(confirms)
                m.next = "REPORT"
                with m.If(confirms):
                    m.d.comb += write(path.edit, confirmed=1, id=next_id)
                    m.d.sync += last_id.eq(next_id)
            with m.State("REPORT"):
                m.d.comb += self.o.valid.eq(is_live & track.confirmed)
                with m.If(self.o.ready | ~self.o.valid):
                    next_slot()
            with m.State("END"):
                m.d.comb += [self.o.valid.eq(1), report.end.eq(1), path.release.eq(self.o.ready)]
                with m.If(self.o.ready):
                    m.next = "IDLE"
        with m.If(self.restart):
            m.d.sync += [live.eq(0), last_id.eq(0)]
        return m

    def _time(self, m: Module, timing: Any, live: Signal) -> Expression:
        """Work out the step since the last window. The result pulses once `timing` is right."""
        now, before = Signal(tracker.TIME_BITS), Signal(tracker.TIME_BITS)
        taken = self.closed.valid & self.closed.ready
        with m.If(taken):
            m.d.sync += [now.eq(self.closed.payload[CLOCK_BITS:]), before.eq(now)]
            m.d.sync += timing.full.eq(live.all())
        ticks, bits = delayed(m, (now - before)[: len(now)]), tracker.KEEP_BITS
        elapsed = delayed(m, ticks[:bits] | ticks[bits:].any().replicate(bits))
        window = self.registers.window_us[CLOCK_BITS:]
        longest = delayed(m, Mux(window < tracker.MAX_STEP, window + 1, tracker.MAX_STEP)[:8])
        m.d.sync += [
            timing.step.eq(Mux(delayed(m, elapsed < longest), elapsed, longest)),
            timing.silence.eq(elapsed - timing.step),
        ]
        m.d.sync += timing.halvings.eq(0)
        for halvings, step in enumerate(tracker.SHORT_STEPS, 1):
            with m.If(timing.step < step):
                m.d.sync += timing.halvings.eq(halvings)
        return timeline(m, taken, 5)[-1]

    def _describe(self, m: Module, track: Any, slot: Signal) -> None:
        """The report of the track in hand, two clocks after its last change."""
        report = self.o.payload
        for axis, (start, size) in enumerate((("x", "w"), ("y", "h"))):
            low, high = (track[f"{name}_{axis}"][EDGE_BITS - 1 :] for name in ("low", "high"))
            m.d.sync += report[start].eq(low[1:] + low[0])
            m.d.sync += report[size].eq(delayed(m, high[1:] + high[0]) - report[start])
        m.d.sync += report.shown.eq(track.confidence >= self.registers.min_confidence)
        m.d.comb += Cat(report.confidence, report.id, report.kind, report.slot).eq(
            Cat(track.confidence, track.id, track.kind, slot)
        )
