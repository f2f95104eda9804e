"""Before the boxes come: age the track in hand, move it on, and find the weights of its errors."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, signed
from amaranth.lib.wiring import In, Out

from footfall.compiler.plan.counter import CounterPlan
from footfall.gateware.counter import records
from footfall.gateware.counter.motion import capped
from footfall.gateware.counter.records import Part, along, timeline, write, write_axis
from footfall.gateware.lib.arithmetic import mul_const
from footfall.gateware.lib.delays import delayed
from footfall.gateware.registers import REGISTERS
from footfall.spec import tracker

_DIVIDEND_BITS = 17
_DIVISION = _DIVIDEND_BITS + 1
_TOLERANCE = 12
"""By this time of an axis, its new spread has reached the tolerance."""


class Predictor(Part):
    """`done` follows `start` after about 110 clocks. `expires` pulses for a track that is too old.

    It has the motion filter `move` each `axis` in turn. `sizes` are those from before.
    """

    def __init__(self, plan: CounterPlan) -> None:
        self._constants = plan.tracking.constants
        super().__init__(
            {"start": In(1), "done": Out(1), "expires": Out(1)}
            | {"track": In(records.track_layout(plan)), "edit": Out(records.edit_layout(plan))}
            | {"sizes": In(32), "timing": In(records.TIMING), "registers": In(REGISTERS)}
            | {"move": Out(1), "axis": Out(1), "moved": In(signed(18))}
        )

    def elaborate(self, platform: Any) -> Module:
        m, c, track, axis = Module(), self._constants, self.track, self.axis
        at, sizes = timeline(m, self.start, 5), (self.sizes[:16], self.sizes[16:])
        mature, missing = delayed(m, track.age >= c.mature), delayed(m, track.missed.any())
        missed = delayed(m, track.missed + self.timing.silence)
        with m.If(at[1]):
            m.d.comb += write(self.edit, missed=capped(missed), has_bid=0)
        too_long = (
            delayed(m, track.missed > limit) for limit in (self.registers.keep_ticks, c.tentative)
        )
        past_keep, past_tentative = too_long
        m.d.comb += self.expires.eq(
            at[3] & (past_keep | past_tentative & (self.timing.full | ~mature))
        )
        speed = delayed(m, delayed(m, abs(track.velocity_0)) + delayed(m, abs(track.velocity_1)))
        still = delayed(m, mature & (speed < delayed(m, sizes[0] + sizes[1])[c.still_shift :]))
        with m.If(at[4]):
            m.d.comb += write(self.edit, still=still)
            with m.If(still & missing):
                m.d.comb += write(self.edit, velocity_0=0, velocity_1=0)

        again = Signal()
        m.d.sync += self.move.eq(at[5] | again)
        step = timeline(m, self.move, _TOLERANCE + 2 * _DIVISION + 2)
        m.d.comb += [again.eq(step[-1] & ~axis), self.done.eq(step[-1] & axis)]
        with m.If(step[-1]):
            m.d.sync += axis.eq(~axis)

        own, other = (delayed(m, Mux(axis, sizes[1 - n], sizes[n])) for n in range(2))
        terms = delayed(m, mul_const(own, c.along_16)), delayed(m, mul_const(other, c.across_16))
        base = delayed(
            m, (delayed(m, terms[0] + terms[1]).shift_right(4) + tracker.MIN_TOLERANCE)[:16]
        )
        spread = delayed(m, along(track, "spread", axis))
        coasted = delayed(m, mul_const(delayed(m, abs(self.moved)[:16]), c.coasting_spread_16))
        first = delayed(m, mul_const(base, c.first_spread_16)).shift_right(4)
        wider = delayed(
            m, Mux(track.age.any(), spread + Mux(missing, coasted.shift_right(4), 0), first)
        )
        with m.If(step[_TOLERANCE - 3]):
            write_axis(m, self.edit, axis, spread=wider[:16] | wider[16:].any().replicate(16))

        for_size = Signal()
        with m.If(step[_TOLERANCE - 3] | step[_TOLERANCE + _DIVISION - 1]):
            m.d.sync += for_size.eq(step[_TOLERANCE + _DIVISION - 1])
        tolerance = delayed(m, base + Mux(for_size, spread[2:], spread))[2:]
        dividend = Mux(for_size, c.size_numerator, 1 << tracker.WEIGHT_BITS)
        weight = _quotient(
            m, step[_TOLERANCE] | step[_TOLERANCE + _DIVISION + 1], dividend, tolerance
        )
        with m.If(step[_TOLERANCE + _DIVISION]):
            write_axis(m, self.edit, axis, centre_weight=weight)
        with m.If(step[_TOLERANCE + 2 * _DIVISION + 1]):
            write_axis(m, self.edit, axis, size_weight=weight)
        return m


def _quotient(m: Module, start: Any, dividend: Any, divisor: Any) -> Signal:
    """By long division, a bit a clock. It is right only `_DIVISION` clocks after `start`."""
    bits = Signal(_DIVIDEND_BITS, reset_less=True)
    remainder = Signal(len(divisor), reset_less=True)
    longer = Cat(bits[-1], remainder)
    less = longer - divisor
    m.d.sync += [remainder.eq(Mux(less[-1], longer, less)), bits.eq(Cat(~less[-1], bits))]
    with m.If(start):
        m.d.sync += [remainder.eq(0), bits.eq(dividend)]
    return bits
