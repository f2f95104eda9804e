"""The alpha-beta filter on the track in hand, through one multiplier."""

from typing import Any

from amaranth import C, Cat, Module, Mux, Signal, signed
from amaranth.lib.wiring import In, Out

from footfall.compiler.plan.counter import CounterPlan
from footfall.compiler.plan.stores import READ_CYCLES
from footfall.gateware.counter import records
from footfall.gateware.counter.records import Part, along, timeline, write, write_axis
from footfall.gateware.lib.arithmetic import Expression, mux_tree, saturated
from footfall.gateware.lib.delays import delayed
from footfall.gateware.registers import REGISTERS
from footfall.spec import tracker
from footfall.spec.tracker import EDGE_BITS, GAIN_BITS, Phase

_OPERAND = READ_CYCLES + 2
"""An update makes nine products, a clock apart: the centre, size, velocity and spread of x, those
of y, and the confidence. The first one's operands are chosen at this time."""
_PRODUCT = _OPERAND + 4


class MotionFilter(Part):
    """`update` takes the track towards a box. `move` takes it on by a step along `move_axis`.

    An update gives `axis`, and needs `word` and `errors` as the auction does; `matched`, `new` and
    `lot` must hold from `READ_CYCLES + 1` on. `vanishes` pulses if the track is left with no size.
    """

    def __init__(self, plan: CounterPlan) -> None:
        self._constants = plan.tracking.constants
        super().__init__(
            {"update": In(1), "matched": In(1), "new": In(1), "lot": In(records.lot_layout(plan))}
            | {"axis": Out(1), "word": In(records.BOX_WORD), "errors": In(records.ERRORS)}
            | {"move": In(1), "moving": In(1), "move_axis": In(1), "moved": Out(signed(18))}
            | {"track": In(records.track_layout(plan)), "edit": Out(records.edit_layout(plan))}
            | {"sizes": In(32), "timing": In(records.TIMING), "registers": In(REGISTERS)}
            | {"done": Out(1), "vanishes": Out(1)}
        )

    def elaborate(self, platform: Any) -> Module:
        m, track = Module(), self.track
        at, moving = timeline(m, self.update, _PRODUCT + 10), timeline(m, self.move, _PRODUCT + 3)
        with m.If(at[3] | at[7]):
            m.d.sync += self.axis.eq(at[3])
        axis = [Mux(self.moving, self.move_axis, self.axis)]
        for _ in range(_PRODUCT + 3):
            axis.append(delayed(m, axis[-1]))

        def at_each_axis(time: int) -> Expression:
            return delayed(m, at[time - 1] | at[time + 3], reset=True)

        quantity = Signal(2)
        m.d.sync += quantity.eq(Mux(at[_OPERAND - 1], 0, quantity + 1))
        value, gain = self._operands(m, axis[_OPERAND], quantity, at[_OPERAND + 8])
        value = delayed(m, Mux(self.moving, along(track, "velocity", self.move_axis), value))
        gain = delayed(m, Mux(self.moving, self.timing.step << GAIN_BITS - 8, gain))
        product = delayed(m, value * gain)
        result = delayed(
            m, (product[GAIN_BITS:].as_signed() + product[GAIN_BITS - 1])[:19].as_signed()
        )
        m.d.comb += [self.moved.eq(result), self.done.eq(at[-1])]

        centre, size = delayed(m, result), Mux(self.moving, 0, result)
        twice = Mux(self.moving, centre << 1, centre)
        steps = [delayed(m, (twice + sign).shift_right(1)) for sign in (-size, size)]
        self._shift_edges(m, at_each_axis(_PRODUCT + 2) | moving[-1], axis[_PRODUCT + 1 :], steps)

        velocity = delayed(m, delayed(m, along(track, "velocity", axis[_PRODUCT])) + result)
        with m.If(at_each_axis(_PRODUCT + 3)):
            write_axis(m, self.edit, axis[_PRODUCT + 1], velocity=saturated(velocity, 16))
        spread = delayed(m, delayed(m, along(track, "spread", axis[_PRODUCT])) - result)
        with m.If(at_each_axis(_PRODUCT + 4)):
            write_axis(m, self.edit, axis[_PRODUCT + 1], spread=spread)

        with m.If(at[READ_CYCLES + 4] & self.new):
            m.d.comb += write(self.edit, kind=self.word.extra)
        age, missed = (delayed(m, ticks + self.timing.step) for ticks in (track.age, track.missed))
        with m.If(at[_PRODUCT + 8]):
            m.d.comb += write(self.edit, confidence=track.confidence + result)
            m.d.comb += write(self.edit, missed=Mux(self.matched, 0, capped(missed)))
            with m.If(self.matched & ~self.new):
                m.d.comb += write(self.edit, age=capped(age))
        return m

    def _operands(
        self, m: Module, axis: Expression, quantity: Signal, is_confidence: Expression
    ) -> tuple[Expression, Expression]:
        """An update's error and gain, a clock after they are chosen."""
        c, track, errors = self._constants, self.track, self.errors
        at_low, at_high = delayed(m, self.word.at_low), delayed(m, self.word.at_high)
        free_edge = Mux(at_low, errors.size, Mux(at_high, -errors.size, 0))
        motion = delayed(m, Mux(at_low & at_high, 0, errors.centre + free_edge))
        phase = Signal(range(len(Phase)), init=Phase.STEADY, reset_less=True)
        m.d.sync += phase.eq(Phase.STEADY)
        for holds, name in (
            (self.lot.poor, Phase.POOR),
            (self.lot.overlaps[1], Phase.SHARED),
            (at_low | at_high, Phase.CLIPPED),
            (delayed(m, track.missed > c.recent), Phase.RECOVERED),
            (delayed(m, track.age < c.young), Phase.YOUNG),
            (~self.matched, Phase.COASTING),
            (self.new, Phase.NEW),
        ):
            with m.If(holds):
                m.d.sync += phase.eq(name)
        sizes = self.sizes[:16], self.sizes[16:]
        is_long = [
            delayed(m, 2 * sizes[n] > delayed(m, sizes[1 - n] + (sizes[1 - n] << 1)))
            for n in range(2)
        ]
        column = Mux(quantity[1], 2 + Mux(axis, *is_long[::-1]), quantity[0])[:2]
        gain = mux_tree(Cat(column, phase), [C(int(n), 14) for n in c.gains.ravel()])
        gain = Mux(quantity == 3, Mux(self.matched, c.spread_gain, 0), gain)

        strength = self.word.extra.as_signed() << tracker.CONFIDENCE_BITS - tracker.STRENGTH_BITS
        bonus = delayed(
            m, Mux(self.new, -c.first_doubt, Mux(track.age >= c.mature, c.mature_boost, 0))
        )
        target = delayed(m, Mux(self.matched, strength + bonus, tracker.FADED))
        trust = Mux(self.new, 1 << GAIN_BITS, c.confidence_gain)
        trust = delayed(m, Mux(self.matched, trust, Mux(track.still, 0, c.fade_gain)))

        value = mux_tree(
            quantity, [errors.centre, errors.size, motion, along(track, "spread", axis)]
        )
        value = Mux(is_confidence, delayed(m, target - track.confidence), value)
        gain = delayed(m, Mux(is_confidence, trust, gain))
        return delayed(m, value[:18].as_signed()), gain >> Mux(self.new, 0, self.timing.halvings)

    def _shift_edges(
        self, m: Module, valid: Expression, axis: list[Expression], steps: list[Expression]
    ) -> None:
        """`steps` come with `valid`, and their axis holds from then on for two more clocks."""
        registers, at = self.registers, timeline(m, valid, 3)
        first = delayed(m, Mux(axis[0], registers.roi_y, registers.roi_x))
        last = delayed(
            m, first + delayed(m, Mux(axis[0], registers.roi_height, registers.roi_width))
        )
        first, last, edges = first << EDGE_BITS, last[:12] << EDGE_BITS, {}
        for name, step in zip(("low", "high"), steps, strict=True):
            edge = delayed(m, delayed(m, along(self.track, name, axis[0])) + step)
            edges[name] = delayed(m, Mux(edge < first, first, Mux(edge > last, last, edge))[:16])
        with m.If(at[2]):
            write_axis(m, self.edit, axis[2], **edges)
        size = delayed(m, edges["high"] - edges["low"])
        m.d.comb += self.vanishes.eq(at[3] & (size[-1] | ~size[EDGE_BITS:].any()))


def capped(total: Expression) -> Expression:
    """A sum in the width of its terms, or all ones if it has carried."""
    return total[:-1] | total[-1].replicate(len(total) - 1)
