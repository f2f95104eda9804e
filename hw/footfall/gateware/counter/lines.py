"""Count the tracks that cross each line: `golden.line_counter`, through one multiplier."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, signed
from amaranth.lib import data
from amaranth.lib.wiring import In, Out

from footfall.compiler.plan.counter import CounterPlan
from footfall.compiler.plan.stores import READ_CYCLES
from footfall.gateware.counter.records import Part, report_layout, timeline
from footfall.gateware.lib.arithmetic import Expression, mul_const, mux_tree, or_tree
from footfall.gateware.lib.delays import delayed, register
from footfall.gateware.lib.memory import Ram
from footfall.gateware.registers import REGISTERS
from footfall.spec.lines import CHIP_LINES, CLEARANCE, FORGET_AFTER, TOTAL_BITS
from footfall.spec.registers import LINE_ENDS

TOTALS = 2 * CHIP_LINES
"""Line 1 forward, line 1 backward, line 2 forward, and so on."""

_PLACE = data.StructLayout({"x": 13, "y": 13, "missing": FORGET_AFTER.bit_length()})
_SIDE = data.StructLayout({"offset": signed(26), "side": 1, "through": 1})
_PRODUCTS = 5
_FIRST_LINE, _VERDICT = 3, 11
"""When the first line's ends are chosen, and how long after that a line's verdict comes."""


class LineCounter(Part):
    """After `start`, `track` must hold until `done`, about 30 clocks later.

    Meanwhile a bit of `crossed` pulses for each total that is to grow.
    """

    def __init__(self, plan: CounterPlan) -> None:
        self._plan = plan
        super().__init__(
            {"start": In(1), "track": In(report_layout(plan)), "registers": In(REGISTERS)}
            | {"done": Out(1), "crossed": Out(TOTALS)}
        )

    def elaborate(self, platform: Any) -> Module:
        m, track = Module(), self.track
        m.submodules.sides = ram = Ram(self._plan.sides)
        starts = [_FIRST_LINE + _PRODUCTS * line for line in range(CHIP_LINES)]
        at = timeline(m, self.start, starts[-1] + _VERDICT + 1)
        m.d.comb += self.done.eq(at[-1])

        def for_each_line(time: int) -> Expression:
            return delayed(m, or_tree([at[start + time - 1] for start in starts]), reset=True)

        # The word after the lines' holds the track's last place.
        line = Signal(range(CHIP_LINES + 1), init=CHIP_LINES)
        for number, start in enumerate([*starts, starts[-1] + _PRODUCTS]):
            with m.If(at[start - 1]):
                m.d.sync += line.eq(number)
        is_counted = or_tree([track.kind == kind for kind in self._plan.tracking.counted])
        counts, last, here = (
            delayed(m, track.shown & is_counted),
            register(_PLACE),
            register(_PLACE),
        )
        m.d.sync += [here.x.eq((track.x << 1) + track.w), here.y.eq((track.y << 1) + track.h)]
        with m.If(at[READ_CYCLES]):
            m.d.sync += last.eq(ram.data)
            with m.If(track.first):
                m.d.sync += last.missing.eq(FORGET_AFTER)
        known = delayed(m, last.missing != FORGET_AFTER)

        late_line = delayed(m, line, 7 - READ_CYCLES)
        m.d.comb += ram.address.eq(Cat(Mux(self.start, CHIP_LINES, late_line), track.slot))
        before, after = _SIDE(ram.data[: _SIDE.size]), register(_SIDE)
        offset, along, clearance = self._products(m, line, here, last, for_each_line)
        # Times 7 to 10 of a line.
        end = delayed(m, (before.offset - offset) << 1)
        forward, was_forward = delayed(m, offset > 0), delayed(m, before.offset > 0)
        on_segment = delayed(
            m, Mux(end[-1], (along <= 0) & (along >= end), (along >= 0) & (along <= end))
        )
        distance = delayed(m, mul_const(delayed(m, abs(offset)), CLEARANCE))
        turns = delayed(m, (forward != before.side) & (distance >= clearance << 1))
        m.d.sync += [
            after.offset.eq(offset),
            after.through.eq(known & Mux(forward != was_forward, on_segment, before.through)),
        ]
        side, decided = delayed(m, before.side), for_each_line(_VERDICT) & counts
        m.d.comb += after.side.eq(Mux(known, side ^ turns, forward))
        verdict_line, crosses = delayed(m, late_line, READ_CYCLES), known & turns & after.through
        m.d.sync += self.crossed.eq((decided & crosses) << Cat(side, verdict_line[:-1]))

        place = register(_PLACE)
        m.d.sync += [place.eq(last), place.missing.eq(last.missing + known)]
        with m.If(counts):
            m.d.sync += place.eq(here)
        address = Cat(Mux(self.done, CHIP_LINES, verdict_line), track.slot)
        m.d.comb += ram.write(
            decided | self.done, address, Mux(self.done, place.as_value(), after.as_value())
        )
        return m

    def _products(
        self, m: Module, line: Signal, here: Any, last: Any, for_each_line: Any
    ) -> list[Expression]:
        """The offset from time 7 of a line, where the step met it from 9, the clearance at 10."""
        ends = [
            delayed(m, mux_tree(line[:-1], [self.registers[name] for name in LINE_ENDS[end::2]]))
            for end in range(2)
        ]
        (y1, x1), (y2, x2) = ((point[:11], point[11:]) for point in ends)
        dx, dy = delayed(m, x2 - x1), delayed(m, y2 - y1)
        x, y, last_x, last_y = (
            delayed(m, place[name] - (origin << 1))
            for place in (here, last)
            for name, origin in (("x", x1), ("y", y1))
        )
        across, down = delayed(m, abs(dx)[:11]), delayed(m, abs(dy)[:11])
        steep = delayed(m, down > across)
        length = delayed(m, Mux(steep, down, across) + Mux(steep, across, down)[1:])
        size = delayed(m, Mux(delayed(m, self.track.w > self.track.h), self.track.w, self.track.h))
        pairs = (x, dy), (y, dx), (last_x, y), (last_y, x), (size, length)
        number = Signal(range(_PRODUCTS))
        m.d.sync += number.eq(Mux(for_each_line(1), 0, number + 1))
        left, right = (
            delayed(m, mux_tree(number, list(side))) for side in zip(*pairs, strict=True)
        )
        product = delayed(m, left * right)
        difference, results = delayed(m, delayed(m, product) - product), []
        for time in (6, 8):
            with m.If(for_each_line(time)):
                results.append(delayed(m, difference[:27].as_signed()))
        return [*results, delayed(m, product, 2)]


class Totals(Part):
    """The totals go round a ring, so that one adder serves all, and readers need no multiplexer.

    `total` is the one numbered `index`. A pulse on `crossed` is in its total once `settled`.
    """

    def __init__(self) -> None:
        super().__init__(
            {"crossed": In(TOTALS), "restart": In(1), "settled": Out(1)}
            | {"total": Out(TOTAL_BITS), "index": Out(range(TOTALS))}
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        ring = [self.total, *(Signal(TOTAL_BITS) for _ in range(TOTALS - 1))]
        pending, following = Signal(TOTALS), (self.index + 1)[: len(self.index)]
        grows = delayed(m, pending.bit_select(following, 1), reset=True)
        m.d.sync += [Cat(ring).eq(Cat(*ring[1:], ring[0] + grows)), self.index.eq(following)]
        m.d.sync += pending.eq(pending & ~(1 << following) | self.crossed)
        m.d.comb += self.settled.eq(~pending.any() & ~grows)
        with m.If(self.restart):
            m.d.sync += Cat(ring).eq(0)
        return m
