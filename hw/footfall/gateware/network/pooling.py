"""Maxima and sums over a kernel, a slot of channels at a time."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from footfall.compiler.plan.schedule import WORD_CYCLES, Schedule
from footfall.gateware.lib.arithmetic import fields, mux_tree
from footfall.gateware.lib.delays import delayed


class Pooling(wiring.Component):
    """Pools the codes in one `slot` of each word. Its timing is that of `Products`."""

    slot: Signal
    first: Signal
    word: Signal
    maximum: Signal
    sums: Signal

    def __init__(self, schedule: Schedule) -> None:
        self._schedule, array = schedule, schedule.array
        super().__init__(
            {
                "slot": In(range(array.slots_per_word)),
                "first": In(1),
                "word": In(array.word_bits),
                "maximum": In(1),
                "sums": Out(array.cluster * schedule.value_bits),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m, schedule = Module(), self._schedule
        array = schedule.array
        slot = mux_tree(delayed(m, self.slot, WORD_CYCLES), fields(self.word, array.slots_per_word))
        codes = delayed(m, slot, schedule.sum_cycles - WORD_CYCLES - 1)
        first = delayed(m, self.first, schedule.sum_cycles - 1)
        pooled = []
        for code in fields(codes, array.cluster):
            total = Signal(schedule.value_bits, reset_less=True)
            best = total[: len(code)]
            with m.If(first):
                m.d.sync += total.eq(code)
            with m.Else():
                m.d.sync += total.eq(Mux(self.maximum, Mux(code > best, code, best), total + code))
            pooled.append(total)
        m.d.comb += self.sums.eq(Cat(pooled))
        return m
