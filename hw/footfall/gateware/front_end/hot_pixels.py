"""Mask the pixels that fire on their own."""

from collections.abc import Sequence
from typing import Any

from amaranth import Cat, Module, Signal
from amaranth.lib.wiring import In

from footfall.gateware.front_end.steps import STEP, StepKind
from footfall.gateware.lib.streams import Pipeline, Stage, stream_ports
from footfall.gateware.registers import REGISTERS


class HotPixelMask(Stage):
    """Compares each event with every slot at once: a step per clock; stalls only when `o` does.

    The slot that `hot_slot` names follows `hot_pixel`. `slots` are their values at power-up.
    """

    registers: Any

    def __init__(self, slots: Sequence[int], *, deep: bool) -> None:
        self._slots, self._deep = slots, deep
        super().__init__(stream_ports(STEP, STEP) | {"registers": In(REGISTERS)})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        registers, step = self.registers, self.i.payload
        slots = [Signal.like(registers.hot_pixel, name="slot", init=init) for init in self._slots]
        for number, slot in enumerate(slots, 1):
            with m.If(registers.hot_slot == number):
                m.d.sync += slot.eq(registers.hot_pixel)

        m.d.comb += self.i.ready.eq(self.o.ready | ~self.o.valid)
        steps = Pipeline(m, self.i.valid, self.i.ready, deep=self._deep)
        hits = Cat(slot == Cat(step.y, step.x) for slot in slots)
        steps.step(optional=True, hits=hits, **{name: step[name] for name in STEP.members})
        hot = steps["hits"].any() & registers.masking & (steps["kind"] == StepKind.EVENT)
        steps.step(only_if=~hot)
        m.d.comb += [self.o.payload[name].eq(steps[name]) for name in STEP.members]
        m.d.comb += [self.o.valid.eq(steps.valid), self.idle.eq(steps.empty)]
        return m
