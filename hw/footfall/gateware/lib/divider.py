"""Pulses at a fraction of the clock."""

from fractions import Fraction
from typing import Any

from amaranth import Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out


class Divider(wiring.Component):
    """`tick` is high for a clock in every `clocks`, on average and never more than a clock off.

    The first tick comes half a period after the last clock of `restart`.
    """

    def __init__(self, clocks: Fraction) -> None:
        if clocks < 2:
            raise ValueError(f"A divider's period is at least 2 clocks, not {clocks}.")
        self._clocks = clocks
        super().__init__({"restart": In(1), "tick": Out(1)})

    restart: Signal
    tick: Signal

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        period, step = self._clocks.as_integer_ratio()
        left = Signal(range(-step, period), init=period // 2 - 2 * step)
        m.d.comb += self.tick.eq(left < 0)
        m.d.sync += left.eq(left + Mux(self.tick, period - step, -step))
        with m.If(self.restart):
            m.d.sync += left.eq(left.init)
        return m
