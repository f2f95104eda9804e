"""One track's bid: look at every box, and take the best from its holder."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib.wiring import In, Out

from footfall.compiler.plan.counter import CounterPlan
from footfall.compiler.plan.stores import READ_CYCLES
from footfall.gateware.counter import records
from footfall.gateware.counter.records import BOX_WORD, ERRORS, Part, along, timeline, write
from footfall.gateware.lib.arithmetic import Expression
from footfall.gateware.lib.delays import delayed, register

_COST_BITS = 10
"""Any greater cost is out of the question."""


class Auction(Part):
    """After `start` it looks at `count` boxes, two clocks each, and is `done` 12 clocks later.

    For the `index` and `axis` that it gives, `word` must follow `READ_CYCLES` later, and `errors`
    one more. `lot` follows `lot_index` likewise. If `ousts` comes with `done`, `ousted` has lost
    its box. On its `first_turn`, a track also marks the boxes whose centres lie in it.
    """

    def __init__(self, plan: CounterPlan) -> None:
        self._plan, lot, slot = plan, records.lot_layout(plan), plan.slot_bits
        super().__init__(
            {"start": In(1), "first_turn": In(1), "count": In(slot + 1), "slot": In(slot)}
            | {"track": In(records.track_layout(plan)), "edit": Out(records.edit_layout(plan))}
            | {"index": Out(slot), "axis": Out(1), "word": In(BOX_WORD), "errors": In(ERRORS)}
            | {"lot_index": Out(slot), "lot": In(lot)}
            | {"write": Out(1), "write_index": Out(slot), "written": Out(lot)}
            | {"done": Out(1), "ousts": Out(1), "ousted": Out(slot)}
        )

    def elaborate(self, platform: Any) -> Module:
        m, c, track = Module(), self._plan.tracking.constants, self.track
        scanning, layout = Signal(), records.lot_layout(self._plan)
        is_last = self.axis & (self.index == delayed(m, self.count - 1))
        m.d.sync += [
            scanning.eq(self.start | scanning & ~is_last),
            self.axis.eq(scanning & ~self.axis),
        ]
        with m.If(self.axis):
            m.d.sync += self.index.eq(Mux(is_last, 0, self.index + 1))
        # Times count from a box's y word being asked for.
        at, ended = timeline(m, self.axis, 9), timeline(m, is_last, 11)
        cost, inside = self._cost(m)
        same_class = delayed(m, self.word.extra[: len(track.kind)] == track.kind, 7 - READ_CYCLES)

        mature, missing = delayed(m, track.age >= c.mature), delayed(m, track.missed.any())
        worth = delayed(
            m, c.max_cost - Mux(mature, 0, c.immature_cost) - Mux(missing, c.missed_cost, 0)
        )
        marks = delayed(m, self.first_turn & mature & delayed(m, track.missed <= c.recent))
        m.d.comb += self.lot_index.eq(delayed(m, self.index, 7 - READ_CYCLES))
        index, lot = delayed(m, self.lot_index, READ_CYCLES + 2), register(layout)
        room = delayed(m, worth - self.lot.price)
        overlaps = self.lot.overlaps + (marks & inside & same_class & ~self.lot.overlaps[1])
        m.d.sync += [lot.eq(self.lot), lot.overlaps.eq(overlaps)]
        value = delayed(m, Mux(delayed(m, same_class), room - cost, 0))
        seen, poor = layout(delayed(m, lot.as_value())), delayed(m, cost > c.poor_cost)

        best, second = (Signal(range(c.max_cost + 1), reset_less=True) for _ in range(2))
        best_lot, best_index = register(layout), Signal.like(index)
        with m.If(self.start):
            m.d.sync += [best.eq(0), second.eq(0)]
        with m.Elif(at[9] & (value > best)):
            m.d.sync += [best.eq(value), second.eq(best), best_index.eq(index)]
            m.d.sync += [best_lot.eq(seen), best_lot.poor.eq(poor)]
        with m.Elif(at[9] & (value > second)):
            m.d.sync += second.eq(value)

        bids, lead = delayed(m, best.any()), delayed(m, best - second + c.least_bid)
        m.d.sync += [self.write.eq(at[9]), self.write_index.eq(index), self.written.eq(seen)]
        with m.If(ended[11] & bids):
            m.d.sync += [
                self.write.eq(1),
                self.write_index.eq(best_index),
                self.written.eq(best_lot),
            ]
            m.d.sync += [self.written.price.eq(best_lot.price + lead), self.written.held.eq(1)]
            m.d.sync += self.written.holder.eq(self.slot)
            m.d.comb += [self.ousts.eq(best_lot.held), *write(self.edit, bid=best_index, has_bid=1)]
        m.d.comb += [self.done.eq(ended[11]), self.ousted.eq(best_lot.holder)]
        return m

    def _cost(self, m: Module) -> tuple[Expression, Expression]:
        """A box's cost at time 8, and whether its centre lies in the track at time 7."""
        axis, total = delayed(m, self.axis, READ_CYCLES + 1), 0
        errors = {name: delayed(m, abs(self.errors[name])[:17]) for name in ("centre", "size")}
        for name, error in errors.items():
            weight = delayed(m, along(self.track, f"{name}_weight", axis))
            product = delayed(m, error[2:] * weight)[9:]
            total += Cat(product[:_COST_BITS], product[_COST_BITS:].any())
        term = delayed(m, total)
        within = delayed(m, errors["centre"] < delayed(m, self.errors.track_size))
        return delayed(m, term + delayed(m, term)), delayed(m, within & delayed(m, within))
